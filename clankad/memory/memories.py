"""Reads memories. `writer` is the only way to change one."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, datetime
from typing import Annotated, Any, Literal, get_args

from pydantic import Field
from sqlalchemy import ColumnElement, Connection, Integer, RowMapping, Select, bindparam, select

from clankad.clock import at_utc_offset
from clankad.errors import NotFound
from clankad.memory import scopes
from clankad.memory.entities import Entity, from_stored
from clankad.text.day_spans import DaySpan
from clankad.vault.schema import NEVER_RECALLED, evidence, memories

Kind = Literal["fact", "preference", "promise", "thread", "episode", "self", "shared"]
Level = Literal["faint", "normal", "vivid", "seared"]
Status = Literal["current", "superseded", "resolved", "merged", "withdrawn", "retired", "undone"]
Card = Literal["self", "people", "projects", "decisions", "ways", "own"]
# A note is a model's sentence, and a quote the speaker's own. Format 1 wrapped a quote in 'The user said: "…"'.
Form = Literal["note", "quote", "wrapped"]
# What a memory is in a role-play. `location` is where the story is now, and `present` who is there.
NoteKind = Literal[
    "location", "present", "possession", "quest", "character", "bond", "secret", "place", "event"
]
StoryKind = Literal[NoteKind, "scene"]
QuoteRole = Literal["statement", "context", "repeat", "ending", "corrected"]
WORDING_ROLES: tuple[QuoteRole, ...] = ("statement", "context")  # The text was written from these.
STATING_ROLES: tuple[QuoteRole, ...] = ("statement", "repeat")  # These say what the memory says.
LEVELS: tuple[Level, ...] = get_args(Level)
BELIEF_KINDS: tuple[Kind, ...] = ("fact", "preference")
OPEN_KINDS: tuple[Kind, ...] = ("thread", "promise")
OWN_KINDS: tuple[Kind, ...] = ("self", "shared")  # The companion's own side: never facts about the user.
ONCE_TRUE: tuple[Status, ...] = ("current", "superseded", "resolved")  # Unlike what was taken back.
is_current = memories.c.status == "current"
exists = memories.c.status != "undone"
is_real = scopes.within(memories, scopes.REAL)


@dataclass(frozen=True)
class Evidence:
    turn: int
    quote: str
    role: Annotated[
        QuoteRole,
        Field(description="`context` is what the statement needs to make sense, and `corrected` was wrong."),
    ] = "statement"


@dataclass(frozen=True)
class Memory:
    id: int
    kind: Kind
    level: Level
    feeling: float | None
    text: str
    form: Annotated[Form, Field(description="Whether the text is a model's note or the speaker's own words.")]
    dates: Annotated[
        dict[str, str], Field(description='The day that a word like "yesterday" in the text means.')
    ]
    subject: str
    lasting: bool
    status: Status
    mentions: int
    valid_from: datetime | None
    valid_until: datetime | None
    supersedes: int | None
    author: Literal["companion", "owner"]
    edited: bool
    evidence: list[Evidence]
    first_text: str | None  # The wording before it drifted.
    due_at: datetime | None
    card: Card | None
    outdated: bool  # A later memory replaces it, but it is seared and so still current.
    about: Annotated[
        list[str], Field(description="The names of the people, pets, places and projects in it.")
    ]
    entities: Annotated[list[Entity], Field(description="The same, with other names and relations.")]
    happened: Annotated[
        str | None,
        Field(description="A year, a month or a day, such as 2025-07, or two with a slash between."),
    ]
    yearly: Annotated[bool, Field(description="It comes round each year, as a birthday does.")]
    scope: Annotated[int, Field(exclude=True)]
    roleplay: Annotated[str | None, Field(description="The role-play that it belongs to, if any.")]
    story_kind: Annotated[StoryKind | None, Field(description="What it is in that role-play.")]

    @property
    def span(self) -> DaySpan | None:
        return DaySpan.of_label(self.happened) if self.happened else None

    @property
    def is_open(self) -> bool:
        return self.kind in OPEN_KINDS and self.status == "current"

    @property
    def said_at(self) -> datetime | None:
        return self.valid_from

    @property
    def statement(self) -> str:
        """The quoted words in which the memory was first stated."""
        return " ".join(each.quote for each in quotes_with_role(self.evidence, "statement"))

    @property
    def stating_turn_ids(self) -> set[int]:
        """The ids of the turns that state or repeat it."""
        return {each.turn for each in quotes_with_role(self.evidence, *STATING_ROLES)}


def quotes_with_role(found: Iterable[Evidence], *roles: QuoteRole) -> list[Evidence]:
    return [each for each in found if each.role in roles]


_IDS = bindparam("ids", expanding=True, type_=Integer)
_BY_ID = select(memories).where(memories.c.id.in_(_IDS))
_SOURCES = (
    select(*evidence.c["memory_id", "turn_id", "quote", "role"])
    .where(evidence.c.memory_id.in_(_IDS))
    .order_by(evidence.c.id)
)
_SUCCESSORS = select(memories.c.id).where(
    memories.c.supersedes_id == bindparam("id"), memories.c.status.not_in(("withdrawn", "retired", "undone"))
)
_TIMES = ("valid_from", "valid_until", "due_at")
_AS_STORED = [name for name in Memory.__dataclass_fields__ if name in memories.c and name not in _TIMES]


def _fields(row: RowMapping, resolve: scopes.Resolver) -> dict[str, Any]:
    times = {name: at_utc_offset(row[name], row["utc_offset"]) if row[name] else None for name in _TIMES}
    entities, days = from_stored(row["entities"]), (row["happened_from"], row["happened_until"])
    happened = DaySpan(*map(date.fromisoformat, days)).label if all(days) else None
    about = {"entities": entities, "about": [each.label for each in entities], "happened": happened}
    return {name: row[name] for name in _AS_STORED} | times | about | resolve.as_fields(row["scope"])


def _load(db: Connection, query: Select[Any], **values: object) -> list[Memory]:
    rows = db.execute(query, values).mappings().all()
    sources, resolve = defaultdict(list), scopes.Resolver(db)
    for memory_id, *source in db.execute(_SOURCES, {"ids": [row["id"] for row in rows]}):
        sources[memory_id].append(Evidence(*source))
    return [
        Memory(
            **_fields(row, resolve),
            outdated=row["level"] == "seared" and db.scalar(_SUCCESSORS, {"id": row["id"]}) is not None,
            supersedes=row["supersedes_id"],
            evidence=sources[row["id"]],
        )
        for row in rows
    ]


def by_id(db: Connection, ids: Iterable[int]) -> dict[int, Memory]:
    wanted = list(ids)
    return {memory.id: memory for memory in _load(db, _BY_ID, ids=wanted)} if wanted else {}


def get(db: Connection, memory_id: int | None) -> Memory | None:
    return by_id(db, [memory_id]).get(memory_id) if memory_id else None


def current(db: Connection, memory_id: int) -> Memory | None:
    """Return the memory, or None if it has ended or was erased."""
    found = get(db, memory_id)
    return found if found and found.status == "current" else None


def require(db: Connection, memory_id: int) -> Memory:
    if not (found := get(db, memory_id)):
        raise NotFound(f"There is no memory {memory_id}. `clanka memories --history` lists them.")
    return found


def no_longer_true(db: Connection, ids: list[int]) -> list[Memory]:
    return _load(db, _BY_ID.where(memories.c.status.not_in(("current", "merged"))), ids=ids)


def where(
    db: Connection,
    *conditions: ColumnElement[bool],
    limit: int | None = None,
    skip: int = 0,
    newest_first: bool = False,
) -> list[Memory]:
    order = memories.c.id.desc() if newest_first else memories.c.id
    return _load(db, select(memories).where(*conditions).order_by(order).limit(limit).offset(skip))


def episode_of(db: Connection, conversation_id: int, scope: int = scopes.REAL) -> Memory | None:
    """Return a conversation's diary entry or, in a role-play, its last scene."""
    wanted = memories.c.conversation_id == conversation_id, memories.c.kind == "episode", exists
    return next(iter(where(db, *wanted, scopes.within(memories, scope), limit=1, newest_first=True)), None)


def never_recalled(db: Connection) -> list[int]:
    return list(db.scalars(select(memories.c.id).where(NEVER_RECALLED)))


def ended_by(db: Connection, memory_id: int) -> list[Memory]:
    """Return the memories that this one has superseded, resolved or corrected."""
    replaced = select(memories.c.supersedes_id).where(memories.c.id == memory_id).correlate(None)
    superseded = (memories.c.id == replaced.scalar_subquery()) & (memories.c.status == "superseded")
    has_ended = memories.c.status.in_(("superseded", "resolved", "withdrawn"))
    return where(db, superseded | (has_ended & (memories.c.ended_by == memory_id)))


def citing(db: Connection, turn_id: int) -> list[Memory]:
    ids = select(evidence.c.memory_id).where(evidence.c.turn_id == turn_id)
    return where(db, exists, memories.c.id.in_(ids))
