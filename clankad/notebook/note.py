"""Parses and renders a note's file, which is front matter in the format of the Ankora tool, and then Markdown."""

import hashlib
import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date, datetime
from difflib import get_close_matches
from typing import Any, Literal, cast, get_args

from dateutil import parser

from clankad.errors import BadFile
from clankad.text.words import fold, one_line, valid_unicode

NoteType = Literal[
    "fact", "note", "insight", "decision", "lesson", "regret", "error", "gotcha", "flow", "guard", "todo", "plan",
    "velocity", "preference", "journal", "score", "status",
]  # fmt: skip
Book = Literal["project", "personal", "global"]
PERSONAL_TYPES = ("velocity", "preference", "journal", "score", "status")
WARNING_TYPES = ("regret", "decision")
LOG_TYPES = ("journal", "score", "status")  # They log how work went, and are read by date, not by topic.
KNOWLEDGE_TYPES = tuple("regret decision gotcha flow lesson fact insight error guard note".split())
LONGEST_TITLE, LONGEST_TEXT, MOST_TAGS, LARGEST_FILE = 200, 20_000, 20, 200_000
_LONGEST_TAGS = 8000  # Room for all of them, with every character escaped.
_FRONT = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)
_LABELLED = re.compile(r"^[-* \t]{0,8}([A-Za-z][A-Za-z ]{1,30}?)\*{0,2}:\*{0,2}(.*)$", re.MULTILINE)
_DEVICE = re.compile(r"con|prn|aux|nul|(?:com|lpt)\d")  # Windows has no files of these names.


@dataclass(frozen=True)
class NoteDraft:
    title: str
    type: NoteType
    tags: list[str] = field(default_factory=list)
    text: str = ""
    created: date | None = None


@dataclass(frozen=True)
class Note:
    id: str
    title: str
    type: NoteType
    tags: list[str]
    text: str
    created: date | None
    updated: date | None
    superseded_by: str | None
    book: Book
    path: str

    def labelled_values(self, *labels: str) -> list[str]:
        """Return the values of the lines with one of these labels, such as `Fix: …` or `- **Fix**: …`."""
        found = _LABELLED.findall(self.text)
        return [value.strip() for label, value in found if label.strip().lower() in labels and value.strip()]

    def labelled_text(self, *labels: str) -> str:
        return " ".join(self.labelled_values(*labels))


def newest_first(notes: list[Note]) -> list[Note]:
    return sorted(notes, key=lambda note: (note.updated or note.created or date.min, note.id), reverse=True)


def slug(title: str) -> str:
    name = re.sub(r"[^a-z0-9]+", "-", fold(title)).strip("-")
    if len(name) > 60 or not name or re.search(r"[^\W_a-z0-9]", fold(title)):
        # Without a hash, two titles could get one name on two machines, which a sync would take for a conflict.
        return f"{name[:52].strip('-') or 'note'}-{hashlib.sha256(title.encode()).hexdigest()[:7]}"
    return f"_{name}" if _DEVICE.fullmatch(name) else name


def parse_date(text: str) -> date | None:
    """Parse a date. Return None if it is incomplete or can be read in more than one way."""
    with suppress(ValueError):
        return date.fromisoformat(text[:10])
    with suppress(ValueError, ArithmeticError):
        year_first = re.match(r"\d{4}", text) is not None
        one, other = (
            parser.parse(text[:40], default=datetime(*blank), dayfirst=day_first, ignoretz=True).date()  # noqa: DTZ001
            for blank, day_first in (((2000, 1, 1), False), ((2004, 3, 3), not year_first))
        )
        return one if one == other else None
    return None


def _unquote(value: str) -> str:
    value = value.strip()
    with suppress(ValueError):
        if value.startswith('"'):
            value = json.loads(value)
            return one_line(valid_unicode(value))
    return value[1:-1].replace("''", "'") if len(value) > 1 and value[0] == value[-1] == "'" else value


def _parse_tags(value: str) -> list[str]:
    items = re.findall(r'"(?:[^"\\]|\\.)*"|[^,;\s\[\]][^,;\[\]]*', value[:_LONGEST_TAGS])
    return [tag for item in items if (tag := _unquote(item).lstrip("# "))]


def has_conflict(text: str) -> bool:
    return re.search(r"^<{7} ", text, re.MULTILINE) is not None


def split_front_matter(content: str) -> tuple[dict[str, str], str]:
    """Split a file into its front matter, with the values as they are written, and its text."""
    if not (match := _FRONT.match(content)):
        raise BadFile("it must begin with front matter between two --- lines")
    if has_conflict(content):
        raise BadFile("it has a merge conflict")
    front: dict[str, str] = {}
    last_key = None
    for line in match[1].split("\n"):
        key, colon, value = line.partition(":")
        if last_key is not None and line.lstrip().startswith("- "):  # A list as YAML editors write it.
            front[last_key] += f",{line.lstrip()[2:]}"
        elif colon:
            last_key = key.strip().lower()
            front[last_key] = value.strip()
    return front, content[match.end() :].strip()


def parse(content: str, note_id: str, book: Book, path: str) -> Note:
    front, text = split_front_matter(content)
    title, kind = _unquote(front.get("title", "")), _unquote(front.get("type", "")).lower() or "note"
    if not title:
        raise BadFile("it has no title")
    if kind not in get_args(NoteType) and (close := get_close_matches(kind[:40], get_args(NoteType), 1, 0.8)):
        raise BadFile(f"its type should perhaps be {close[0]}")
    created, updated = (parse_date(_unquote(front.get(key, ""))) for key in ("created", "updated"))
    tags, successor = _parse_tags(front.get("tags", "")), _unquote(front.get("superseded_by", "")) or None
    if kind not in get_args(NoteType):  # A type from another tool or a later Clanka is kept as a tag.
        tags.append(kind[:40])
        kind = "note"
    return Note(note_id, title, cast(NoteType, kind), tags, text, created, updated, successor, book, path)


def render(name: str, draft: NoteDraft, today: date, more: Mapping[str, Any]) -> str:
    front = {
        "name": name,
        "title": json.dumps(draft.title, ensure_ascii=False),
        "type": draft.type,
        "tags": json.dumps(draft.tags, ensure_ascii=False),
        "created": draft.created or today,
        "updated": today,
        **more,
    }
    return "---\n" + "".join(f"{key}: {value}\n" for key, value in front.items()) + f"---\n\n{draft.text}\n"


def mark_superseded(content: str, by: str) -> str:
    """Return a file's content with `superseded_by` set. Every other line stays as its author left it."""
    match = _FRONT.match(content)
    assert match
    front = re.sub(r"(?im)^superseded_by[ \t]*:.*\n(?:[ \t]*- .*\n)*", "", match[1])
    return f"{content[: match.start(1)]}{front}superseded_by: {by}\n{content[match.end(1) :]}"
