"""Keeps one vault's vectors up to date. Rows are embedded in the background, after their text is stored."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from sqlalchemy import Connection, Table, delete, insert, select, update

from clankad.memory.vault_state import is_frozen
from clankad.recall.catalog import Catalog
from clankad.recall.embedder import in_daemon_thread
from clankad.recall.encoder import Encoder, Vector
from clankad.recall.vector_cache import VectorCache
from clankad.vault.database import Vault
from clankad.vault.schema import memories, memory_vectors, state, turn_vectors, turns

BATCH = 16


def _made_by(db: Connection, encoder: Encoder) -> bool:
    return encoder.is_source_of(*db.execute(select(state.c.embedder, state.c.embedder_sample)).one())


def _reset_for(db: Connection, encoder: Encoder) -> None:
    """Deletes all vectors and records the new encoder. Two models' vectors can't be compared, even at one size."""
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
        self._lock = asyncio.Lock()
        self._generation = 0  # Rises when the caches change, so that `embed_batch` discards an older batch.

    async def _load(self, encoder: Encoder) -> None:
        self._generation += 1
        for cache in (self.memories, self.turns):
            await self._vault.read(cache.load)
        self.encoded_by = encoder

    async def open(self, encoder: Encoder) -> bool:
        """Loads the stored vectors if this encoder made them, and returns whether it did. It writes nothing."""
        if self.encoded_by is not encoder and await self._vault.read(_made_by, encoder):
            async with self._lock:
                if self.encoded_by is not encoder and await self._vault.read(_made_by, encoder):
                    self.encoded_by = None
                    await self._load(encoder)
        return self.encoded_by is encoder

    async def reset(self, encoder: Encoder) -> None:
        async with self._lock:
            self.encoded_by = None
            await self._vault.write(_reset_for, encoder)
            await self._load(encoder)

    async def embed_batch(self, encoder: Encoder, safe: Callable[[str], str]) -> bool:
        """Embeds one batch of rows that lack a vector. Returns whether there were any."""
        if not await self.open(encoder):
            if await self._vault.read(is_frozen):
                return False
            await self.reset(encoder)
        generation = self._generation
        for cache in (self.memories, self.turns):
            places, ids, texts = await self._vault.read(cache.missing, BATCH)
            if ids:
                break
        else:
            return False
        vectors = await in_daemon_thread(lambda: encoder.encode_all(list(map(safe, texts))))
        async with self._lock:
            if generation == self._generation:
                await self._vault.write(_save, cache.vector_table, ids, vectors)
                cache.put(places, vectors)
        return True

    @asynccontextmanager
    async def changing_rows(self) -> AsyncIterator[list[VectorCache]]:
        """Wraps a write that alters or deletes rows, then reloads the caches that the caller adds to the list."""
        stale: list[VectorCache] = []
        async with self._lock:
            yield stale
            for cache in stale:
                fresh = cache.empty_copy()
                if self.encoded_by:  # Searches go on meanwhile, on the old one.
                    await self._vault.read(fresh.load)
                if cache is self.memories:
                    self.memories = fresh
                elif cache is self.turns:
                    self.turns = fresh
            self._generation += 1  # A batch under way may hold the old words.

    async def drop_stale(self, memory_ids: list[int]) -> None:
        """Drops the cached vectors of reworded memories, whose stored ones are gone, so they are embedded again."""
        async with self._lock:
            self._generation += 1  # A batch under way may hold the old words.
            await self._vault.read(self.memories.drop, memory_ids)
