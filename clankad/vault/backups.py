"""Clanka's own backups of one companion: whole copies under its key. Every call here blocks."""

import re
import secrets
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from clanka_common.atomic_files import put_in_place
from clankad.errors import NotFound
from clankad.vault import connection
from clankad.vault.paths import VaultPaths

Reason = Literal["scheduled", "migration", "replaced"]
_NAME = re.compile(r"(\d{8}T\d{6}Z)-(scheduled|migration|replaced)(?:-\d+)?\.db")


@dataclass(frozen=True)
class Backup:
    name: str
    at: datetime
    reason: str
    path: Path
    size: int


def listed(place: VaultPaths) -> list[Backup]:
    """Newest first."""
    found = []
    for path in place.backups.glob("*.db"):
        with suppress(FileNotFoundError):  # Rotated out just now.
            if match := _NAME.fullmatch(path.name):
                found.append(
                    Backup(path.name, datetime.fromisoformat(match[1]), match[2], path, path.stat().st_size)
                )
    return sorted(found, key=lambda each: (each.at, len(each.name), each.name), reverse=True)


def named(place: VaultPaths, name: str) -> Backup:
    if not (found := [each for each in listed(place) if each.name == name]):
        raise NotFound("It has no backup of that name. `clanka backup list` shows them.")
    return found[0]


def draft(place: VaultPaths) -> Path:
    """A name for a copy that is not whole yet, or is on its way out."""
    place.backups.mkdir(mode=0o700, parents=True, exist_ok=True)
    return place.backups / f"{secrets.token_hex(4)}.draft"


def with_database(place: VaultPaths) -> list[Path]:
    """The database, if it is there, and then each backup."""
    return [*[place.database] * place.database.exists(), *(each.path for each in listed(place))]


def drop_drafts(place: VaultPaths) -> None:
    for path in place.backups.glob("*.draft*"):
        path.unlink(missing_ok=True)


def free_name(place: VaultPaths, reason: Reason, now: datetime) -> Path:
    stem = f"{now.astimezone(UTC):%Y%m%dT%H%M%SZ}-{reason}"
    taken = len(list(place.backups.glob(f"{stem}*.db")))
    return place.backups / (f"{stem}-{taken + 1}.db" if taken else f"{stem}.db")


def take(place: VaultPaths, key: str, reason: Reason, now: datetime, keep: int) -> Backup:
    """Older ones, taken for the same reason, go only once this one is whole."""
    secret, unfinished = connection.raw(key), draft(place)
    connection.copy(place.database, secret, unfinished, secret)
    target = free_name(place, reason, now)
    put_in_place(unfinished, target)
    others = [each for each in listed(place) if each.reason == reason and each.path != target]
    for old in others[keep - 1 :]:
        connection.discard(old.path)
    return named(place, target.name)
