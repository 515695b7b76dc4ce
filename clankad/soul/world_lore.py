"""Reads a world's lore: a folder of Markdown entries, which every soul that is granted the world shares."""

import re
import threading
import time
from pathlib import Path

from clankad.errors import BadFile
from clankad.soul.lore import MAX_ENTRIES, Lore, LoreEntry
from clankad.text.front_matter import Fields, split_front_matter
from clankad.text.tokens import clip
from clankad.text.words import one_line
from clankad.watched_files import read_text

ENTRY_TOKENS, MAX_FILE_BYTES = 300, 1_000_000
TIME_SHARE = (
    0.05  # At most this share of the time goes on looking for changes, which is slow in a large folder.
)
_HEADING = re.compile(r"\A\s*# +(.+)")
_Stamp = tuple[Path, int, int]


def _aliases(fields: Fields) -> list[str]:
    given = fields.get("aliases") or fields.get("alias") or []
    return [
        each.strip()
        for each in (re.split("[,;]", given) if isinstance(given, str) else given)
        if each.strip()
    ]


def _entry(path: Path, size: int) -> LoreEntry | None:
    if size > MAX_FILE_BYTES:
        raise BadFile(f"{path}: an entry is at most 1 MB.")
    fields, body = split_front_matter(read_text(path))
    heading = _HEADING.match(body)
    title = fields.get("title") or (heading[1].strip() if heading else path.stem)
    if not (text := one_line(_HEADING.sub("", body))):
        return None
    return LoreEntry(
        keys=list(dict.fromkeys([str(title), path.stem, *_aliases(fields)])),
        text=clip(f"{title}: {text}", ENTRY_TOKENS),
        always=str(fields.get("always")).lower() in ("true", "yes"),
    )


class WorldLore:
    """The entries of one world, read again when a file changes. A file that can't be read is left out."""

    def __init__(self, worlds: Path, name: str) -> None:
        self.problems: list[str] = []
        self._worlds, self._name = worlds, name
        self._lock = threading.Lock()
        self._stamps: list[_Stamp] = []
        self._lore = Lore()
        self._next_look = 0.0

    def _stamps_now(self) -> list[_Stamp]:
        found = []
        for folder in (each for each in self._worlds.glob("*") if each.name.casefold() == self._name):
            for path in sorted(folder.rglob("*.[mM][dD]")):
                # A note app keeps its bin and its settings in hidden folders.
                if path.is_file() and not any(
                    part.startswith(".") for part in path.relative_to(folder).parts
                ):
                    stat = path.stat()
                    found.append((path, stat.st_mtime_ns, stat.st_size))
        return found

    def _load(self, stamps: list[_Stamp]) -> None:
        entries, problems = [], []
        for path, _, size in stamps[:MAX_ENTRIES]:
            try:
                entries.append(_entry(path, size))
            except BadFile as error:
                problems.append(f"{error} That entry is left out.")
        if len(stamps) > MAX_ENTRIES:
            problems.append(
                f"The world {self._name} has more than {MAX_ENTRIES:,} entries. The rest are left out."
            )
        self._lore, self._stamps = Lore(entry=list(filter(None, entries))), stamps
        self.problems = problems[:5] + self._lore.problems

    def current(self) -> Lore:
        """Return the lore. It blocks."""
        with self._lock:
            if (start := time.monotonic()) < self._next_look:
                return self._lore
            try:
                if (stamps := self._stamps_now()) != self._stamps:
                    self._load(stamps)
                else:
                    self._next_look = start + (time.monotonic() - start) / TIME_SHARE
            except OSError as error:
                self.problems = [f"{error.filename}: {error.strerror}."]
            return self._lore
