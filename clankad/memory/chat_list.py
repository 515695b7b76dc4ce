"""A companion's chats, with their titles."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection, func, select, update

from clankad.errors import NotFound
from clankad.memory import chats, transcript, unprompted, vault_state
from clankad.memory.transcript import Turn
from clankad.text.words import fold, one_line
from clankad.vault.schema import conversations, turns

LONGEST_OPENING = 60
UNTITLED = "Untitled chat"


@dataclass(frozen=True)
class ListedChat:
    name: str
    title: str  # The owner's, or else how the chat starts.
    last_at: datetime
    unread: int  # Messages that the companion wrote first.


def _opening(text: str | None) -> str:
    text = one_line(text or "") or UNTITLED
    return text if len(text) <= LONGEST_OPENING else text[: LONGEST_OPENING - 1].rstrip() + "…"


def listed(db: Connection, query: str = "", only: str | None = None) -> list[ListedChat]:
    """The latest first. `query` is looked for in their titles."""
    its = conversations.alias()
    opening = (
        select(func.substr(turns.c.text, 1, 4 * LONGEST_OPENING))
        .join_from(its, turns)
        .where(its.c.chat == conversations.c.chat, transcript.is_live, ~turns.c.old_branch)
        .order_by(its.c.id, turns.c.id)
        .limit(1)
        .scalar_subquery()
    )
    has_turns = select(turns.c.id).where(turns.c.conversation_id == conversations.c.id)
    last_at = func.max(conversations.c.last_at)
    found = (
        select(conversations.c.chat, func.max(conversations.c.title), opening, last_at)
        .where(
            conversations.c.chat == only if only else conversations.c.chat.is_not(None), has_turns.exists()
        )
        .group_by(conversations.c.chat)
        .order_by(last_at.desc())
    )
    unread = unprompted.unread_by_chat(db)
    every = (
        ListedChat(name, title or _opening(text), at, unread.get(name, 0))
        for name, title, text, at in db.execute(found)
    )
    return [each for each in every if fold(query) in fold(each.title)]


def require(db: Connection, name: str | None) -> ListedChat:
    if not (found := listed(db, only=chats.chat_named(db, name))):
        raise NotFound("There is no such chat. A chat starts with its first message.")
    return found[0]


def rename(db: Connection, name: str | None, title: str) -> ListedChat:
    """Without a title, it is known by how it starts again."""
    vault_state.require_unfrozen(db)
    chat = require(db, name).name
    db.execute(
        update(conversations).where(conversations.c.chat == chat).values(title=one_line(title) or None)
    )
    return require(db, chat)


def first_since(db: Connection, name: str | None, since: datetime) -> Turn:
    """The first message from then on, or the last one if there is none."""
    found = transcript.messages_of_chat(db, name, turns.c.at >= since, limit=1, oldest_first=True)
    if not (found := found or transcript.messages_of_chat(db, name, limit=1)):
        raise NotFound("That chat has no message of yours yet.")
    return found[0]
