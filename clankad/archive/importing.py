"""Imports an upload into the archive in short steps, so that chat can run between them."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterable, Iterator
from dataclasses import dataclass

from sqlalchemy import Connection

from clankad.archive import format_detection
from clankad.archive.formats.items import Broken, Items, Unrecognised
from clankad.archive.formats.transcripts import KnownSpeakers
from clankad.archive.import_intake import LONGEST_LABEL, ImportIntake, ImportReport
from clankad.companion.companion import Companion
from clankad.errors import BadFile, BadInput, ClankaError, Conflict, TooLarge, UnknownFormat
from clankad.memory import (
    batch_contents,
    imported_turns,
    learning_progress,
    pending_deletions,
    stores,
    vault_state,
)
from clankad.memory.chats import OWN_STORE
from clankad.memory.imported_turns import Entry, Outcome
from clankad.memory.write_log import Stamp
from clankad.recall.embedder import in_daemon_thread
from clankad.text.words import counted

ENTRIES_PER_STEP, CHARACTERS_PER_STEP = 400, 200_000
LONGEST_WAIT, POLL_INTERVAL = 0.5, 0.005  # Seconds. Each step first waits for any reply that is running.
OLDER_VERSION = (
    "An earlier import has a version of their conversation that goes on later. "
    "If this file is the right one, delete that conversation and import it again."
)
UNRECOGNISED = (
    "This is no format that Clanka imports: a ChatGPT or Claude export, a SillyTavern chat, a Claude Code or Fathom "
    "transcript, a chat as `Name: text` or CSV, notes in .md or .txt, or Clanka JSON Lines. "
    "If it only lists downloads, fetch those and import them. "
    "A .clanka file is for `clanka restore`."
)


@dataclass(frozen=True)
class Upload:
    chunks: AsyncIterable[bytes]
    name: str
    store: str | None
    batch: int | None
    me: str | None  # The user's name, for files that give only the names of speakers.
    dry_run: bool
    own: bool | None = None  # Whether the replies count as this companion's own past.


def _blocking_chunks(upload: AsyncIterable[bytes], loop: asyncio.AbstractEventLoop) -> Iterator[bytes]:
    """Give the chunks to the readers' thread on demand, which holds the sender back and keeps memory use flat."""
    chunks = aiter(upload)

    async def next_chunk() -> bytes | None:
        return await anext(chunks, None)

    return iter(lambda: asyncio.run_coroutine_threadsafe(next_chunk(), loop).result(), None)


