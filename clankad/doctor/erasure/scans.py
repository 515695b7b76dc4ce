"""Lets an erasure read the long tables on a reader first, so that its write transaction has little left to read."""

from collections import defaultdict
from collections.abc import Callable
from itertools import chain
from typing import Any

from sqlalchemy import Connection, Row, Select, Table, func, select

from clankad.memory.write_log import Write
from clankad.vault.schema import among, writes

AnyRow = Row[*tuple[Any, ...]]


class Scans:
    """Remembers how far each scan has read, and which rows matched. Run again, it reads only those and newer rows.

    That finds everything, so long as a row can't gain words after it is written, and the test doesn't widen.
    A memory can be reworded, but its new words are then in a new entry of the log.
    """

    def __init__(self) -> None:
        self._read_up_to: dict[str, int] = {}
        self._matched: defaultdict[str, set[int]] = defaultdict(set)

    def matching(
        self,
        db: Connection,
        name: str,
        table: Table,
        query: Select[*tuple[Any, ...]],
        test: Callable[[AnyRow], object] = lambda _: True,
    ) -> list[AnyRow]:
        """Return the query's rows that pass the test, oldest first. Its first column must be the table's id."""
        parts = among(table.c.id, self._matched[name]), table.c.id > self._read_up_to.get(name, 0)
        rows = chain.from_iterable(db.execute(query.where(part).order_by(table.c.id)) for part in parts)
        found = [row for row in rows if test(row)]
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
