"""Generates the map of the codebase, and finds where the map or a note no longer agrees with the code."""

import math
import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Literal

from clanka_common.notebook_paths import MAP_FILE
from clankad.errors import BadFile
from clankad.notebook.codebase import PROSE_SUFFIXES, SOURCE_SUFFIXES, definitions, suffix
from clankad.notebook.folder import read_text_file
from clankad.notebook.notebook import Notebook
from clankad.text.words import counted

MOST_LINES, MOST_NAMES = 60, 8
# The types that describe the code as it is. The others may rightly name what is gone or not there yet.
_CHECKED_TYPES = ("fact", "note", "insight", "decision", "lesson", "gotcha", "flow")
_FILE_SUFFIXES = SOURCE_SUFFIXES | PROSE_SUFFIXES | {".css", ".html", ".json", ".toml", ".yaml", ".yml"}
_CODE, _BARE_PATH = re.compile(r"`([^`\n]{1,200})`"), re.compile(r"(?<![\w/.:~`-])[\w-]+(?:/[\w.-]+)+\.\w+")
_SYMBOL = re.compile(r"(?:\w+\.)*([A-Za-z_]\w{3,})(\(\))?")


@dataclass(frozen=True)
class Drift:
    kind: Literal["gone", "unmapped"]
    name: str
    where: str  # A note's id or the map, for what is gone; the file, for what the map lacks.

    def __str__(self) -> str:
        if self.kind == "gone":
            return f"{self.where} names `{self.name}`, which is not in the project."
        of_file = "" if self.name == self.where else f", of {self.where}"
        return f"{MAP_FILE} lacks `{self.name}`{of_file}."


def _sources(files: list[str]) -> list[str]:
    return [each for each in files if suffix(each) in SOURCE_SUFFIXES and not each.startswith(".")]


def generate_map(notebook: Notebook) -> str:
    """Return a new map. It lists each file if there are few, and otherwise folders, as deep as fits."""
    codebase = notebook.codebase
    sources = _sources(codebase.files())

    def down_to(depth: int) -> Counter[str]:
        parts = (each.split("/") for each in sources)
        return Counter("/".join(each[:depth]) + ("/" if len(each) > depth else "") for each in parts)

    for depth in range(12, 0, -1):
        entries = down_to(depth)
        if len(entries) <= MOST_LINES:
            break
    lines = []
    for name, count in sorted(entries.items(), key=lambda each: (-each[1], each[0]))[:MOST_LINES]:
        names = definitions(codebase.text_of(name))
        listing = ", ".join(f"`{each}`" for each in names[:MOST_NAMES])
        if len(names) > MOST_NAMES:
            listing += ", …"
        about = counted(count, "source file") if name.endswith("/") else listing
        lines.append(f"- `{name}`: {about}\n" if about else f"- `{name}`\n")
    return "# Map of the code\n\nAdd what each part is for, and keep it short.\n\n" + "".join(sorted(lines))


def _paths_and_symbols(text: str, all_code: bool) -> tuple[set[str], set[str]]:
    text = re.sub(r"(?im)^[^\w\n]{0,10}(?:alternatives )?rejected\W.*", "", text)
    quoted = _CODE.findall(text)
    paths = {each.removeprefix("./") for each in (*quoted, *_BARE_PATH.findall(text))}
    paths = {each for each in paths if re.fullmatch(r"\w[\w./-]*", each)}
    paths = {each for each in paths if suffix(each) in _FILE_SUFFIXES or each.endswith("/")}
    symbols = filter(None, (_SYMBOL.fullmatch(each) for each in quoted if each not in paths))
    # In a note, a symbol counts only if it is plainly code: a call, or a name of several words.
    names = {each[1] for each in symbols if all_code or each[2] or re.search(r"\w_|[a-z][A-Z]", each[1])}
    return paths, names


def _gone(notebook: Notebook, texts: dict[str, str], files: list[str], deadline: float) -> list[Drift]:
    with_code = {where: text for where, text in texts.items() if "`" in text or "/" in text}
    named = {where: _paths_and_symbols(text, where == MAP_FILE) for where, text in with_code.items()}
    all_symbols = {name for _, each in named.values() for name in each}
    lacking = notebook.codebase.missing_symbols(all_symbols, files, deadline)
    all_paths, root = "".join(f"/{each}\n" for each in files), notebook.paths.project

    def exists(path: str) -> bool:
        # People name a file by the end of its path. Git may ignore it, so the disk is checked too.
        ending = f"/{path}" if path.endswith("/") else f"/{path}\n"
        return ending in all_paths or (root / path).exists() or path == MAP_FILE

    missing = {path for paths, _ in named.values() for path in paths}
    missing = lacking | {path for path in missing if not exists(path)}
    return [
        Drift("gone", name, where)
        for where, (paths, symbols) in named.items()
        for name in sorted((paths | symbols) & missing)
    ]


def _unmapped(notebook: Notebook, map_text: str, names: list[str]) -> list[Drift]:
    """Return the files and symbols that the map lacks, in only as much detail as it has for that folder."""
    lines = {name: line for line in reversed(map_text.splitlines()) for name in _CODE.findall(line)}
    expanded = {f"{folder}/" for name in lines for folder in PurePosixPath(name).parents}
    found = []
    for name in _sources(names):
        if name in lines and "…" not in lines[name]:
            defined = definitions(notebook.codebase.text_of(name))
            found += [Drift("unmapped", each, name) for each in defined if each not in lines]
        elif name not in lines:
            parents = {f"{folder}/" for folder in PurePosixPath(name).parents}
            if parents.isdisjoint(lines.keys() - expanded):
                found.append(Drift("unmapped", name, name))
    return found


def find(notebook: Notebook, edited: list[str] | None = None, deadline: float = math.inf) -> list[Drift]:
    """Return all drift. With `edited`, only those files are checked for being missing from the map."""
    files, map_text = notebook.codebase.files(), ""
    with suppress(BadFile):  # A project need not have a map.
        map_text = notebook.context.gate()(read_text_file(notebook.paths.folder / MAP_FILE)).text
    notes = [each for each in notebook.project_notes() if each.type in _CHECKED_TYPES]
    texts = {MAP_FILE: map_text} | {each.id: f"{each.title}\n{each.text}" for each in notes}
    to_check = files if edited is None else [each for each in edited if each in files]
    gone = _gone(notebook, texts, files, deadline)
    return (gone + _unmapped(notebook, map_text, to_check)) if map_text else gone
