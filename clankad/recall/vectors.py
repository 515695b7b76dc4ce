"""The vectors of one vault: stored in it, scanned from memory, and filled in behind the text."""

import asyncio
from dataclasses import dataclass, field

import numkong
import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, Table, delete, func, insert, select, update

from clankad.recall.catalog import Catalog
from clankad.recall.embedder import Encoder, Vector
from clankad.vault.database import Vault
from clankad.vault.schema import memories, memory_vectors, state, turn_vectors, turns

BATCH = 32
BLOCK = 8192


@dataclass
class Shelf:
    """One table's vectors in order of id, in blocks, so that growing never copies them all."""

    rows: Table
    stored: Table
    catalog: Catalog
    blocks: list[tuple[NDArray[np.int64], Vector]] = field(default_factory=list)

    @property
    def last_id(self) -> int:
        return int(self.blocks[-1][0][-1]) if self.blocks else 0

    def extend(self, ids: list[int], vectors: Vector) -> None:
        block, blocks = (np.array(ids, np.int64), vectors), self.blocks
        if blocks and len(blocks[-1][0]) < BLOCK:
            *blocks, (last_ids, last) = blocks
            block = np.concatenate([last_ids, block[0]]), np.concatenate([last, vectors])
        self.blocks = [*blocks, block]  # A new list: a search in another thread keeps the one it has.

    def load(self, db: Connection) -> None:
        self.blocks = []
        for rows in db.execute(select(self.stored).order_by(self.stored.c.id)).partitions(BLOCK):
            joined = np.frombuffer(b"".join(row.vector for row in rows), np.int8)
            self.extend([row.id for row in rows], joined.reshape(len(rows), -1))

    def missing(self, db: Connection) -> list[tuple[int, str]]:
        query = select(self.rows.c.id, self.rows.c.text).where(self.rows.c.id > self.last_id)
        return [(row.id, row.text) for row in db.execute(query.order_by(self.rows.c.id).limit(BATCH))]

    def save(self, db: Connection, ids: list[int], vectors: Vector) -> None:
        rows = [
            {"id": row_id, "vector": vector.tobytes()} for row_id, vector in zip(ids, vectors, strict=True)
        ]
        db.execute(insert(self.stored).prefix_with("OR REPLACE"), rows)

    def scan(self, query: Vector) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
        """Every id, and its cosine with the query."""
        blocks = self.blocks
        if not blocks:
            return np.empty(0, np.int64), np.empty(0, np.float32)
        distances = [
            np.asarray(numkong.cdist(query[None], block, metric="angular"))[0] for _, block in blocks
        ]
        return np.concatenate([ids for ids, _ in blocks]), 1 - np.concatenate(distances, dtype=np.float32)


def unembedded(db: Connection, embedder: str) -> int:
    """How many rows have no vector of this embedder's yet."""
    same, count = db.scalar(select(state.c.embedder)) == embedder, 0
    for rows, stored in ((memories, memory_vectors), (turns, turn_vectors)):
        done = (same and db.scalar(select(func.max(stored.c.id)))) or 0
        count += db.execute(select(func.count()).where(rows.c.id > done)).scalar_one()
    return count


def _claim(db: Connection, name: str) -> None:
    """Vectors of two models can't be compared, even at the same size."""
    if db.scalar(select(state.c.embedder)) != name:
        db.execute(delete(turn_vectors))
        db.execute(delete(memory_vectors))
        db.execute(update(state).values(embedder=name))


class Vectors:
    def __init__(self, vault: Vault) -> None:
        self.memories = Shelf(memories, memory_vectors, Catalog.of_memories())
        self.turns = Shelf(turns, turn_vectors, Catalog.of_turns())
        self.encoded_by: str | None = None
        self._vault = vault
        self._filling = asyncio.Lock()

    async def _open(self, encoder: Encoder) -> None:
        self.encoded_by = None
        await self._vault.write(_claim, encoder.name)
        for shelf in (self.memories, self.turns):
            await self._vault.read(shelf.load)
        self.encoded_by = encoder.name

    async def ready(self, encoder: Encoder) -> None:
        if self.encoded_by != encoder.name:
            async with self._filling:
                if self.encoded_by != encoder.name:
                    await self._open(encoder)

    async def fill(self, encoder: Encoder) -> bool:
        """Embed one batch of what lacks a vector. Returns whether there was any."""
        await self.ready(encoder)
        async with self._filling:
            for shelf in (self.memories, self.turns):
                if self.encoded_by == encoder.name and (rows := await self._vault.read(shelf.missing)):
                    ids, texts = [row_id for row_id, _ in rows], [text for _, text in rows]
                    vectors = await asyncio.to_thread(encoder.encode_all, texts)
                    await self._vault.write(shelf.save, ids, vectors)
                    shelf.extend(ids, vectors)
                    return True
        return False
