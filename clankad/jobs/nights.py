"""When a companion's memories are consolidated: once a night, or as soon after as the daemon runs."""

from datetime import datetime, timedelta, timezone

from apscheduler.triggers.cron import CronTrigger
from sqlalchemy import Connection

from clankad.memory import queue, state
from clankad.mind import consolidate


def nightly(hour: int, now: datetime) -> CronTrigger:
    return CronTrigger(hour=hour, timezone=timezone(now.utcoffset() or timedelta()))


def is_due(db: Connection, hour: int, now: datetime) -> bool:
    last = state.consolidated_at(db)
    return (
        last is not None
        and state.is_writable(db)
        and nightly(hour, now).get_next_fire_time(last, max(last, now)) <= now
    )


def begin(db: Connection, now: datetime) -> int | None:
    """The job's id. With nothing new there is none, and the night costs no model call."""
    state.require_unfrozen(db)
    state.note_night(db, now)
    return queue.add(db, "consolidate") if consolidate.left(db) else None
