"""Records and reads the write log, which holds each write's time, actor, action, before and after."""

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any, Literal, get_args

from pydantic import Field
from sqlalchemy import ColumnElement, Connection, func, insert, select

from clankad.vault.schema import writes

Actor = Literal[
    "owner",
    "doctor",
    "host",
    "app",
    "reflection",
    "learning",
    "sleep",
    "consolidation",
    "waking",
    "rereading",
    "upgrade",
    "reminder",
]
# Each changes which turns of one exchange are live. Its `after` names the message.
ChatChange = Literal["swipe", "regenerate", "choose", "edit-message", "edit-reply", "take-back"]
CHAT_CHANGES: tuple[ChatChange, ...] = get_args(ChatChange)
Stored = Annotated[
    dict[str, Any] | None,
    Field(description="For a memory, its `text`, `kind`, `level`, `status`, `evidence` and more, as stored."),
]


@dataclass(frozen=True)
class Stamp:
    """Who makes a write, when and why. It is copied into the write's log entry."""

    actor: Actor
    at: datetime
    turn_id: int | None = None  # The turn that this write came from.
    repair: bool = False  # It is allowed even while the memory is frozen.
    part_of: int | None = None  # The rollback or undo that it is a step of.


@dataclass(frozen=True)
class Write:
    id: int
    at: datetime
    actor: Actor
    action: str
    memory_id: Annotated[int | None, Field(serialization_alias="memory")]
    turn_id: Annotated[int | None, Field(serialization_alias="turn")]
    before: Stored
    after: Stored
    reason: str | None
    part_of: int | None


def record(
    db: Connection,
    by: Stamp,
    action: str,
    *,
    memory_id: int | None = None,
    before: dict[str, Any] | None = None,
    after: dict[str, Any] | None = None,
    reason: str | None = None,
) -> int:
    entry = {"action": action, "memory_id": memory_id, "before": before, "after": after, "reason": reason}
    added = insert(writes).values(at=by.at, actor=by.actor, turn_id=by.turn_id, part_of=by.part_of, **entry)
    return int(db.execute(added.returning(writes.c.id)).scalar_one())


def where(db: Connection, *conditions: ColumnElement[bool]) -> list[Write]:
    """Return the matching entries, oldest first."""
    rows = db.execute(select(writes).where(*conditions).order_by(writes.c.id))
    return [Write(**row._mapping) for row in rows]


def page(
    db: Connection,
    after: int | None,
    limit: int,
    memory_id: int | None = None,
    since: datetime | None = None,
    steps: bool = True,
) -> list[Write]:
    """Return a page of entries, newest first. Without `steps`, those that are part of another are left out."""
    query = select(writes).order_by(writes.c.id.desc()).limit(limit)
    if memory_id is not None:
        query = query.where(writes.c.memory_id == memory_id)
    if not steps:
        query = query.where(writes.c.part_of.is_(None))
    if since is not None:
        query = query.where(writes.c.at >= since)
    if after is not None:
        query = query.where(writes.c.id < after)
    return [Write(**row._mapping) for row in db.execute(query)]


def newest_id(db: Connection) -> int:
    return db.scalar(select(func.max(writes.c.id))) or 0


def taken_back_since(db: Connection, write_id: int) -> bool:
    """Whether a rollback or an erasure has come after that entry."""
    later = select(writes.c.id).where(writes.c.id > write_id, writes.c.action.in_(("rollback", "erase")))
    return db.scalar(later.limit(1)) is not None
