"""Restores a backup. It is prepared beside the database that it replaces, which is then kept as a backup."""

import asyncio
import re
import secrets
import shutil
from collections.abc import AsyncIterable
from contextlib import closing, suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from clanka_common.atomic_files import rename_durably, write_private
from clankad import errors
from clankad.companion.companion import SharedResources
from clankad.companion.registry import Registry
from clankad.doctor.erasure import scrub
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
class _Preserved:
    """The erasures and the freeze that apply now, and must still apply after the restore."""

    stones: list[Tombstone] = field(default_factory=list)
    wipes: list[Tombstone] = field(default_factory=list)  # From `delete-all`, which a restore does undo.
    unscrubbed: bool = False
    frozen: bool = False
    database_was_read: bool = False


def _open_unchanged(path: Path, key: str, draft: Path) -> Vault:
    """Open a vault without changing it. One in an older format is read through a migrated copy."""
    try:
        return Vault(path, key)
    except errors.VaultTooOld:
        connection.copy(path, connection.quote_key(key), draft, connection.quote_key(key))
        return Vault(draft, key, lambda: None)


async def _read_preserved(paths: VaultPaths, key: str, draft: Path) -> _Preserved:
    """Collect what a restore must preserve. The backups are read too, in case the database is unreadable."""
    found = _Preserved()
    for path in backups.database_and_backup_paths(paths):
        with (
            suppress(errors.VaultUnreadable),
            closing(await asyncio.to_thread(_open_unchanged, path, key, draft)) as vault,
        ):
            stones, scrubbing, frozen = await vault.read(
                lambda db: (tombstones.list_all(db), scrub.pending_job(db), vault_state.is_frozen(db))
            )
            theirs = {stone.erasure for stone in stones}
            so_far = {stone.erasure for stone in found.stones}
            found.stones += [stone for stone in stones if stone.erasure not in so_far and stone.kind != "all"]
            found.wipes += [stone for stone in stones if stone.kind == "all"]
            found.unscrubbed |= scrubbing is not None or bool(so_far - theirs)
            if path == paths.database:
                found.frozen, found.database_was_read = frozen, True
    return found


async def _prepare(
    source: Path, secret: Secret, draft: Path, key: str, preserved: _Preserved, now: datetime
) -> list[str]:
    """Copy the backup to `draft`, apply the erasures and the freeze to it, and return notices for the owner."""
    cleanup = "DROP TABLE IF EXISTS portable", "PRAGMA journal_mode=WAL"
    await asyncio.to_thread(connection.copy, source, secret, draft, connection.quote_key(key), *cleanup)
    # If it needs migrating, the file that it came from is its backup.
    vault = await asyncio.to_thread(Vault, draft, key, lambda: None)
    try:
        await scrub.apply_missed_erasures(vault, preserved.stones, now)
        if preserved.unscrubbed:
            await vault.write(job_queue.insert_job, "scrub", progress={"erasure": 0, "next": "backups"})
        if preserved.frozen:
            await vault.write(vault_state.set_frozen, True, Stamp("doctor", now))
        notices = []
        if await vault.read(tombstones.missing_from, preserved.wipes):
            notices.append("What `doctor delete-all` erased after the backup was taken is back.")
        if await vault.read(vault_state.is_frozen):
            notices.append("It is frozen. `clanka doctor unfreeze` lifts that.")
        return notices
    finally:
        await asyncio.to_thread(vault.close)


def _keep_old(paths: VaultPaths, key: str, now: datetime, keep: int) -> str:
    """Back up the database that is about to be replaced, delete its journals, and return a notice for the owner."""
    try:
        kept = backups.take(paths, key, "replaced", now, keep).path
    except errors.VaultUnreadable:  # Somebody may yet repair it, or find its key.
        kept = backups.unused_path(paths, "replaced", now)
        for ending in ("", "-wal"):
            with suppress(FileNotFoundError):
                shutil.copy(f"{paths.database}{ending}", f"{kept}{ending}")
    for ending in ("-wal", "-shm"):
        Path(f"{paths.database}{ending}").unlink(missing_ok=True)
    return f"The memory that it replaces is kept as the backup {kept.name}."


def _has_files(paths: VaultPaths) -> bool:
    return paths.database.exists() or bool(backups.list_all(paths))


