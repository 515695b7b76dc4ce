"""Changing the key of a closed vault and its backups, so that an interruption leaves all old or all new.

Each file is copied under the new key. Then one write, of the key record, decides; what follows can be redone.
"""

import secrets
from contextlib import suppress
from pathlib import Path

from clanka_common.atomic_files import put_in_place
from clankad.errors import Conflict, Unreadable, VaultError
from clankad.vault import backups, connection, keys
from clankad.vault.paths import VaultPaths

_COPY = ".rekeyed"


def _copies(place: VaultPaths) -> list[Path]:
    of_database = place.database.with_suffix(_COPY)
    return [*place.backups.glob(f"*{_COPY}"), *[of_database] * of_database.exists()]


def finish(place: VaultPaths) -> None:
    """Carry a rotation through if it was decided, and otherwise drop what is left of it."""
    record = place.record()
    if not record.rotating:
        for path in _copies(place):
            connection.discard(path)
        return
    key = keys.load_database_key(place.home, place.next_key, record.key_store, record.mark)
    for path in _copies(place):
        put_in_place(path, path.with_suffix(".db"))
    place.keep_key(key, record.key_store, rotating=False, recovery_taken=False)
    keys.delete(place.home, place.next_key, record.key_store)


def _copy(path: Path, old: str, new: str) -> None:
    connection.copy(path, connection.raw(old), path.with_suffix(_COPY), connection.raw(new))
    if path.with_name(f"{path.name}-wal").exists():  # The last connection to close removes it.
        raise Conflict(f"Another program has {path} open. Nothing was changed. Close it, and try again.")


def rotate(place: VaultPaths) -> None:
    finish(place)
    old, new, store = place.key(), secrets.token_hex(32), place.record().key_store
    try:
        _copy(place.database, old, new)
        for backup in backups.listed(place):
            with suppress(Unreadable):  # No key opens it as it is.
                _copy(backup.path, old, new)
        if keys.save(place.home, place.next_key, new, store) != store:
            keys.delete(place.home, place.next_key, "file")
            raise VaultError(
                "The keychain did not take the new key. Nothing was changed. Unlock it, and try again."
            )
        place.note(rotating=True, mark=keys.mark_of(place.home))
    finally:
        finish(place)
