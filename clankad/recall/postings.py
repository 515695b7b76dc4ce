"""Finds the rows that have a word. Common words are cached, since most messages have some and they take longest."""

import threading
from collections import OrderedDict

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection

from clankad.memory import search_blocks
from clankad.memory.keywords import KeywordIndex
from clankad.memory.search_blocks import BLOCK, Source

COMMON = 2000  # Rows. A word that is in fewer is looked up each time.
MOST_IDS = 2_000_000  # In the cache, at four bytes each.
Ranges = tuple[tuple[int, int], ...]


class Postings:
    def __init__(self, source: Source, index: KeywordIndex) -> None:
        self._source, self._index = source, index
        self._lock = threading.Lock()
        # The ids, with the newest version of a block when they were read. The last one used is at the end.
        self._cache = OrderedDict[tuple[str, Ranges], tuple[int, NDArray[np.int32]]]()
        self._size = 0

    def clear(self) -> None:
        with self._lock:
            self._cache.clear()
            self._size = 0

    def _keep(self, key: tuple[str, Ranges], version: int, ids: NDArray[np.intp]) -> None:
        with self._lock:
            self._size += len(ids) - len(self._cache.pop(key, (0, ()))[1])
            self._cache[key] = version, ids.astype(np.int32)
            while self._size > MOST_IDS:
                _, (_, oldest) = self._cache.popitem(last=False)
                self._size -= len(oldest)

    def ids_with(self, db: Connection, term: str, ranges: Ranges) -> NDArray[np.intp]:
        """Returns the ids in those ranges, in order. Of a cached word it reads only from the first changed block on."""
        if cached := self._cache.get((term, ranges)):
            version, ids = cached[0], cached[1].astype(np.intp)
            if changed := search_blocks.changed_since(db, self._source, version):
                start = min(changed) * BLOCK
                rest = [(max(first, start), last) for first, last in ranges if last >= start]
                ids = np.append(ids[: np.searchsorted(ids, start)], self._index.ids_with_term(db, term, rest))
        else:
            ids = self._index.ids_with_term(db, term, ranges)
        if len(ids) >= COMMON:
            self._keep((term, ranges), search_blocks.newest_version(db, self._source), ids)
        return ids
