"""Gives access to one SQLCipher file through a writer thread and read-only readers, all off the event loop."""

import asyncio
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Concatenate, ParamSpec, TypeVar, cast

from sqlalchemy import Connection, Engine, QueuePool

from clanka_common.atomic_files import rename_durably
from clankad.errors import VaultError
from clankad.vault import migrate
from clankad.vault.connection import (
    discard_side_files,
    make_engine,
    page_faults,
    quote_key,
    require_not_truncated,
    translate_errors,
)
from clankad.vault.fresh_copy import FreshCopy
from clankad.vault.read_gate import ReadGate

P = ParamSpec("P")
T = TypeVar("T")
READERS = 3
READER_WAIT = 0.3  # The seconds for which one try at replacing the file may hold others back.


class Vault:
    """An open database. Opening blocks, so use a thread. Without `before_migrating`, an older format is refused."""

    def __init__(self, path: Path, key: str, before_migrating: Callable[[], object] | None = None) -> None:
        self.path = path
        self.key = key
        self.scrub_lock = asyncio.Lock()
        self.closed = False
        self.transaction_count = 0  # Of writes, since it was opened.
        # It has two for the moment in which a rewrite replaces the file.
        self._inodes = {path.stat().st_ino}
        self._gate = ReadGate()
        self._fresh_copy: FreshCopy | None = None
        discard_side_files(path.resolve())
        require_not_truncated(path, quote_key(key))
        # Migrations run without foreign keys, which would cascade while a table is rebuilt.
        migrator = make_engine(path, quote_key(key), "BEGIN")
        try:
            with translate_errors(path):
                migrate.upgrade_if_needed(migrator, path, before_migrating)
        finally:
            migrator.dispose()
        pragmas = "foreign_keys=ON", "synchronous=FULL", "cache_size=-16000"
        self._writer = make_engine(path, quote_key(key), "BEGIN IMMEDIATE", *pragmas)
        self._reader = make_engine(path, quote_key(key), "BEGIN", "query_only=ON", "cache_size=-8000")
        self._write_pool = ThreadPoolExecutor(1, "vault-writer")
        self._read_pool = ThreadPoolExecutor(READERS, "vault-reader")
        self._rewrite_pool = ThreadPoolExecutor(1, "vault-rewrite")

    @staticmethod
    def create(path: Path, key: str) -> None:
        draft = path.with_suffix(".draft")  # Half a database must never pass for a companion's memory.
        draft.touch(mode=0o600, exist_ok=False)
        creator = make_engine(draft, quote_key(key), "BEGIN IMMEDIATE", "journal_mode=WAL")
        try:
            with translate_errors(path):
                migrate.upgrade(creator)
        finally:
            creator.dispose()
        draft.rename(path)

    @property
    def is_same_file(self) -> bool:
        """Whether the file at the path is still the one that was opened."""
        expected = self._inodes
        return self.path.exists() and self.path.stat().st_ino in expected | self._inodes

    async def _in_thread(self, threads: ThreadPoolExecutor, work: Callable[[], T]) -> T:
        try:
            running = threads.submit(translate_errors(self.path)(work))
        except RuntimeError:
            raise VaultError(f"{self.path} was closed. Try again.") from None
        return await asyncio.wrap_future(running)

    def _read(self, engine: Engine, work: Callable[[Connection], T]) -> T:
        with self._gate.reading(), engine.begin() as db:
            return work(db)

    async def read(self, work: Callable[Concatenate[Connection, P], T], *args: P.args, **kw: P.kwargs) -> T:
        """Run `work` on one snapshot."""
        return await self._in_thread(
            self._read_pool, lambda: self._read(self._reader, lambda db: work(db, *args, **kw))
        )

    async def write(self, work: Callable[Concatenate[Connection, P], T], *args: P.args, **kw: P.kwargs) -> T:
        """Run `work` as one transaction, which is on disk when this returns."""

        def transact() -> T:
            fresh = self._fresh_copy
            try:
                with self._writer.connect() as db, fresh.recording(db) if fresh else db.begin():
                    return work(db, *args, **kw)
            finally:
                self.transaction_count += 1

        return await self._in_thread(self._write_pool, transact)

    async def read_uncached(self, work: Callable[[Connection], T]) -> T:
        """Run `work` as `read` does, but from the disk and not from a cache, and with temporary tables allowed."""

        def run() -> T:
            fresh = make_engine(self.path, quote_key(self.key), "BEGIN")
            with self._gate.reading():  # A rewrite must wait until this connection is closed.
                try:
                    with fresh.begin() as db:
                        return work(db)
                finally:
                    fresh.dispose()

        return await self._in_thread(self._read_pool, run)

    async def with_file(self, work: Callable[[], T]) -> T:
        """Run `work`, which opens the file itself, in a thread. The file is not replaced meanwhile."""
        return await asyncio.to_thread(self._gate.reading()(work))

    async def bad_pages(self) -> list[str]:
        """Return the faults that SQLCipher finds. It reads the file directly, so no write may be running."""
        return await self._in_thread(self._write_pool, lambda: page_faults(self.path, quote_key(self.key)))

    def _disconnect(self) -> None:
        self._reader.dispose()
        self._writer.dispose()

    async def release_files(self) -> None:
        """Close the connections, unless one is in use. The next read or write opens its own again."""

        def release() -> None:
            with self._gate.closed(0) as is_empty:
                if is_empty and not self._fresh_copy:
                    self._disconnect()

        if any(cast(QueuePool, engine.pool).checkedin() for engine in (self._reader, self._writer)):
            await self._in_thread(self._write_pool, release)

    def _data_version(self) -> int:
        """Return a number that changes when anything but the writer's open connection writes."""
        with self._writer.begin() as db:
            return int(db.exec_driver_sql("PRAGMA data_version").scalar_one())

    def _when_no_reads(self, work: Callable[[], None], meanwhile: Callable[[], None] = lambda: None) -> None:
        """Run `work` between two writes, at a moment when nothing in this process is reading."""

        def attempt() -> bool:
            with self._gate.closed(READER_WAIT) as is_empty:
                if is_empty:
                    work()
                return is_empty

        while not self.closed:
            meanwhile()
            if self._write_pool.submit(attempt).result():
                return
            time.sleep(READER_WAIT)
        raise VaultError(f"{self.path} was closed. Try again.")

    def _require_sole_user(self, path: Path) -> None:
        """Close the connections, and raise unless the journal is gone. The last connection to close removes it."""
        self._disconnect()
        if path.with_name(f"{path.name}-wal").exists():
            raise VaultError(
                f"Something is still reading {self.path}, so its old pages can't be dropped yet. "
                "Close any other program that has it open."
            )

    def _rewrite(self, first: Sequence[str]) -> None:
        path, version = self.path.resolve(), 0  # A link stays a link.

        def start() -> None:
            nonlocal version
            self._require_sole_user(path)
            version = self._data_version()
            self._fresh_copy = FreshCopy(path, quote_key(self.key))

        def replace() -> None:
            assert fresh
            fresh.finish()
            # The checks come last, so that no slow step lies between them and the rename.
            if self._data_version() != version or not self.is_same_file:
                raise VaultError(f"Another program wrote to {self.path} while it was being rewritten.")
            self._require_sole_user(path)
            inode = fresh.path.stat().st_ino
            self._inodes = self._inodes | {inode}
            rename_durably(fresh.path, path)
            self._inodes, self._fresh_copy = {inode}, None

        self._when_no_reads(start)
        fresh = self._fresh_copy
        assert fresh
        try:
            fresh.build(first, lambda: self.closed)
            self._when_no_reads(replace, meanwhile=fresh.catch_up)
        finally:
            self._fresh_copy = None
            fresh.close()

    async def rewrite(self, first: Sequence[str]) -> None:
        """Replace the file and its journal with a copy that has no trace of deleted rows. Reads and writes go on.

        The SQL in `first` is run on the copy before it is vacuumed.
        """
        await self._in_thread(self._rewrite_pool, lambda: self._rewrite(first))

    def close(self) -> None:
        self.closed = True
        self._rewrite_pool.shutdown()
        self._read_pool.shutdown()
        self._write_pool.shutdown()
        self._disconnect()
