"""Reloads the files that their owner edits while the daemon runs."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Generic, TypeVar

from clankad.errors import BadFile

T = TypeVar("T")
SAVING_SECONDS = 2


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise BadFile(f"{path}: not UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        raise BadFile(f"{path}: {error.strerror}.") from None


class WatchedFile(Generic[T]):
    """A file's parsed content, reloaded when the file changes. A bad edit leaves the last good version in force."""

    def __init__(self, path: Path, load: Callable[[Path], T]) -> None:
        self.path = path
        self._load = load
        self._seen_stamp, self._seen_content = self._stamp(), self._content()
        self._value = load(path)
        self._problem: str | None = None

    def _stamp(self) -> tuple[int, int, int] | None:
        try:
            stat = self.path.stat()
        except OSError:
            return None
        return stat.st_mtime_ns, stat.st_size, stat.st_ino

    def _content(self) -> bytes:
        try:
            return self.path.read_bytes()
        except OSError:
            return b""

    def _is_being_saved(self, stamp: tuple[int, int, int], content: bytes) -> bool:
        """Saving in place truncates a file for an instant. That must not become the last good version."""
        modified_ns, _, inode = stamp
        is_same_file = self._seen_stamp is not None and inode == self._seen_stamp[2]
        is_cut_short = content != self._seen_content and self._seen_content.startswith(content)
        is_recent = abs(time.time() - modified_ns / 1e9) < SAVING_SECONDS
        return is_recent and (not content or (is_same_file and is_cut_short))

    def _refresh(self) -> None:
        if (stamp := self._stamp()) == self._seen_stamp:
            return
        content = self._content()
        if stamp and self._is_being_saved(stamp, content):
            return
        try:
            value, problem = self._load(self.path), None
        except BadFile as error:
            value, problem = self._value, f"{error} The last good version stays in force."
        if self._stamp() == stamp:  # Otherwise it changed while it was being read.
            self._value, self._problem = value, problem
            self._seen_stamp, self._seen_content = stamp, content

    @property
    def current(self) -> T:
        self._refresh()
        return self._value

    @property
    def problems(self) -> list[str]:
        self._refresh()
        return [self._problem] if self._problem else []
