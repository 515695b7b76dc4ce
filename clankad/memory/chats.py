"""Stores chats, and the conversations that each has had."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from itertools import count
from typing import Any, NotRequired, TypedDict

from sqlalchemy import ColumnElement, Connection, func, insert, select, update

from clankad.errors import NotFound
from clankad.memory import scopes
from clankad.vault.schema import conversations, jobs

OWN_STORE = 1  # "conversations", which every vault starts with.
DEFAULT_CHAT = "default"
_OWNER_KEY = "(owner)"
# Written as the partial index is, so that SQLite uses it.
_is_open = conversations.c.chat.is_not(None) & conversations.c.ended_at.is_(None)


class LastTime(TypedDict):
    """The ids of the diary entry and the last turns of an earlier conversation, and in a role-play of its recap."""

    diary: int | None
    turns: list[int]
    at: float  # When they were looked up.
    recap: NotRequired[list[int | str]]  # Each is a scene's id or a chapter's key.


@dataclass(frozen=True)
class Conversation:
    id: int
    key: str
    chat: str | None
    last_at: datetime | None
    ended_at: datetime | None
    lapsed: bool
    spent: int
    summary: str | None
    standing: list[tuple[int, str, str]] | None  # A memory's id, its card and its line.
    away: float | None
    budget: int | None
    first_in_view: int
    queued_to: int
    last_time: LastTime | None
    scope: int
    roleplay: str | None

    @property
    def dream(self) -> bool:
        return scopes.is_dream(self.scope)


_CONVERSATIONS = select(*conversations.c[tuple(Conversation.__dataclass_fields__)[:-1]])


def _conversations(db: Connection, where: ColumnElement[bool]) -> list[Conversation]:
    resolve = scopes.Resolver(db)
    rows = db.execute(_CONVERSATIONS.where(where)).all()
    return [Conversation(**row._asdict() | resolve.as_fields(row.scope)) for row in rows]


def conversation(db: Connection, conversation_id: int) -> Conversation:
    if not (found := _conversations(db, conversations.c.id == conversation_id)):
        raise NotFound("That conversation has just been erased.")
    return found[0]


def by_key(db: Connection, key: str) -> Conversation | None:
    found = _conversations(db, (conversations.c.store_id == OWN_STORE) & (conversations.c.key == key))
    return found[0] if found else None


def require(db: Connection, key: str) -> Conversation:
    if not (found := by_key(db, key)):
        raise NotFound("There is no such conversation. Each turn names its own.")
    return found


def resolve_name(db: Connection, name: str | None) -> str:
    """Return the chat that a chat's name or a conversation's key refers to, or the default chat."""
    known = by_key(db, name) if name else None
    return (known.chat if known else None) or name or DEFAULT_CHAT


def find_open(db: Connection, name: str | None) -> Conversation | None:
    """Return a chat's open conversation. `name` is the chat's name, or the key of any of its conversations."""
    found = _conversations(db, _is_open & (conversations.c.chat == resolve_name(db, name)))
    return found[0] if found else None


def is_from_app(db: Connection, conversation_id: int) -> bool:
    has_tail = select(conversations.c.tail.is_not(None)).where(conversations.c.id == conversation_id)
    return bool(db.scalar(has_tail))


def open_conversations(db: Connection) -> list[Conversation]:
    return _conversations(db, _is_open)


def _add_conversation(db: Connection, **values: Any) -> Conversation:
    added = insert(conversations).values(store_id=OWN_STORE, **values).returning(conversations.c.id)
    return conversation(db, db.execute(added).scalar_one())


def last_conversation(db: Connection, name: str | None) -> Conversation | None:
    chat = resolve_name(db, name)
    last = db.scalar(select(func.max(conversations.c.id)).where(conversations.c.chat == chat))
    return conversation(db, last) if last else None


def start(db: Connection, name: str | None, now: datetime, **values: Any) -> Conversation:
    chat = resolve_name(db, name)
    earlier = db.execute(select(func.count()).where(conversations.c.chat == chat)).scalar_one()
    keys = (chat if number == 1 else f"{chat}.{number}" for number in count(earlier + 1))
    key = next(key for key in keys if key != _OWNER_KEY and not by_key(db, key))
    title = db.scalar(select(func.max(conversations.c.title)).where(conversations.c.chat == chat))
    return _add_conversation(db, key=key, chat=chat, title=title, last_at=now, **values)


def start_dream(db: Connection, name: str | None, now: datetime, **values: Any) -> Conversation:
    started = start(db, name, now, **values).id
    update_conversation(db, started, scope=scopes.of_dream(started))
    return conversation(db, started)


def owners_notes(db: Connection) -> Conversation | None:
    """Return the conversation that holds the source turns of the memories that the owner types."""
    return by_key(db, _OWNER_KEY)


def start_owners_notes(db: Connection) -> Conversation:
    return _add_conversation(db, key=_OWNER_KEY)


def remove_from_system_messages(db: Connection, ids: Collection[int], *, dreams: bool = False) -> None:
    """Remove memories, or dream fragments, from the system messages that are still in use."""
    in_use = _is_open | conversations.c.id.in_(select(jobs.c.conversation_id))
    for each in _conversations(db, in_use & (scopes.outside_dreams(conversations) != dreams)):
        kept = [line for line in each.standing or [] if line[0] not in ids]
        if len(kept) < len(each.standing or []):
            update_conversation(db, each.id, standing=kept)


def update_conversation(db: Connection, conversation_id: int, **values: Any) -> None:
    db.execute(update(conversations).where(conversations.c.id == conversation_id).values(values))
