"""Changes the key of a closed vault and its backups, so that an interruption leaves all old or all new.

Each file is copied under the new key. Then one write to the key record commits the change, and the rest can be redone.
"""

import secrets
from contextlib import suppress
from pathlib import Path

from clanka_common.atomic_files import rename_durably
from clankad.errors import Conflict, VaultError, VaultUnreadable
from clankad.vault import backups, connection, keys
from clankad.vault.paths import VaultPaths

_SUFFIX = ".rekeyed"


def _rekeyed_copies(paths: VaultPaths) -> list[Path]:
    database = paths.database.with_suffix(_SUFFIX)
    copies = list(paths.backups.glob(f"*{_SUFFIX}"))
    return [*copies, database] if database.exists() else copies


def finish(paths: VaultPaths) -> None:
    """Complete a rotation that was committed, or delete the leftovers of one that was not."""
    record = paths.key_record()
    if not record.rotating:
        for path in _rekeyed_copies(paths):
            connection.discard(path)
        return
    key = keys.load_database_key(paths.home, paths.next_key_name, record.key_store, record.mark)
    for path in _rekeyed_copies(paths):
        rename_durably(path, path.with_suffix(".db"))
    paths.save_key(key, record.key_store, rotating=False, recovery_taken=False)
    keys.delete(paths.home, paths.next_key_name, record.key_store)


def _copy(path: Path, old: str, new: str) -> None:
    connection.copy(path, connection.quote_key(old), path.with_suffix(_SUFFIX), connection.quote_key(new))
    if path.with_name(f"{path.name}-wal").exists():  # The last connection to close removes it.
        raise Conflict(f"Another program has {path} open. Nothing was changed. Close it, and try again.")


def rotate(paths: VaultPaths) -> None:
    finish(paths)
    old, new, store = paths.load_key(), secrets.token_hex(32), paths.key_record().key_store
    try:
        _copy(paths.database, old, new)
        for backup in backups.list_all(paths):
            with suppress(VaultUnreadable):  # No key opens it as it is.
                _copy(backup.path, old, new)
        if keys.save(paths.home, paths.next_key_name, new, store) != store:
            keys.delete(paths.home, paths.next_key_name, "file")
            raise VaultError(
                "The keychain did not take the new key. Nothing was changed. Unlock it, and try again."
            )
        paths.update_key_record(rotating=True, mark=keys.home_suffix(paths.home))
    finally:
        finish(paths)
