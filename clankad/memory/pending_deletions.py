"""Tracks the large parts of the archive that are still being deleted. They are noted in the job of the scrub."""

from typing import Any

from sqlalchemy import Connection

from clankad.memory import job_queue

Noted = dict[str, Any]  # Its `shares`, `conversation_ids` and `turn_ids`.


def list_all(db: Connection) -> list[Noted]:
    return [each for job in job_queue.of_kind(db, "scrub") for each in (job.progress or {}).get("parts", [])]


def _replace(db: Connection, parts: list[Noted]) -> None:
    for job in job_queue.of_kind(db, "scrub"):
        job_queue.advance(db, job, (job.progress or {}) | {"parts": parts})


def add(db: Connection, noted: Noted) -> None:
    _replace(db, [*list_all(db), noted])


def remove(db: Connection, noted: Noted) -> bool:
    """Take a part off the list, and return whether it was on it."""
    pending = list_all(db)
    _replace(db, [each for each in pending if each != noted])
    return noted in pending


def hidden(db: Connection) -> tuple[set[int], list[int], list[int]]:
    """Return the stores, the conversations and the turns that must not be searched meanwhile.

    A search can't tell one import from another, so it leaves out the whole store that an import is deleted from.
    """
    pending = list_all(db)
    return (
        {store for each in pending for _, store in each["shares"]},
        [conversation for each in pending for conversation in each["conversation_ids"]],
        [turn for each in pending for turn in each["turn_ids"]],
    )
