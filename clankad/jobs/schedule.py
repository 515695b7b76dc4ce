"""Polls the companions for work that is due. The jobs are stored in the vaults, so a missed poll loses nothing."""

import asyncio
import logging
import time

from sqlalchemy import Connection

from clankad.companion.companion import Companion, SharedResources
from clankad.companion.registry import Registry
from clankad.conversation import ending
from clankad.errors import ClankaError
from clankad.jobs import nightly
from clankad.memory import job_queue
from clankad.memory.chats import Conversation

log = logging.getLogger(__name__)
REOPEN_SECONDS = 300  # Each try at a locked keychain may put a prompt on the screen.


class Scheduler:
    def __init__(self, shared: SharedResources, registry: Registry) -> None:
        self._shared = shared
        self._registry = registry
        self._failed_at: dict[str, float] = {}
        self._polled_at = shared.clock()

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

    async def _poll(self) -> None:
        before, self._polled_at = self._polled_at, self._shared.clock()
        for companion_id in self._registry.ids():
            just_failed = time.monotonic() - self._failed_at.get(companion_id, float("-inf")) < REOPEN_SECONDS
            if companion_id in self._registry.opened or not just_failed:
                try:
                    companion = await self._registry.get(companion_id)
                    # If the clock was set back, a failed job would wait too long.
                    if self._polled_at < before:
                        await companion.vault.write(job_queue.retry_now)
                    await self._end_quiet_conversations(companion)
                    await self._consolidate_if_due(companion)
                except (ClankaError, OSError) as error:
                    self._failed_at[companion_id] = time.monotonic()
                    log.warning("%s can't be opened: %s", companion_id, type(error).__name__)
        self._shared.wake_workers()
