"""The keyword indexes. They hold terms, not text, and are written in the transaction of their row."""

from dataclasses import dataclass

from sqlalchemy import Connection

from clankad.text.words import terms


@dataclass(frozen=True)
class KeywordIndex:
    table: str

    def add(self, db: Connection, row_id: int, text: str) -> None:
        db.exec_driver_sql(
            f"INSERT INTO {self.table} (rowid, terms) VALUES (?, ?)", (row_id, " ".join(terms(text)))
        )

    def count(self, db: Connection, term: str) -> int:
        found = db.exec_driver_sql(
            f"SELECT count(*) FROM {self.table} WHERE {self.table} MATCH ?", (f'"{term}"',)
        )
        return int(found.scalar_one())

    def best(self, db: Connection, wanted: list[str], limit: int) -> list[int]:
        # Terms hold only letters and digits; quoted, none can be read as an operator.
        query = " OR ".join(f'"{term}"' for term in wanted)
        sql = f"SELECT rowid FROM {self.table} WHERE {self.table} MATCH ? ORDER BY rank LIMIT ?"
        return list(db.exec_driver_sql(sql, (query, limit)).scalars()) if wanted else []


TURNS = KeywordIndex("turn_terms")
MEMORIES = KeywordIndex("memory_terms")
