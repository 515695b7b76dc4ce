"""The write log: when, who, what, before and after."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from sqlalchemy import Connection, insert, select

from clankad.vault.schema import writes

Actor = Literal["owner", "reflection", "sleep", "consolidation", "waking", "rereading"]


@dataclass(frozen=True)
class Stamp:
    actor: Actor
    at: datetime
    turn_id: int | None = None  # The turn that this write came from.


@dataclass(frozen=True)
class Write:
    id: int
    at: datetime
    actor: Actor
    action: str
    memory_id: int | None
    turn_id: int | None
    before: dict[str, Any] | None
    after: dict[str, Any] | None
    reason: str | None


def record(
    db: Connection,
    by: Stamp,
    action: str,
    *,
    memory_id: int | None = None,
    before: dict[str, Any] | None = None,
    after: dict[str, Any] | None = None,
    reason: str | None = None,
) -> None:
    entry = {"action": action, "memory_id": memory_id, "before": before, "after": after, "reason": reason}
    db.execute(insert(writes).values(at=by.at, actor=by.actor, turn_id=by.turn_id, **entry))


def page(db: Connection, after: int | None, limit: int, memory_id: int | None = None) -> list[Write]:
    """Newest first."""
    query = select(writes).order_by(writes.c.id.desc()).limit(limit)
    if memory_id is not None:
        query = query.where(writes.c.memory_id == memory_id)
    return [
        Write(**row._mapping)
        for row in db.execute(query if after is None else query.where(writes.c.id < after))
    ]
