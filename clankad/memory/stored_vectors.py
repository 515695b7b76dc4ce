"""Tells which embedder made the stored vectors, and how many rows still lack one."""

from sqlalchemy import Connection, Table, func, select

from clankad.vault.schema import memories, memory_vectors, state, turn_vectors, turns


def are_from(db: Connection, embedder: str) -> bool:
    return bool((db.scalar(select(state.c.embedder)) or "").startswith(embedder))


def count_unembedded(db: Connection, embedder: str) -> int:
    """Count the rows that have no vector from this embedder yet."""

    def count(*tables: Table) -> int:
        return sum(db.execute(select(func.count()).select_from(table)).scalar_one() for table in tables)

    return count(memories, turns) - (count(memory_vectors, turn_vectors) if are_from(db, embedder) else 0)
