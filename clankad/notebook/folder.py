"""Reads and writes one folder of notes. Parsed notes are cached, and a file is read again when it changes."""

import os
import stat
import threading
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from datetime import date
from itertools import count
from pathlib import Path

from filelock import SoftFileLock, SoftFileLockLifetimeWarning, Timeout

from clanka_common.atomic_files import replace_file
from clanka_common.notebook_paths import INDEX_FILE, NOTES_FOLDER
from clankad.errors import BadFile, Conflict
from clankad.intake.gate import Gate
from clankad.notebook import note as note_file
from clankad.notebook.note import LARGEST_FILE, Book, Note, NoteDraft
from clankad.notebook.redacting import redact_note_text

FileStamp = tuple[int, int, int]
LOCK_TIMEOUT, LOCK_LIFETIME = 35, 30  # Seconds.
# A lock expires by its age, as Ankora's locks do.
warnings.filterwarnings("ignore", category=SoftFileLockLifetimeWarning)


def file_stamp(status: os.stat_result) -> FileStamp:
    """Return a value that changes when the file does. It uses ctime, as a checkout or a copy may set mtime back."""
    return status.st_ctime_ns, status.st_size, status.st_ino


def read_text_file(path: Path, largest: int = LARGEST_FILE) -> str:
    try:
        status = path.lstat()
        if not stat.S_ISREG(status.st_mode):
            raise BadFile("it is not a plain file")
        if status.st_size > largest:
            raise BadFile(f"it is over {largest:,} bytes")
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise BadFile("it is not UTF-8 text") from None
    except OSError as error:
        raise BadFile(f"it can't be read ({error.strerror})") from None


def note_names(folder: Path) -> list[str]:
    names = os.listdir(folder) if folder.is_dir() else []  # noqa: PTH208 - a Path for each is slow
    return [each for each in names if each.endswith((".md", ".MD")) and each[0] != "."]


def _stamps_in(folder: Path) -> dict[str, FileStamp]:
    stamps, start = {}, f"{folder}{os.sep}"
    for name in note_names(folder):
        try:
            stamps[name] = file_stamp(os.lstat(start + name))
        except FileNotFoundError:
            continue
    return stamps


class Folder:
    def __init__(self, path: Path, book: Book, gate: Callable[[], Gate], private: Path) -> None:
        """Keep the list of removed notes in `private`, a folder outside any repository."""
        self._removals = private / f"removed-{book}.txt"
        self.path, self.book, self.notes_dir = path, book, path / NOTES_FOLDER
        self.problems: list[str] = []
        self._gate = gate
        self._stamps: dict[str, FileStamp] = {}
        self._parsed: dict[str, Note | str] = {}  # By file name: the note, or what is wrong with it.
        self._notes: list[Note] = []
        self._reading, self._writing = threading.Lock(), threading.Lock()

    def id_of(self, path: Path) -> str:
        return path.stem if self.book == "project" else f"{self.book}:{path.stem}"

    def _read(self, name: str, gate: Gate) -> Note | str:
        path = self.notes_dir / name
        try:
            if not name.isprintable():
                raise BadFile("its name is not printable")
            note = note_file.parse(read_text_file(path), self.id_of(path), self.book, str(path))
        except BadFile as error:
            return f"{str(path)!r} is skipped: {error}."
        # The file may have been edited by hand, so it is redacted again.
        tags = [gate(tag).text for tag in note.tags]
        text = redact_note_text(gate, note.type, note.text).text
        return replace(note, title=gate(note.title).text, text=text, tags=tags)

    def notes(self) -> list[Note]:
        """Return the notes, newest first. The same list is returned for as long as nothing has changed."""
        with self._reading:
            if (stamps := _stamps_in(self.notes_dir)) != self._stamps:
                gate = self._gate()
                self._parsed = {
                    name: self._parsed[name] if self._stamps.get(name) == stamp else self._read(name, gate)
                    for name, stamp in stamps.items()
                }
                self._stamps, found = stamps, self._parsed.values()
                self._notes = note_file.newest_first([each for each in found if isinstance(each, Note)])
                self.problems = sorted(each for each in found if isinstance(each, str))
            return self._notes

    def unreadable(self) -> list[Path]:
        return [self.notes_dir / name for name, found in self._parsed.items() if isinstance(found, str)]

    def changed_at(self, note: Note) -> float:
        return self._stamps.get(note.path.rpartition(os.sep)[2], (0, 0, 0))[0] / 1e9

    def create(self) -> None:
        new = not self.path.exists()
        self.notes_dir.mkdir(parents=True, exist_ok=True)
        if new and self.book == "project":
            replace_file(self.path / ".gitignore", f"{INDEX_FILE}\n.lock\n.draft-*\n")

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Lock the folder against other threads, other daemons and Ankora."""
        with self._writing:
            self.create()
            lock = SoftFileLock(self.path / ".lock", timeout=LOCK_TIMEOUT, lifetime=LOCK_LIFETIME)
            try:
                held = lock.acquire()
            except Timeout:
                raise Conflict(f"Another program holds {self.path / '.lock'}. Try again.") from None
            with held:
                yield

    def free_path(self, title: str) -> Path:
        name = note_file.slug(title)
        paths = (
            self.notes_dir / (f"{name}-{number}.md" if number > 1 else f"{name}.md") for number in count(1)
        )
        return next(path for path in paths if not os.path.lexists(path))

    def write(self, path: Path, draft: NoteDraft, today: date, more: Mapping[str, str] | None = None) -> None:
        self.write_raw(path, note_file.render(path.stem, draft, today, more or {}))

    def write_raw(self, path: Path, content: str) -> None:
        replace_file(path, content)
        if path.name in (removed := self.removed_names()):
            self._save_removed(removed - {path.name})

    def _save_removed(self, names: set[str]) -> None:
        self._removals.parent.mkdir(parents=True, exist_ok=True)
        replace_file(self._removals, "\n".join(sorted(names)))

    def remove(self, path: Path) -> None:
        self._save_removed({*self.removed_names(), path.name})
        path.unlink(missing_ok=True)

    def removed_names(self) -> set[str]:
        """Return the names of the files that were removed on purpose. A sync passes on only these removals."""
        if not self._removals.exists():
            return set()
        return set(self._removals.read_text(encoding="utf-8").split("\n"))

    def note_at(self, path: Path) -> Note:
        self.notes()
        found = self._parsed.get(path.name, f"{path} has just been removed.")
        if isinstance(found, str):
            raise BadFile(found)
        return found
