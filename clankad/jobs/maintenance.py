"""Does the background work that needs no model: scrubbing after an erasure, and the scheduled backups."""

import asyncio
import logging
from datetime import datetime, timedelta

from clankad.companion.companion import Companion, SharedResources
from clankad.companion.registry import Registry
from clankad.doctor.create_backup import take_backup
from clankad.doctor.erasure import scrub
from clankad.errors import VaultError, safe_message
from clankad.memory import job_queue, turn_queries
from clankad.notebook.scheduled_backups import ScheduledBackups
from clankad.vault import backups

log = logging.getLogger(__name__)
MAX_RETRY_SECONDS = 60


class Maintenance:
    def __init__(self, shared: SharedResources, registry: Registry, note_backups: ScheduledBackups) -> None:
        self._shared = shared
        self._registry = registry
        self._note_backups = note_backups
        self._retry_backup_at: dict[str, datetime] = {}

    async def _scrub(self, companion: Companion) -> None:
        job = await companion.vault.read(scrub.pending_job)
        if job is None or (job.retry_at and job.retry_at > self._shared.clock()):
            return
        try:
            await scrub.scrub(companion)
        except Exception as error:
            log.warning("the scrub of %s failed", companion.id, exc_info=True)
            wait = self._shared.config.current.jobs.retry_seconds * 2 ** min(job.attempts, 20)
            retry_at = self._shared.clock() + timedelta(seconds=min(wait, MAX_RETRY_SECONDS))
            await companion.vault.write(job_queue.fail, job, safe_message(error), retry_at, all_wait=False)

    def _is_backup_due(self, companion: Companion, now: datetime) -> bool:
        settings = self._shared.config.current.backup
        if not settings.every_hours or now < self._retry_backup_at.get(companion.id, now):
            return False
        taken = (each.at for each in backups.list_all(companion.paths) if each.reason == "scheduled")
        return settings.is_due(taken, now)

    async def _back_up(self, companion: Companion) -> None:
        now, vault = self._shared.clock(), companion.vault
        if not (self._shared.model_queue.is_free and self._is_backup_due(companion, now)):
            return
        if not await vault.read(turn_queries.newest_id):
            return
        try:
            await take_backup(companion)
        except (VaultError, OSError) as error:
            companion.backup_error = f"The last backup failed, and will be tried again. {safe_message(error)}"
            self._retry_backup_at[companion.id] = now + timedelta(minutes=10)

    async def _back_up_notes(self) -> None:
        settings, now = self._shared.config.current.backup, self._shared.clock()
        if self._note_backups.should_look(now):
            await asyncio.to_thread(self._note_backups.take_if_due, settings, now)

    async def run(self) -> None:
        while True:
            await self._shared.maintenance_waiting.wait()
            self._shared.maintenance_waiting.clear()
            for companion in self._registry.active():
                try:
                    await self._scrub(companion)
                    await self._back_up(companion)
                except VaultError:
                    log.warning("the jobs of %s can't be read or written", companion.id)
            await self._back_up_notes()
