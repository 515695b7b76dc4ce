"""Lists the queued jobs for the owner, and runs or retries them on request."""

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


def _describe(db: Connection, job: Job) -> ListedJob:
    progress, left = job.progress or {}, None
    if job.kind == "consolidate":
        left = consolidate.count_left(db)
    elif job.kind in ("reread", "reinterpret"):
        left = reread.count_left(db, job)
    elif job.kind == "learn":
        left = learn_from_import.messages_left(db, progress["batch"])
    elif job.kind == "upgrade":
        left = upgrade.messages_left(db, progress)
    done = None if left is None else progress.get("done", 0)
    key = chats.conversation(db, job.conversation_id).key if job.conversation_id else None
    is_repair = job.kind in job_queue.REPAIR_KINDS
    return ListedJob(job.id, job.kind, key, done, left, job.attempts, job.error, job.retry_at, is_repair)


def page(db: Connection, after: int | None, limit: int) -> list[ListedJob]:
    return [_describe(db, job) for job in job_queue.page(db, after, limit)]


async def consolidate_now(worker: Worker, companion: Companion) -> Queued:
    job_id = await companion.vault.write(nightly.queue_consolidation, companion.shared.clock())
    worker.start_now()
    return Queued(0 if job_id is None else 1)


async def retry(worker: Worker, companion: Companion) -> Queued:
    def write(db: Connection) -> int:
        if not job_queue.of_kind(db, *job_queue.REPAIR_KINDS):
            vault_state.require_unfrozen(db)
        return job_queue.retry_now(db, forgive=True)

    retried = await companion.vault.write(write)
    worker.start_now()
    return Queued(retried)
