"""Ending a conversation. The episode is left to a job, so a model that is down loses nothing."""

from datetime import datetime, timedelta

from sqlalchemy import Connection

from clankad.memory import queue, state, transcript
from clankad.memory.transcript import Conversation


def end(db: Connection, conversation: Conversation, now: datetime) -> int:
    """Returns the id of its sleep job."""
    state.require_unfrozen(db)
    queue.queue_reflections(db, conversation.id)
    transcript.note(db, conversation.id, ended_at=now)
    return queue.queue_sleep(db, conversation.id)


def gone_quiet(conversation: Conversation, now: datetime, minutes: float) -> bool:
    return conversation.last_at is not None and now - conversation.last_at >= timedelta(minutes=minutes)


def quiet_ones(db: Connection, now: datetime, minutes: float) -> list[Conversation]:
    if state.is_frozen(db):
        return []
    return [each for each in transcript.open_conversations(db) if gone_quiet(each, now, minutes)]
