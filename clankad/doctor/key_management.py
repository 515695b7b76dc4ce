"""Shows, imports and rotates a companion's key, and removes a companion together with its key."""

import asyncio
import re
import shutil
from contextlib import suppress
from dataclasses import dataclass, field, replace

from clankad import confirm_codes
from clankad.companion.companion import Companion, SharedResources
from clankad.companion.registry import Registry
from clankad.doctor.erasure.requests import OUT_OF_REACH_NOTICE
from clankad.errors import BadInput, ClankaError, VaultUnreadable, WrongKey
from clankad.memory.counts import Counts, counts
from clankad.vault import backups, connection, keys, rotation
from clankad.vault.paths import VaultPaths


@dataclass(frozen=True)
class RecoveryKey:
    key: str


@dataclass(frozen=True)
class KeyKept:
    key_store: keys.KeyStore
    notices: list[str]


@dataclass(frozen=True)
class Removal:
    id: str
    counts: Counts | None  # None if the vault can't be opened.
    files: list[str]
    key_store: keys.KeyStore
    confirm: str
    notices: list[str] = field(default_factory=lambda: [OUT_OF_REACH_NOTICE])
    done: bool = False


async def show_key(companion: Companion) -> RecoveryKey:
    async with companion.lock_files():
        await asyncio.to_thread(companion.paths.update_key_record, recovery_taken=True)
        return RecoveryKey(companion.vault.key.lower())


def _require_key_opens(paths: VaultPaths, key: str) -> None:
    """Raise unless the key opens the database or, if that is missing or unreadable, one of the backups."""
    for path in backups.database_and_backup_paths(paths):
        try:
            return connection.require_opens(path, connection.quote_key(key))
        except WrongKey:
            if path == paths.database and _has_working_key(paths):
                break
        except VaultUnreadable:
            continue
    raise BadInput(f"That key does not open {paths.database}. Nothing was changed.")


def _has_working_key(paths: VaultPaths) -> bool:
    with suppress(ClankaError):
        connection.require_opens(paths.database, connection.quote_key(paths.load_key()))
        return True
    return False


async def import_key(shared: SharedResources, registry: Registry, companion_id: str, typed: str) -> KeyKept:
    key = re.sub(r"[\s\ufeff-]", "", typed).lower()
    if not re.fullmatch(r"[0-9a-f]{64}", key):
        raise BadInput("A recovery key is 64 of the characters 0-9 and a-f, as `clanka key show` printed it.")

    def check_and_save(paths: VaultPaths) -> KeyKept:
        with suppress(ClankaError):
            rotation.finish(paths)
        _require_key_opens(paths, key)
        notices = paths.save_key(key, shared.config.current.keys.store, recovery_taken=True, rotating=False)
        return KeyKept(paths.key_record().key_store, notices)

    async with registry.keep_closed(companion_id) as paths:
        return await asyncio.to_thread(check_and_save, paths)


async def rotate_key(registry: Registry, companion: Companion) -> KeyKept:
    async with registry.keep_closed(companion.id) as paths:
        await asyncio.to_thread(rotation.rotate, paths)
        key_store = paths.key_record().key_store
    notice = "The old recovery key opens only copies made before now. `clanka key show` prints the new one."
    return KeyKept(key_store, [notice])


def _remove(paths: VaultPaths) -> None:
    """Delete the key first, which makes the rest unreadable, and the soul last, so that this can be run again."""
    store = paths.key_record().key_store
    for name in (paths.next_key_name, paths.id):
        keys.delete(paths.home, name, store)
    with suppress(FileNotFoundError):
        shutil.rmtree(paths.backups)
    for path in paths.files():
        path.unlink(missing_ok=True)


async def remove(registry: Registry, companion_id: str, confirm: str | None) -> Removal:
    """Remove a companion and all its files. Without `confirm`, only preview that."""
    paths, totals = registry.paths(companion_id), None
    with suppress(ClankaError):
        totals = await (await registry.get(companion_id)).vault.read(counts)
    files = [str(path) for path in paths.files() if not path.name.endswith(("-wal", "-shm"))]
    code = confirm_codes.code_for("remove", companion_id, totals)
    preview = Removal(companion_id, totals, files, paths.key_record().key_store, code)
    if confirm is None:
        return preview
    confirm_codes.require_match(confirm, preview.confirm)
    async with registry.keep_closed(companion_id):
        await asyncio.to_thread(_remove, paths)
    return replace(preview, done=True)
