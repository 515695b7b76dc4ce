"""A companion's key: showing it, putting it back, changing it, and removing it with all that it opens."""

import asyncio
import re
import shutil
from contextlib import suppress
from dataclasses import dataclass, field, replace

from clankad import confirm_codes
from clankad.companion.companion import Companion, SharedResources
from clankad.companion.registry import Registry
from clankad.doctor.erasure.requests import OUT_OF_REACH
from clankad.errors import BadInput, ClankaError, Unreadable, WrongKey
from clankad.memory.counts import Counts, counts
from clankad.vault import backups, connection, keys, rotation
from clankad.vault.paths import VaultPaths


@dataclass(frozen=True)
class RecoveryKey:
    key: str


@dataclass(frozen=True)
class KeyKept:
    key_store: keys.Store
    notices: list[str]


@dataclass(frozen=True)
class Removal:
    id: str
    counts: Counts | None  # Unknown, if it can't be opened.
    files: list[str]
    key_store: keys.Store
    confirm: str
    notices: list[str] = field(default_factory=lambda: [OUT_OF_REACH])
    done: bool = False


async def show_key(companion: Companion) -> RecoveryKey:
    async with companion.whole_file():
        await asyncio.to_thread(companion.place.note, recovery_taken=True)
        return RecoveryKey(companion.vault.key.lower())


def _require_fits(place: VaultPaths, key: str) -> None:
    """Its database, or where that is gone or past reading, a backup."""
    for path in backups.with_database(place):
        try:
            return connection.require_opens(path, connection.raw(key))
        except WrongKey:
            if path == place.database and _has_working_key(place):
                break
        except Unreadable:
            continue
    raise BadInput(f"That key does not open {place.database}. Nothing was changed.")


def _has_working_key(place: VaultPaths) -> bool:
    with suppress(ClankaError):
        connection.require_opens(place.database, connection.raw(place.key()))
        return True
    return False


async def import_key(shared: SharedResources, registry: Registry, companion_id: str, typed: str) -> KeyKept:
    key = re.sub(r"[\s\ufeff-]", "", typed).lower()
    if not re.fullmatch(r"[0-9a-f]{64}", key):
        raise BadInput("A recovery key is 64 of the characters 0-9 and a-f, as `clanka key show` printed it.")

    def keep(place: VaultPaths) -> KeyKept:
        with suppress(ClankaError):
            rotation.finish(place)
        _require_fits(place, key)
        notices = place.keep_key(key, shared.config.current.keys.store, recovery_taken=True, rotating=False)
        return KeyKept(place.record().key_store, notices)

    async with registry.closed(companion_id) as place:
        return await asyncio.to_thread(keep, place)


async def rotate_key(registry: Registry, companion: Companion) -> KeyKept:
    async with registry.closed(companion.id) as place:
        await asyncio.to_thread(rotation.rotate, place)
        notice = (
            "The old recovery key opens only copies made before now. `clanka key show` prints the new one."
        )
        return KeyKept(place.record().key_store, [notice])


def _remove(place: VaultPaths) -> None:
    """The key first, which makes all the rest unreadable. The soul last, so that it can be run again."""
    store = place.record().key_store
    for name in (place.next_key, place.id):
        keys.delete(place.home, name, store)
    with suppress(FileNotFoundError):
        shutil.rmtree(place.backups)
    for path in place.files():
        path.unlink(missing_ok=True)


async def remove(registry: Registry, companion_id: str, confirm: str | None) -> Removal:
    """Without `confirm` it only previews."""
    place, found = registry.place(companion_id), None
    with suppress(ClankaError):
        found = await (await registry.get(companion_id)).vault.read(counts)
    files = [str(path) for path in place.files() if not path.name.endswith(("-wal", "-shm"))]
    shown = Removal(
        companion_id,
        found,
        files,
        place.record().key_store,
        confirm_codes.code_for("remove", companion_id, found),
    )
    if confirm is None:
        return shown
    confirm_codes.require(confirm, shown.confirm)
    async with registry.closed(companion_id):
        await asyncio.to_thread(_remove, place)
    return replace(shown, done=True)
