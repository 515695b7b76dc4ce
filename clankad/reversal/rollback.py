"""Puts memories and mood back as they were at a time or a log entry. The transcript stays, muted from there on."""

from dataclasses import dataclass, replace
from datetime import datetime

from sqlalchemy import ColumnElement, Connection, Select, func, select

from clankad import confirm_codes
from clankad.companion.companion import Companion
from clankad.errors import BadInput, NotFound
from clankad.memory import chats, job_queue, learning_progress, transcript, vault_state, write_log
from clankad.memory import memories as stored
from clankad.memory.write_log import Stamp
from clankad.memory.writer import Writer
from clankad.reversal.plan import Changes, Reversal, TargetState, requeue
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


def _point(db: Connection, to: int | datetime) -> tuple[datetime, int]:
    """The time, and the last write that stands."""
    if isinstance(to, datetime):
        first = db.scalar(select(func.min(writes.c.id)).where(writes.c.at > to))
        return to, first - 1 if first else write_log.newest(db)
    if not (found := write_log.where(db, writes.c.id == to)):
        raise NotFound(f"The log has no entry {to}. `clanka doctor log` lists them.")
    # A rollback or an undo is one step, however many entries it has.
    return found[0].at, db.scalar(
        select(func.max(writes.c.id)).where(writes.c.part_of == (found[0].part_of or to))
    ) or to


def _said_since(at: datetime) -> Select[int]:
    return select(turns.c.id).where(transcript.said_here, turns.c.at > at)


def _waiting_since(at: datetime) -> ColumnElement[bool]:
    ended_since = select(conversations.c.id).where(conversations.c.ended_at > at)
    return jobs.c.turn_id.in_(_said_since(at)) | (
        jobs.c.kind.in_(("sleep", "wake")) & jobs.c.conversation_id.in_(ended_since)
    )


def _spare_seared(db: Connection, reversal: Reversal) -> list[int]:
    """What a seared memory has ended stays ended, or the two would both hold."""
    kept = [
        was["id"] for was, _ in reversal.memories if (was["level"], was["status"]) == ("seared", "current")
    ]
    ended = set()
    for memory in stored.by_id(db, kept).values():
        while earlier := stored.one(db, memory.supersedes):
            ended.add((memory := earlier).id)
    reversal.memories = [
        (was, will)
        for was, will in reversal.memories
        if was["id"] not in kept
        and not (was["id"] in ended and (was["status"], will["status"]) == ("superseded", "current"))
    ]
    return kept


def _stands_in(db: Connection, write: write_log.Write, at: datetime) -> bool:
    """Whether it wrote anew, after an erasure, the diary of a conversation that was over by then."""
    if (
        (write.actor, write.action) != ("doctor", "add")
        or not write.after
        or write.after["kind"] != "episode"
    ):
        return False
    ended = chats.conversation(db, write.after["conversation_id"]).ended_at
    return ended is not None and ended <= at


def _plan(
    db: Connection, to: int | datetime, include_seared: bool
) -> tuple[Reversal, list[job_queue.Job], Rollback]:
    vault_state.require_unfrozen(db, repair=True)
    (at, last), wanted = _point(db, to), TargetState()
    for write in reversed(write_log.where(db, writes.c.id > last)):
        wanted.take_back(replace(write, before=write.after) if _stands_in(db, write, at) else write)
    for turn_id in db.scalars(_said_since(at)):
        wanted.muted[turn_id] = True
        wanted.retracted.pop(turn_id, None)  # A swipe of it stays one.
    reversal, waiting = Reversal(db, wanted), job_queue.where(db, _waiting_since(at))
    kept = [] if include_seared else _spare_seared(db, reversal)
    confirm = confirm_codes.code_for("rollback", vars(reversal))
    shown = Rollback(
        **vars(reversal.shown),
        to=at,
        seared_kept=kept,
        jobs=len(waiting),
        changes_anything=bool(reversal or waiting),
        confirm=confirm,
    )
    return reversal, waiting, shown


async def roll_back(
    companion: Companion, to: int | datetime, include_seared: bool, confirm: str | None
) -> Rollback:
    """Without `confirm` it only previews."""
    if isinstance(to, datetime) and (to - companion.shared.clock()).total_seconds() > 1:
        raise BadInput("That time is still to come. `clanka doctor log` shows when each write was made.")
    if confirm is None:
        return (await companion.vault.read(_plan, to, include_seared))[-1]

    def write(db: Connection) -> Rollback:
        reversal, waiting, shown = _plan(db, to, include_seared)
        confirm_codes.require(confirm, shown.confirm)
        if not shown.changes_anything:
            return replace(shown, done=True)
        by = Stamp("doctor", companion.shared.clock(), repair=True)
        dropped = [
            {"kind": job.kind, "conversation_id": job.conversation_id, "turn_id": job.turn_id}
            for job in waiting
        ]
        entry = write_log.record(
            db, by, "rollback", before={"jobs": dropped}, after={"to": shown.to.isoformat()}
        )
        reversal.carry_out(Writer(db, replace(by, part_of=entry)))
        for crossed in write_log.where(db, writes.c.action == "rollback", writes.c.id > _point(db, to)[1]):
            requeue(db, (crossed.before or {})["jobs"])
        job_queue.drop(db, _waiting_since(shown.to) | (jobs.c.kind == "upgrade"))
        learning_progress.rewind(db, _point(db, to)[1])
        job_queue.start_pages_again(db)
        return replace(shown, done=True, write=entry)

    return await companion.repair(write, lambda done: bool(done.muted_turns or done.unmuted_turns))
