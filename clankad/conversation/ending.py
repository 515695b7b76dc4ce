"""Ending a conversation. The episode is left to a job, so a model that is down loses nothing."""

from datetime import datetime, timedelta

from sqlalchemy import Connection

from clankad.memory import chats, job_queue, vault_state
from clankad.memory.chats import Conversation

NONE_OPEN = "There is no open conversation to sleep on."


def end(db: Connection, conversation: Conversation, now: datetime) -> int:
    """Sleep on it, or wake from it. Returns the id of that job."""
    vault_state.require_unfrozen(db)
    chats.note(db, conversation.id, ended_at=now)
    if not conversation.dream:
        job_queue.queue_reflections(db, conversation.id)
    return job_queue.add(db, "wake" if conversation.dream else "sleep", conversation.id)


def end_chat(db: Connection, chat: str | None, now: datetime) -> tuple[Conversation, int] | None:
    """The chat's open conversation and its job, if it had one."""
    vault_state.require_unfrozen(db)
    talk = chats.find_open(db, chat)
    return (talk, end(db, talk, now)) if talk else None


def quit_dream(db: Connection, chat: str | None, now: datetime) -> Conversation | None:
    talk = chats.find_open(db, chat)
    if not (talk and talk.dream):
        return None
    leave(db, talk, now, lapsed=False)
    return talk


def leave(db: Connection, conversation: Conversation, now: datetime, *, lapsed: bool = True) -> None:
    """A conversation that is left is slept on. A dream that is left keeps nothing."""
    if conversation.dream:
        vault_state.require_unfrozen(db)
        chats.note(db, conversation.id, ended_at=now, lapsed=lapsed)
    else:
        end(db, conversation, now)


def gone_quiet(conversation: Conversation, now: datetime, minutes: float) -> bool:
    """Either way, since the clock may have been set back."""
    return conversation.last_at is not None and abs(now - conversation.last_at) >= timedelta(minutes=minutes)


def quiet_ones(db: Connection, now: datetime, minutes: float) -> list[Conversation]:
    if not vault_state.is_writable(db):
        return []
    return [each for each in chats.open_conversations(db) if gone_quiet(each, now, minutes)]
