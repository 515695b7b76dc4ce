"""Finds the entries of the write log that the chat, a memory's history and an export need."""

from collections.abc import Collection
from datetime import datetime

from sqlalchemy import ColumnElement, Connection, func, select

from clankad.memory.write_log import Write, where
from clankad.vault.schema import writes


def of_memory(db: Connection, memory_id: int) -> list[Write]:
    return where(db, writes.c.memory_id == memory_id)


def of_memories_after(db: Connection, memory_ids: list[int], moment: datetime) -> list[Write]:
    return where(db, writes.c.memory_id.in_(memory_ids), writes.c.at > moment)


def of_turns(db: Connection, turn_ids: list[int]) -> list[Write]:
    """Return the writes that came from those messages."""
    return where(db, writes.c.turn_id.in_(turn_ids))


def any_after(
    db: Connection, write_id: int, actions: Collection[str], *, or_to_a_memory: bool = False
) -> bool:
    """Whether a later entry has one of those actions."""
    wanted: ColumnElement[bool] = writes.c.action.in_(actions)
    if or_to_a_memory:
        wanted |= writes.c.memory_id.is_not(None)
    return db.scalar(select(writes.c.id).where(writes.c.id > write_id, wanted).limit(1)) is not None


def undone_since(db: Connection, since: int) -> dict[int, int]:
    """Map the id of each write that is still undone to the id of the entry that undid it."""
    undid = writes.c.after["write"].as_integer()
    found: dict[int, int] = {}
    undos = select(undid, func.max(writes.c.id)).where(writes.c.id > since, writes.c.action == "undo")
    for write, undo in db.execute(undos.group_by(undid).order_by(undid.desc())):
        if undo not in found:
            found[write] = undo
    return found
