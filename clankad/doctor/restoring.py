"""Bringing a backup back. It is made ready beside the memory that it replaces, which is kept as a backup in turn."""

import asyncio
import re
import secrets
import shutil
from collections.abc import AsyncIterable
from contextlib import closing, suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from clanka_client.home import put_in_place, write_private
from clankad.companion.companion import Shared
from clankad.companion.roster import Roster
from clankad.doctor.erasure import scrub
from clankad.errors import BadInput, Unreadable, VaultError, WouldReplace, WrongKey
from clankad.memory import queue, tombstones
from clankad.memory.tombstones import Tombstone
from clankad.soul.parse import parse
from clankad.vault import backups, connection
from clankad.vault.connection import Secret
from clankad.vault.database import Vault
from clankad.vault.place import Place

_NOT_PORTABLE = (
    "The passphrase does not open this file, or it was not written by `clanka backup`. Nothing was changed."
)


@dataclass(frozen=True)
class Restored:
    id: str
    name: str
    soul: str
    notices: list[str]


async def _erasures(place: Place, key: str) -> list[Tombstone]:
    """All that is known here. The backups know them too, in case the database itself is past reading."""
    found: dict[str, list[Tombstone]] = {}
    for path in [*[place.database] * place.database.exists(), *(each.path for each in backups.listed(place))]:
        with suppress(Unreadable), closing(await asyncio.to_thread(Vault, path, key)) as vault:
            stones = await vault.read(tombstones.listed)
            new = {stone.erasure for stone in stones} - found.keys()
            for stone in (each for each in stones if each.erasure in new and each.kind != "all"):
                found.setdefault(stone.erasure, []).append(stone)
    return [stone for stones in found.values() for stone in stones]


async def _prepare(
    source: Path, secret: Secret, draft: Path, key: str, stones: list[Tombstone], now: datetime
) -> None:
    await asyncio.to_thread(
        connection.copy,
        source,
        secret,
        draft,
        connection.raw(key),
        "DROP TABLE IF EXISTS portable",
        "PRAGMA journal_mode=WAL",
    )
    vault = await asyncio.to_thread(
        Vault, draft, key, lambda: None
    )  # The file that it came from is its backup.
    try:
        await scrub.catch_up(vault, stones, now)
        if stones:  # The scrub of the other backups may not have been finished.
            await vault.write(queue.insert_job, "scrub", progress={"erasure": 0, "next": "backups"})
    finally:
        await asyncio.to_thread(vault.close)


def _set_aside(place: Place, key: str, now: datetime, keep: int) -> str:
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


async def _install(shared: Shared, place: Place, source: Path, secret: Secret, key: str | None) -> list[str]:
    """With no key, it gets a new one."""
    now, settings, draft, notices = shared.clock(), shared.config.current, backups.draft(place), []
    stones = await _erasures(place, key) if key else []
    used = key or secrets.token_hex(32)
    try:
        await _prepare(source, secret, draft, used, stones, now)
        if key is None:
            notices += await asyncio.to_thread(
                place.keep_key, used, settings.keys.store, recovery_taken=True, rotating=False
            )
        if place.database.exists():
            notices.append(await asyncio.to_thread(_set_aside, place, used, now, settings.backup.keep))
        put_in_place(draft, place.database)
    finally:
        connection.discard(draft)
    return notices + ["What has been erased here since the backup was taken stays erased."] * bool(stones)


def _described(roster: Roster, companion_id: str, notices: list[str]) -> Restored:
    listed = roster.listed()
    its = next(each for each in listed if each.id == companion_id)
    if sum(each.name.casefold() == its.name.casefold() for each in listed) > 1:
        notices.append(
            f"Another companion has the same name. Call this one by its id, {its.id}, or rename either."
        )
    return Restored(its.id, its.name, its.soul, notices + its.problems)


async def restore_own(shared: Shared, roster: Roster, companion_id: str, name: str) -> Restored:
    async with roster.closed(companion_id) as place:
        key = await roster.key(place)
        notices = await _install(shared, place, backups.named(place, name).path, connection.raw(key), key)
    return _described(roster, companion_id, notices)


def _contents(path: Path, secret: Secret) -> tuple[str, str]:
    try:
        connection.require_opens(path, secret)
        with connection.explained(path), closing(connection.connect(path, secret)) as db:
            packed = db.execute("SELECT 1 FROM sqlite_master WHERE name = 'portable'").fetchall()
            found = db.execute("SELECT id, soul FROM portable").fetchone() if packed else None
    except WrongKey:
        raise BadInput(_NOT_PORTABLE) from None
    # The id names files.
    if not (found and re.fullmatch(r"\w[\w.-]{0,99}", str(found[0]))):
        raise BadInput(_NOT_PORTABLE)
    parse(str(found[1]), "the backup's soul", found[0])
    return found[0], found[1]


def _put_soul(place: Place, soul: str, now: datetime) -> list[str]:
    differs = place.soul.exists() and place.soul.read_text(encoding="utf-8-sig", errors="replace") != soul
    kept = backups.free_name(place, "replaced", now).with_suffix(".md")
    if differs:
        shutil.copy(place.soul, kept)
    write_private(place.soul, soul)
    return [f"The soul that it replaces is kept as {kept}."] * differs


async def restore_portable(
    shared: Shared, roster: Roster, upload: AsyncIterable[bytes], passphrase: str, replace: bool
) -> Restored:
    path, secret = shared.home.backups / f"{secrets.token_hex(4)}.draft", connection.passphrase(passphrase)
    try:
        path.touch(mode=0o600)
        with path.open("wb") as file:
            async for chunk in upload:
                await asyncio.to_thread(file.write, chunk)
        companion_id, soul = await asyncio.to_thread(_contents, path, secret)
        async with roster.closed(companion_id) as place:
            if place.database.exists() and not replace:
                raise WouldReplace(
                    f"That companion, {companion_id}, is here already. Restoring would replace its memory."
                )
            key = None
            with suppress(VaultError):
                key = await roster.key(place)
            notices = await _install(shared, place, path, secret, key)
            notices += await asyncio.to_thread(_put_soul, place, soul, shared.clock())
    except Unreadable:
        raise BadInput(
            "This backup is empty, damaged or cut short. Nothing was changed. Try another copy."
        ) from None
    finally:
        connection.discard(path)
    return _described(roster, companion_id, notices)