async def _install(
    shared: SharedResources,
    paths: VaultPaths,
    source: Path,
    secret: Secret,
    key: str | None,
    texts: dict[str, str],
) -> list[str]:
    """Restore `source`, under a new key if there is none. The database comes last, so a killed run can be repeated."""
    now, settings, draft = shared.clock(), shared.config.current, backups.draft_path(paths)
    notices = []
    preserved = await _read_preserved(paths, key, draft) if key else _Preserved()
    unreadable = not preserved.database_was_read and _has_files(paths)
    vault_key = key or secrets.token_hex(32)
    try:
        backup_notices = await _prepare(source, secret, draft, vault_key, preserved, now)
        if key is None:
            notices += await asyncio.to_thread(
                paths.save_key, vault_key, settings.keys.store, recovery_taken=True, rotating=False
            )
        notices += await _put_texts(paths, texts, draft, vault_key, now)
        if paths.database.exists():
            notices.append(await asyncio.to_thread(_keep_old, paths, vault_key, now, settings.backup.keep))
        rename_durably(draft, paths.database)
    finally:
        connection.discard(draft)
    if unreadable:
        notices.append(
            "The database could not be read, so words that you erased may be back. Forget them again."
        )
    elif preserved.stones:
        notices.append("What you have forgotten or deleted here since the backup was taken stays erased.")
    return notices + backup_notices


def _result(registry: Registry, companion_id: str, notices: list[str]) -> Restored:
    listed = registry.listed()
    restored = next(each for each in listed if each.id == companion_id)
    if [each.name.casefold() for each in listed].count(restored.name.casefold()) > 1:
        notices.append(
            f"Another companion has the same name. Call this one by its id, {restored.id}, or rename either."
        )
    return Restored(restored.id, restored.name, restored.soul, notices + restored.problems)


async def restore_own(shared: SharedResources, registry: Registry, companion_id: str, name: str) -> Restored:
    async with registry.keep_closed(companion_id) as paths:
        key = await registry.load_key(paths)
        backup = backups.require(paths, name)
        notices = await _install(shared, paths, backup.path, connection.quote_key(key), key, {})
    return _result(registry, companion_id, notices)


def _read_portable(path: Path, secret: Secret) -> dict[str, str]:
    try:
        connection.require_opens(path, secret)
        with connection.translate_errors(path), closing(connection.connect(path, secret)) as db:
            packed = db.execute("SELECT 1 FROM sqlite_master WHERE name = 'portable'").fetchall()
            found = dict(db.execute("SELECT name, CAST(content AS TEXT) FROM portable") if packed else [])
    except errors.WrongKey:
        raise errors.BadInput(_NOT_PORTABLE) from None
    # The id becomes part of file names.
    if not re.fullmatch(r"\w[\w.-]{0,99}", found.get("id") or ""):
        raise errors.BadInput(_NOT_PORTABLE)
    parse(found.get("soul") or "", "the backup's soul", found["id"])
    return found


def _put_text(paths: VaultPaths, path: Path, text: str, now: datetime) -> list[str]:
    differs = path.exists() and path.read_text(encoding="utf-8-sig", errors="replace") != text
    kept = backups.unused_path(paths, "replaced", now).with_suffix(path.name.removeprefix(paths.id))
    if differs:
        shutil.copy(path, kept)
    write_private(path, text)
    return [f"The {path.name} that it replaces is kept as {kept}."] if differs else []


async def _put_texts(
    paths: VaultPaths, texts: dict[str, str], draft: Path, key: str, now: datetime
) -> list[str]:
    """Write the soul and the other text files of a portable backup, and return notices for the owner."""
    notices = []
    if cases := texts.get("cases"):
        with closing(await asyncio.to_thread(Vault, draft, key)) as vault:
            if await vault.read(lambda db: Forgotten.load(db).occurs_in(cases)):
                texts = texts | {"cases": ""}
                notices.append("Its saved cases hold words that you have erased since, so they are left out.")
    for name, target in paths.editable_files.items():
        if text := texts.get(name):
            notices += await asyncio.to_thread(_put_text, paths, target, text, now)
    return notices


async def restore_portable(
    shared: SharedResources, registry: Registry, upload: AsyncIterable[bytes], passphrase: str, replace: bool
) -> Restored:
    path = shared.home.backups / f"{secrets.token_hex(4)}.draft"
    secret = connection.quote_passphrase(passphrase)
    try:
        path.touch(mode=0o600)
        with path.open("wb") as file:
            async for chunk in upload:
                await asyncio.to_thread(file.write, chunk)
        packed = await asyncio.to_thread(_read_portable, path, secret)
        companion_id = packed["id"]
        async with registry.keep_closed(companion_id) as paths:
            if paths.database.exists() and not replace:
                raise errors.WouldReplace(
                    f"That companion, {companion_id}, is here already. Restoring would replace its memory."
                )
            key = None
            # A keychain that is only locked still has the key to the files that are here.
            with suppress(errors.KeyMissing if _has_files(paths) else errors.VaultError):
                key = await registry.load_key(paths)
            notices = await _install(shared, paths, path, secret, key, packed)
    except errors.VaultTooNew:
        raise errors.BadInput(
            "This backup was written by a newer Clanka. Upgrade Clanka to restore it."
        ) from None
    except errors.VaultUnreadable:
        raise errors.BadInput(
            "This backup is empty, damaged or cut short. Nothing was changed. Try another copy."
        ) from None
    finally:
        connection.discard(path)
    return _result(registry, companion_id, notices)
