"""The running parts of one daemon, started and stopped together."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

from clanka_common.home import Home
from clankad.clock import Clock
from clankad.companion.companion import SharedResources
from clankad.companion.registry import Registry
from clankad.conversation.host_exchanges import HostExchanges
from clankad.jobs.maintenance import Upkeep
from clankad.jobs.notebooks import Notebooks
from clankad.jobs.schedule import Schedule
from clankad.jobs.worker import Worker
from clankad.proactive.writing_first import WritingFirst
from clankad.settings import Config

log = logging.getLogger(__name__)


async def _for_ever(loop: Callable[[], Awaitable[None]]) -> None:
    """One bad round must not end all background work in silence."""
    while True:
        try:
            await loop()
        except Exception:
            log.exception("background work failed")


class Daemon:
    def __init__(self, home: Home, clock: Clock) -> None:
        self.shared = SharedResources(home, Config(home.config), clock)
        self.registry = Registry(self.shared)
        self.worker = Worker(self.shared, self.registry)
        self.notebooks = Notebooks(self.shared, self.registry, self.worker)
        self.hosted = HostExchanges()
        self.started_with = self.shared.config.current

    @property
    def problems(self) -> list[str]:
        config = self.shared.config
        now, then = config.current, self.started_with
        moved = ["server.port"] * (now.server.port != then.server.port)
        moved += [
            f"network.{key}"
            for key, value in now.network
            if key != "names" and value != getattr(then.network, key)
        ]
        return config.problems + [
            f"{config.path}: {key}: takes effect after `clanka daemon restart`." for key in moved
        ]

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        for upload in self.shared.home.backups.glob("*.draft*"):  # Of a restore that was interrupted.
            upload.unlink()
        writing_first = WritingFirst(self.shared, self.registry)
        work = (
            writing_first.give_reminders,
            writing_first.take_initiative,
            Schedule(self.shared, self.registry).run,
            self.worker.run,
            self.worker.embed,
            Upkeep(self.shared, self.registry).run,
        )
        loops = [asyncio.create_task(_for_ever(loop)) for loop in work]
        try:
            yield
        finally:
            for loop in loops:
                loop.cancel()
            await asyncio.wait(loops)
            await self.notebooks.close()
            await self.shared.model_queue.close()
            await asyncio.to_thread(self.registry.close)
