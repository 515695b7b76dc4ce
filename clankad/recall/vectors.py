"""The vectors of one vault: stored in it, and filled in behind the text."""

import asyncio
from collections.abc import Callable

from sqlalchemy import Connection, Table, delete, func, insert, select, update

from clankad.recall.catalog import Catalog
from clankad.recall.embedder import detached
from clankad.recall.encoder import Encoder, Vector
from clankad.recall.shelf import Shelf
from clankad.vault.database import Vault
from clankad.vault.schema import memories, memory_vectors, state, turn_vectors, turns

BATCH = 16


def unembedded(db: Connection, embedder: str) -> int:
    """How many rows have no vector of this embedder's yet."""

    def count(*tables: Table) -> int:
        return sum(db.execute(select(func.count()).select_from(table)).scalar_one() for table in tables)

    same = (db.scalar(select(state.c.embedder)) or "").startswith(embedder)
    return count(memories, turns) - (count(memory_vectors, turn_vectors) if same else 0)


def _claim(db: Connection, name: str, afresh: bool) -> None:
    """Vectors of two models can't be compared, even at the same size."""
    if afresh or db.scalar(select(state.c.embedder)) != name:
        db.execute(delete(turn_vectors))
        db.execute(delete(memory_vectors))
        db.execute(update(state).values(embedder=name))


def _save(db: Connection, table: Table, ids: list[int], vectors: Vector) -> None:
    rows = [{"id": row_id, "vector": vector.tobytes()} for row_id, vector in zip(ids, vectors, strict=True)]
    db.execute(insert(table).prefix_with("OR REPLACE"), rows)


class Vectors:
    def __init__(self, vault: Vault) -> None:
        self.memories = Shelf(memories, memory_vectors, Catalog.of_memories())
        self.turns = Shelf(turns, turn_vectors, Catalog.of_turns())
        self.encoded_by: str | None = None
        self._vault = vault
        self._changing = asyncio.Lock()
        self._openings = 0

    async def open(self, encoder: Encoder, *, afresh: bool = False) -> None:
        """Load this encoder's vectors. Any other's are dropped, and with `afresh` its own too."""
        if self.encoded_by == encoder.name and not afresh:
            return
        async with self._changing:
            if afresh or self.encoded_by != encoder.name:
                self.encoded_by = None
                self._openings += 1
                await self._vault.write(_claim, encoder.name, afresh)
                for shelf in (self.memories, self.turns):
                    await self._vault.read(shelf.load)
                self.encoded_by = encoder.name

    async def fill(self, encoder: Encoder, safe: Callable[[str], str]) -> bool:
        """Embed one batch of what lacks a vector. Returns whether there was any."""
        await self.open(encoder)
        opening = self._openings
        for shelf in (self.memories, self.turns):
            places, ids, texts = await self._vault.read(shelf.missing, BATCH)
            if ids:
                break
        else:
            return False
        vectors = await detached(lambda: encoder.encode_all(list(map(safe, texts))))
        async with self._changing:
            if opening == self._openings:
                await self._vault.write(_save, shelf.stored, ids, vectors)
                shelf.put(places, vectors)
        return True
