"""Reading memories. `writer` is the only way to change one."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import datetime
from itertools import chain, zip_longest
from typing import Any, Literal

from sqlalchemy import Connection, Integer, Select, bindparam, select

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


_IDS = bindparam("ids", expanding=True, type_=Integer)
_BY_ID = select(memories).where(memories.c.id.in_(_IDS))
_SOURCES = (
    select(*evidence.c["memory_id", "turn_id", "quote"])
    .where(evidence.c.memory_id.in_(_IDS))
    .order_by(evidence.c.id)
)
_AS_STORED = [
    name for name in Memory.__dataclass_fields__ if name in memories.c and not name.startswith("valid_")
]


def _load(db: Connection, query: Select[Any], **values: object) -> list[Memory]:
    rows = db.execute(query, values).mappings().all()
    sources = defaultdict(list)
    for memory_id, turn_id, quote in db.execute(_SOURCES, {"ids": [row["id"] for row in rows]}):
        sources[memory_id].append(Evidence(turn_id, quote))
    return [
        Memory(
            **{name: row[name] for name in _AS_STORED},
            valid_from=row["valid_from"] and in_offset(row["valid_from"], row["utc_offset"]),
            valid_until=row["valid_until"] and in_offset(row["valid_until"], row["utc_offset"]),
            supersedes=row["supersedes_id"],
            evidence=sources[row["id"]],
        )
        for row in rows
    ]


def by_id(db: Connection, ids: Iterable[int]) -> dict[int, Memory]:
    wanted = list(ids)
    return {memory.id: memory for memory in _load(db, _BY_ID, ids=wanted)} if wanted else {}


def no_longer_current(db: Connection, ids: list[int]) -> list[Memory]:
    return _load(db, _BY_ID.where(memories.c.status != "current"), ids=ids)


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


def standing(db: Connection, but: Collection[int] = ()) -> list[Memory]:
    """The lasting facts that are always in view, in the order in which they deserve the room.

    The most repeated and longest known, such as a name, alternate with the newest.
    """
    lasting = select(memories.c.id).where(memories.c.lasting == True, memories.c.status == "current")  # noqa: E712
    settled = lasting.where(memories.c.subject == "user").order_by(memories.c.mentions.desc(), memories.c.id)
    newest = lasting.order_by(memories.c.id.desc())
    columns = [db.scalars(query.limit(STANDING_LIMIT)).all() for query in (settled, newest)]
    ids = list(dict.fromkeys(filter(None, chain(*zip_longest(*columns)))))[:STANDING_LIMIT]
    found = by_id(db, set(ids).difference(but))
    return [found[memory_id] for memory_id in ids if memory_id in found]
