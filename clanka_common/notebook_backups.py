"""Backs up and restores the notes that no repository holds: the personal and the global ones. A backup is a zip."""

import io
import zipfile
import zlib
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from clanka_common.atomic_files import replace_file, write_private
from clanka_common.errors import ClankaError
from clanka_common.home import Home
from clanka_common.notebook_paths import ID_PREFIX, NOTES_FOLDER

# Relative to the home's notebooks. The clones for sync are left out, since a remote's address may hold a password.
PATTERNS = (
    f"global/{NOTES_FOLDER}/*.[mM][dD]",
    f"personal/*/{NOTES_FOLDER}/*.[mM][dD]",
    f"personal/*/{ID_PREFIX}*",
)
LARGEST_BACKUP = 1_000_000_000  # Bytes, unpacked.


@dataclass(frozen=True)
class RestoredNotes:
    added: list[str]
    differing: list[str]  # These were left as they are.


def _files(home: Home) -> list[Path]:
    return sorted(path for pattern in PATTERNS for path in home.notebooks.glob(pattern) if path.is_file())


def _is_note(path: Path) -> bool:
    return path.parent.name == NOTES_FOLDER


def has_notes(home: Home) -> bool:
    return any(map(_is_note, _files(home)))


def write(home: Home, target: Path) -> int:
    """Writes a backup whole or not at all, and returns how many notes it holds."""
    packed, count = io.BytesIO(), 0
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        for path in _files(home):
            with suppress(FileNotFoundError):  # Removed just now.
                archive.write(path, path.relative_to(home.notebooks))
                count += _is_note(path)
    write_private(target, [packed.getvalue()])
    return count


def _belongs_in_backup(name: Path) -> bool:
    is_inside = not name.is_absolute() and ".." not in name.parts
    return is_inside and any(
        name.match(each) and len(name.parts) == len(Path(each).parts) for each in PATTERNS
    )


def _read(source: Path) -> dict[Path, bytes]:
    """Reads all of a backup, so that a damaged one is refused before anything is written."""
    not_ours = ClankaError(f"{source} is damaged, or is not a backup from `clanka notes backup`.")
    try:
        with zipfile.ZipFile(source) as archive:
            entries = [each for each in archive.infolist() if not each.is_dir()]
            if not all(_belongs_in_backup(Path(each.filename)) for each in entries):
                raise not_ours
            if sum(each.file_size for each in entries) > LARGEST_BACKUP:
                raise ClankaError(
                    f"{source} holds over 1 GB. Unzip it into Clanka's notebooks folder yourself."
                )
            return {Path(each.filename): archive.read(each) for each in entries}
    except (zipfile.BadZipFile, zlib.error, RuntimeError):
        raise not_ours from None


def restore(home: Home, source: Path) -> RestoredNotes:
    """Adds the backup's notes that are missing. No file is replaced or removed."""
    restored = RestoredNotes([], [])
    for name, content in _read(source).items():
        path = home.notebooks / name
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            replace_file(path, [content])
            if _is_note(path):
                restored.added.append(str(path))
        elif path.read_bytes() != content:
            restored.differing.append(str(path))
    return restored
