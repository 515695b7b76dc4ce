"""What ranking needs to know about every row, held in arrays, so that a search never reads the rows."""

import threading
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection

from clankad.memory import keywords
from clankad.memory.keywords import KeywordIndex

Scores = NDArray[np.float32]
Mask = NDArray[np.bool_]
Places = NDArray[np.intp]
_COLUMNS = {
    "id": np.int64,
    "parent": np.int64,
    "conversation": np.int32,
    "store": np.int32,
    "speaker": np.int32,
    "at": np.float64,
    "by_user": np.bool_,
    "live": np.bool_,
    "length": np.int32,
    "telling": np.int32,
    "asks": np.int8,
    "dated": np.bool_,
    "wording": np.uint32,
}
_TURNS = """SELECT id, ifnull(parent_id, 0), conversation_id, store_id, speaker, at, role = 'user', status = 'live',
    term_count, telling, asks, dated, wording FROM turns WHERE id > ? ORDER BY id"""
_MEMORIES = """SELECT id, 0, 0, 0, NULL, valid_from, subject != 'companion', 1, 0, 0, 0, 0, id
    FROM memories WHERE id > ? ORDER BY id"""


@dataclass(frozen=True)
class Rows:
    """In order of id. It never changes, so threads can share it."""

    columns: dict[str, NDArray[np.generic]]
    speakers: dict[str, int]
    before: Places  # The place of the turn before each, and after; the length of the arrays for none.
    after: Places

    def __len__(self) -> int:
        return len(self.before)

    def __getitem__(self, name: str) -> NDArray:  # type: ignore[type-arg]
        return self.columns[name]

    def places(self, ids: NDArray[np.int64]) -> Places:
        """The length of the arrays for an id that isn't here."""
        if not len(self):
            return np.zeros(len(ids), np.intp)
        found = np.searchsorted(self["id"], ids)
        return np.where(self["id"].take(found, mode="clip") == ids, found, len(self))


class Catalog:
    def __init__(self, sql: str, index: KeywordIndex) -> None:
        self.index = index
        self._sql = sql
        self._lock = threading.Lock()
        none = np.empty(0, np.intp)
        self._rows = Rows({name: np.empty(0, kind) for name, kind in _COLUMNS.items()}, {}, none, none)

    @classmethod
    def of_turns(cls) -> "Catalog":
        return cls(_TURNS, keywords.TURNS)

    @classmethod
    def of_memories(cls) -> "Catalog":
        return cls(_MEMORIES, keywords.MEMORIES)

    def current(self, db: Connection) -> Rows:
        """Reads only what has been added since the last call."""
        with self._lock:
            old = self._rows
            speakers, parts = dict(old.speakers), [old.columns]
            for chunk in db.exec_driver_sql(self._sql, (int(old["id"][-1]) if len(old) else 0,)).partitions(
                20_000
            ):
                values = dict(zip(_COLUMNS, zip(*chunk, strict=True), strict=True))
                values["speaker"] = tuple(
                    speakers.setdefault(name or "", len(speakers)) for name in values["speaker"]
                )
                parts.append({name: np.array(values[name], kind) for name, kind in _COLUMNS.items()})
            if len(parts) > 1:
                self._rows = _grown(
                    old, {name: np.concatenate([part[name] for part in parts]) for name in _COLUMNS}, speakers
                )
            return self._rows


def _grown(old: Rows, columns: dict[str, NDArray[np.generic]], speakers: dict[str, int]) -> Rows:
    size = len(columns["id"])
    rows = Rows(columns, speakers, np.full(size, size), np.full(size + 1, size))
    for new, known in ((rows.before, old.before), (rows.after, old.after[: len(old)])):
        new[: len(old)] = np.where(known == len(old), size, known)
    rows.before[len(old) :] = rows.places(rows["parent"][len(old) :])
    rows.after[rows.before[len(old) :]] = np.arange(len(old), size)
    return Rows(columns, speakers, rows.before, rows.after[:size])
