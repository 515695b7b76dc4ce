"""Tracks the large parts of the archive that are still being deleted. They are noted in the job of the scrub."""

import json
from typing import TypedDict

from sqlalchemy import Connection

from clankad.errors import Conflict
from clankad.memory import job_queue


class PendingDeletion(TypedDict):
    shares: list[list[int]]  # Each is a batch and a store.
    conversation_ids: list[int]
    turn_ids: list[int]


def list_all(db: Connection) -> list[PendingDeletion]:
    # Every search asks, so the SQL is ready-made.
    stored = db.exec_driver_sql("SELECT progress FROM jobs WHERE kind = 'scrub'").scalars()
    return [each for progress in stored for each in json.loads(progress).get("parts", [])]


def _replace(db: Connection, parts: list[PendingDeletion]) -> None:
    for job in job_queue.of_kind(db, "scrub"):
        job_queue.advance(db, job, (job.progress or {}) | {"parts": parts})


def add(db: Connection, deletion: PendingDeletion) -> None:
    _replace(db, [*list_all(db), deletion])


def remove(db: Connection, deletion: PendingDeletion) -> bool:
    """Take a part off the list, and return whether it was on it."""
    pending = list_all(db)
    _replace(db, [each for each in pending if each != deletion])
    return deletion in pending


def store_ids(db: Connection) -> set[int]:
    """Return the stores that an import is being deleted from. A search can't tell their imports apart."""
    return {store for each in list_all(db) for _, store in each["shares"]}


def require_none(db: Connection) -> None:
    """Raise during a deletion. An export would show its turns, and an import would take them for duplicates."""
    if list_all(db):
        raise Conflict("Part of the archive is still being deleted. Try again in a few minutes.")
