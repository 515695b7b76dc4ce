"""Opens and copies SQLCipher files, and turns their errors into Clanka's. Every call here blocks."""

import json
import unicodedata
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, NewType

from sqlalchemy import URL, Engine, create_engine, event
from sqlalchemy.exc import DBAPIError
from sqlcipher3 import dbapi2

from clankad.errors import VaultError, VaultUnreadable, WrongKey

Secret = NewType("Secret", str)  # A key or a passphrase, quoted for `PRAGMA key`.
PAGE_BYTES, _JOURNAL_HEADER, _FRAME_HEADER = 4096, 32, 24
SNAPSHOT_ENDING, FRESH_ENDING = "-snapshot", "-fresh"  # Of the files that rewriting a database needs.
_ADVICE = {
    "full": "Free some space on its disk.",
    "I/O": "Its disk may be full or failing.",
    "readonly": "Make the file and its folder writable.",
    "unable to open": "Make sure that the file and its folder are there, and writable.",
    "locked": "Another program is writing to it. Close that, and try again.",
}


def quote_key(key: str) -> Secret:
    return Secret(f"\"x'{key}'\"")


def quote_passphrase(text: str) -> Secret:
    # Normalised, because two keyboards may encode one accent in two ways.
    return Secret("'" + unicodedata.normalize("NFC", text).replace("'", "''") + "'")


def connect(path: Path, secret: Secret, *pragmas: str, mode: str = "rw") -> Any:
    # Not `rwc`: a file that has gone missing must not come back empty.
    uri = f"{path.as_uri()}?mode={mode}"
    db = dbapi2.connect(uri, uri=True, isolation_level=None, check_same_thread=False)
    try:
        # A later SQLCipher may have other defaults, and would take every stored file for one with a wrong key.
        cipher = "cipher_log_level=NONE", f"key={secret}", "cipher_compatibility=4"
        for pragma in (*cipher, "busy_timeout=10000", "temp_store=MEMORY", "secure_delete=ON", *pragmas):
            db.execute(f"PRAGMA {pragma}")
    except dbapi2.Error:
        db.close()
        raise
    return db


def make_engine(path: Path, secret: Secret, begin: str, *pragmas: str) -> Engine:
    # The file URL picks a thread-safe pool. The key is set in the creator, where no log sees it.
    created = create_engine(
        URL.create("sqlite", database=str(path)),
        module=dbapi2,
        creator=partial(connect, path, secret, *pragmas),
        hide_parameters=True,
        json_serializer=partial(json.dumps, ensure_ascii=False),
        pool_use_lifo=True,  # The connection used last has the warm page cache.
    )
    event.listen(created, "begin", lambda db: db.exec_driver_sql(begin))
    return created


def _damaged(path: Path) -> VaultUnreadable:
    return VaultUnreadable(
        f"{path} is damaged or cut short. Nothing was changed. "
        "`clanka backup list` shows the backups that `clanka restore` can bring back."
    )


def _pages_in(journal: Path) -> list[int]:
    """Return the page number of each frame in a write-ahead log. A frame starts with it, unencrypted."""
    with journal.open("rb") as file:
        file.seek(_JOURNAL_HEADER)
        frames = iter(partial(file.read, _FRAME_HEADER + PAGE_BYTES), b"")
        return [int.from_bytes(frame[:4]) for frame in frames]


def page_faults(path: Path, secret: Secret) -> list[str]:
    """Return a fault for each page that fails authentication. Nothing may write to the database meanwhile."""
    only_in_journal: set[str] = set()
    with closing(connect(path, secret)) as db:
        # SQLCipher checks only the main file, in which a checkpoint beside a reader leaves gaps.
        with suppress(dbapi2.DatabaseError):  # The check below names the damage.
            [(_, frames, copied)] = db.execute("PRAGMA wal_checkpoint(PASSIVE)")
            if copied < frames:
                only_in_journal = set(map(str, _pages_in(Path(f"{path.resolve()}-wal"))[copied:frames]))
        faults = [fault for (fault,) in db.execute("PRAGMA cipher_integrity_check")]
    return [each for each in faults if each.rpartition(" page ")[2] not in only_in_journal]


def require_not_truncated(path: Path, secret: Secret) -> None:
    """Raise if the file is cut short. Call it before any writer connects, as closing one deletes the merged journal."""
    journal = path.with_name(f"{path.name}-wal")
    pages, rest = divmod(path.stat().st_size, PAGE_BYTES)
    if not (journal.exists() and journal.stat().st_size):
        if rest:  # SQLite misses a cut within the last page, and would write on.
            raise _damaged(path)
        return
    if not pages:  # Even a reader would delete the journal.
        raise _damaged(path)
    with translate_errors(path), closing(connect(path, secret, mode="ro")) as db:
        db.execute("SELECT count(*) FROM sqlite_master").fetchall()
        [(page_count,)] = db.execute("PRAGMA page_count")
        # A page that is free need be in neither file, so only the full check can tell.
        is_doubtful = not set(_pages_in(journal)).issuperset(range(pages + 1, page_count + 1))
        if is_doubtful and db.execute("PRAGMA quick_check(1)").fetchall() != [("ok",)]:
            raise _damaged(path)


@contextmanager
def translate_errors(path: Path) -> Iterator[None]:
    """Translate SQLite's errors about that file into a `VaultError` that says what to do."""
    try:
        yield
    except (DBAPIError, dbapi2.Error) as error:
        cause = error.orig if isinstance(error, DBAPIError) else error
        if type(cause) not in (dbapi2.OperationalError, dbapi2.DatabaseError):
            raise
        if "not a database" in str(cause):
            raise WrongKey(
                f"The key does not open {path}: it is the wrong key, or the file is damaged. "
                "Nothing was changed. Put the right key back with `clanka key import`."
            ) from None
        if "malformed" in str(cause) or "vtable constructor failed" in str(cause):
            raise _damaged(path) from None
        matching = (text for keyword, text in _ADVICE.items() if keyword in str(cause))
        advice = next(matching, "Run `clanka doctor check`.")
        raise VaultError(f"{path}: {cause}. Nothing was changed. {advice}") from None


def require_opens(path: Path, secret: Secret) -> None:
    require_not_truncated(path, secret)
    with translate_errors(path), closing(connect(path, secret)) as db:
        if not db.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]:  # Any key opens an empty file.
            raise VaultUnreadable(f"{path} is empty. Restore it from a backup.")


def _delete_with_journals(path: Path) -> None:
    for ending in ("-wal", "-shm", "-journal", ""):
        path.with_name(path.name + ending).unlink(missing_ok=True)


def discard_side_files(path: Path) -> None:
    """Delete the copies that rewriting a database has left beside it."""
    for ending in (SNAPSHOT_ENDING, FRESH_ENDING):
        _delete_with_journals(path.with_name(path.name + ending))


def discard(path: Path) -> None:
    """Delete a database and its journals."""
    discard_side_files(path.resolve())
    _delete_with_journals(path)


def copy(source: Path, secret: Secret, target: Path, new_secret: Secret, *then: str) -> None:
    """Copy a snapshot, run the SQL in `then` on it and sync it. Pages are authenticated, so damage is never copied."""
    require_opens(source, secret)
    discard(target)
    target.touch(mode=0o600)
    try:
        with (
            translate_errors(source),
            closing(connect(source, secret)) as original,
            closing(connect(target, new_secret, "synchronous=FULL")) as duplicate,
        ):
            original.backup(duplicate)
            for sql in then:
                duplicate.execute(sql)
    except VaultError:
        discard(target)
        raise
