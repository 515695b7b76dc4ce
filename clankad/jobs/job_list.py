"""The queue as its owner sees and nudges it."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection

from clankad.companion.companion import Companion
from clankad.jobs import nightly
from clankad.jobs.worker import Worker
from clankad.memory import chats, job_queue, vault_state
from clankad.memory.job_queue import Job, JobKind
from clankad.mind import consolidate, learn_from_import, reread, upgrade


@dataclass(frozen=True)
class ListedJob:
    id: int
    kind: JobKind
    conversation: str | None
    done: int | None  # Memories or messages, for the kinds that count them.
    left: int | None
    attempts: int
    error: str | None
    retry_at: datetime | None
    repair: bool  # It goes on while the memory is frozen.


@dataclass(frozen=True)
class Queued:
    jobs: int


def _described(db: Connection, job: Job) -> ListedJob:
    left = consolidate.left(db) if job.kind == "consolidate" else None
    if job.kind in ("reread", "reinterpret"):
        left = reread.left(db, job)
    elif job.kind == "learn":
        left = learn_from_import.messages_left(db, (job.progress or {})["batch"])
    elif job.kind == "upgrade":
        left = upgrade.messages_left(db, job.progress or {})
    done = None if left is None else (job.progress or {}).get("done", 0)
    talk = chats.conversation(db, job.conversation_id).key if job.conversation_id else None
    return ListedJob(
        job.id,
        job.kind,
        talk,
        done,
        left,
        job.attempts,
        job.error,
        job.retry_at,
        job.kind in job_queue.REPAIRS,
    )


def page(db: Connection, after: int | None, limit: int) -> list[ListedJob]:
    return [_described(db, job) for job in job_queue.page(db, after, limit)]


async def consolidate_now(worker: Worker, companion: Companion) -> Queued:
    job_id = await companion.vault.write(nightly.begin, companion.shared.clock())
    worker.hurry()
    return Queued(int(job_id is not None))


async def retry(worker: Worker, companion: Companion) -> Queued:
    def write(db: Connection) -> int:
        if not job_queue.of_kind(db, *job_queue.REPAIRS):
            vault_state.require_unfrozen(db)
        return job_queue.retry_now(db, forgive=True)

    retried = await companion.vault.write(write)
    worker.hurry()
    return Queued(retried)
