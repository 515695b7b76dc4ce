"""What ranking needs to know about every row, held in arrays, so that a search never reads the rows."""

import threading
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection

from clankad.memory import keywords
from clankad.memory.keywords import KeywordIndex

Scores = NDArray[np.float32]
Mask = NDArray[np.bool_]
Places = NDArray[np.intp]
NONE = -1  # As an index into an array with one value more, it gives that value.
MOST_GAPS, WIDE_GAP = 8, 2000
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
_TURNS = """SELECT id, ifnull(parent_id, 0), conversation_id, store_id, speaker, at, role = 'user',
    status = 'live' AND NOT muted, term_count, telling, asks, dated, wording FROM turns WHERE id > ? ORDER BY id"""
_MEMORIES = """SELECT id, 0, 0, 0, NULL, valid_from, subject != 'companion', 1, 0, 0, 0, 0, id
    FROM memories WHERE id > ? ORDER BY id"""


@dataclass(frozen=True)
class Rows:
    """In order of id. It never changes, so threads can share it."""

    columns: dict[str, NDArray[np.generic]]
    speakers: dict[str, int]
    after: Places  # The place of the turn after each, or NONE.
    among: Places | None = None  # If these are only some of the catalog's, their places there.

    def only(self, wanted: Mask) -> "Rows":
        """Whole conversations of them."""
        among = np.flatnonzero(wanted)

        def moved(places: Places) -> Places:
            return np.where(places == NONE, NONE, np.searchsorted(among, places))

        columns = {name: column[among] for name, column in self.columns.items()}
        return Rows(
            columns | {"before": moved(self.before[among])}, self.speakers, moved(self.after[among]), among
        )

    @cached_property
    def spans(self) -> list[tuple[int, int]] | None:
        """A few ranges of ids that hold them all, without the widest gaps."""
        if self.among is None:
            return None
        gaps = np.diff(ids := self["id"])
        cuts = np.sort([place for place in np.argsort(gaps)[-MOST_GAPS:] if gaps[place] > WIDE_GAP]).astype(
            np.intp
        )
        return list(zip(ids[[0, *(cuts + 1)]].tolist(), ids[[*cuts, -1]].tolist(), strict=True))

    @property
    def before(self) -> Places:
        return self["before"]

    def __len__(self) -> int:
        return len(self.after)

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
        self._room = {name: np.empty(0, kind) for name, kind in (_COLUMNS | {"before": np.intp}).items()}
        self._rows = Rows(self._room, {}, np.empty(0, np.intp))

    @classmethod
    def of_turns(cls) -> "Catalog":
        return cls(_TURNS, keywords.TURNS)

    @classmethod
    def of_memories(cls) -> "Catalog":
        return cls(_MEMORIES, keywords.MEMORIES)

    def empty(self) -> "Catalog":
        return Catalog(self._sql, self.index)

    def _append(self, new: dict[str, NDArray[np.generic]], speakers: dict[str, int]) -> None:
        """Into spare room, which no earlier `Rows` can see, so that a new turn doesn't copy a million old ones."""
        old, size = len(self._rows), len(self._rows) + len(new["id"])
        if size > len(self._room["id"]):
            self._room = {
                name: np.resize(column[:old], size + size // 4) for name, column in self._room.items()
            }
        for name, column in new.items():
            self._room[name][old:size] = column
        after = np.concatenate([self._rows.after, np.full(size - old, NONE, np.intp)])
        rows = Rows({name: column[:size] for name, column in self._room.items()}, speakers, after)
        parents = rows.places(rows["parent"][old:])
        rows.before[old:] = np.where(parents < size, parents, NONE)
        after[parents[parents < size]] = np.arange(old, size)[parents < size]
        self._rows = rows

    def current(self, db: Connection) -> Rows:
        """Reads only what has been added since the last call."""
        with self._lock:
            last = int(self._rows["id"][-1]) if len(self._rows) else 0
            for chunk in db.exec_driver_sql(self._sql, (last,)).partitions(20_000):
                speakers = dict(self._rows.speakers)
                values = dict(zip(_COLUMNS, zip(*chunk, strict=True), strict=True))
                values["speaker"] = tuple(
                    speakers.setdefault(name or "", len(speakers)) for name in values["speaker"]
                )
                self._append(
                    {name: np.array(values[name], kind) for name, kind in _COLUMNS.items()}, speakers
                )
            return self._rows
