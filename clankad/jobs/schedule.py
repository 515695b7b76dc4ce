"""Polls the companions for work that is due. The jobs are stored in the vaults, so a missed poll loses nothing."""

import asyncio
import logging
import time
from datetime import timedelta

from sqlalchemy import Connection

from clankad.companion.companion import Companion, SharedResources
from clankad.companion.registry import Registry
from clankad.conversation import ending
from clankad.errors import ClankaError
from clankad.jobs import nightly
from clankad.memory import job_queue, reminders
from clankad.memory.chats import Conversation

log = logging.getLogger(__name__)
REOPEN_SECONDS = 300  # Each try at a locked keychain may put a prompt on the screen.
IDLE_POLLS = 100  # An idle companion is looked at once in this many, and its files are closed after as long.


class Scheduler:
    def __init__(self, shared: SharedResources, registry: Registry) -> None:
        self._shared = shared
        self._registry = registry
        self._failed_at: dict[str, float] = {}
        self._polled_at = shared.clock()
        self._settings = shared.config.current

    async def run(self) -> None:
        """Poll for ever. The pause is timed by the monotonic clock, which nobody can set back."""
        while True:
            try:
                await self._poll()
            except Exception:
                log.exception("the look for work failed")
            await asyncio.sleep(self._shared.config.current.jobs.poll_seconds)

    async def _end_quiet_conversations(self, companion: Companion) -> None:
        now, minutes = self._shared.clock(), self._shared.config.current.sleep.quiet_minutes

        def quiet(db: Connection) -> list[Conversation]:
            found = ending.idle_conversations(db, now, minutes)
            return [each for each in found if each.chat not in companion.chat_locks]

        def leave(db: Connection) -> None:
            for conversation in quiet(db):
                ending.abandon(db, conversation, now)

        if await companion.vault.read(quiet):
            await companion.vault.write(leave)

    async def _consolidate_if_due(self, companion: Companion) -> None:
        now, hour = self._shared.clock(), self._shared.config.current.sleep.consolidate_hour
        if await companion.vault.read(nightly.is_due, hour, now):
            await companion.vault.write(nightly.queue_consolidation, now)

    @property
    def _idle_interval(self) -> timedelta:
        return timedelta(seconds=IDLE_POLLS * self._settings.jobs.poll_seconds)

    async def _note_activity(self, companion: Companion) -> None:
        now, writes = self._shared.clock(), companion.vault.transaction_count
        soon = now + 2 * self._idle_interval  # So that no reminder or retry comes due between two looks.
        has_work = await companion.vault.read(
            lambda db: job_queue.any_due(db, soon) or reminders.first_due(db, soon)
        )
        companion.activity.note_poll(now, writes, has_work=bool(has_work))

    async def _look_at(self, companion_id: str, *, clock_went_back: bool) -> None:
        known, interval = self._registry.opened.get(companion_id), self._idle_interval
        if known and known.activity.is_idle:
            if not (clock_went_back or known.activity.has_been_idle_for(interval, self._polled_at)):
                if not known.activity.was_requested_within(interval):
                    await known.vault.release_files()
                return
            known.activity.wake()
        companion = await self._registry.open(companion_id)
        if clock_went_back:  # A failed job would wait too long.
            await companion.vault.write(job_queue.retry_now)
        await self._end_quiet_conversations(companion)
        await self._consolidate_if_due(companion)
        await self._note_activity(companion)

    async def _poll(self) -> None:
        before, self._polled_at = self._polled_at, self._shared.clock()
        if (settings := self._shared.config.current) != self._settings:
            self._settings = settings
            self._shared.wake_companions()
        for companion_id in self._registry.ids():
            just_failed = time.monotonic() - self._failed_at.get(companion_id, float("-inf")) < REOPEN_SECONDS
            if companion_id in self._registry.opened or not just_failed:
                try:
                    await self._look_at(companion_id, clock_went_back=self._polled_at < before)
                except (ClankaError, OSError) as error:
                    self._failed_at[companion_id] = time.monotonic()
                    log.warning("%s can't be opened: %s", companion_id, type(error).__name__)
        self._shared.wake_workers()
