"""Imports the files of clankbrain, another notes tool. Its layouts vary, so columns are found by their headings."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

from clankad.errors import BadFile, UnknownFormat
from clankad.notebook import skill_scores
from clankad.notebook.agent_text import truncate
from clankad.notebook.codebase import LARGEST_SOURCE
from clankad.notebook.folder import note_names, read_text_file
from clankad.notebook.note import LONGEST_TEXT, LONGEST_TITLE, NoteDraft, NoteType, parse_date
from clankad.notebook.notebook import Notebook
from clankad.notebook.tables import Record, records
from clankad.text.words import counted

_FOLDERS = (".", "tasks", ".claude/memory", ".claude/memory/tasks", ".claude/rules")
_ERROR: tuple[NoteType, tuple[str, ...]] = "error", ("error message", "symptom", "error")
# Each file's type of note, and the labels that may give a title.
_FILES: dict[str, tuple[NoteType, tuple[str, ...]]] = {
    "lessons.md": ("lesson", ("rule to prevent it", "what went wrong")),
    "decisions.md": ("decision", ("decision",)),
    "regret.md": ("regret", ("approach",)),
    "error-lookup.md": _ERROR,
    "errors.md": _ERROR,
    "skill_scores.md": ("score", ("skill",)),
    "velocity.md": ("velocity", ("task", "project")),
    "guard-patterns.md": ("guard", ("check",)),
}
_RENAMED_LABELS = {
    "root cause": "cause",
    "fix applied": "fix",
    "why rejected": "why",
    "alternatives rejected": "rejected",
    "estimated sessions": "estimated",
    "actual sessions": "took",
}
_PLAIN_SCAN = re.compile(
    r"(?:grep(?: for)? )?(`[^`]+`(?:(?:,| or) `[^`]+`)*)( \(case-insensitive\))?(?: in [^`]*)?\.?",
    re.IGNORECASE,
)
_GLOB = re.compile(r"[\w./-]*\*(?:\{[^{}]*\}|[\w./*-])*|(?<!\S)\.\w+")
_LANGUAGES = {"js": "*.{js,jsx,mjs}", "ts": "*.{ts,tsx}", "python": "*.py", "java": "*.java", "go": "*.go"}


@dataclass(frozen=True)
class NotesImported:
    imported: dict[str, int]  # By type.
    skipped: int  # They were here already.
    files: list[str]
    notices: list[str]


def _globs(prose: str) -> str:
    included, *excluded = re.split(r"(?i)\bexclud\w+|\bexcept\b", prose.replace("`", ""), maxsplit=1)
    wanted, unwanted = _GLOB.findall(included), _GLOB.findall("".join(excluded))
    if not wanted:
        wanted = [_LANGUAGES[word] for word in re.findall(r"\w+", included.lower()) if word in _LANGUAGES]
    if re.search(r"(?i)\btests?\b(?!\.)", "".join(excluded)):
        unwanted.append("*test*")
    return ", ".join([*wanted, *(f"!{each}" for each in unwanted)])


def _as_guard(record: Record) -> Record:
    """Give a guard a pattern if its scan is a plain search. One with "…and verify that" would fail sound code."""
    if not (scan := _PLAIN_SCAN.fullmatch(record.get("how to scan", ""))):
        return {"applies to" if label == "files" else label: value for label, value in record.items()}
    pattern = ("(?i)" if scan[2] else "") + "|".join(re.findall("`([^`]+)`", scan[1]))
    files = record.get("files", "")
    return record | {"pattern": f"`{pattern}`", "files": _globs(files), "applies to": files}


def _as_score(skill: str, record: Record, row: int) -> NoteDraft | None:
    if (needed := record.get("correction needed", "")[:1].lower()) not in ("y", "n"):
        return None  # The table that sums the others up.
    used = ("skill", "date", "correction needed")
    rest = {label: value for label, value in record.items() if label not in used}
    rest["why"] = rest.pop("what failed", "")
    at = f"{parse_date(record.get('date', '')) or '0000'} row {row:05}"
    return skill_scores.score_draft(skill[:100], "corrected" if needed == "y" else "clean", at, rest)


def _draft(record: Record, row: int, kind: NoteType, titles: tuple[str, ...]) -> NoteDraft | None:
    heading = re.fullmatch(r"(?:\[([^\]]*)\]\s*[-–—:]?\s*)?(.*)", record.pop("heading", ""))
    assert heading
    when = heading[1] or record.get("date", "")
    title_label = next((label for label in titles if label in record), "")
    title = heading[2] or record.get(title_label, "")
    if not title or any(each.strip("_* ").lower().startswith("(example)") for each in (when, title)):
        return None
    day = parse_date(when)
    if kind == "score":
        draft = _as_score(record.get("skill", title), record, row)
        return replace(draft, created=day) if draft else None
    tags = []
    if kind == "guard":
        title, tags, record = record.get("check", title), [title[:60]], _as_guard(record)
    short_title = truncate(title, LONGEST_TITLE)
    # A date that can be read in two ways is kept as text.
    record["date"] = when if not day and any(map(str.isdigit, when)) else ""
    lines = [
        f"{_RENAMED_LABELS.get(label, label).capitalize()}: {value}"
        for label, value in record.items()
        if value not in ("", short_title)
    ]
    return NoteDraft(short_title, kind, tags, "\n".join(lines)[:LONGEST_TEXT], day)


def import_files(notebook: Notebook, source: Path) -> NotesImported:
    """Import from a project's root, from a folder that holds the files, or from one file."""
    paths = [source / folder / each for folder in _FOLDERS for each in note_names(source / folder)]
    paths = sorted(each for each in paths or [source] if each.name.lower() in _FILES)
    if not paths:
        raise UnknownFormat(f"{source} has none of clankbrain's files: {', '.join(_FILES)}.")
    drafts, notices = list[NoteDraft](), []
    for path in paths:
        try:
            found = [each for each in records(read_text_file(path, LARGEST_SOURCE)) if each]
        except BadFile as error:
            notices.append(f"{path} is skipped: {error}.")
            continue
        kind, titles = _FILES[path.name.lower()]
        if untitled := sum(1 for each in found if each.keys().isdisjoint({"heading", *titles})):
            notices.append(f"{path}: {counted(untitled, 'row')} had nothing under {' or '.join(titles)}.")
        drafts += filter(None, (_draft(each, row, kind, titles) for row, each in enumerate(found)))
    added = notebook.add_missing(drafts)
    if manual := [each.tags[0] for each in added if each.type == "guard" and "\nPattern: " not in each.text]:
        notices.append(f"These guards need judgement, so they remind and are not run: {', '.join(manual)}.")
    counts: dict[str, int] = dict(Counter(each.type for each in added))
    return NotesImported(counts, len(drafts) - len(added), list(map(str, paths)), notices)
