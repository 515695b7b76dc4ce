"""Reading memories. `writer` is the only way to change one."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from itertools import chain, zip_longest
from typing import Any, Literal

from sqlalchemy import Connection, Select, select

from clankad.clock import in_offset
from clankad.vault.schema import evidence, memories

Kind = Literal["fact", "preference", "promise", "thread", "episode"]
Level = Literal["faint", "normal", "vivid", "seared"]
Status = Literal["current", "superseded"]
STANDING_LIMIT = 24


@dataclass(frozen=True)
class Evidence:
    turn: int
    quote: str


@dataclass(frozen=True)
class Memory:
    id: int
    kind: Kind
    level: Level
    feeling: float | None
    text: str
    subject: str
    lasting: bool
    status: Status
    mentions: int
    valid_from: datetime | None
    valid_until: datetime | None
    supersedes: int | None
    author: Literal["companion", "owner"]
    evidence: list[Evidence]


def _load(db: Connection, query: Select[Any]) -> list[Memory]:
    rows = db.execute(query).all()
    sources = defaultdict(list)
    quotes = (
        select(evidence).where(evidence.c.memory_id.in_([row.id for row in rows])).order_by(evidence.c.id)
    )
    for source in db.execute(quotes):
        sources[source.memory_id].append(Evidence(source.turn_id, source.quote))
    return [
        Memory(
            id=row.id,
            kind=row.kind,
            level=row.level,
            feeling=row.feeling,
            text=row.text,
            subject=row.subject,
            lasting=row.lasting,
            status=row.status,
            mentions=row.mentions,
            valid_from=row.valid_from and in_offset(row.valid_from, row.utc_offset),
            valid_until=row.valid_until and in_offset(row.valid_until, row.utc_offset),
            supersedes=row.supersedes_id,
            author=row.author,
            evidence=sources[row.id],
        )
        for row in rows
    ]


def by_id(db: Connection, ids: Iterable[int]) -> dict[int, Memory]:
    return {memory.id: memory for memory in _load(db, select(memories).where(memories.c.id.in_(list(ids))))}


def page(db: Connection, kind: Kind | None, history: bool, after: int | None, limit: int) -> list[Memory]:
    """Newest first. Episodes come only when asked for."""
    query = select(memories).where(memories.c.kind == kind if kind else memories.c.kind != "episode")
    if not history:
        query = query.where(memories.c.status == "current")
    if after is not None:
        query = query.where(memories.c.id < after)
    return _load(db, query.order_by(memories.c.id.desc()).limit(limit))


def episode_of(db: Connection, conversation_id: int) -> Memory | None:
    night = (memories.c.conversation_id == conversation_id) & (memories.c.kind == "episode")
    return next(iter(_load(db, select(memories).where(night))), None)


def standing(db: Connection) -> list[Memory]:
    """The lasting facts that are always in view, in the order in which they deserve the room.

    The most repeated and longest known, such as a name, alternate with the newest.
    """
    lasting = select(memories.c.id).where(memories.c.lasting == True, memories.c.status == "current")  # noqa: E712
    settled = lasting.where(memories.c.subject == "user").order_by(memories.c.mentions.desc(), memories.c.id)
    newest = lasting.order_by(memories.c.id.desc())
    columns = [db.scalars(query.limit(STANDING_LIMIT)).all() for query in (settled, newest)]
    ids = list(dict.fromkeys(filter(None, chain(*zip_longest(*columns)))))[:STANDING_LIMIT]
    found = by_id(db, ids)
    return [found[memory_id] for memory_id in ids]
