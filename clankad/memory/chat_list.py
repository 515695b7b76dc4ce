"""Lists and renames a companion's chats."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection, func, select, update

from clankad.errors import NotFound
from clankad.memory import chats, scopes, transcript, unprompted, vault_state
from clankad.memory.transcript import Turn
from clankad.text.words import fold, one_line
from clankad.vault.schema import conversations, turns

MAX_OPENING_CHARS = 60
UNTITLED = "Untitled chat"


@dataclass(frozen=True)
class ListedChat:
    name: str
    title: str  # The title that the owner gave it, or else its role-play or the start of its first message.
    last_at: datetime
    unread: int  # How many of the companion's unprompted messages are unread.
    roleplay: str | None  # The role-play that it is in now, if any.


def _opening(text: str | None) -> str:
    text = one_line(text or "") or UNTITLED
    return text if len(text) <= MAX_OPENING_CHARS else text[: MAX_OPENING_CHARS - 1].rstrip() + "…"


def list_all(db: Connection, query: str = "", only: str | None = None) -> list[ListedChat]:
    """Return the chats whose titles contain `query`, the most recent first."""
    of_chat = conversations.alias()
    opening = (
        select(func.substr(turns.c.text, 1, 4 * MAX_OPENING_CHARS))
        .join_from(of_chat, turns)
        .where(of_chat.c.chat == conversations.c.chat, transcript.is_live, ~turns.c.old_branch)
        .order_by(of_chat.c.id, turns.c.id)
        .limit(1)
        .scalar_subquery()
    )
    has_turns = select(turns.c.id).where(turns.c.conversation_id == conversations.c.id)
    last_at = func.max(conversations.c.last_at)
    wanted = conversations.c.chat == only if only else conversations.c.chat.is_not(None)
    scope = (
        select(of_chat.c.scope).where(of_chat.c.chat == conversations.c.chat).order_by(of_chat.c.id.desc())
    )
    found = (
        select(conversations.c.chat, func.max(conversations.c.title), opening, last_at)
        .add_columns(scope.limit(1).scalar_subquery())
        .where(wanted, has_turns.exists())
        .group_by(conversations.c.chat)
        .order_by(last_at.desc())
    )
    unread = unprompted.unread_by_chat(db)
    all_chats, resolve = [], scopes.Resolver(db)
    for name, title, text, at, stored_scope in db.execute(found).all():
        _, roleplay = resolve(stored_scope)
        all_chats.append(
            ListedChat(name, title or roleplay or _opening(text), at, unread.get(name, 0), roleplay)
        )
    return [each for each in all_chats if fold(query) in fold(each.title)]


def require(db: Connection, name: str | None) -> ListedChat:
    if not (found := list_all(db, only=chats.resolve_name(db, name))):
        raise NotFound("There is no such chat. A chat starts with its first message.")
    return found[0]


def rename(db: Connection, name: str | None, title: str) -> ListedChat:
    """Set a chat's title. With an empty title, the start of its first message is shown again."""
    vault_state.require_unfrozen(db)
    chat = require(db, name).name
    new_title = one_line(title) or None
    db.execute(update(conversations).where(conversations.c.chat == chat).values(title=new_title))
    return require(db, chat)


def first_message_since(db: Connection, name: str | None, since: datetime) -> Turn:
    """Return the user's first message from that time on, or their last message if there is none."""
    found = transcript.messages_of_chat(db, name, turns.c.at >= since, limit=1, oldest_first=True)
    if not (found := found or transcript.messages_of_chat(db, name, limit=1)):
        raise NotFound("That chat has no message of yours yet.")
    return found[0]
