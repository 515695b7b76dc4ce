"""Holds what ranking needs to know about every row in arrays, so that a search never reads the rows."""

import threading
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection

from clankad.memory import search_blocks
from clankad.memory.keywords import KeywordIndex
from clankad.memory.search_blocks import BLOCK, ROW, WORD, Block, Source
from clankad.recall.postings import Postings, Ranges

Scores = NDArray[np.float32]
Mask = NDArray[np.bool_]
Indexes = NDArray[np.intp]
NO_ROW = 0  # No row has this id, so the first place in every array stands for "no such row".
MAX_GAPS, WIDE_GAP = 8, 8  # The second is in blocks.
SPAN = 65_536  # Rows.
READ_AT_ONCE = 32  # Blocks.
UNSAVED_COST = 16  # A block that is read from its rows takes about as long as this many saved ones.


def _is_one_of(column: NDArray[np.int32], values: list[int], among: Mask) -> Mask:
    found = np.isin(
        column, np.array(values, column.dtype), kind="sort"
    )  # For a few values, that only compares.
    found &= among
    return found


@dataclass(frozen=True)
class Rows:
    """Columns of the whole catalog, where a row's index is its id, or of a subset of it."""

    columns: dict[str, NDArray[Any]]
    speakers: dict[str, int]  # The values of the `speaker` column, by name.

    def __len__(self) -> int:
        return len(self.columns["live"])

    def __getitem__(self, name: str) -> NDArray[Any]:
        return self.columns[name]

    def within(self, scope_ids: list[int], store_ids: list[int] | None = None) -> "Rows":
        """Returns the same rows, of which only those in these scopes are live, and those in these stores exist."""
        exists = self["exists"] if store_ids is None else _is_one_of(self["store"], store_ids, self["exists"])
        live = _is_one_of(self["scope"], scope_ids, self["live"])
        live &= exists
        return replace(self, columns=self.columns | {"exists": exists, "live": live})

    def subset(self, ids: Indexes) -> "Rows":
        """Returns a copy of these rows, with an `id` column. The ids are sorted, and begin with `NO_ROW`."""
        columns = {name: column[ids] for name, column in self.columns.items()}
        for link in ("before", "after"):
            places = np.searchsorted(ids, columns[link])
            columns[link] = np.where(ids.take(places, mode="clip") == columns[link], places, NO_ROW)
        return Rows(columns | {"id": ids}, self.speakers)

    def part(self, span: slice) -> "Rows":
        """Returns a view of consecutive rows, whose `before` and `after` can't be followed."""
        return Rows({name: column[span] for name, column in self.columns.items()}, self.speakers)

    def spans(self) -> Iterator[slice]:
        """Yields slices that cover the live rows. Work on one at a time stays in the processor's cache."""
        for first, last in self.id_ranges:
            for start in range(first, last + 1, SPAN):
                yield slice(start, min(start + SPAN, last + 1))

    @cached_property
    def id_ranges(self) -> Ranges:
        """A few ranges of ids, ends included, that cover the live rows. A store that is not searched is skipped."""
        blocks = np.flatnonzero(self["live"].reshape(-1, BLOCK).any(axis=1))
        if not len(blocks):
            return ()
        gaps = np.diff(blocks)
        widest = np.argsort(gaps)[-MAX_GAPS:]
        cuts = np.sort(widest[gaps[widest] > WIDE_GAP])
        firsts, lasts = blocks[[0, *(cuts + 1)]] * BLOCK, (blocks[[*cuts, -1]] + 1) * BLOCK - 1
        return tuple(zip(firsts.tolist(), lasts.tolist(), strict=True))


