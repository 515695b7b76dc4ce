"""Queries the chats that come through chat apps, to tell which chat a request belongs to."""

from collections.abc import Collection
from typing import Any

from sqlalchemy import Connection, func, select

from clankad.memory import scopes, transcript
from clankad.memory.tombstones import SHORT_TEXT_CHARS
from clankad.vault.schema import among, conversations, turns

MAX_CHATS = 100
# Short hashes of a chat's newest message ("said") and of the few "before" it, with the id of that "turn".
Tail = dict[str, Any]


def recent_tails(db: Connection, named: str | None) -> list[tuple[str, Tail]]:
    """Return each recent app chat with its latest tail, newest first, or only the chat that is `named`."""
    of_apps = conversations.c.tail.is_not(None)
    last_of_each = select(func.max(conversations.c.id)).where(of_apps).group_by(conversations.c.chat)
    query = select(conversations.c.chat, conversations.c.tail).where(
        of_apps, conversations.c.chat == named if named else conversations.c.id.in_(last_of_each)
    )
    return list(db.execute(query.order_by(conversations.c.last_at.desc()).limit(1 if named else MAX_CHATS)))


def is_other_swipe(db: Connection, turn_id: int, kept: str) -> bool:
    """Whether `kept` matches only retracted replies. An app may have only a reply's start, or reasoning before it."""
    is_reply = turns.c.parent_id == turn_id, turns.c.role == "assistant"
    replies = db.execute(select(turns.c.text, turns.c.status).where(*is_reply)).all()
    same = [each for each in replies if each.text == kept]
    same = same or [each for each in replies if each.text.startswith(kept) or kept.endswith(each.text)]
    return bool(kept and same) and all(each.status == "retracted" for each in same)


def was_edited_away(db: Connection, turn_id: int, text: str) -> bool:
    """Whether that turn's conversation has a retracted message of the user's with this text."""
    conversation = select(turns.c.conversation_id).where(turns.c.id == turn_id).scalar_subquery()
    edited_away = turns.c.status == "retracted", turns.c.role == "user", turns.c.text == text
    earlier = select(turns.c.id).where(turns.c.conversation_id == conversation, *edited_away)
    return db.scalar(earlier.limit(1)) is not None


def is_answered(db: Connection, turn_id: int) -> bool:
    return db.scalar(select(turns.c.id).where(turns.c.parent_id == turn_id).limit(1)) is not None


def find_message_pair(db: Connection, chats: list[str], previous: str, text: str) -> tuple[str, int] | None:
    """Return the chat and the turn's id, if these two messages followed each other in an open conversation."""
    asked, reply = turns.alias(), turns.alias()
    found = (
        select(conversations.c.chat, turns.c.id)
        .join_from(conversations, turns)
        .join(reply, reply.c.id == turns.c.parent_id)
        .join(asked, asked.c.id == reply.c.parent_id)
        .where(conversations.c.chat.in_(chats), conversations.c.ended_at.is_(None), turns.c.status == "live")
        .where(turns.c.role == "user", turns.c.text == text, asked.c.text == previous)
        .where(scopes.outside_dreams(turns))
    )
    return db.execute(found.limit(1)).first()


def tail_of(db: Connection, turn_id: int | None) -> Tail:
    """Return the tail of the conversation that holds that turn."""
    return db.scalar(select(conversations.c.tail).join(turns).where(turns.c.id == turn_id)) or {}


def roleplay_of_chat(db: Connection, chat: str) -> int | None:
    """Return the role-play that was last played in that chat, as the `scope` column has it."""
    played = (
        select(turns.c.scope)
        .join(conversations)
        .where(conversations.c.chat == chat, turns.c.scope > scopes.REAL)
    )
    stored: int | None = db.scalar(
        played.where(turns.c.status == "live").order_by(turns.c.id.desc()).limit(1)
    )
    return stored


def roleplay_with_turns(db: Connection, texts: list[str]) -> int | None:
    """Return the role-play in which these turns followed each other. A few words alone prove nothing."""
    if sum(map(len, texts)) < SHORT_TEXT_CHARS:
        return None
    having = scopes.in_any_roleplay(turns), turns.c.role != "user", turns.c.text == texts[-1]
    for reply in transcript.where(db, *having, by=[turns.c.id.desc()], limit=MAX_CHATS):
        before = transcript.neighbours(db, reply, len(texts) - 1, 0, as_listed=True)[0]
        if len(reply.text) >= SHORT_TEXT_CHARS or [each.text for each in before] == texts[:-1]:
            return reply.scope
    return None


_TEXTS = select(turns.c.text).join(conversations)
_IS_HIDDEN = turns.c.muted | ~scopes.outside_dreams(turns)


def hidden_texts(db: Connection, chat: str) -> set[str]:
    """Return the texts of that chat's turns that were rolled back or dreamt."""
    return set(db.scalars(_TEXTS.where(conversations.c.chat == chat, _IS_HIDDEN)))


def live_among(db: Connection, chat: str, texts: Collection[str]) -> set[str]:
    """Return those of the texts that a live turn of that chat has."""
    is_live = ~_IS_HIDDEN & (turns.c.status == "live")
    return set(db.scalars(_TEXTS.where(conversations.c.chat == chat, is_live, among(turns.c.text, texts))))
