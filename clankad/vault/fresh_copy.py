"""Builds a copy of a database that holds nothing but its rows, while the original goes on being written.

SQLite leaves copies of rows behind when it splits pages, and `secure_delete` misses them. `VACUUM` drops them, but
keeps every writer waiting. So a snapshot is vacuumed on the side, and the writes since then are run again on it.
A write must therefore not take random values or the time from SQL. Every call here blocks.
"""

import os
import shutil
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from sqlalchemy import Connection, event

from clankad.errors import VaultError
from clankad.vault.connection import FRESH_ENDING, SNAPSHOT_ENDING, Secret, connect, discard_side_files

PAGES_PER_STEP, INSTRUCTIONS_PER_STEP = 2000, 100_000  # Between two looks at whether to give up.
SPARE_BYTES = 20_000_000
_SCRATCH = "journal_mode=OFF", "synchronous=OFF"  # After a crash these files are thrown away.
_LAST_IDS = "SELECT name, seq FROM sqlite_sequence ORDER BY name"


class _Statement(NamedTuple):
    sql: str
    parameters: Sequence[Any]
    is_many: bool
    rows_changed: int | None  # None for a statement that returns rows, whose count isn't known yet.


class FreshCopy:
    """Create it between two writes. From then on, each write transaction must run inside `recording`."""

    def __init__(self, path: Path, secret: Secret) -> None:
        self._original, self._secret = path, secret
        self.path = path.with_name(path.name + FRESH_ENDING)
        self._snapshot_path = path.with_name(path.name + SNAPSHOT_ENDING)
        self._transactions: deque[list[_Statement]] = deque()
        self._copy: Any = None
        discard_side_files(path)
        # Running out of room halfway would fail chat's writes too.
        if shutil.disk_usage(path.parent).free < (needed := 2 * path.stat().st_size + SPARE_BYTES):
            raise VaultError(f"The disk is too full to rewrite {path}. That needs {needed // 10**6} MB free.")
        self._snapshot = connect(path, secret)
        self._snapshot.execute("BEGIN")
        self._snapshot.execute("SELECT count(*) FROM sqlite_master").fetchall()

    @contextmanager
    def recording(self, db: Connection) -> Iterator[None]:
        """Run a write transaction, and keep its statements once it has been committed."""
        statements = []

        def note(
            _db: object, cursor: Any, sql: str, parameters: Any, _context: object, is_many: bool
        ) -> None:
            if not sql.startswith("SELECT"):
                rows_changed = None if cursor.description else cursor.rowcount
                statements.append(_Statement(sql, tuple(parameters), is_many, rows_changed))

        with db.begin():
            event.listen(db, "after_cursor_execute", note)
            yield
        self._transactions.append(statements)

    def _sync(self) -> None:
        with self.path.open("rb+") as file:
            os.fsync(file.fileno())

    def build(self, first: Sequence[str], should_stop: Callable[[], bool]) -> None:
        """Copy the snapshot, run the SQL in `first` on that, and vacuum it. This is the slow part."""

        def stop_if_asked(*_: int) -> None:
            if should_stop():
                raise VaultError(f"{self._original} was closed. Try again.")

        for path in (self._snapshot_path, self.path):
            path.touch(mode=0o600)
        with closing(connect(self._snapshot_path, self._secret, *_SCRATCH)) as scratch:
            self._snapshot.backup(scratch, pages=PAGES_PER_STEP, progress=stop_if_asked)
            self._snapshot.close()
            scratch.set_progress_handler(should_stop, INSTRUCTIONS_PER_STEP)
            for sql in (*(f"PRAGMA {each}" for each in _SCRATCH), *first):
                scratch.execute(sql)
            scratch.execute("VACUUM INTO ?", (str(self.path),))
        self._snapshot_path.unlink()
        self._copy = connect(self.path, self._secret, *_SCRATCH, "foreign_keys=ON")
        self.catch_up()
        self._sync()

    def _differs(self) -> VaultError:
        return VaultError(
            f"The new copy of {self._original} came out different. Another program may have written to it."
        )

    def catch_up(self) -> None:
        """Run on the copy the transactions that have been recorded so far."""
        for _ in range(len(self._transactions)):
            self._copy.execute("BEGIN")
            for sql, parameters, is_many, rows_changed in self._transactions.popleft():
                cursor = (self._copy.executemany if is_many else self._copy.execute)(sql, parameters)
                cursor.fetchall()
                if rows_changed not in (None, cursor.rowcount):
                    raise self._differs()
            self._copy.execute("COMMIT")

    def finish(self) -> None:
        """Make the copy ready to take the original's place. No write may come between this and the rename."""
        self.catch_up()
        with closing(connect(self._original, self._secret)) as original:
            if original.execute(_LAST_IDS).fetchall() != self._copy.execute(_LAST_IDS).fetchall():
                raise self._differs()
        self._copy.execute("PRAGMA journal_mode=WAL").fetchall()
        self._copy.close()
        self._sync()

    def close(self) -> None:
        """Delete whatever has not been renamed."""
        for db in filter(None, (self._snapshot, self._copy)):
            db.close()
        discard_side_files(self._original)
