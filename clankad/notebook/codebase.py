"""The project's own files, and the names in them."""

import os
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from clanka_common.git import environment
from clanka_common.notebook_paths import NotebookPaths
from clankad.errors import TooLarge
from clankad.notebook.folder import Mark, mark_of

LARGEST_SOURCE, MOST_FILES = 1_000_000, 100_000
SOURCE = frozenset(
    """.c .cc .cpp .cs .dart .ex .exs .go .h .hpp .java .js .jsx .kt .lua .mjs .php .py .rb .rs .scala .sh .sql .svelte
    .swift .ts .tsx .vue .zig""".split()
)
PROSE = frozenset((".md", ".markdown", ".rst", ".txt"))
_NOT_OURS = frozenset("__pycache__ build dist node_modules target vendor venv".split())  # Without git to ask.
_NAME = re.compile(r"[A-Za-z_]\w{3,}")
_DEFINITION = re.compile(
    r"^(?:(?:export|default|public|pub|abstract|final|async|data) ){0,3}"
    r"(?:def|class|function|func|fn|struct|interface|enum|trait|type|module|fun) ([A-Za-z]\w*)"
    r"|^export const ([A-Za-z]\w*)",
    re.MULTILINE,
)


def suffix(name: str) -> str:
    return PurePosixPath(name).suffix.lower()


def definitions(text: str) -> list[str]:
    """Its public, top-level names."""
    return list(dict.fromkeys(one or other for one, other in _DEFINITION.findall(text)))


class Codebase:
    """Files are named from the project's root, with forward slashes."""

    def __init__(self, place: NotebookPaths) -> None:
        self._root, self._notebook = place.project, place.folder
        self._names: dict[str, tuple[Mark, frozenset[str]]] = {}

    def _walk(self) -> Iterator[str]:
        for folder, below, names in os.walk(self._root):
            below[:] = [each for each in below if each[0] != "." and each not in _NOT_OURS]
            yield from (Path(folder, name).relative_to(self._root).as_posix() for name in names)

    def _listed(self) -> Iterator[str]:
        if not ((self._root / ".git").exists() and shutil.which("git")):
            return self._walk()
        command = "git -c core.fsmonitor=false ls-files -z --cached --others --exclude-standard".split()
        done = subprocess.run(command, cwd=self._root, env=environment(), capture_output=True)
        return self._walk() if done.returncode else map(os.fsdecode, filter(None, done.stdout.split(b"\0")))

    def files(self) -> list[str]:
        """What git would keep, less the notebook."""
        found, notes = set[str](), f"{os.path.relpath(self._notebook, self._root)}/"
        for name in self._listed():
            if name.isprintable() and not name.startswith(notes) and os.path.lexists(f"{self._root}/{name}"):
                found.add(name)
            if len(found) > MOST_FILES:
                raise TooLarge(
                    f"The project has over {MOST_FILES:,} files. Have git ignore those that aren't yours."
                )
        return sorted(found)

    def name_of(self, path: str) -> str | None:
        """None for what is outside the project, or in its notebook."""
        whole = (self._root / path).resolve()
        ours = whole.is_relative_to(self._root) and not whole.is_relative_to(self._notebook.resolve())
        return whole.relative_to(self._root).as_posix() if ours else None

    def text_of(self, name: str) -> str:
        """Empty for what is large, binary, unreadable or a link to the outside."""
        path = self._root / name
        try:
            if not (self.name_of(name) and path.is_file() and path.stat().st_size <= LARGEST_SOURCE):
                return ""
            text = path.read_text(encoding="utf-8-sig", errors="replace")
        except OSError:
            return ""
        return "" if "\0" in text else text

    def lacks(self, names: set[str], files: list[str], deadline: float) -> set[str]:
        """Those that no file but prose holds. If time runs out there are none, and the next call gets further."""
        for name in (each for each in files if suffix(each) not in PROSE):
            if not names or time.monotonic() > deadline:
                return set()
            try:
                mark = mark_of(os.lstat(f"{self._root}/{name}"))
            except OSError:
                continue
            if name not in self._names or self._names[name][0] != mark:
                self._names[name] = mark, frozenset(map(sys.intern, _NAME.findall(self.text_of(name))))
            names = names - self._names[name][1]
        return names
