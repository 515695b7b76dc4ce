"""Opens notebooks, and connects them to the rest of the daemon: the embedder, and a companion's cards and archive."""

import asyncio
import logging
from collections.abc import AsyncIterator, Coroutine
from datetime import timedelta
from functools import lru_cache
from pathlib import Path

from sqlalchemy import Connection

from clanka_common import errors as common_errors
from clanka_common.notebook_paths import NotebookPaths
from clankad.archive.importing import Upload, import_upload
from clankad.companion.companion import SharedResources
from clankad.companion.registry import Registry
from clankad.errors import BadInput, ClankaError
from clankad.jobs.worker import Worker
from clankad.memory import cards, learning_progress, vault_state
from clankad.notebook import events, journal
from clankad.notebook.events import SessionEvent, Told
from clankad.notebook.folder import Folder
from clankad.notebook.journal import Session
from clankad.notebook.notebook import Notebook, NotebookContext
from clankad.notebook.scheduled_backups import ScheduledBackups
from clankad.recall.embedder import in_daemon_thread

log = logging.getLogger(__name__)
KEPT_OPEN = 16
WORK_CARDS = ("projects", "ways")
TRANSCRIPT_LAG_SECONDS = 2.0  # How far the host's file may be behind its last hook.
YIELD_SECONDS = 0.3  # How long embedding waits while a chat or a hook is being answered.
ABANDONED = timedelta(hours=12)  # A session that is silent for this long counts as ended.


async def _chunks(path: Path) -> AsyncIterator[bytes]:
    with await asyncio.to_thread(path.open, "rb") as file:
        while chunk := await asyncio.to_thread(file.read, 1 << 16):
            yield chunk


class Notebooks:
    def __init__(self, shared: SharedResources, registry: Registry, worker: Worker) -> None:
        self._shared, self._registry, self._worker = shared, registry, worker
        home = shared.home
        everywhere = Folder(home.notebooks / "global", "global", registry.gate, home.notebooks)
        context = NotebookContext(
            home, shared.config, shared.clock, registry.gate, lambda: shared.embedder.encoder, everywhere
        )
        # The personal folder is part of the key, since another project may have moved to the same path.
        self._open = lru_cache(KEPT_OPEN)(lambda place, _personal: Notebook(place, context))
        self.backups = ScheduledBackups(home)
        self._tasks: dict[object, asyncio.Task[None]] = {}
        self._import_lock = asyncio.Lock()
        self._events_in_progress = 0

    def open(self, project: Path, folder: str | None) -> Notebook:
        """Open a notebook. The most recently used ones are kept open."""
        if not (project.is_absolute() and project.is_dir()):
            raise BadInput("`project` must be the whole path of a folder on the daemon's machine.")
        try:
            paths = NotebookPaths.for_project(project, folder)
        except common_errors.ClankaError as error:
            raise BadInput(str(error)) from None
        return self._open(paths, paths.link_personal_folder(self._shared.home))

    def _start_once(self, key: object, work: Coroutine[None, None, None]) -> None:
        def ended(task: asyncio.Task[None]) -> None:
            del self._tasks[key]
            if not task.cancelled() and task.exception():
                log.error("work on a notebook failed", exc_info=task.exception())

        if key in self._tasks:
            work.close()
        else:
            self._tasks[key] = asyncio.create_task(work)
            self._tasks[key].add_done_callback(ended)

    async def close(self) -> None:
        for task in self._tasks.values():
            task.cancel()
        await asyncio.gather(*self._tasks.values(), return_exceptions=True)

    async def _embed(self, notebook: Notebook) -> None:
        await self._shared.embedder.load()
        await asyncio.to_thread(notebook.matcher, 0)
        while await in_daemon_thread(notebook.embed_some):
            is_idle = self._shared.model_queue.is_free and not self._events_in_progress
            await asyncio.sleep(0 if is_idle else YIELD_SECONDS)

    async def start_embedding(self, notebook: Notebook) -> list[str]:
        """Start embedding a notebook. Return notices of a download, or that recall is by keyword for now."""
        embedder = self._shared.embedder
        notices = await embedder.start_download()
        self._start_once(notebook, self._embed(notebook))
        if notices or embedder.state.state in ("ready", "off"):
            return notices
        return [embedder.state.detail]

    async def cards(self, companion: str | None) -> list[str]:
        if companion is None:
            return []
        lines = await (await self._registry.get(companion)).vault.read(cards.always_shown)
        return [each.text for each in lines if each.card in WORK_CARDS]

    async def _import_session(self, notebook: Notebook, session: Session) -> None:
        def learn(db: Connection, batch: int) -> None:
            vault_state.require_unfrozen(db)
            learning_progress.start(db, batch)

        path, error, should_retry = Path(session.unswept or ""), None, False
        try:
            companion = await self._registry.get(session.companion or "")
            report = await import_upload(companion, Upload(_chunks(path), path.name, None, None, None, False))
            for batch in report.batches:
                await companion.vault.write(learn, batch)
            self._worker.start_now()
        except OSError as failure:
            error = f"{path}: {failure.strerror}."
        except ClankaError as failure:
            error, should_retry = str(failure), True

        def record() -> None:
            with journal.edit_session(notebook, session.id) as saved:
                saved.sweep_error = error
                if not should_retry and saved.last == session.last:
                    saved.unswept = None

        await asyncio.to_thread(record)

    async def _import_sessions(self, notebook: Notebook) -> None:
        """Import the transcripts of ended and abandoned sessions. An import that failed is tried again."""
        await asyncio.sleep(TRANSCRIPT_LAG_SECONDS)
        async with self._import_lock:
            for session in await asyncio.to_thread(journal.sessions, notebook, journal.RECENT_SESSIONS):
                if session.unswept and (session.ended or self._shared.clock() - session.last > ABANDONED):
                    await self._import_session(notebook, session)

    async def handle_event(self, notebook: Notebook, event: SessionEvent) -> Told:
        """Record an event of a coding session, and return what the agent should be told."""
        card_lines, notices = [], []
        if event.kind in ("start", "compacted"):
            try:
                card_lines = await self.cards(event.companion)
            except ClankaError as error:
                notices.append(f"The companion's cards are left out. {error}")
            notices += await asyncio.to_thread(journal.transcript_import_errors, notebook)
        elif event.kind == "prompt":
            await self._shared.embedder.load()
        self._events_in_progress += 1
        try:
            answer = await asyncio.to_thread(events.handle, notebook, event, card_lines)
        finally:
            self._events_in_progress -= 1
        if event.kind in ("start", "compacted") or notebook.unembedded:
            self._start_once(notebook, self._embed(notebook))
        if event.companion and event.kind in ("start", "end"):
            self._start_once(object(), self._import_sessions(notebook))
        return Told(answer.context, " ".join(filter(None, [answer.notice, *notices])))