class Catalog:
    """Follows one table, by reading again each block that has changed.

    Blocks are replaced in place, so a search in another thread may rank by newer values than its snapshot has.
    That is safe, since it reads its results from the snapshot.
    """

    def __init__(self, source: Source, index: KeywordIndex) -> None:
        self.source, self.postings = source, Postings(source, index)
        self._lock = threading.Lock()
        columns = {name: np.zeros(BLOCK, ROW[name]) for name in ROW.names or ()}
        columns |= {"after": np.zeros(BLOCK, np.int32), "signs": np.zeros((BLOCK, 0), WORD)}
        self.rows = Rows(columns, {"": 0})
        self._loaded: dict[int, int] = {}  # The version of each block that is held, by its number.
        self._outdated: dict[int, int] = {}  # The version of each block that is still to be read.
        self._newest_version = 0

    def _make_room(self, blocks: int) -> None:
        if blocks * BLOCK <= len(self.rows):
            return
        columns, size = {}, (blocks + blocks // 32) * BLOCK  # Some spare, so that few new turns cause a copy.
        for name, column in self.rows.columns.items():
            columns[name] = np.zeros((size, *column.shape[1:]), column.dtype, order="F")
            columns[name][: len(column)] = column
        self.rows = replace(self.rows, columns=columns)

    def _link_replies(self, block: Block, first: int) -> None:
        """Makes `after` lead from each turn to the newest live turn that follows it."""
        before, after, live = self.rows["before"], self.rows["after"], self.rows["live"]
        parents = before[first : first + BLOCK]
        parents = parents[(parents != NO_ROW) & (after[parents] // BLOCK == block.number)]
        after[parents] = NO_ROW
        replies = np.flatnonzero(block.rows["live"] & (block.rows["before"] != NO_ROW)).astype(np.int32)
        np.maximum.at(after, block.rows["before"][replies], replies + first)
        for parent in parents[(parents < first) & (after[parents] == NO_ROW)].tolist():
            # An earlier try, in an earlier block, may be the live one.
            tries = parent + np.flatnonzero((before[parent:first] == parent) & live[parent:first])
            after[parent] = tries.max(initial=NO_ROW)

    def _put(self, block: Block) -> None:
        first, width = block.number * BLOCK, block.signs.shape[1]
        span = slice(first, first + BLOCK)
        if width not in (0, self.rows["signs"].shape[1]):  # The first vectors, or those of another model.
            signs = np.zeros(
                (len(self.rows), width), WORD, order="F"
            )  # A scan takes one word of every row at a time.
            self.rows = replace(self.rows, columns=self.rows.columns | {"signs": signs})
        if unknown := [name for name in block.speakers if name not in self.rows.speakers]:
            codes = {name: code for code, name in enumerate(unknown, len(self.rows.speakers))}
            self.rows = replace(self.rows, speakers=self.rows.speakers | codes)
        self._link_replies(block, first)
        values = {name: block.rows[name] for name in ROW.names or ()}
        values["speaker"] = np.take([self.rows.speakers[name] for name in block.speakers], values["speaker"])
        self.rows["signs"][span] = block.signs if width else 0
        for name, column in values.items():
            self.rows[name][span] = column

    def _accept(self, block: Block) -> None:
        with self._lock:
            # Another thread may have a newer snapshot, and have been here first.
            if block.version > self._loaded.get(block.number, 0):
                self._put(block)
                self._loaded[block.number] = block.version
            if block.version >= self._outdated.get(block.number, 0):
                self._outdated.pop(block.number, None)

    def refresh(self, db: Connection, budget: float = float("inf")) -> bool:
        """Reads the blocks that have changed, newest first, and returns whether it got through them all.

        It stops once it has done the work of reading `budget` saved blocks. `db` must not be a write transaction.
        """
        with self._lock:
            if changed := search_blocks.changed_since(db, self.source, self._newest_version):
                self._make_room(max(changed) + 1)
                self._outdated |= changed
                self._newest_version = max(changed.values())
            numbers = sorted(self._outdated, reverse=True)
        for start in range(0, len(numbers), READ_AT_ONCE):
            wanted = [each for each in numbers[start : start + READ_AT_ONCE] if each in self._outdated]
            if wanted and budget <= 0:
                return False
            for block in search_blocks.read(db, self.source, wanted):
                self._accept(block)
                budget -= 1 if block.was_saved else UNSAVED_COST
        return True

    def newest_unembedded(self, most: int) -> list[int]:
        """Returns the newest ids without a vector, so that today's chat never waits behind a large import."""
        rows = self.rows
        return list(np.flatnonzero(rows["exists"] & ~rows["embedded"])[-most:].tolist())
