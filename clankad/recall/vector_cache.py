"""Holds one table's vectors in memory, each at the index that its row has in the catalog."""

import threading
from dataclasses import dataclass

import numkong
import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, Table, select

from clankad.recall.catalog import Catalog, Indexes, Mask, Rows, Scores
from clankad.recall.encoder import Vector

BLOCK = 8192


@dataclass(frozen=True)
class _Block:
    vectors: Vector
    stored: Mask
    readable: Mask  # False for a vector of zeros, which means that the model can't read the text.


class VectorCache:
    """Stores the vectors in blocks, so that growing never copies them all."""

    def __init__(self, rows: Table, stored: Table, catalog: Catalog) -> None:
        self.row_table, self.vector_table, self.catalog = rows, stored, catalog
        self._blocks: dict[int, _Block] = {}
        self._lock = threading.Lock()

    def empty_copy(self) -> "VectorCache":
        return VectorCache(self.row_table, self.vector_table, self.catalog.empty_copy())

    def put(self, places: Indexes, vectors: Vector) -> None:
        numbers, offsets = np.divmod(places, BLOCK)
        with self._lock:
            for number in np.unique(numbers).tolist():
                if number not in self._blocks:
                    empty = np.zeros((BLOCK, vectors.shape[1]), np.int8)
                    self._blocks[number] = _Block(empty, np.zeros(BLOCK, np.bool_), np.zeros(BLOCK, np.bool_))
                block, in_block = self._blocks[number], numbers == number
                block.vectors[offsets[in_block]] = vectors[in_block]
                block.stored[offsets[in_block]] = True
                block.readable[offsets[in_block]] = vectors[in_block].any(axis=1)

    def load(self, db: Connection) -> None:
        with self._lock:
            self._blocks = {}
        rows = self.catalog.current(db)
        for found in db.execute(select(self.vector_table)).partitions(BLOCK):
            ids, vectors = zip(*found, strict=True)
            matrix = np.frombuffer(b"".join(vectors), np.int8).reshape(len(ids), -1)
            self.put(rows.indexes_of(np.array(ids)), matrix)

    def drop(self, db: Connection, ids: list[int]) -> None:
        places = self.catalog.current(db).indexes_of(np.array(ids, np.int64))
        with self._lock:
            for number, offset in (divmod(place, BLOCK) for place in places.tolist()):
                if number in self._blocks:
                    self._blocks[number].stored[offset] = False

    def _spans(self, size: int) -> list[tuple[_Block, slice, int]]:
        """Returns each block with its slice of `size` rows, and how many of those rows it holds."""
        with self._lock:
            starts = [(block, number * BLOCK) for number, block in self._blocks.items()]
        return [
            (block, slice(start, start + BLOCK), min(BLOCK, size - start))
            for block, start in starts
            if start < size
        ]

    def missing(self, db: Connection, most: int) -> tuple[Indexes, list[int], list[str]]:
        """Returns the newest rows without a vector, so that today's chat never waits behind a large import."""
        rows = self.catalog.current(db)
        stored = np.zeros(len(rows), np.bool_)
        for block, span, used in self._spans(len(rows)):
            stored[span] = block.stored[:used]
        wanted = rows["id"][np.flatnonzero(~stored)[-most:]].tolist()
        table = self.row_table
        found = db.execute(select(table.c.id, table.c.text).where(table.c.id.in_(wanted))).all()
        ids = [row.id for row in found]
        return rows.indexes_of(np.array(ids, np.int64)), ids, [row.text for row in found]

    def _scan_subset(self, query: Vector, subset: Indexes) -> Scores:
        cosines: NDArray[np.float32] = np.full(len(subset), np.nan, np.float32)
        for block, span, _ in self._spans(int(subset[-1]) + 1):
            first, end = np.searchsorted(subset, (span.start, span.stop))
            if first < end and block.vectors.shape[1] == len(query):
                offsets = subset[first:end] - span.start
                vectors = block.vectors[offsets]
                distances = np.asarray(numkong.cdist(query[None], vectors, metric="angular"))[0]
                np.subtract(1, distances, out=cosines[first:end], where=block.readable[offsets])
        return cosines

    def scan(self, query: Vector, rows: Rows) -> Scores:
        """Returns each row's cosine similarity to the query, or NaN where the row has no vector."""
        if rows.catalog_indexes is not None:
            return self._scan_subset(query, rows.catalog_indexes)
        size = len(rows)
        cosines: NDArray[np.float32] = np.full(size, np.nan, np.float32)
        for block, span, used in self._spans(size):
            if block.vectors.shape[1] == len(query):  # Unless another model took over in mid-search.
                distances = np.asarray(numkong.cdist(query[None], block.vectors[:used], metric="angular"))[0]
                np.subtract(1, distances, out=cosines[span], where=block.readable[:used])
        return cosines
