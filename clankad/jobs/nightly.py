"""Decides when a companion's memories are consolidated: once a night, or as soon after as the daemon runs."""

from datetime import datetime, timedelta

from sqlalchemy import Connection

from clankad.memory import job_queue, summaries, vault_state
from clankad.mind import consolidate


def is_due(db: Connection, hour: int, now: datetime) -> bool:
    last, night = vault_state.consolidated_at(db), now.replace(hour=hour, minute=0, second=0, microsecond=0)
    if night > now:
        night -= timedelta(days=1)
    # A last run in the future means that the clock has been set back since.
    return (
        last is not None and vault_state.is_writable(db) and (last < night or last > now + timedelta(hours=1))
    )


def queue_consolidation(db: Connection, now: datetime) -> int | None:
    """Queue the night's jobs and return the first one's id. With nothing new there is no job, and so no model call."""
    vault_state.require_unfrozen(db)
    vault_state.set_consolidated_at(db, now)
    job_id = job_queue.add(db, "consolidate") if consolidate.count_left(db) else None
    summarizing = job_queue.add(db, "summarize") if summaries.next_to_write(db, now) else None
    return job_id or summarizing
