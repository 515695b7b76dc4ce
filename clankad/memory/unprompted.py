"""Stores the turns that the companion wrote unprompted, and tracks which the user has yet to read or answer."""

from collections import Counter
from datetime import datetime

from sqlalchemy import ColumnElement, Connection, func, select, update

from clankad.memory import chats, scopes, transcript
from clankad.memory.transcript import Occasion, Turn
from clankad.vault.schema import conversations, turns

MAX_UNANSWERED = 3  # How many unanswered turns one prompt includes.


def newest(db: Connection, *conditions: ColumnElement[bool], limit: int) -> list[Turn]:
    # Written as the partial index is, so that SQLite uses it.
    query = select(turns.c.id).where(turns.c.unprompted.is_not(None), turns.c.status == "live", *conditions)
    ids = db.scalars(query.order_by(turns.c.id.desc()).limit(limit)).all()
    return transcript.where(db, turns.c.id.in_(ids), by=[turns.c.id.desc()]) if ids else []


def _is_in(db: Connection, chat: str | None) -> ColumnElement[bool]:
    """Select the turns of that chat. Adding 0 keeps SQLite on the small partial indexes."""
    ids = select(conversations.c.id).where(conversations.c.chat == chats.resolve_name(db, chat))
    return (turns.c.conversation_id + 0).in_(ids)


def page(db: Connection, chat: str | None, after: int | None, limit: int) -> list[Turn]:
    earlier = [] if after is None else [turns.c.id < after]
    return newest(db, _is_in(db, chat), *earlier, limit=limit)


def last_user_message(db: Connection, before: int | None = None) -> Turn | None:
    """Return the user's latest message in any chat."""
    earlier = [] if before is None else [turns.c.id < before]
    chatted = transcript.is_local, turns.c.role == "user", turns.c.speaker.is_(None)
    return next(iter(transcript.live_where(db, *chatted, *earlier, by=[turns.c.id.desc()], limit=1)), None)


def unanswered(db: Connection, message: Turn) -> list[Turn]:
    """Return the unprompted turns since the user's previous message anywhere, or in this chat since their last here."""
    waiting = newest(db, turns.c.id < message.id, ~turns.c.muted, limit=MAX_UNANSWERED)
    if not waiting:
        return []
    chat, anywhere = message.chat, last_user_message(db, message.id)
    here = transcript.messages_of_chat(db, chat, turns.c.id < message.id, limit=1)
    return [
        each
        for each in reversed(waiting)
        if each.id > (anywhere.id if anywhere else 0)
        or (each.chat == chat and each.id > (here[0].id if here else 0))
    ]


def add(db: Connection, chat: str, occasion: Occasion, speaker: str, text: str, now: datetime) -> Turn:
    """Add a turn to the chat's last real conversation. Only the user starts a conversation that is slept on."""
    real = conversations.c.chat == chat, scopes.within(conversations, scopes.REAL)
    last = select(func.max(conversations.c.id)).where(*real)
    conversation_id = db.scalar(last) or chats.start(db, chat, now, ended_at=now, summary="").id
    return transcript.add_turn(db, conversation_id, "assistant", speaker, text, now, unprompted=occasion)


def unread_by_chat(db: Connection) -> dict[str, int]:
    unread = select(turns.c.conversation_id).where(turns.c.unread, transcript.is_live)
    return Counter(chats.conversation(db, each).chat or "" for each in db.scalars(unread).all())


def mark_read(db: Connection, chat: str | None) -> None:
    db.execute(update(turns).where(turns.c.unread, _is_in(db, chat)).values(unread=False))


def took_initiative_after(db: Connection, turn_id: int) -> bool:
    """Whether the companion has written unprompted since that turn. A reminder doesn't count."""
    return bool(newest(db, turns.c.unprompted != "reminder", turns.c.id > turn_id, limit=1))


def wished_happy_birthday_since(db: Connection, since: datetime) -> bool:
    return bool(newest(db, turns.c.unprompted == "birthday", turns.c.at >= since, limit=1))
