"""Stores the vectors of turns and memories, with a note of which embedder made them."""

import json

from sqlalchemy import Connection, Table, delete, func, insert, select, update

from clankad.memory.search_blocks import Source
from clankad.vault.schema import among, memories, memory_vectors, state, turn_vectors, turns


def embedder_of(db: Connection) -> tuple[str | None, bytes | None]:
    """Return the name of the embedder that made the vectors, and a sample of its work."""
    name, sample = db.execute(select(state.c.embedder, state.c.embedder_sample)).one()
    return name, sample


def are_from(db: Connection, embedder: str) -> bool:
    return bool((db.scalar(select(state.c.embedder)) or "").startswith(embedder))


def reset(db: Connection, embedder: str, sample: bytes) -> None:
    """Delete all vectors and record the new embedder. Two models' vectors can't be compared, even at one size."""
    db.execute(delete(turn_vectors))
    db.execute(delete(memory_vectors))
    db.execute(update(state).values(embedder=embedder, embedder_sample=sample))


def texts_of(db: Connection, source: Source, ids: list[int]) -> dict[int, str]:
    return dict(db.execute(select(*source.rows.c["id", "text"]).where(among(source.rows.c.id, ids))).all())


def save(db: Connection, source: Source, texts: dict[int, str], vectors: list[bytes]) -> None:
    """Store the vector of each text, unless its row has been reworded or erased since the text was read."""
    current = texts_of(db, source, list(texts))
    for (row_id, text), vector in zip(texts.items(), vectors, strict=True):
        if current.get(row_id) == text:
            db.execute(insert(source.vectors).prefix_with("OR REPLACE"), {"id": row_id, "vector": vector})


def by_id(db: Connection, source: Source, ids: list[int]) -> dict[int, bytes]:
    sql = f"SELECT id, vector FROM {source.vectors.name} WHERE id IN (SELECT value FROM json_each(?))"
    return dict(db.exec_driver_sql(sql, (json.dumps(ids),)).all())


def count_unembedded(db: Connection, embedder: str) -> int:
    """Count the rows that have no vector from this embedder yet."""

    def count(*tables: Table) -> int:
        return sum(db.execute(select(func.count()).select_from(table)).scalar_one() for table in tables)

    return count(memories, turns) - (count(memory_vectors, turn_vectors) if are_from(db, embedder) else 0)
