"""Lets an erasure read the long tables on a reader first, so that its write transaction has little left to read."""

from collections import defaultdict
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

from sqlalchemy import Connection, Row, Select, Table, func, select

from clankad.memory.write_log import Write
from clankad.text.words import content_terms
from clankad.vault.schema import among, writes

T = TypeVar("T")
AnyRow = Row[*tuple[Any, ...]]


class Scans:
    """Remembers which rows matched in a `prescan`. Later scans read only those, and newer rows.

    That finds everything, so long as a row can't gain words after it is written, and no test is wider than in the
    prescan. A memory can be reworded, but its new words are then in a new entry of the log.
    """

    def __init__(self) -> None:
        self._read_up_to: dict[str, int] = {}
        self._matched: defaultdict[str, set[int]] = defaultdict(set)
        self._is_prescanning = False
        self.content_terms = cache(content_terms)  # For thousands of matches, that is most of the work.

    def prescan(self, db: Connection, work: Callable[[Connection], T]) -> T:
        """Run `work`, whose scans read whole tables and are remembered."""
        self._is_prescanning = True
        try:
            return work(db)
        finally:
            self._is_prescanning = False

    def matching(
        self,
        db: Connection,
        name: str,
        table: Table,
        query: Select[*tuple[Any, ...]],
        test: Callable[[AnyRow], object] = lambda _: True,
    ) -> list[AnyRow]:
        """Return the query's rows that pass the test, oldest first. Its first column must be the table's id."""
        query = query.order_by(table.c.id)
        if name in self._read_up_to and not self._is_prescanning:
            parts = among(table.c.id, self._matched[name]), table.c.id > self._read_up_to[name]
            return [row for part in parts for row in db.execute(query.where(part)) if test(row)]
        found = [row for row in db.execute(query) if test(row)]
        if self._is_prescanning:
            self._matched[name].update(row[0] for row in found)
            self._read_up_to[name] = db.scalar(select(func.max(table.c.id))) or 0
        return found

    def log_entries(
        self, db: Connection, actions: tuple[str, ...], test: Callable[[Write], object] = lambda _: True
    ) -> list[Write]:
        """Return the log's entries for those actions that pass the test."""
        query = select(writes).where(writes.c.action.in_(actions))
        rows = self.matching(db, " ".join(actions), writes, query, lambda row: test(Write(**row._mapping)))
        return [Write(**row._mapping) for row in rows]
