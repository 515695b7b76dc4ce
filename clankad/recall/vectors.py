"""The vectors of one vault: stored in it, and filled in behind the text."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from sqlalchemy import Connection, Table, delete, insert, select, update

from clankad.memory.vault_state import is_frozen
from clankad.recall.catalog import Catalog
from clankad.recall.embedder import detached
from clankad.recall.encoder import Encoder, Vector
from clankad.recall.vector_cache import VectorCache
from clankad.vault.database import Vault
from clankad.vault.schema import memories, memory_vectors, state, turn_vectors, turns

BATCH = 16


def _made_by(db: Connection, encoder: Encoder) -> bool:
    return encoder.made(*db.execute(select(state.c.embedder, state.c.embedder_sample)).one())


def _claim(db: Connection, encoder: Encoder) -> None:
    """Vectors of two models can't be compared, even at the same size."""
    db.execute(delete(turn_vectors))
    db.execute(delete(memory_vectors))
    db.execute(update(state).values(embedder=encoder.name, embedder_sample=encoder.sample))


def _save(db: Connection, table: Table, ids: list[int], vectors: Vector) -> None:
    rows = [{"id": row_id, "vector": vector.tobytes()} for row_id, vector in zip(ids, vectors, strict=True)]
    db.execute(insert(table).prefix_with("OR REPLACE"), rows)


class Vectors:
    def __init__(self, vault: Vault) -> None:
        self.memories = VectorCache(memories, memory_vectors, Catalog.of_memories())
        self.turns = VectorCache(turns, turn_vectors, Catalog.of_turns())
        self.encoded_by: Encoder | None = None
        self._vault = vault
        self._changing = asyncio.Lock()
        self._openings = 0

    async def _load(self, encoder: Encoder) -> None:
        self._openings += 1
        for cache in (self.memories, self.turns):
            await self._vault.read(cache.load)
        self.encoded_by = encoder

    async def open(self, encoder: Encoder) -> bool:
        """Load the stored vectors, if they are this encoder's. It writes nothing."""
        if self.encoded_by is not encoder and await self._vault.read(_made_by, encoder):
            async with self._changing:
                if self.encoded_by is not encoder and await self._vault.read(_made_by, encoder):
                    self.encoded_by = None
                    await self._load(encoder)
        return self.encoded_by is encoder

    async def start_afresh(self, encoder: Encoder) -> None:
        async with self._changing:
            self.encoded_by = None
            await self._vault.write(_claim, encoder)
            await self._load(encoder)

    async def fill(self, encoder: Encoder, safe: Callable[[str], str]) -> bool:
        """Embed one batch of what lacks a vector. Returns whether there was any."""
        if not await self.open(encoder):
            if await self._vault.read(is_frozen):
                return False
            await self.start_afresh(encoder)
        opening = self._openings
        for cache in (self.memories, self.turns):
            places, ids, texts = await self._vault.read(cache.missing, BATCH)
            if ids:
                break
        else:
            return False
        vectors = await detached(lambda: encoder.encode_all(list(map(safe, texts))))
        async with self._changing:
            if opening == self._openings:
                await self._vault.write(_save, cache.stored, ids, vectors)
                cache.put(places, vectors)
        return True

    @asynccontextmanager
    async def changing_rows(self) -> AsyncIterator[list[VectorCache]]:
        """Around a write that alters or deletes rows. The shelves that it puts in the list are read afresh."""
        stale: list[VectorCache] = []
        async with self._changing:
            yield stale
            for cache in stale:
                fresh = cache.empty()
                if self.encoded_by:  # Searches go on meanwhile, on the old one.
                    await self._vault.read(fresh.load)
                self.memories, self.turns = (
                    fresh if each is cache else each for each in (self.memories, self.turns)
                )
            self._openings += 1  # A batch under way may hold the old words.

    async def drop_stale(self, memory_ids: list[int]) -> None:
        """After a rewording, which deletes the stored vector, so that these are embedded again."""
        async with self._changing:
            self._openings += 1  # A batch under way may hold the old words.
            await self._vault.read(self.memories.drop, memory_ids)
