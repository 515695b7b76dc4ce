"""Gives access to one SQLCipher file through a writer thread and read-only readers, all off the event loop."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar

from sqlalchemy import Connection, Engine

from clankad.errors import VaultError
from clankad.vault import migrate
from clankad.vault.connection import connect, make_engine, quote_key, require_not_truncated, translate_errors

P = ParamSpec("P")
T = TypeVar("T")
READERS = 3


class Vault:
    """An open database. Opening blocks, so use a thread. Without `before_migrating`, an older format is refused."""

    def __init__(self, path: Path, key: str, before_migrating: Callable[[], object] | None = None) -> None:
        self.path = path
        self.key = key
        self.scrub_lock = asyncio.Lock()
        self.closed = False
        self._inode = path.stat().st_ino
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
        self._reader = make_engine(path, quote_key(key), "BEGIN", "query_only=ON", "cache_size=-16000")
        self._write_pool = ThreadPoolExecutor(1, "vault-writer")
        self._read_pool = ThreadPoolExecutor(READERS, "vault-reader")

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
        return self.path.exists() and self.path.stat().st_ino == self._inode

    async def _in_thread(self, threads: ThreadPoolExecutor, work: Callable[[], T]) -> T:
        try:
            running = threads.submit(translate_errors(self.path)(work))
        except RuntimeError:
            raise VaultError(f"{self.path} was closed. Try again.") from None
        return await asyncio.wrap_future(running)

    async def _transact(self, threads: ThreadPoolExecutor, on: Engine, work: Callable[[Connection], T]) -> T:
        def transact() -> T:
            with on.begin() as db:
                return work(db)

        return await self._in_thread(threads, transact)

    async def read(self, work: Callable[Concatenate[Connection, P], T], *args: P.args, **kw: P.kwargs) -> T:
        """Run `work` on one snapshot."""
        return await self._transact(self._read_pool, self._reader, lambda db: work(db, *args, **kw))

    async def write(self, work: Callable[Concatenate[Connection, P], T], *args: P.args, **kw: P.kwargs) -> T:
        """Run `work` as one transaction, which is on disk when this returns."""
        return await self._transact(self._write_pool, self._writer, lambda db: work(db, *args, **kw))

    async def read_uncached(self, work: Callable[[Connection], T]) -> T:
        """Run `work` as `read` does, but from the disk and not from a cache, and with temporary tables allowed."""
        fresh = make_engine(self.path, quote_key(self.key), "BEGIN")
        try:
            return await self._transact(self._read_pool, fresh, work)
        finally:
            await asyncio.to_thread(fresh.dispose)

    async def _between_writes(self, sql: str, *pragmas: str) -> list[Any]:
        def run() -> list[Any]:
            with closing(connect(self.path, quote_key(self.key), "synchronous=FULL", *pragmas)) as db:
                return list(db.execute(sql))

        return await self._in_thread(self._write_pool, run)

    async def bad_pages(self) -> list[str]:
        """Return the faults that SQLCipher finds. It reads the file directly, so no checkpoint may be running."""
        return [fault for (fault,) in await self._between_writes("PRAGMA cipher_integrity_check")]

    async def vacuum(self) -> None:
        """Rewrite the file, to drop the copies of rows that page splits leave behind and `secure_delete` misses."""
        await self._between_writes("VACUUM", "temp_store=FILE")  # SQLCipher encrypts that file too.

    async def empty_journal(self) -> None:
        [(busy, *_)] = await self._between_writes("PRAGMA wal_checkpoint(TRUNCATE)", "busy_timeout=1000")
        if busy:
            raise VaultError(
                f"Something is still reading {self.path}, so its old pages can't be dropped yet."
            )

    def close(self) -> None:
        self.closed = True
        self._read_pool.shutdown()
        self._write_pool.shutdown()
        self._reader.dispose()
        self._writer.dispose()
