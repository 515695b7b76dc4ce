"""Memories as their owner leafs through them: filtered, newest first, and with their line of descent."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import ColumnElement, Connection, Float, func, or_, select, tuple_

from clankad.errors import HistoryChanged
from clankad.memory import keywords
from clankad.memory import memories as stored
from clankad.memory.memories import Kind, Level, Memory
from clankad.text.words import terms
from clankad.vault.schema import among, memories


@dataclass(frozen=True)
class Filter:
    kinds: Collection[Kind]
    history: bool = False
    level: Level | None = None
    since: datetime | None = None
    until: datetime | None = None  # Just past the end.
    query: str = ""


def _holds(db: Connection, query: str) -> ColumnElement[bool]:
    """Every word in any form, or the very letters, which finds a stop word or half a word too."""
    spelt = func.instr(func.lower(memories.c.text), func.lower(query)) > 0
    return or_(spelt, among(memories.c.id, keywords.MEMORIES.with_all(db, terms(query))))


def _conditions(db: Connection, wanted: Filter) -> list[ColumnElement[bool]]:
    conditions = [memories.c.kind.in_(wanted.kinds), stored.exists if wanted.history else stored.is_current]
    if wanted.level:
        conditions.append(memories.c.level == wanted.level)
    if wanted.since:
        conditions.append(memories.c.valid_from >= wanted.since)
    if wanted.until:
        conditions.append(memories.c.valid_from < wanted.until)
    if query := wanted.query.strip():
        conditions.append(_holds(db, query))
    return conditions


def page(db: Connection, wanted: Filter, after: int | None, limit: int) -> list[Memory]:
    """The last added first."""
    conditions = _conditions(db, wanted)
    if after is not None:
        conditions.append(memories.c.id < after)
    return stored.where(db, *conditions, limit=limit, newest_first=True)


def page_by_date(db: Connection, wanted: Filter, after: int | None, limit: int) -> list[Memory]:
    """The latest `valid_from` first, and the undated last. A diary entry that is written anew keeps its place."""
    moment = func.coalesce(memories.c.valid_from, float("-inf"), type_=Float)
    conditions = _conditions(db, wanted)
    if after is not None:
        last = db.execute(select(moment, memories.c.id).where(memories.c.id == after)).first()
        if last is None:
            raise HistoryChanged("The last memory of the page before has been erased. Start over.")
        conditions.append(tuple_(moment, memories.c.id) < tuple(last))
    query = select(memories.c.id).where(*conditions).order_by(moment.desc(), memories.c.id.desc())
    ids = list(db.scalars(query.limit(limit)))
    found = stored.by_id(db, ids)
    return [found[each] for each in ids]


def earlier(db: Connection, memory: Memory) -> list[Memory]:
    """What it replaced, and what that replaced. Oldest first."""
    found = {memory.id: memory}
    while (before := stored.one(db, memory.supersedes)) and before.id not in found:
        found[before.id] = memory = before
    return list(found.values())[:0:-1]


def later(db: Connection, memory: Memory) -> list[Memory]:
    """What replaced it, and what replaced that. Oldest first."""
    found, last = {memory.id: memory}, [memory]
    while last := stored.where(
        db,
        stored.exists,
        memories.c.supersedes_id.in_(ids := [each.id for each in last])
        | memories.c.id.in_(select(memories.c.ended_by).where(memories.c.id.in_(ids)).correlate(None)),
        memories.c.id.not_in(found),
    ):
        found |= {each.id: each for each in last}
    return list(found.values())[1:]
