"""Bringing a backup back. It is made ready beside the memory that it replaces, which is kept as a backup in turn."""

import asyncio
import re
import secrets
import shutil
from collections.abc import AsyncIterable
from contextlib import closing, suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from clanka_common.atomic_files import put_in_place, write_private
from clankad.companion.companion import SharedResources
from clankad.companion.registry import Registry
from clankad.doctor.erasure import scrub
from clankad.errors import (
    BadInput,
    KeyMissing,
    TooNew,
    TooOld,
    Unreadable,
    VaultError,
    WouldReplace,
    WrongKey,
)
from clankad.memory import job_queue, tombstones, vault_state
from clankad.memory.tombstones import Forgotten, Tombstone
from clankad.memory.write_log import Stamp
from clankad.soul.parse import parse
from clankad.vault import backups, connection
from clankad.vault.connection import Secret
from clankad.vault.database import Vault
from clankad.vault.paths import VaultPaths

_NOT_PORTABLE = (
    "The passphrase does not open this file, or it was not written by `clanka backup`. Nothing was changed."
)


@dataclass(frozen=True)
class Restored:
    id: str
    name: str
    soul: str
    notices: list[str]


@dataclass
class _Standing:
    """What holds here, and must still hold after the restore."""

    stones: list[Tombstone] = field(default_factory=list)
    wipes: list[Tombstone] = field(default_factory=list)  # Of `delete-all`, which a restore does undo.
    unscrubbed: bool = False
    frozen: bool = False
    known: bool = False  # The database itself could be read.


def _open_as_it_is(path: Path, key: str, draft: Path) -> Vault:
    """One in an older format is read through a copy."""
    try:
        return Vault(path, key)
    except TooOld:
        connection.copy(path, connection.raw(key), draft, connection.raw(key))
        return Vault(draft, key, lambda: None)


async def _standing(place: VaultPaths, key: str, draft: Path) -> _Standing:
    """The backups know of erasures too, in case the database is past reading."""
    found = _Standing()
    for path in backups.with_database(place):
        with (
            suppress(Unreadable),
            closing(await asyncio.to_thread(_open_as_it_is, path, key, draft)) as vault,
        ):
            stones, scrubbing, frozen = await vault.read(
                lambda db: (tombstones.listed(db), scrub.waiting(db), vault_state.is_frozen(db))
            )
            theirs, so_far = ({stone.erasure for stone in each} for each in (stones, found.stones))
            found.stones += [stone for stone in stones if stone.erasure not in so_far and stone.kind != "all"]
            found.wipes += [stone for stone in stones if stone.kind == "all"]
            found.unscrubbed |= scrubbing is not None or bool(so_far - theirs)
            if path == place.database:
                found.frozen, found.known = frozen, True
    return found


async def _prepare(
    source: Path, secret: Secret, draft: Path, key: str, standing: _Standing, now: datetime
) -> list[str]:
    """Returns what the owner should know of it."""
    tidying = "DROP TABLE IF EXISTS portable", "PRAGMA journal_mode=WAL"
    await asyncio.to_thread(connection.copy, source, secret, draft, connection.raw(key), *tidying)
    # If it needs migrating, the file that it came from is its backup.
    vault = await asyncio.to_thread(Vault, draft, key, lambda: None)
    try:
        await scrub.catch_up(vault, standing.stones, now)
        if standing.unscrubbed:
            await vault.write(job_queue.insert_job, "scrub", progress={"erasure": 0, "next": "backups"})
        if standing.frozen:
            await vault.write(vault_state.set_frozen, True, Stamp("doctor", now))
        wiped = await vault.read(tombstones.missing_from, standing.wipes)
        return [
            *["What `doctor delete-all` erased after the backup was taken is back."] * bool(wiped),
            *["It is frozen. `clanka doctor unfreeze` lifts that."] * await vault.read(vault_state.is_frozen),
        ]
    finally:
        await asyncio.to_thread(vault.close)


def _set_aside(place: VaultPaths, key: str, now: datetime, keep: int) -> str:
    try:
        kept = backups.take(place, key, "replaced", now, keep).path
    except Unreadable:  # Somebody may yet mend it, or find its key.
        kept = backups.free_name(place, "replaced", now)
        for ending in ("", "-wal"):
            with suppress(FileNotFoundError):
                shutil.copy(f"{place.database}{ending}", f"{kept}{ending}")
    for ending in ("-wal", "-shm"):
        Path(f"{place.database}{ending}").unlink(missing_ok=True)
    return f"The memory that it replaces is kept as the backup {kept.name}."


def _has_files(place: VaultPaths) -> bool:
    return place.database.exists() or bool(backups.listed(place))


