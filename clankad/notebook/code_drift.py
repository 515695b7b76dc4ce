"""The map of the codebase, and where it or a note no longer agrees with the code."""

import math
import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Literal

from clanka_common.notebook_paths import MAP
from clankad.errors import BadFile
from clankad.notebook.codebase import PROSE, SOURCE, definitions, suffix
from clankad.notebook.folder import content_of
from clankad.notebook.notebook import Notebook
from clankad.text.words import counted

MOST_LINES, MOST_NAMES = 60, 8
# The other types name, by their nature, what is not there or not there yet.
_OF_THE_PRESENT = ("fact", "note", "insight", "decision", "lesson", "gotcha", "flow")
_FILES = SOURCE | PROSE | {".css", ".html", ".json", ".toml", ".yaml", ".yml"}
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
        return f"{MAP} lacks `{self.name}`" + f", of {self.where}" * (self.name != self.where) + "."


def _sources(files: list[str]) -> list[str]:
    return [each for each in files if suffix(each) in SOURCE and not each.startswith(".")]


def draw(notebook: Notebook) -> str:
    """Each file where they are few, and otherwise folders, as deep as fits."""
    codebase = notebook.codebase
    sources = _sources(codebase.files())

    def down_to(depth: int) -> Counter[str]:
        parts = (each.split("/") for each in sources)
        return Counter("/".join(each[:depth]) + "/" * (len(each) > depth) for each in parts)

    entries = next(
        (found for depth in range(12, 1, -1) if len(found := down_to(depth)) <= MOST_LINES), down_to(1)
    )
    lines = []
    for name, count in sorted(entries.items(), key=lambda each: (-each[1], each[0]))[:MOST_LINES]:
        names = definitions(codebase.text_of(name))
        shown = ", ".join([f"`{each}`" for each in names[:MOST_NAMES]] + ["…"] * (len(names) > MOST_NAMES))
        about = counted(count, "source file") if name.endswith("/") else shown
        lines.append(f"- `{name}`" + f": {about}" * bool(about) + "\n")
    return "# Map of the code\n\nAdd what each part is for, and keep it short.\n\n" + "".join(sorted(lines))


def _named(text: str, all_code: bool) -> tuple[set[str], set[str]]:
    """The paths and the symbols in a text."""
    quoted = _CODE.findall(text := re.sub(r"(?im)^[^\w\n]{0,10}(?:alternatives )?rejected\W.*", "", text))
    paths = {each.removeprefix("./") for each in (*quoted, *_BARE_PATH.findall(text))}
    paths = {each for each in paths if re.fullmatch(r"\w[\w./-]*", each)}
    paths = {each for each in paths if suffix(each) in _FILES or each.endswith("/")}
    symbols = filter(None, (_SYMBOL.fullmatch(each) for each in quoted if each not in paths))
    # In a note, only what is plainly code: a call, or a name of several words.
    return paths, {
        each[1] for each in symbols if all_code or each[2] or re.search(r"\w_|[a-z][A-Z]", each[1])
    }


def _gone(notebook: Notebook, texts: dict[str, str], files: list[str], deadline: float) -> list[Drift]:
    named = {where: _named(text, where == MAP) for where, text in texts.items() if "`" in text or "/" in text}
    lacking = notebook.codebase.lacks({name for _, each in named.values() for name in each}, files, deadline)
    every, root = "".join(f"/{each}\n" for each in files), notebook.place.project

    def exists(path: str) -> bool:
        # By its end, as people name a file; on disk, since git may ignore it.
        return f"/{path}" + "\n" * (path[-1] != "/") in every or (root / path).exists() or path == MAP

    missing = {path for paths, _ in named.values() for path in paths}
    missing = lacking | {path for path in missing if not exists(path)}
    return [
        Drift("gone", name, where)
        for where, (paths, symbols) in named.items()
        for name in sorted((paths | symbols) & missing)
    ]


def _unmapped(notebook: Notebook, drawn: str, names: list[str]) -> list[Drift]:
    """Only as finely as the map goes in that place."""
    lines = {name: line for line in reversed(drawn.splitlines()) for name in _CODE.findall(line)}
    opened = {f"{folder}/" for name in lines for folder in PurePosixPath(name).parents}
    found = []
    for name in _sources(names):
        if name in lines and "…" not in lines[name]:
            defined = definitions(notebook.codebase.text_of(name))
            found += [Drift("unmapped", each, name) for each in defined if each not in lines]
        elif name not in lines:
            above = {f"{folder}/" for folder in PurePosixPath(name).parents}
            found += [] if above & lines.keys() - opened else [Drift("unmapped", name, name)]
    return found


def find(notebook: Notebook, edited: list[str] | None = None, deadline: float = math.inf) -> list[Drift]:
    """With `edited`, the map is only asked about those files."""
    files, drawn = notebook.codebase.files(), ""
    with suppress(BadFile):  # A project need not have a map.
        drawn = notebook.around.gate()(content_of(notebook.place.folder / MAP)).text
    notes = [each for each in notebook.indexed() if each.type in _OF_THE_PRESENT]
    texts = {MAP: drawn} | {each.id: f"{each.title}\n{each.text}" for each in notes}
    asked = files if edited is None else [each for each in edited if each in files]
    return _gone(notebook, texts, files, deadline) + (_unmapped(notebook, drawn, asked) if drawn else [])
