"""Lists and reads the project's own files, and finds the symbols in them."""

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
from clankad.notebook.folder import FileStamp, file_stamp

LARGEST_SOURCE, MOST_FILES = 1_000_000, 100_000
SOURCE_SUFFIXES = frozenset(
    """.c .cc .cpp .cs .dart .ex .exs .go .h .hpp .java .js .jsx .kt .lua .mjs .php .py .rb .rs .scala .sh .sql .svelte
    .swift .ts .tsx .vue .zig""".split()
)
PROSE_SUFFIXES = frozenset((".md", ".markdown", ".rst", ".txt"))
# These folders are skipped when there is no git to ask.
_IGNORED_FOLDERS = frozenset("__pycache__ build dist node_modules target vendor venv".split())
_SYMBOL = re.compile(r"[A-Za-z_]\w{3,}")
_DEFINITION = re.compile(
    r"^(?:(?:export|default|public|pub|abstract|final|async|data) ){0,3}"
    r"(?:def|class|function|func|fn|struct|interface|enum|trait|type|module|fun) ([A-Za-z]\w*)"
    r"|^export const ([A-Za-z]\w*)",
    re.MULTILINE,
)


def suffix(name: str) -> str:
    return PurePosixPath(name).suffix.lower()


def definitions(text: str) -> list[str]:
    """Return the public, top-level names that a source file defines."""
    return list(dict.fromkeys(one or other for one, other in _DEFINITION.findall(text)))


class Codebase:
    """Reads a project's files, which are named from its root with forward slashes."""

    def __init__(self, place: NotebookPaths) -> None:
        self._root, self._notebook = place.project, place.folder
        self._symbols: dict[str, tuple[FileStamp, frozenset[str]]] = {}

    def _walk(self) -> Iterator[str]:
        for folder, subfolders, names in os.walk(self._root):
            subfolders[:] = [each for each in subfolders if each[0] != "." and each not in _IGNORED_FOLDERS]
            yield from (Path(folder, name).relative_to(self._root).as_posix() for name in names)

    def _list_files(self) -> Iterator[str]:
        if not ((self._root / ".git").exists() and shutil.which("git")):
            return self._walk()
        command = "git -c core.fsmonitor=false ls-files -z --cached --others --exclude-standard".split()
        result = subprocess.run(command, cwd=self._root, env=environment(), capture_output=True)
        if result.returncode:
            return self._walk()
        return map(os.fsdecode, filter(None, result.stdout.split(b"\0")))

    def files(self) -> list[str]:
        """Return the files that git would keep, except those of the notebook."""
        found, notes = set[str](), f"{os.path.relpath(self._notebook, self._root)}/"
        for name in self._list_files():
            if name.isprintable() and not name.startswith(notes) and os.path.lexists(f"{self._root}/{name}"):
                found.add(name)
            if len(found) > MOST_FILES:
                raise TooLarge(
                    f"The project has over {MOST_FILES:,} files. Have git ignore those that aren't yours."
                )
        return sorted(found)

    def relative_name(self, path: str) -> str | None:
        """Return a path relative to the root, or None if it is outside the project or in its notebook."""
        resolved = (self._root / path).resolve()
        if not resolved.is_relative_to(self._root) or resolved.is_relative_to(self._notebook.resolve()):
            return None
        return resolved.relative_to(self._root).as_posix()

    def text_of(self, name: str) -> str:
        """Return a file's text, which is empty if it is large, binary, unreadable or a link out of the project."""
        path = self._root / name
        try:
            if not (self.relative_name(name) and path.is_file() and path.stat().st_size <= LARGEST_SOURCE):
                return ""
            text = path.read_text(encoding="utf-8-sig", errors="replace")
        except OSError:
            return ""
        return "" if "\0" in text else text

    def missing_symbols(self, symbols: set[str], files: list[str], deadline: float) -> set[str]:
        """Return the symbols that no code file has. Past the deadline, return none: the next call gets further."""
        for name in (each for each in files if suffix(each) not in PROSE_SUFFIXES):
            if not symbols or time.monotonic() > deadline:
                return set()
            try:
                stamp = file_stamp(os.lstat(f"{self._root}/{name}"))
            except OSError:
                continue
            if name not in self._symbols or self._symbols[name][0] != stamp:
                self._symbols[name] = stamp, frozenset(map(sys.intern, _SYMBOL.findall(self.text_of(name))))
            symbols = symbols - self._symbols[name][1]
        return symbols
