"""Holds what ranking needs to know about every row in arrays, so that a search never reads the rows."""

import threading
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection

from clankad.memory import keywords
from clankad.memory.keywords import KeywordIndex

Scores = NDArray[np.float32]
Mask = NDArray[np.bool_]
Indexes = NDArray[np.intp]
NO_ROW = -1  # The index for "no such row". In an array padded with one more value, it gives that value.
MAX_GAPS, WIDE_GAP = 8, 2000
_COLUMNS = {
    "id": np.int64,
    "parent": np.int64,
    "conversation": np.int32,
    "store": np.int32,
    "speaker": np.int32,
    "at": np.float64,
    "by_user": np.bool_,
    "live": np.bool_,
    "scope": np.int32,
    "length": np.int32,
    "telling": np.int32,
    "asks": np.int8,
    "dated": np.bool_,
    "wording": np.uint32,
}
_TURNS = """SELECT id, ifnull(parent_id, 0), conversation_id, store_id, speaker, at, role = 'user',
    status = 'live' AND NOT muted, scope, term_count, telling, asks, dated, wording
    FROM turns WHERE id > ? ORDER BY id"""
_MEMORIES = """SELECT id, 0, 0, 0, NULL, valid_from, subject != 'companion', 1, scope, 0, 0, 0, 0, id
    FROM memories WHERE id > ? ORDER BY id"""
_LAST_MOVE = "SELECT ifnull(max(id), 0) FROM writes WHERE action = 'scope'"
_MOVED = """SELECT turns.id, scope FROM writes, json_each(writes.after, '$.turns') AS moved
    JOIN turns ON turns.id = moved.value WHERE action = 'scope' AND writes.id > ?"""


@dataclass(frozen=True)
class Rows:
    """A snapshot of the catalog's rows, in order of id. It never changes, so threads can share it."""

    columns: dict[str, NDArray[np.generic]]
    speakers: dict[str, int]
    after: Indexes  # The index of the turn after each, or NO_ROW.
    # If these are a subset of the catalog's rows, their indexes there.
    catalog_indexes: Indexes | None = None

    def within(self, scope_ids: list[int]) -> "Rows":
        """Returns the same rows, of which only those with one of these values in their `scope` column are live."""
        wanted = self["scope"] == scope_ids[0] if len(scope_ids) == 1 else np.isin(self["scope"], scope_ids)
        if wanted.all():
            return self
        return replace(self, columns=self.columns | {"live": self["live"] & wanted})

    def subset(self, wanted: Mask) -> "Rows":
        """Returns the subset of rows in `wanted`, which must consist of whole conversations."""
        among = np.flatnonzero(wanted)

        def reindexed(places: Indexes) -> Indexes:
            return np.where(places == NO_ROW, NO_ROW, np.searchsorted(among, places))

        columns = {name: column[among] for name, column in self.columns.items()}
        columns["before"] = reindexed(self.before[among])
        return Rows(columns, self.speakers, reindexed(self.after[among]), among)

    @cached_property
    def id_ranges(self) -> list[tuple[int, int]] | None:
        """A few ranges of ids that cover a subset's rows and skip its widest gaps. None for the whole catalog."""
        if self.catalog_indexes is None:
            return None
        ids = self["id"]
        gaps = np.diff(ids)
        widest = np.argsort(gaps)[-MAX_GAPS:]
        cuts = np.sort(widest[gaps[widest] > WIDE_GAP])
        return list(zip(ids[[0, *(cuts + 1)]].tolist(), ids[[*cuts, -1]].tolist(), strict=True))

    @property
    def before(self) -> Indexes:
        return self["before"]

    def __len__(self) -> int:
        return len(self.after)

    def __getitem__(self, name: str) -> NDArray:  # type: ignore[type-arg]
        return self.columns[name]

    def indexes_of(self, ids: NDArray[np.int64]) -> Indexes:
        """Returns the index of each id, or the number of rows for an id that isn't here."""
        if not len(self):
            return np.zeros(len(ids), np.intp)
        found = np.searchsorted(self["id"], ids)
        return np.where(self["id"].take(found, mode="clip") == ids, found, len(self))


class Catalog:
    def __init__(self, sql: str, index: KeywordIndex) -> None:
        self.index = index
        self._sql = sql
        self._lock = threading.Lock()
        self._arrays = {name: np.empty(0, kind) for name, kind in (_COLUMNS | {"before": np.intp}).items()}
        self._rows = Rows(self._arrays, {}, np.empty(0, np.intp))
        self._last_move = 0

    @classmethod
    def of_turns(cls) -> "Catalog":
        return cls(_TURNS, keywords.TURNS)

    @classmethod
    def of_memories(cls) -> "Catalog":
        return cls(_MEMORIES, keywords.MEMORIES)

    def empty_copy(self) -> "Catalog":
        return Catalog(self._sql, self.index)

    def _append(self, new: dict[str, NDArray[np.generic]], speakers: dict[str, int]) -> None:
        """Adds rows in spare capacity that no earlier `Rows` sees, so that a new turn doesn't copy a million others."""
        old, size = len(self._rows), len(self._rows) + len(new["id"])
        if size > len(self._arrays["id"]):
            capacity = size + size // 4
            self._arrays = {name: np.resize(column[:old], capacity) for name, column in self._arrays.items()}
        for name, column in new.items():
            self._arrays[name][old:size] = column
        after = np.concatenate([self._rows.after, np.full(size - old, NO_ROW, np.intp)])
        rows = Rows({name: column[:size] for name, column in self._arrays.items()}, speakers, after)
        parents = rows.indexes_of(rows["parent"][old:])
        rows.before[old:] = np.where(parents < size, parents, NO_ROW)
        after[parents[parents < size]] = np.arange(old, size)[parents < size]
        self._rows = rows

    def _follow_moves(self, db: Connection) -> None:
        """Takes in the turns that changed scope. A reflection moves some, which must not cost a reload."""
        last_move = db.exec_driver_sql(_LAST_MOVE).scalar_one()
        if last_move > self._last_move and len(self._rows):
            moved = np.array(db.exec_driver_sql(_MOVED, (self._last_move,)).all(), np.int64).reshape(-1, 2)
            places, size = self._rows.indexes_of(moved[:, 0]), len(self._rows)
            self._arrays["scope"] = column = self._arrays["scope"].copy()
            column[places[places < size]] = moved[places < size, 1]
            self._rows = replace(self._rows, columns=self._rows.columns | {"scope": column[:size]})
        self._last_move = max(self._last_move, last_move)

    def current(self, db: Connection) -> Rows:
        """Returns all the rows, reading only those that were added since the last call."""
        with self._lock:
            if self._sql == _TURNS:
                self._follow_moves(db)
            last = int(self._rows["id"][-1]) if len(self._rows) else 0
            for chunk in db.exec_driver_sql(self._sql, (last,)).partitions(20_000):
                speakers = dict(self._rows.speakers)
                values = dict(zip(_COLUMNS, zip(*chunk, strict=True), strict=True))
                codes = [speakers.setdefault(name or "", len(speakers)) for name in values["speaker"]]
                values["speaker"] = tuple(codes)
                self._append(
                    {name: np.array(values[name], kind) for name, kind in _COLUMNS.items()}, speakers
                )
            return self._rows
