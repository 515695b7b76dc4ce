"""Compares a query's vector with those of rows, in three ways from the quickest to the exact. Its calls block.

Only the sign of each dimension is held in memory, an eighth of a vector's size. The whole vectors stay in the vault.
Each way gives similarities from 0 to 1, and NaN for a row that has no vector.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numkong
import numpy as np

from clankad.memory.search_blocks import Signs, pack_bits
from clankad.recall.catalog import Indexes, Rows, Scores
from clankad.recall.encoder import Vector

STRONG_SHARE = 0.55
AGREEMENT_TO_ANGLE = 1.07  # For normally distributed dimensions, at that share.
SIGNS_TO_COSINE = math.sqrt(math.pi / 2)  # A vector's cosine with its own signs is about the inverse of this.


def unknown(size: int) -> Scores:
    return np.full(size, np.nan, np.float32)


@dataclass(frozen=True)
class QueryMeaning:
    vector: Vector
    rescale: Callable[[Scores], Scores]  # From cosines to similarities.

    @property
    def _signs(self) -> Signs:
        return pack_bits(self.vector[None] > 0)

    def fits(self, rows: Rows) -> bool:
        """Whether the rows' vectors are of this size. There may be none yet, or another model may have taken over."""
        return bool(rows["signs"].shape[1] == self._signs.shape[1])

    def rough(self, rows: Rows) -> Callable[[slice], Scores]:
        """Counts the signs that differ in every row, and returns a function that gives a span's similarities.

        The query's weakest dimensions would add mostly noise, so they are left out.
        """
        strengths = np.abs(self.vector)
        strong = strengths >= np.quantile(strengths, 1 - STRONG_SHARE)
        signs, mask, count = self._signs[0], pack_bits(strong[None])[0], np.count_nonzero(strong)
        differing = np.zeros(len(rows), np.uint16)
        for span in rows.spans():
            for column, word, counted in zip(rows["signs"][span].T, signs, mask, strict=True):
                bits = column ^ word
                bits &= counted
                differing[span] += np.bitwise_count(bits)
            differing[span][~rows["readable"][span]] = count + 1
        cosines = np.sin(np.linspace(1, -1, count + 1, dtype=np.float32) * AGREEMENT_TO_ANGLE)
        by_count = np.append(self.rescale(cosines), np.float32(np.nan))
        return lambda span: by_count.take(differing[span], mode="clip")

    def estimated(self, rows: Rows) -> Scores:
        """Estimates from the whole query and the rows' signs, which has about half the error's variance."""
        query = self.vector.astype(np.float32)
        bits = np.unpackbits(
            np.ascontiguousarray(rows["signs"]).view(np.uint8), axis=1, count=len(query)
        ).view(np.int8)
        with_positive = np.asarray(numkong.cdist(self.vector[None], bits, metric="dot"))[0]
        cosines = (2 * with_positive - query.sum()) / (np.linalg.norm(query) * math.sqrt(len(query)))
        similarities = self.rescale(np.minimum(SIGNS_TO_COSINE * cosines, 1).astype(np.float32))
        return np.where(rows["readable"], similarities, np.float32(np.nan))

    def exact(self, ids: Indexes, stored: dict[int, bytes]) -> Scores:
        """Compares with the whole vectors of these ids, which are sorted."""
        similarities = unknown(len(ids))
        if sound := {row_id: vector for row_id, vector in stored.items() if len(vector) == len(self.vector)}:
            vectors = np.frombuffer(b"".join(sound.values()), np.int8).reshape(len(sound), -1)
            distances = np.asarray(numkong.cdist(self.vector[None], vectors, metric="angular"), np.float32)[0]
            found = np.where(vectors.any(axis=1), self.rescale(1 - distances), np.nan)
            similarities[np.searchsorted(ids, list(sound))] = found
        return similarities
