"""Keeps one vault ready to be searched. In the background it loads the catalogs, saves them and embeds new text."""

from collections.abc import Callable

from sqlalchemy import Connection

from clankad.memory import keywords, search_blocks, stored_vectors
from clankad.memory.vault_state import is_frozen
from clankad.recall.catalog import Catalog
from clankad.recall.embedder import in_daemon_thread
from clankad.recall.encoder import Encoder
from clankad.vault.database import Vault

BATCH = 16
LOAD_BUDGET = 1024  # The most that is loaded in one step, or for a reply, counted in saved blocks.


def _made_by(db: Connection, encoder: Encoder) -> bool:
    return encoder.is_source_of(*stored_vectors.embedder_of(db))


class SearchIndex:
    def __init__(self, vault: Vault) -> None:
        self.memories = Catalog(search_blocks.MEMORIES, keywords.MEMORIES)
        self.turns = Catalog(search_blocks.TURNS, keywords.TURNS)
        self._vault = vault
        self._encoded_by: Encoder | None = None

    def has_vectors_of(self, db: Connection, encoder: Encoder) -> bool:
        """Whether this encoder made the stored vectors."""
        if self._encoded_by is not encoder and _made_by(db, encoder):
            self._encoded_by = encoder
        return self._encoded_by is encoder

    def forget_queries(self) -> None:
        for catalog in (self.memories, self.turns):
            catalog.postings.clear()

    async def reset(self, encoder: Encoder) -> None:
        self._encoded_by = None
        await self._vault.write(stored_vectors.reset, encoder.name, encoder.sample)
        self._encoded_by = encoder

    async def load_some(self) -> bool:
        """Loads some of what has changed, and returns whether more is left."""
        return not await self._vault.read(
            lambda db: self.memories.refresh(db, LOAD_BUDGET) and self.turns.refresh(db, LOAD_BUDGET)
        )

    async def save_some(self) -> bool:
        """Saves some blocks for a quick start, and returns whether there were any to save."""
        for source in (search_blocks.MEMORIES, search_blocks.TURNS):
            if numbers := await self._vault.read(search_blocks.worth_saving, source):
                await self._vault.write(search_blocks.save, source, numbers)
                return True
        return False

    def _unembedded(self, db: Connection, catalog: Catalog) -> dict[int, str]:
        catalog.refresh(db, LOAD_BUDGET)
        ids = catalog.newest_unembedded(BATCH)
        return stored_vectors.texts_of(db, catalog.source, ids) if ids else {}

    async def embed_some(self, encoder: Encoder, redact: Callable[[str], str]) -> bool:
        """Embeds one batch of rows that lack a vector, and returns whether there were any."""
        if not await self._vault.read(self.has_vectors_of, encoder):
            if await self._vault.read(is_frozen):
                return False
            await self.reset(encoder)
        for catalog in (self.memories, self.turns):
            if texts := await self._vault.read(self._unembedded, catalog):
                break
        else:
            return False
        vectors = await in_daemon_thread(lambda: encoder.encode_all(list(map(redact, texts.values()))))

        def save(db: Connection) -> None:
            if _made_by(db, encoder):  # Another model may have taken over meanwhile.
                stored_vectors.save(db, catalog.source, texts, [each.tobytes() for each in vectors])

        await self._vault.write(save)
        return True