class _Import:
    def __init__(self, companion: Companion, upload: Upload) -> None:
        self.report = ImportReport(None if upload.dry_run else upload.batch)
        self._companion, self._upload = companion, upload
        self._intake = ImportIntake(self.report, companion.soul.config.doctor_token, upload.store, upload.me)
        self._items: Items = format_detection.read(
            _blocking_chunks(upload.chunks, asyncio.get_running_loop()),
            upload.name,
            KnownSpeakers(upload.me, companion.soul.config.name, (upload.store or "").casefold() == "notes"),
        )
        self._recognised, self._finished = False, False
        self._cause = UNRECOGNISED
        self._progress = imported_turns.Progress()

    def _read_step(self) -> list[Entry]:
        entries, size = list[Entry](), 0
        try:
            for item in self._items:
                if not isinstance(item, Unrecognised):
                    self._recognised = True
                elif item.cause:
                    self._cause = item.cause
                new = self._intake.entries_for(item)
                entries += new
                size += sum(len(each.text) for each in new)
                if len(entries) >= ENTRIES_PER_STEP or size >= CHARACTERS_PER_STEP:
                    return entries
        except (BadFile, TooLarge) as error:
            if not self.report.imported:
                raise
            self._intake.entries_for(Broken(str(error)))  # Some is stored by now, and the report must say so.
        self._intake.finish_report()
        self._finished = True
        return entries

    async def _wait_for_chat(self) -> None:
        for _ in range(round(LONGEST_WAIT / POLL_INTERVAL)):
            if self._companion.shared.model_queue.is_free:
                return
            await asyncio.sleep(POLL_INTERVAL)

    async def _write(self, entries: list[Entry]) -> Outcome:
        vault, report = self._companion.vault, self.report
        if self._upload.dry_run:
            return await vault.read(imported_turns.would_add, entries, self._progress)
        stamp = Stamp("owner", self._companion.shared.clock())
        # Another import's batch may be empty.
        if report.batch is None and self._companion.running_imports == 1:
            await vault.write(batch_contents.drop_for_empty_batches)
        report.batch = report.batch or await vault.write(stores.open_batch, stamp)
        return await vault.write(
            imported_turns.add, report.batch, entries, self._progress, stamp, is_last=self._finished
        )

    def _conclude(self, db: Connection, with_replies: set[str]) -> None:
        """Record the file's name, and whether the stores with replies count as the companion's own past."""
        upload, report = self._upload, self.report
        if report.batch and report.batches:
            batch_contents.add_file(db, report.batch, self._companion.redact(upload.name)[-LONGEST_LABEL:])
        for name in sorted(with_replies):
            store = stores.find(db, name)
            if upload.own is None and (store is None or store.own is None):
                report.undecided.append(name)
            elif store and store.own and not upload.own and report.imported:
                report.notices.append(
                    f"The store {name} is its own past, so these replies are its own too. For another's, use --store."
                    if upload.own is None
                    else f"Nothing in the store {name} counts as its own past any more."
                )
            if store and upload.own is not None and not upload.dry_run:
                stores.change(db, name, Stamp("owner", self._companion.shared.clock()), own=upload.own)

    async def run(self) -> None:
        report, vault, with_replies = self.report, self._companion.vault, set[str]()
        outdated = 0
        while not self._finished:
            await self._wait_for_chat()
            entries = await in_daemon_thread(self._read_step)
            if report.files_ignored and not self._recognised:
                raise UnknownFormat(self._cause)
            await self._wait_for_chat()
            outcome = await self._write(entries)
            added = outcome.added.total()
            report.imported += added
            report.stores = dict(Counter(report.stores) + outcome.added)
            report.batches = sorted({*report.batches, *outcome.batches})
            report.skip("forgotten", outcome.forgotten)
            report.skip("here already, but undone", outcome.undone)
            report.skip("duplicate", len(entries) - added - outcome.forgotten - outcome.undone)
            report.replaced += outcome.replaced
            outdated += outcome.outdated
            with_replies |= outcome.with_replies
        if outdated:
            report.notices.append(f"{counted(outdated, 'message')} came in as taken back. {OLDER_VERSION}")
        await (vault.read if self._upload.dry_run else vault.write)(self._conclude, with_replies)


async def import_upload(companion: Companion, upload: Upload) -> ImportReport:
    """Import an upload. If it breaks off, what is committed stays, and sending it again adds only the rest."""
    shared, vault = companion.shared, companion.vault
    if upload.store and (store := await vault.read(stores.find, upload.store)) and store.id == OWN_STORE:
        raise BadInput("That store is the companion's own transcript. Import into one of another name.")
    stores.require_usable_name(upload.store or "")
    if upload.batch and await vault.read(learning_progress.state_of, upload.batch) != "not begun":
        raise Conflict("That batch is being learnt from, or has been. Leave `batch` out to start another.")
    await vault.read(pending_deletions.require_none)
    work = _Import(companion, upload)
    if not upload.dry_run:
        await vault.read(vault_state.require_unfrozen)
        work.report.notices += await shared.embedder.start_download()
    companion.running_imports += 1
    try:
        await work.run()
    except ClankaError as error:
        if work.report.imported and not upload.dry_run:
            imported = counted(work.report.imported, "message")
            error.add_note(f"{imported} came in before that, as batch {work.report.batch}.")
        raise
    finally:
        companion.running_imports -= 1
        shared.wake_workers()
    return work.report
