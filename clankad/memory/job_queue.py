"""Keeps the durable job queue. A job is a row until the transaction that carries out its last step."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from sqlalchemy import ColumnElement, Connection, delete, func, insert, or_, select, update

from clankad.memory import chats, scopes, transcript
from clankad.vault.schema import conversations, jobs, turns

JobKind = Literal[
    "reflect", "learn", "sleep", "wake", "consolidate", "reread", "reinterpret", "rewrite", "scrub", "upgrade",
    "caption", "remind", "summarize", "scenes",
]  # fmt: skip
# These run even while memory is frozen.
REPAIR_KINDS: tuple[JobKind, ...] = ("reinterpret", "rewrite", "scrub")
_NEEDS_MODEL = jobs.c.kind != "scrub"


@dataclass(frozen=True)
class Job:
    id: int
    kind: JobKind
    conversation_id: int | None
    turn_id: int | None
    progress: dict[str, Any] | None
    attempts: int
    error: str | None
    retry_at: datetime | None


def queue_reflections(db: Connection, conversation_id: int) -> None:
    """Queue a reflection for each of the user's turns that has had none, whether or not it was answered."""
    done = chats.conversation(db, conversation_id).queued_to
    for turn in transcript.turns_of(db, conversation_id, done + 1):
        if turn.role == "user":
            insert_job(db, "reflect", conversation_id=conversation_id, turn_id=turn.id)
            chats.update_conversation(db, conversation_id, queued_to=turn.id)


def replace_job(db: Connection, kind: JobKind, message: transcript.Turn) -> None:
    """Queue a job on that message, replacing any job of that kind that is waiting for it."""
    drop(db, jobs.c.kind == kind, jobs.c.turn_id == message.id)
    # An imported message has no prompt of its own to extend.
    insert_job(db, kind, None if message.batch else message.conversation_id, message.id)


def queue_fresh_reflection(db: Connection, message: transcript.Turn) -> None:
    """Queue a reflection on a message even if it has had one, since it has another reply now."""
    if message.dreamt:
        return
    if message.id <= chats.conversation(db, message.conversation_id).queued_to:
        replace_job(db, "reflect", message)
    queue_reflections(db, message.conversation_id)


def add(db: Connection, kind: JobKind, conversation_id: int | None = None) -> int:
    """Queue a job unless the same one is waiting already, and return its id."""
    waiting = select(jobs.c.id).where(jobs.c.kind == kind, jobs.c.conversation_id == conversation_id)
    return int(db.scalar(waiting) or insert_job(db, kind, conversation_id=conversation_id))


def queue_scenes(db: Connection, which_turns: ColumnElement[bool]) -> None:
    """Queue the job that writes scenes for each closed or imported conversation with such a turn in a role-play."""
    is_closed = conversations.c.ended_at.is_not(None) | (turns.c.batch_id > 0)
    played = select(turns.c.conversation_id).join(conversations).where(which_turns, is_closed)
    for conversation_id in db.scalars(played.where(turns.c.scope > scopes.REAL).distinct()).all():
        add(db, "scenes", conversation_id)


def queue_scenes_of(db: Connection, conversation_id: int) -> None:
    queue_scenes(db, turns.c.conversation_id == conversation_id)


def queue_closing(db: Connection, conversation: chats.Conversation) -> int:
    """Queue the job that sleeps on a conversation that has ended, wakes from it or writes its scenes. Return its id."""
    if conversation.dream:
        return add(db, "wake", conversation.id)
    queue_scenes_of(db, conversation.id)
    return add(db, "scenes" if conversation.roleplay else "sleep", conversation.id)


def insert_job(
    db: Connection,
    kind: JobKind,
    conversation_id: int | None = None,
    turn_id: int | None = None,
    progress: dict[str, Any] | None = None,
) -> int:
    values = {"conversation_id": conversation_id, "turn_id": turn_id, "progress": progress}
    return int(db.execute(insert(jobs).values(kind=kind, **values).returning(jobs.c.id)).scalar_one())


def where(db: Connection, *conditions: ColumnElement[bool]) -> list[Job]:
    return [Job(**row._mapping) for row in db.execute(select(jobs).where(*conditions).order_by(jobs.c.id))]


