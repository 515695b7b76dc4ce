"""Puts memories and mood back as they were at a time or a log entry. The transcript stays, muted from there on."""

from dataclasses import dataclass, replace
from datetime import datetime

from sqlalchemy import ColumnElement, Connection, Select, func, select

from clankad import confirm_codes
from clankad.companion.companion import Companion
from clankad.errors import BadInput, NotFound
from clankad.memory import chats, job_queue, learning_progress, snapshots, transcript, vault_state, write_log
from clankad.memory import memories as stored
from clankad.memory.write_log import Stamp
from clankad.memory.writer import Writer
from clankad.reversal.plan import Changes, Reversal, TargetState, requeue_jobs
from clankad.vault.schema import conversations, jobs, turns, writes


@dataclass(frozen=True)
class Rollback(Changes):
    to: datetime
    seared_kept: list[int]
    jobs: int  # Reflections and sleeps that were still waiting, and are dropped.
    changes_anything: bool
    confirm: str
    done: bool = False
    write: int | None = None  # Its entry in the log, which `undo` takes.


def _rollback_point(db: Connection, to: int | datetime) -> tuple[datetime, int]:
    """Return the time to roll back to, and the id of the last write to keep."""
    if isinstance(to, datetime):
        first = db.scalar(select(func.min(writes.c.id)).where(writes.c.at > to))
        return to, first - 1 if first else write_log.newest_id(db)
    if not (found := write_log.where(db, writes.c.id == to)):
        raise NotFound(f"The log has no entry {to}. `clanka doctor log` lists them.")
    # A rollback or an undo is one step, however many entries it has.
    last_step = select(func.max(writes.c.id)).where(writes.c.part_of == (found[0].part_of or to))
    return found[0].at, db.scalar(last_step) or to


def _turns_since(at: datetime) -> Select[int]:
    return select(turns.c.id).where(transcript.is_local, turns.c.at > at)


def _jobs_since(at: datetime) -> ColumnElement[bool]:
    ended_since = select(conversations.c.id).where(conversations.c.ended_at > at)
    sleeps = jobs.c.kind.in_(("sleep", "wake")) & jobs.c.conversation_id.in_(ended_since)
    return jobs.c.turn_id.in_(_turns_since(at)) | sleeps


def _spare_seared(db: Connection, reversal: Reversal) -> list[int]:
    """Keep the seared memories and return their ids. What one has ended stays ended, or both would be current."""
    seared = [old for old, _ in reversal.memories if old["level"] == "seared"]
    kept = [old["id"] for old in seared if old["status"] == "current"]
    ended = set()
    for memory in stored.by_id(db, kept).values():
        while earlier := stored.get(db, memory.supersedes):
            ended.add(earlier.id)
            memory = earlier
    reversal.memories = [
        (old, new)
        for old, new in reversal.memories
        if old["id"] not in kept
        and not (old["id"] in ended and (old["status"], new["status"]) == ("superseded", "current"))
    ]
    return kept


def _replaces_erased_diary(db: Connection, write: write_log.Write, at: datetime) -> bool:
    """Whether the write rewrote, after an erasure, the diary of a conversation that had ended by that time."""
    added_by_doctor = (write.actor, write.action) == ("doctor", "add")
    if not (added_by_doctor and write.after and write.after["kind"] == "episode"):
        return False
    ended = chats.conversation(db, write.after["conversation_id"]).ended_at
    return ended is not None and ended <= at


def _target_without(db: Connection, later: list[write_log.Write], at: datetime) -> TargetState:
    """Return the state before those writes. A diary that was written anew stays, unless the one it replaced returns."""
    target = TargetState()
    for write in reversed(later):
        target.take_back(write)
    returning = filter(None, map(snapshots.unless_undone, target.memories.values()))
    with_diary = {
        each["conversation_id"] for each in returning if each["kind"] == "episode" and not each["story_kind"]
    }
    for write in later:
        if (
            _replaces_erased_diary(db, write, at)
            and write.after
            and write.after["conversation_id"] not in with_diary
        ):
            target.take_back(replace(write, before=write.after))
            with_diary.add(write.after["conversation_id"])
    return target


def _plan(
    db: Connection, to: int | datetime, include_seared: bool
) -> tuple[Reversal, list[job_queue.Job], Rollback]:
    vault_state.require_unfrozen(db, repair=True)
    at, last = _rollback_point(db, to)
    target = _target_without(db, write_log.where(db, writes.c.id > last), at)
    for turn_id in db.scalars(_turns_since(at)):
        target.muted[turn_id] = True
        target.retracted.pop(turn_id, None)  # If it was swiped away, it stays retracted.
    reversal, waiting = Reversal(db, target), job_queue.where(db, _jobs_since(at))
    kept = [] if include_seared else _spare_seared(db, reversal)
    confirm = confirm_codes.code_for("rollback", vars(reversal))
    preview = Rollback(
        **vars(reversal.changes),
        to=at,
        seared_kept=kept,
        jobs=len(waiting),
        changes_anything=bool(reversal or waiting),
        confirm=confirm,
    )
    return reversal, waiting, preview


async def roll_back(
    companion: Companion, to: int | datetime, include_seared: bool, confirm: str | None
) -> Rollback:
    """Roll back to a time or a log entry. Without `confirm`, only preview that."""
    if isinstance(to, datetime) and (to - companion.shared.clock()).total_seconds() > 1:
        raise BadInput("That time is still to come. `clanka doctor log` shows when each write was made.")
    if confirm is None:
        return (await companion.vault.read(_plan, to, include_seared))[-1]

    def write(db: Connection) -> Rollback:
        reversal, waiting, preview = _plan(db, to, include_seared)
        confirm_codes.require_match(confirm, preview.confirm)
        if not preview.changes_anything:
            return replace(preview, done=True)
        by = Stamp("doctor", companion.shared.clock(), repair=True)
        dropped = [
            {"kind": job.kind, "conversation_id": job.conversation_id, "turn_id": job.turn_id}
            for job in waiting
        ]
        entry = write_log.record(
            db, by, "rollback", before={"jobs": dropped}, after={"to": preview.to.isoformat()}
        )
        reversal.apply(Writer(db, replace(by, part_of=entry)))
        is_later = writes.c.id > _rollback_point(db, to)[1]
        for past_rollback in write_log.where(db, writes.c.action == "rollback", is_later):
            requeue_jobs(db, (past_rollback.before or {})["jobs"])
        job_queue.drop(db, _jobs_since(preview.to) | (jobs.c.kind == "upgrade"))
        learning_progress.rewind(db, _rollback_point(db, to)[1])
        job_queue.restart_diaries(db)
        return replace(preview, done=True, write=entry)

    return await companion.write_and_cancel_jobs(write)
