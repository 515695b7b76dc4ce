"""Reads and writes snapshots. Each is a memory's whole row and evidence, so that the log alone can restore it."""

from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import Connection, delete, insert, select
from sqlalchemy.dialects.sqlite import insert as upsert

from clankad.clock import utc_offset_minutes
from clankad.memory import keywords
from clankad.memory.memories import Evidence
from clankad.text.day_spans import DaySpan
from clankad.text.words import terms
from clankad.vault.schema import Timestamp, evidence, memories, memory_vectors

Snapshot = dict[str, Any]
_TIMES = {column.name for column in memories.c if isinstance(column.type, Timestamp)}


def take(db: Connection, memory_id: int) -> Snapshot:
    row = db.execute(select(memories).where(memories.c.id == memory_id)).one()._asdict()
    fields = {name: value.isoformat() if name in _TIMES and value else value for name, value in row.items()}
    columns = select(evidence.c.turn_id.label("turn"), *evidence.c["quote", "role"])
    sources = db.execute(columns.where(evidence.c.memory_id == memory_id).order_by(evidence.c.id))
    return fields | {"evidence": [source._asdict() for source in sources]}


def as_undone(snapshot: Snapshot) -> Snapshot:
    """Return the snapshot as if the memory had never been written. The row stays, so that this can be undone too."""
    return snapshot | {"status": "undone", "valid_until": None, "card": None}


def as_current(snapshot: Snapshot) -> Snapshot:
    """Return the snapshot as if nothing had ended the memory."""
    quotes = [each for each in snapshot["evidence"] if each["role"] != "ending"]
    return snapshot | {"status": "current", "valid_until": None, "ended_by": None, "evidence": quotes}


def time_fields(moment: datetime | None) -> Snapshot:
    if moment is None:
        return {"valid_from": None, "utc_offset": None}
    return {"valid_from": moment.astimezone(UTC).isoformat(), "utc_offset": utc_offset_minutes(moment)}


def happened_fields(span: DaySpan | None) -> Snapshot:
    return {
        "happened_from": str(span.first) if span else None,
        "happened_until": str(span.last) if span else None,
    }


def unless_undone(snapshot: Snapshot | None) -> Snapshot | None:
    return snapshot if snapshot and snapshot["status"] != "undone" else None


def reindex(db: Connection, memory_id: int, text: str) -> None:
    keywords.MEMORIES.replace(db, memory_id, terms(text))
    db.execute(delete(memory_vectors).where(memory_vectors.c.id == memory_id))


def add_evidence(db: Connection, memory_id: int, sources: Iterable[Evidence]) -> None:
    for each in sources:
        values = {"turn_id": each.turn, "quote": each.quote, "role": each.role}
        db.execute(insert(evidence).values(memory_id=memory_id, **values))


def put(db: Connection, snapshot: Snapshot) -> None:
    """Write the snapshot to the memory's rows. The caller must log the change."""
    memory_id = snapshot["id"]
    reworded = db.scalar(select(memories.c.text).where(memories.c.id == memory_id)) != snapshot["text"]
    row = {
        name: datetime.fromisoformat(value) if name in _TIMES and value else value
        for name, value in snapshot.items()
        if name != "evidence"
    }
    db.execute(upsert(memories).values(row).on_conflict_do_update(index_elements=["id"], set_=row))
    db.execute(delete(evidence).where(evidence.c.memory_id == memory_id))
    add_evidence(db, memory_id, [Evidence(**source) for source in snapshot["evidence"]])
    if reworded:
        reindex(db, memory_id, snapshot["text"])
