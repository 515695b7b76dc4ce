"""Manages Clanka's own backups of one companion, which are full copies under its key. Every call here blocks."""

import re
import secrets
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from clanka_common.atomic_files import rename_durably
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


def list_all(paths: VaultPaths) -> list[Backup]:
    """Return the backups, newest first."""
    found = []
    for path in paths.backups.glob("*.db"):
        with suppress(FileNotFoundError):  # Rotated out just now.
            if match := _NAME.fullmatch(path.name):
                taken_at = datetime.fromisoformat(match[1])
                found.append(Backup(path.name, taken_at, match[2], path, path.stat().st_size))
    return sorted(found, key=lambda each: (each.at, len(each.name), each.name), reverse=True)


def require(paths: VaultPaths, name: str) -> Backup:
    if not (found := [each for each in list_all(paths) if each.name == name]):
        raise NotFound("It has no backup of that name. `clanka backup list` shows them.")
    return found[0]


def draft_path(paths: VaultPaths) -> Path:
    """Return a temporary path for a copy that is still being written, or is being sent to a client."""
    paths.backups.mkdir(mode=0o700, parents=True, exist_ok=True)
    return paths.backups / f"{secrets.token_hex(4)}.draft"


def database_and_backup_paths(paths: VaultPaths) -> list[Path]:
    """Return the path of the database, if it exists, and then that of each backup."""
    database = [paths.database] if paths.database.exists() else []
    return database + [backup.path for backup in list_all(paths)]


def drop_drafts(paths: VaultPaths) -> None:
    for path in paths.backups.glob("*.draft*"):
        path.unlink(missing_ok=True)


def unused_path(paths: VaultPaths, reason: Reason, now: datetime) -> Path:
    stem = f"{now.astimezone(UTC):%Y%m%dT%H%M%SZ}-{reason}"
    # Not by their count, since an earlier one of the same second may have been deleted.
    same_second = [each for each in paths.backups.glob(f"{stem}*.db") if _NAME.fullmatch(each.name)]
    numbers = [int(each.stem[len(stem) + 1 :] or 1) for each in same_second]
    return paths.backups / (f"{stem}-{max(numbers) + 1}.db" if numbers else f"{stem}.db")


def take(paths: VaultPaths, key: str, reason: Reason, now: datetime, keep: int) -> Backup:
    """Take a backup. Older ones with the same reason, beyond `keep`, are deleted only once it is complete."""
    secret, unfinished = connection.quote_key(key), draft_path(paths)
    connection.copy(paths.database, secret, unfinished, secret)
    target = unused_path(paths, reason, now)
    rename_durably(unfinished, target)
    others = [each for each in list_all(paths) if each.reason == reason and each.path != target]
    for old in others[keep - 1 :]:
        connection.discard(old.path)
    return require(paths, target.name)