async def _install(
    shared: SharedResources,
    place: VaultPaths,
    source: Path,
    secret: Secret,
    key: str | None,
    texts: dict[str, str],
) -> list[str]:
    """With no key, it gets a new one. The database comes last, so a restore that is killed can be run again."""
    now, settings, draft, notices = shared.clock(), shared.config.current, backups.draft(place), []
    standing = await _standing(place, key, draft) if key else _Standing()
    unknown = not standing.known and _has_files(place)
    used = key or secrets.token_hex(32)
    try:
        of_copy = await _prepare(source, secret, draft, used, standing, now)
        if key is None:
            notices += await asyncio.to_thread(
                place.keep_key, used, settings.keys.store, recovery_taken=True, rotating=False
            )
        notices += await _put_texts(place, texts, draft, used, now)
        if place.database.exists():
            notices.append(await asyncio.to_thread(_set_aside, place, used, now, settings.backup.keep))
        put_in_place(draft, place.database)
    finally:
        connection.discard(draft)
    return [
        *notices,
        *["What you have forgotten or deleted here since the backup was taken stays erased."]
        * bool(standing.stones and not unknown),
        *["The database could not be read, so words that you erased may be back. Forget them again."]
        * unknown,
        *of_copy,
    ]


def _described(registry: Registry, companion_id: str, notices: list[str]) -> Restored:
    listed = registry.listed()
    its = next(each for each in listed if each.id == companion_id)
    if sum(each.name.casefold() == its.name.casefold() for each in listed) > 1:
        notices.append(
            f"Another companion has the same name. Call this one by its id, {its.id}, or rename either."
        )
    return Restored(its.id, its.name, its.soul, notices + its.problems)


async def restore_own(shared: SharedResources, registry: Registry, companion_id: str, name: str) -> Restored:
    async with registry.closed(companion_id) as place:
        key = await registry.key(place)
        notices = await _install(shared, place, backups.named(place, name).path, connection.raw(key), key, {})
    return _described(registry, companion_id, notices)


def _contents(path: Path, secret: Secret) -> dict[str, str]:
    try:
        connection.require_opens(path, secret)
        with connection.explained(path), closing(connection.connect(path, secret)) as db:
            packed = db.execute("SELECT 1 FROM sqlite_master WHERE name = 'portable'").fetchall()
            found = dict(db.execute("SELECT name, CAST(content AS TEXT) FROM portable") if packed else [])
    except WrongKey:
        raise BadInput(_NOT_PORTABLE) from None
    # The id names files.
    if not re.fullmatch(r"\w[\w.-]{0,99}", found.get("id") or ""):
        raise BadInput(_NOT_PORTABLE)
    parse(found.get("soul") or "", "the backup's soul", found["id"])
    return found


def _put_text(place: VaultPaths, path: Path, text: str, now: datetime) -> list[str]:
    differs = path.exists() and path.read_text(encoding="utf-8-sig", errors="replace") != text
    kept = backups.free_name(place, "replaced", now).with_suffix(path.name.removeprefix(place.id))
    if differs:
        shutil.copy(path, kept)
    write_private(path, text)
    return [f"The {path.name} that it replaces is kept as {kept}."] * differs


async def _put_texts(
    place: VaultPaths, texts: dict[str, str], draft: Path, key: str, now: datetime
) -> list[str]:
    """The soul, and the other files of a portable backup."""
    notices = []
    if cases := texts.get("cases"):
        with closing(await asyncio.to_thread(Vault, draft, key)) as vault:
            if await vault.read(lambda db: Forgotten(db, tombstones.listed(db)).holds(cases)):
                texts = texts | {"cases": ""}
                notices.append("Its saved cases hold words that you have erased since, so they are left out.")
    for name, target in place.texts.items():
        if text := texts.get(name):
            notices += await asyncio.to_thread(_put_text, place, target, text, now)
    return notices


async def restore_portable(
    shared: SharedResources, registry: Registry, upload: AsyncIterable[bytes], passphrase: str, replace: bool
) -> Restored:
    path, secret = shared.home.backups / f"{secrets.token_hex(4)}.draft", connection.passphrase(passphrase)
    try:
        path.touch(mode=0o600)
        with path.open("wb") as file:
            async for chunk in upload:
                await asyncio.to_thread(file.write, chunk)
        packed = await asyncio.to_thread(_contents, path, secret)
        companion_id = packed["id"]
        async with registry.closed(companion_id) as place:
            if place.database.exists() and not replace:
                raise WouldReplace(
                    f"That companion, {companion_id}, is here already. Restoring would replace its memory."
                )
            key = None
            # A keychain that is only locked still has the key to the files that are here.
            with suppress(KeyMissing if _has_files(place) else VaultError):
                key = await registry.key(place)
            notices = await _install(shared, place, path, secret, key, packed)
    except TooNew:
        raise BadInput("This backup was written by a newer Clanka. Upgrade Clanka to restore it.") from None
    except Unreadable:
        raise BadInput(
            "This backup is empty, damaged or cut short. Nothing was changed. Try another copy."
        ) from None
    finally:
        connection.discard(path)
    return _described(registry, companion_id, notices)
