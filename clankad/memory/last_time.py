"""Finds how the previous conversation ended. A conversation keeps links to that, so there is no copy to erase."""

from datetime import datetime

from sqlalchemy import Connection, select

from clankad.memory import memories, scopes, stores, transcript
from clankad.memory.chats import OWN_STORE, LastTime
from clankad.memory.memories import Memory
from clankad.memory.transcript import Turn
from clankad.vault.schema import conversations, turns

_is_real_message = (turns.c.role == "user") & scopes.within(turns, scopes.REAL)


def previous_conversation(db: Connection) -> int | None:
    """Return the latest real conversation that has ended, in any chat, unless past conversations aren't recalled."""
    has_ended = conversations.c.ended_at.is_not(None), conversations.c.chat.is_not(None)
    has_turns = (
        select(turns.c.id)
        .where(turns.c.conversation_id == conversations.c.id, _is_real_message, transcript.is_live)
        .exists()
    )
    latest = select(conversations.c.id).where(
        *has_ended, scopes.within(conversations, scopes.REAL), has_turns
    )
    found: int | None = db.scalar(latest.order_by(conversations.c.id.desc()).limit(1))
    return found if OWN_STORE in stores.always_recalled(db) else None


def links_to(db: Connection, conversation_id: int | None, now: datetime) -> LastTime | None:
    """Return the ids of a conversation's diary entry, if it is written, and of its last exchange."""
    if conversation_id is None:
        return None
    said = turns.c.conversation_id == conversation_id, _is_real_message, ~turns.c.old_branch
    messages = transcript.live_where(db, *said, by=[turns.c.id.desc()], limit=1)
    replies = [reply for each in messages if (reply := transcript.reply_to(db, each))]
    diary = memories.episode_of(db, conversation_id)
    return {
        "diary": diary.id if diary else None,
        "turns": [each.id for each in (*messages, *replies)],
        "at": now.timestamp(),
    }


def load(db: Connection, links: LastTime | None) -> list[Memory | Turn]:
    """Return whatever is left of those."""
    if not links:
        return []
    diary = memories.current(db, links["diary"]) if links["diary"] else None
    ending = transcript.turns_by_id(db, links["turns"]).values()
    return [
        *([diary] if diary else []),
        *(each for each in ending if not (each.roleplay or each.retells_a_story)),
    ]
