"""Runs guards, which are notes with a pattern that the project's files must not match. The patterns are untrusted."""

import math
import re
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import islice
from pathlib import Path

import regex
from wcmatch import glob
from wcmatch._wcparse import PatternLimitException

from clankad.errors import BadInput, NotFound
from clankad.notebook.codebase import PROSE_SUFFIXES, suffix
from clankad.notebook.note import Note
from clankad.notebook.notebook import Notebook
from clankad.text.words import one_line

LONGEST_PATTERN, MOST_REPEATS, SECONDS_PER_FILE, MOST_PER_FILE = 500, 100_000, 0.25, 20
MOST_PATTERNS = 5
ALLOW_MARKER = "clanka: allow"
_GLOB_FLAGS = glob.GLOBSTAR | glob.BRACE | glob.MATCHBASE | glob.DOTGLOB | glob.FORCEUNIX


@dataclass(frozen=True)
class Violation:
    guard: str
    title: str
    file: str
    line: int
    text: str


@dataclass(frozen=True)
class Guarded:
    ok: bool
    guards: int
    files: int
    violations: list[Violation]
    broken: list[str]  # Guards that could not be run, which fails the check too.
    notices: list[str]


def _strip_backticks(value: str) -> str:
    return quoted[2].strip() if (quoted := re.fullmatch(r"(`+)(.+?)\1", value)) else value


@lru_cache(1000)
def _compiled(pattern: str) -> regex.Pattern[str]:
    # A counted repeat is unrolled as it is compiled, which has no timeout. With (?x) it may contain spaces.
    counts = re.findall(r"\{(\d+)", re.sub(r"\s", "", pattern))
    if len(pattern) > LONGEST_PATTERN or math.prod(max(int(each), 1) for each in counts) > MOST_REPEATS:
        raise BadInput(f"its pattern is over {LONGEST_PATTERN} characters, or repeats too often")
    if re.search(r"\{[\d\s]*#", pattern):
        raise BadInput("its pattern has a comment inside a repeat")
    try:
        return regex.compile(pattern, regex.MULTILINE)
    except (regex.error, RecursionError, ValueError, KeyError) as error:
        raise BadInput(f"its pattern is not a regular expression ({error})") from None


@lru_cache(1000)
def _globs(value: str) -> tuple[list[regex.Pattern[str]], list[regex.Pattern[str]]]:
    """Compile a `Files:` line into globs that include and globs that exclude. A folder covers all that is in it."""
    include, exclude = list[regex.Pattern[str]](), list[regex.Pattern[str]]()
    for each in re.findall(r"(?:\{[^{}]*\}|[^,;\s`])+", value[:LONGEST_PATTERN]):
        name = each.removeprefix("!").removeprefix("./").strip("/")
        try:
            patterns = glob.translate([name, f"{name}/**"], flags=_GLOB_FLAGS, limit=100)[0]
        except PatternLimitException:
            raise BadInput("its files are too many patterns") from None
        (exclude if each.startswith("!") else include).extend(map(regex.compile, patterns))
    return include, exclude


class Guard:
    def __init__(self, note: Note) -> None:
        self.note = note
        lines = note.labelled_values("pattern")[: MOST_PATTERNS + 1]
        self.patterns = [_compiled(_strip_backticks(each)) for each in lines]
        if len(self.patterns) > MOST_PATTERNS:
            raise BadInput(f"it has over {MOST_PATTERNS} patterns")
        self._include, self._exclude = _globs(note.labelled_text("files"))

    def covers(self, name: str) -> bool:
        included = any(each.match(name, timeout=SECONDS_PER_FILE) for each in self._include)
        excluded = any(each.match(name, timeout=SECONDS_PER_FILE) for each in self._exclude)
        return not excluded and (included if self._include else suffix(name) not in PROSE_SUFFIXES)

    def matching_lines(self, text: str) -> Iterator[int]:
        """Yield the line of each match, counted from 0."""
        for pattern in self.patterns:
            matches = pattern.finditer(text, concurrent=True, timeout=SECONDS_PER_FILE)
            for match in islice(matches, 1000):  # A `\s*` may begin on the empty lines above.
                yield text.count("\n", 0, match.end() - len(match[0].lstrip() or match[0]))


def guard_problems(note: Note) -> list[str]:
    """Return what a guard's author should be told at once: that it can't be run, or that it has no pattern."""
    try:
        lacks_pattern = note.type == "guard" and not Guard(note).patterns
    except BadInput as error:
        return [f"The guard {note.id} can't be run: {error}."]
    return [f"The guard {note.id} has no `Pattern:` line, so it only reminds."] if lacks_pattern else []


def _violations(notebook: Notebook, guard: Guard, name: str, text: str) -> list[Violation]:
    if not (line_indexes := sorted(set(guard.matching_lines(text)))):
        return []
    lines, gate = text.split("\n"), notebook.context.gate()
    return [
        Violation(guard.note.id, guard.note.title, name, at + 1, one_line(gate(lines[at][:2000]).text)[:160])
        for at in islice((at for at in line_indexes if ALLOW_MARKER not in lines[at]), MOST_PER_FILE)
    ]


def _load_guards(notebook: Notebook) -> tuple[list[Guard], list[str], list[str]]:
    """Return the guards that can run, errors for those that can't, and notices of those with no pattern."""
    guards, broken, notices = [], [], []
    for note in notebook.notes("guard"):
        try:
            guard = Guard(note)
        except BadInput:
            broken += guard_problems(note)
        else:
            if guard.patterns:
                guards.append(guard)
            notices += guard_problems(note)
    return guards, broken, notices


def run(notebook: Notebook, names: list[str], deadline: float = math.inf) -> Guarded:
    guards, broken, notices = _load_guards(notebook)
    count, used, found = len(guards), set[str](), []
    for name in names:
        text = notebook.codebase.text_of(name) if guards else ""
        for guard in list(guards) if text else ():
            try:
                if time.monotonic() > deadline:
                    raise TimeoutError
                if guard.covers(name):
                    used.add(guard.note.id)
                    found += _violations(notebook, guard, name, text)
            except (TimeoutError, MemoryError):
                broken.append(f"The guard {guard.note.id} ran out of time on {name}, and was stopped.")
                guards.remove(guard)
    notices += [
        f"The guard {each.note.id} covers none of these files." for each in guards if each.note.id not in used
    ]
    return Guarded(not (found or broken), count, len(names), found, broken, notices + notebook.problems)


def _mentions_guard(path: Path) -> bool:
    if path.is_symlink() or not path.is_file():
        return False
    with path.open("rb") as file:
        return b"guard" in file.read(4000).replace(b"\0", b"").lower()


def check(notebook: Notebook, paths: list[str]) -> Guarded:
    """Run the guards on these files and folders, or on the whole project if there are none."""
    codebase = notebook.codebase
    all_files, names = codebase.files(), []
    for path in paths or ["."]:
        name = codebase.relative_name(path)
        if not name or not (notebook.paths.project / name).exists():
            raise NotFound(f"{path} is no file or folder of this project.")
        if (notebook.paths.project / name).is_file():
            names.append(name)
        else:
            names += [each for each in all_files if name == "." or each.startswith(f"{name}/")]
    found = run(notebook, list(dict.fromkeys(names)))
    suspects = filter(_mentions_guard, notebook.project.unreadable())
    unreadable = [f"{each.name} may be a guard, and can't be read." for each in suspects]
    return replace(found, ok=found.ok and not unreadable, broken=found.broken + unreadable)