def drop(db: Connection, *conditions: ColumnElement[bool]) -> int:
    """Delete the matching jobs, but never a scrub, and return how many."""
    return db.execute(delete(jobs).where(_NEEDS_MODEL, *conditions)).rowcount


def restart_diaries(db: Connection) -> None:
    """Restart each half-written diary, as it may use turns that have been taken back since."""
    for job in where(db, jobs.c.progress["page"].as_string().is_not(None)):
        advance(db, job, (job.progress or {}) | {"page": None})


def page(db: Connection, after: int | None, limit: int) -> list[Job]:
    query = select(jobs).where(jobs.c.id > (after or 0)).order_by(jobs.c.id).limit(limit)
    return [Job(**row._mapping) for row in db.execute(query)]


def get(db: Connection, job_id: int) -> Job | None:
    row = db.execute(select(jobs).where(jobs.c.id == job_id)).first()
    return Job(**row._mapping) if row else None


def _is_ready(now: datetime) -> ColumnElement[bool]:
    return or_(jobs.c.retry_at.is_(None), jobs.c.retry_at <= now)


def due(db: Connection, now: datetime) -> list[Job]:
    """Return the jobs that are ready, oldest first. Long and failed ones come last, so that they starve nothing."""
    order = (
        jobs.c.attempts,
        jobs.c.kind != "remind",  # Its time may be minutes away.
        jobs.c.kind.in_(("learn", "upgrade")),
        jobs.c.conversation_id.is_(None),
        jobs.c.id,
    )
    return [Job(**row._mapping) for row in db.execute(select(jobs).where(_is_ready(now)).order_by(*order))]


def any_due(db: Connection, now: datetime) -> bool:
    return db.scalar(select(jobs.c.id).where(_is_ready(now)).limit(1)) is not None


def counts(db: Connection) -> tuple[int, int]:
    """Return how many jobs are waiting, and how many of those have failed."""
    pending, failed = db.execute(select(func.count(), func.count(jobs.c.error)).select_from(jobs)).one()
    return pending, failed


def last_error(db: Connection) -> str | None:
    errors = select(jobs.c.error).where(jobs.c.error.is_not(None)).order_by(jobs.c.retry_at.desc())
    error: str | None = db.scalar(errors.limit(1))
    return error


def is_unchanged(db: Connection, job: Job) -> bool:
    """Whether the stored job is unchanged. If not, this step was done already and must not be repeated."""
    stored = get(db, job.id)
    return stored is not None and stored.progress == job.progress


def advance(db: Connection, job: Job, progress: dict[str, Any] | None) -> bool:
    """Finish a step or, with None as `progress`, the whole job. Return False if the step was done already."""
    if not is_unchanged(db, job):
        return False
    moved = update(jobs).values(progress=progress, attempts=0, error=None, retry_at=None)
    db.execute((delete(jobs) if progress is None else moved).where(jobs.c.id == job.id))
    return True


def fail(db: Connection, job: Job, error: str, retry_at: datetime, *, all_wait: bool) -> None:
    """Record a failure. With `all_wait`, every job that needs the model waits until `retry_at` too."""
    if all_wait:
        sooner = or_(jobs.c.retry_at.is_(None), jobs.c.retry_at < retry_at)
        db.execute(update(jobs).where(sooner, _NEEDS_MODEL).values(error=error, retry_at=retry_at))
    failed = update(jobs).values(attempts=job.attempts + 1, error=error, retry_at=retry_at)
    db.execute(failed.where(jobs.c.id == job.id))


def retry_now(db: Connection, *, forgive: bool = False) -> int:
    """Make the failed jobs due now. `forgive` clears their errors, so that a later error is known to be new."""
    waiting = update(jobs).where(jobs.c.error.is_not(None)).values(retry_at=None)
    return db.execute(waiting.values(error=None) if forgive else waiting).rowcount


def of_kind(db: Connection, *kinds: str) -> list[Job]:
    return where(db, jobs.c.kind.in_(kinds))


def of_turns(db: Connection, turn_ids: list[int]) -> list[Job]:
    return where(db, jobs.c.turn_id.in_(turn_ids))
