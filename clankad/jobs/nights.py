"""When a companion's memories are consolidated: once a night, or as soon after as the daemon runs."""

from datetime import datetime, timedelta

from sqlalchemy import Connection

from clankad.memory import queue, state
from clankad.mind import consolidate


def is_due(db: Connection, hour: int, now: datetime) -> bool:
    last, night = state.consolidated_at(db), now.replace(hour=hour, minute=0, second=0, microsecond=0)
    if night > now:
        night -= timedelta(days=1)
    # One that is still to come was noted before the clock was set back.
    return last is not None and state.is_writable(db) and (last < night or last > now + timedelta(hours=1))


def begin(db: Connection, now: datetime) -> int | None:
    """The job's id. With nothing new there is none, and the night costs no model call."""
    state.require_unfrozen(db)
    state.note_night(db, now)
    return queue.add(db, "consolidate") if consolidate.left(db) else None
