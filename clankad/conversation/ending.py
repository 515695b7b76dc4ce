"""Ends a conversation. Its episode is left to a job, so that nothing is lost if the model is down."""

from datetime import datetime, timedelta

from sqlalchemy import Connection

from clankad.memory import chats, job_queue, vault_state
from clankad.memory.chats import Conversation

NONE_OPEN = "There is no open conversation to sleep on."


def end(db: Connection, conversation: Conversation, now: datetime) -> int:
    """End the conversation, queue the job that closes it, and return that job's id."""
    vault_state.require_unfrozen(db)
    chats.update_conversation(db, conversation.id, ended_at=now)
    if not conversation.dream:
        job_queue.queue_reflections(db, conversation.id)
    if conversation.roleplay:
        chats.update_conversation(db, conversation.id, summary="The scene is closed.")
    return job_queue.queue_closing(db, conversation)


def end_chat(db: Connection, chat: str | None, now: datetime) -> tuple[Conversation, int] | None:
    """End the chat's open conversation, if it has one, and return it with the id of its job."""
    vault_state.require_unfrozen(db)
    conversation = chats.find_open(db, chat)
    return (conversation, end(db, conversation, now)) if conversation else None


def quit_dream(db: Connection, chat: str | None, now: datetime) -> Conversation | None:
    conversation = chats.find_open(db, chat)
    if not (conversation and conversation.dream):
        return None
    abandon(db, conversation, now, lapsed=False)
    return conversation


def abandon(db: Connection, conversation: Conversation, now: datetime, *, lapsed: bool = True) -> None:
    """End a conversation that the user has left. A waking one is slept on, and a dream keeps nothing."""
    if conversation.dream:
        vault_state.require_unfrozen(db)
        chats.update_conversation(db, conversation.id, ended_at=now, lapsed=lapsed)
    else:
        end(db, conversation, now)


def is_idle(conversation: Conversation, now: datetime, minutes: float) -> bool:
    """Tell whether the last turn is that far from now, in either direction, since the clock may be set back."""
    return conversation.last_at is not None and abs(now - conversation.last_at) >= timedelta(minutes=minutes)


def idle_conversations(db: Connection, now: datetime, minutes: float) -> list[Conversation]:
    if not vault_state.is_writable(db):
        return []
    return [each for each in chats.open_conversations(db) if is_idle(each, now, minutes)]
