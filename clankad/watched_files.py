"""Files that their owner edits while the daemon runs."""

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


class Watched(Generic[T]):
    """What a file said the last time that it made sense."""

    def __init__(self, path: Path, load: Callable[[Path], T]) -> None:
        self.path = path
        self._load = load
        self._seen, self._seen_content = self._stamp(), self._content()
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

    def _refresh(self) -> None:
        if (stamp := self._stamp()) == self._seen:
            return
        # Saving in place leaves only the start of a file for an instant. That must not become the last good version.
        content = self._content()
        is_cut_short = not content or (
            content != self._seen_content and self._seen_content.startswith(content)
        )
        in_place = stamp and self._seen and stamp[2] == self._seen[2]
        if (
            stamp
            and is_cut_short
            and (in_place or not content)
            and abs(time.time() - stamp[0] / 1e9) < SAVING_SECONDS
        ):
            return
        try:
            value, problem = self._load(self.path), None
        except BadFile as error:
            value, problem = self._value, f"{error} The last good version stays in force."
        if self._stamp() == stamp:  # Or it changed while it was being read.
            self._value, self._problem, self._seen, self._seen_content = value, problem, stamp, content

    @property
    def current(self) -> T:
        self._refresh()
        return self._value

    @property
    def problems(self) -> list[str]:
        self._refresh()
        return [self._problem] if self._problem else []
