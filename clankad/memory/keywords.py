"""Maintains the keyword indexes. They hold terms, not text, and are written in the transaction of their row."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection

ALL_IDS = ((0, 2**62),)


@dataclass(frozen=True)
class KeywordIndex:
    table: str

    def add(self, db: Connection, row_id: int, terms: list[str]) -> None:
        self.add_all(db, {row_id: terms})

    def add_all(self, db: Connection, terms_by_row: dict[int, list[str]]) -> None:
        rows = [(row_id, " ".join(terms)) for row_id, terms in terms_by_row.items()]
        db.exec_driver_sql(f"INSERT INTO {self.table} (rowid, terms) VALUES (?, ?)", rows)

    def remove(self, db: Connection, *row_ids: int) -> None:
        sql = f"DELETE FROM {self.table} WHERE rowid IN (SELECT value FROM json_each(?))"
        db.exec_driver_sql(sql, (json.dumps(row_ids),))

    def replace(self, db: Connection, row_id: int, terms: list[str]) -> None:
        self.remove(db, row_id)
        self.add(db, row_id, terms)

    def clear(self, db: Connection) -> None:
        db.exec_driver_sql(f"INSERT INTO {self.table} ({self.table}) VALUES ('delete-all')")

    @property
    def compacting(self) -> str:
        """The SQL that drops the terms of removed rows, which until then are only marked as deleted."""
        return f"INSERT INTO {self.table} ({self.table}) VALUES ('optimize')"

    def ids_with_term(
        self, db: Connection, term: str, ranges: Sequence[tuple[int, int]] = ALL_IDS
    ) -> NDArray[np.intp]:
        """Return the ids of the rows that have the term, within those ranges of ids."""
        # Fetched as one value, because a common word is in tens of thousands of rows.
        sql = f"SELECT group_concat(rowid) FROM {self.table} WHERE {self.table} MATCH ? AND rowid BETWEEN ? AND ?"
        found = (db.exec_driver_sql(sql, (f'"{term}"', *each)).scalar_one() for each in ranges)
        return np.fromstring(",".join(filter(None, found)), np.intp, sep=",")

    def ids_with_all(self, db: Connection, terms: list[str]) -> list[int]:
        """Return the ids of the rows that have all the terms. The last term matches as a prefix."""
        query = " ".join(f'"{term}"' for term in terms) + "*"
        sql = f"SELECT rowid FROM {self.table} WHERE {self.table} MATCH ?"
        return list(db.exec_driver_sql(sql, (query,)).scalars()) if terms else []

    def best_matches(self, db: Connection, terms: list[str], limit: int) -> list[int]:
        # Terms hold only letters and digits; quoted, none can be read as an operator.
        query = " OR ".join(f'"{term}"' for term in terms)
        sql = f"SELECT rowid FROM {self.table} WHERE {self.table} MATCH ? ORDER BY rank LIMIT ?"
        return list(db.exec_driver_sql(sql, (query, limit)).scalars()) if terms else []


TURNS = KeywordIndex("turn_terms")
MEMORIES = KeywordIndex("memory_terms")
