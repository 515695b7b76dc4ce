"""Runs the job that follows an erasure: it rewrites the file, and erases from each backup."""

import asyncio
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

from sqlalchemy import Connection

from clankad.companion.companion import Companion
from clankad.doctor.erasure import archive_parts, delete_rows, large_parts, plan, targets
from clankad.doctor.erasure.scans import Scans
from clankad.errors import VaultUnreadable
from clankad.memory import job_queue, keywords, tombstones
from clankad.memory.job_queue import Job
from clankad.memory.tombstones import Tombstone
from clankad.memory.write_log import Stamp
from clankad.vault import backups, connection
from clankad.vault.database import Vault


def pending_job(db: Connection) -> Job | None:
    return next(iter(job_queue.of_kind(db, "scrub")), None)


async def clean_file(vault: Vault, now: datetime) -> None:
    """Run the scrub's steps before the backups: finish any large deletion, and then rewrite the file."""
    async with vault.scrub_lock:
        while (job := await vault.read(pending_job)) and job.progress and job.progress["next"] != "backups":
            if job.progress.get("parts"):
                await large_parts.finish(vault, job.progress["parts"][0], Stamp("owner", now))
            else:
                await vault.rewrite([keywords.TURNS.compacting, keywords.MEMORIES.compacting])
                await vault.write(job_queue.advance, job, job.progress | {"next": "backups"})


async def apply_missed_erasures(vault: Vault, stones: Sequence[Tombstone], now: datetime) -> None:
    """Apply to a copy of a vault the erasures that it has missed."""

    def erase(db: Connection) -> None:
        missed, by = tombstones.missing_from(db, stones), Stamp("doctor", now)
        if part_stones := [stone for stone in missed if stone.kind == "part"]:
            archive_parts.erase(db, archive_parts.from_tombstones(db, part_stones), part_stones, by, Scans())
        if word_stones := [stone for stone in missed if stone.kind != "part"]:
            found = targets.by_tombstones(db, word_stones)
            delete_rows.erase(db, plan.plan_erasure(db, found, Scans()), word_stones, by)

    await vault.write(erase)
    await clean_file(vault, now)
    if job := await vault.read(pending_job):
        await vault.write(job_queue.advance, job, None)


async def _scrub_backup(path: Path, key: str, stones: list[Tombstone], now: datetime) -> bool:
    """Scrub a backup, migrating it if needed. Return False if it must be deleted, as an unreadable one must."""
    try:
        vault = await asyncio.to_thread(Vault, path, key, lambda: None)
        try:
            if any(stone.kind == "all" for stone in await vault.read(tombstones.missing_from, stones)):
                return False
            await apply_missed_erasures(vault, stones, now)
        finally:
            await asyncio.to_thread(vault.close)
    except VaultUnreadable:
        return False
    return True


async def scrub(companion: Companion) -> None:
    vault, place = companion.vault, companion.paths
    async with companion.lock_files():
        await clean_file(vault, companion.shared.clock())
        job, stones = await vault.read(lambda db: (pending_job(db), tombstones.list_all(db)))
        if not (job and job.progress and job.progress["next"] == "backups"):
            return  # Another erasure has come in between.
        await asyncio.to_thread(backups.drop_drafts, place)
        for backup in await asyncio.to_thread(backups.list_all, place):
            if not await _scrub_backup(backup.path, vault.key, stones, companion.shared.clock()):
                await asyncio.to_thread(connection.discard, backup.path)
        await vault.write(job_queue.advance, job, None)
