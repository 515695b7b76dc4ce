"""One SQLCipher file: a single writer thread and read-only readers, all off the event loop."""

import asyncio
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar

from sqlalchemy import URL, Connection, Engine, create_engine, event
from sqlalchemy.exc import DBAPIError
from sqlcipher3 import dbapi2

from clankad.errors import VaultError
from clankad.vault import migrate

P = ParamSpec("P")
T = TypeVar("T")
READERS = 3


def _connect(path: Path, key: str, pragmas: list[str]) -> Any:
    # mode=rw: a file that has gone missing must not come back empty.
    db = dbapi2.connect(f"{path.as_uri()}?mode=rw", uri=True, isolation_level=None, check_same_thread=False)
    try:
        for pragma in ("cipher_log_level=NONE", f"key=\"x'{key}'\"", "busy_timeout=10000", *pragmas):
            db.execute(f"PRAGMA {pragma}")
    except dbapi2.Error:
        db.close()
        raise
    return db


def _engine(path: Path, key: str, begin: str, *pragmas: str) -> Engine:
    # The file URL picks a thread-safe pool. The key is set in the creator, where no log sees it.
    engine = create_engine(
        URL.create("sqlite", database=str(path)),
        module=dbapi2,
        creator=partial(_connect, path, key, ["temp_store=MEMORY", *pragmas]),
        hide_parameters=True,
        pool_use_lifo=True,  # The connection used last has the warm page cache.
    )
    event.listen(engine, "begin", lambda db: db.exec_driver_sql(begin))
    return engine


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except DBAPIError as error:
        if type(error.orig) not in (dbapi2.OperationalError, dbapi2.DatabaseError):
            raise
        if "not a database" in str(error.orig):
            raise VaultError(
                f"The key does not open {path}: it is the wrong key, or the file is damaged. "
                "Nothing was changed. Put the right key back."
            ) from None
        raise VaultError(f"{path}: {error.orig}. Nothing was changed. Check the file and its disk.") from None


class Vault:
    """Opening one blocks, so do it in a thread."""

    def __init__(self, path: Path, key: str) -> None:
        self.path = path
        self._key = key
        self._inode = path.stat().st_ino
        # Migrations run without foreign keys, which would cascade while a table is rebuilt.
        migrator = _engine(path, key, "BEGIN")
        try:
            with _explained(path):
                migrate.bring_up_to_date(migrator, path, self._back_up)
        finally:
            migrator.dispose()
        self._writer = _engine(
            path, key, "BEGIN IMMEDIATE", "foreign_keys=ON", "secure_delete=ON", "synchronous=FULL"
        )
        self._reader = _engine(path, key, "BEGIN", "query_only=ON", "cache_size=-32000")
        self._writing = ThreadPoolExecutor(1, "vault-writer")
        self._reading = ThreadPoolExecutor(READERS, "vault-reader")

    @staticmethod
    def create(path: Path, key: str) -> None:
        draft = path.with_suffix(".draft")  # Half a database must never pass for a companion's memory.
        draft.touch(mode=0o600, exist_ok=False)
        engine = _engine(draft, key, "BEGIN IMMEDIATE", "journal_mode=WAL")
        try:
            with _explained(path):
                migrate.upgrade(engine)
        finally:
            engine.dispose()
        draft.rename(path)

    @property
    def in_place(self) -> bool:
        """Whether the file at the path is still the one that was opened."""
        return self.path.exists() and self.path.stat().st_ino == self._inode

    def _back_up(self, target: Path) -> None:
        target.touch(mode=0o600)
        with (
            closing(_connect(self.path, self._key, [])) as source,
            closing(_connect(target, self._key, [])) as copy,
        ):
            source.backup(copy)

    async def _run(self, threads: ThreadPoolExecutor, engine: Engine, work: Callable[[Connection], T]) -> T:
        def transact() -> T:
            with _explained(self.path), engine.begin() as db:
                return work(db)

        try:
            running = threads.submit(transact)
        except RuntimeError:
            raise VaultError(f"{self.path} was closed. Try again.") from None
        return await asyncio.wrap_future(running)

    async def read(self, work: Callable[Concatenate[Connection, P], T], *args: P.args, **kw: P.kwargs) -> T:
        """Run `work` on one snapshot."""
        return await self._run(self._reading, self._reader, lambda db: work(db, *args, **kw))

    async def write(self, work: Callable[Concatenate[Connection, P], T], *args: P.args, **kw: P.kwargs) -> T:
        """Run `work` as one transaction, which is on disk when this returns."""
        return await self._run(self._writing, self._writer, lambda db: work(db, *args, **kw))

    def close(self) -> None:
        self._reading.shutdown()
        self._writing.shutdown()
        self._reader.dispose()
        self._writer.dispose()
