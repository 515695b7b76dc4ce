"""When to look for work. The work itself is in the vaults, so a missed look loses nothing."""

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


class Schedule:
    def __init__(self, shared: SharedResources, registry: Registry) -> None:
        self._shared = shared
        self._roster = registry
        self._failed_at: dict[str, float] = {}
        self._looked_at = shared.clock()

    async def run(self) -> None:
        """It sleeps by the monotonic clock, which nobody can set back."""
        while True:
            try:
                await self._look()
            except Exception:
                log.exception("the look for work failed")
            await asyncio.sleep(self._shared.config.current.jobs.poll_seconds)

    async def _end_quiet(self, companion: Companion) -> None:
        now, minutes = self._shared.clock(), self._shared.config.current.sleep.quiet_minutes

        def quiet(db: Connection) -> list[Conversation]:
            return [
                talk for talk in ending.quiet_ones(db, now, minutes) if talk.chat not in companion.talking
            ]

        def leave(db: Connection) -> None:
            for talk in quiet(db):
                ending.leave(db, talk, now)

        if await companion.vault.read(quiet):
            await companion.vault.write(leave)

    async def _see_to_night(self, companion: Companion) -> None:
        now = self._shared.clock()
        if await companion.vault.read(
            nightly.is_due, self._shared.config.current.sleep.consolidate_hour, now
        ):
            await companion.vault.write(nightly.begin, now)

    async def _look(self) -> None:
        before, self._looked_at = self._looked_at, self._shared.clock()
        for companion_id in self._roster.ids():
            waiting = time.monotonic() - self._failed_at.get(companion_id, float("-inf")) < REOPEN_SECONDS
            if companion_id in self._roster.opened or not waiting:
                try:
                    companion = await self._roster.get(companion_id)
                    if (
                        self._looked_at < before
                    ):  # The clock was set back, so a failed job would wait too long.
                        await companion.vault.write(job_queue.retry_now)
                    await self._end_quiet(companion)
                    await self._see_to_night(companion)
                except (ClankaError, OSError) as error:
                    self._failed_at[companion_id] = time.monotonic()
                    log.warning("%s can't be opened: %s", companion_id, type(error).__name__)
        self._shared.wake()
