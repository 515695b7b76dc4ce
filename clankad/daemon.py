"""Holds the running parts of the daemon, and starts and stops them together."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

from clanka_common.home import Home
from clankad.clock import Clock
from clankad.companion.companion import SharedResources
from clankad.companion.registry import Registry
from clankad.conversation.host_exchanges import HostExchanges
from clankad.jobs.maintenance import Maintenance
from clankad.jobs.notebook_sessions import Notebooks
from clankad.jobs.schedule import Scheduler
from clankad.jobs.worker import Worker
from clankad.proactive.writing_first import ProactiveMessages
from clankad.settings import Config

log = logging.getLogger(__name__)


async def _restart_on_error(loop: Callable[[], Awaitable[None]]) -> None:
    """Run a loop for ever, so that one error does not silently end all background work."""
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
        self.host_exchanges = HostExchanges()
        self.startup_settings = self.shared.config.current

    @property
    def problems(self) -> list[str]:
        """The errors in config.toml, the changed settings that need a restart, and a failed backup of the notes."""
        config = self.shared.config
        current, at_start = config.current, self.startup_settings
        changed = ["server.port"] if current.server.port != at_start.server.port else []
        changed += [
            f"network.{key}"
            for key, value in current.network
            if key != "names" and value != getattr(at_start.network, key)
        ]
        restarts = [f"{config.path}: {key}: takes effect after `clanka daemon restart`." for key in changed]
        backup_problem = self.notebooks.backups.problem
        return config.problems + restarts + ([backup_problem] if backup_problem else [])

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        for upload in self.shared.home.backups.glob("*.draft*"):  # Left by an interrupted restore.
            upload.unlink()
        writing_first = ProactiveMessages(self.shared, self.registry)
        loops = (
            writing_first.give_reminders,
            writing_first.take_initiative,
            Scheduler(self.shared, self.registry).run,
            self.worker.run,
            self.worker.run_embedding,
            Maintenance(self.shared, self.registry, self.notebooks.backups).run,
        )
        tasks = [asyncio.create_task(_restart_on_error(loop)) for loop in loops]
        try:
            yield
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
            await self.notebooks.close()
            await self.shared.model_queue.close()
            await asyncio.to_thread(self.registry.close)
