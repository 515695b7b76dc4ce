"""Lists memories for their owner: filtered, newest first, and with what each replaced or was replaced by."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import ColumnElement, Connection, Float, func, or_, select, tuple_

from clankad.errors import HistoryChanged
from clankad.memory import keywords, scopes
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
    scope: int = scopes.REAL


def _matches_query(db: Connection, query: str) -> ColumnElement[bool]:
    """Match every word in any form, or else the exact letters, which finds a stop word or half a word too."""
    literally = func.instr(func.lower(memories.c.text), func.lower(query)) > 0
    return or_(literally, among(memories.c.id, keywords.MEMORIES.ids_with_all(db, terms(query))))


def _conditions(db: Connection, wanted: Filter) -> list[ColumnElement[bool]]:
    conditions = [memories.c.kind.in_(wanted.kinds), stored.exists if wanted.history else stored.is_current]
    conditions.append(scopes.within(memories, wanted.scope))
    if wanted.level:
        conditions.append(memories.c.level == wanted.level)
    if wanted.since:
        conditions.append(memories.c.valid_from >= wanted.since)
    if wanted.until:
        conditions.append(memories.c.valid_from < wanted.until)
    if query := wanted.query.strip():
        conditions.append(_matches_query(db, query))
    return conditions


def page(db: Connection, wanted: Filter, after: int | None, limit: int) -> list[Memory]:
    """Return a page of the matching memories, the last added first."""
    conditions = _conditions(db, wanted)
    if after is not None:
        conditions.append(memories.c.id < after)
    return stored.where(db, *conditions, limit=limit, newest_first=True)


def page_by_date(db: Connection, wanted: Filter, after: int | None, limit: int) -> list[Memory]:
    """Return a page by `valid_from`, latest first and undated last, so that a rewritten diary keeps its position."""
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


def predecessors(db: Connection, memory: Memory) -> list[Memory]:
    """Return what the memory replaced, what that replaced, and so on, oldest first."""
    found = {memory.id: memory}
    while (before := stored.get(db, memory.supersedes)) and before.id not in found:
        found[before.id] = memory = before
    return list(reversed(found.values()))[:-1]


def successors(db: Connection, memory: Memory) -> list[Memory]:
    """Return what replaced the memory, what replaced that, and so on, oldest first."""
    found, ids = {memory.id: memory}, [memory.id]
    while ids:
        enders = select(memories.c.ended_by).where(memories.c.id.in_(ids)).correlate(None)
        replaces = memories.c.supersedes_id.in_(ids) | memories.c.id.in_(enders)
        newer = stored.where(db, stored.exists, replaces, memories.c.id.not_in(found))
        found |= {each.id: each for each in newer}
        ids = [each.id for each in newer]
    return list(found.values())[1:]
