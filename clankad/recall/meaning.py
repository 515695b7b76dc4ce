"""Compares a query's vector with those of rows, in three ways from the quickest to the exact. Its calls block.

Only the sign of each dimension is held in memory, an eighth of a vector's size. The whole vectors stay in the vault.
Each way gives similarities from 0 to 1, and NaN for a row that has no vector.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numkong
import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection

from clankad.memory import stored_vectors
from clankad.memory.search_blocks import Source
from clankad.recall.catalog import Indexes, Rows, Scores
from clankad.recall.encoder import Vector

SIGNS_TO_COSINE = math.sqrt(math.pi / 2)  # A vector's cosine with its own signs is about the inverse of this.


def unknown(size: int) -> Scores:
    return np.full(size, np.nan, np.float32)


@dataclass(frozen=True)
class QueryMeaning:
    vector: Vector
    rescale: Callable[[Scores], Scores]  # From cosines to similarities.

    @property
    def _signs(self) -> NDArray[np.uint8]:
        return np.packbits(self.vector > 0)

    def fits(self, rows: Rows) -> bool:
        """Whether the rows' vectors are of this size. There may be none yet, or another model may have taken over."""
        return bool(rows["signs"].shape[1] == len(self._signs))

    def rough(self, rows: Rows) -> Scores:
        """Estimates from the number of signs that differ. It takes a few milliseconds for a million rows."""
        angles = np.linspace(0, np.pi, len(self.vector) + 1, dtype=np.float32)
        by_distance, similarities = self.rescale(np.cos(angles)), np.zeros(len(rows), np.float32)
        for first, last in rows.id_ranges:
            span = slice(first, last + 1)
            distances = numkong.cdist(self._signs[None], rows["signs"][span], metric="hamming", dtype="uint1")
            by_distance.take(np.asarray(distances)[0], mode="clip", out=similarities[span])
        similarities[~rows["readable"]] = np.nan
        return similarities

    def estimated(self, rows: Rows) -> Scores:
        """Estimates from the whole query and the rows' signs, which has about half the error's variance."""
        query = self.vector.astype(np.float32)
        bits = np.unpackbits(rows["signs"], axis=1, count=len(query)).view(np.int8)
        with_positive = np.asarray(numkong.cdist(self.vector[None], bits, metric="dot"))[0]
        cosines = (2 * with_positive - query.sum()) / (np.linalg.norm(query) * math.sqrt(len(query)))
        similarities = self.rescale(np.minimum(SIGNS_TO_COSINE * cosines, 1).astype(np.float32))
        return np.where(rows["readable"], similarities, np.float32(np.nan))

    def exact(self, db: Connection, source: Source, ids: Indexes) -> Scores:
        """Reads the vectors of these ids, which are sorted."""
        similarities = unknown(len(ids))
        if stored := stored_vectors.by_id(db, source, ids.tolist(), len(self.vector)):
            vectors = np.frombuffer(b"".join(stored.values()), np.int8).reshape(len(stored), -1)
            cosines = (
                1 - np.asarray(numkong.cdist(self.vector[None], vectors, metric="angular"), np.float32)[0]
            )
            found = np.where(vectors.any(axis=1), self.rescale(cosines), np.nan)
            similarities[np.searchsorted(ids, list(stored))] = found
        return similarities
