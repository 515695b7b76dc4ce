"""Reads a note in Markdown or plain text, and splits it into pieces small enough to be found and quoted."""

import re
import tomllib
from pathlib import PurePosixPath

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from clankad.archive.formats import written_dates
from clankad.archive.formats.items import UNDATED, Items, Message
from clankad.text.tokens import batches, estimate, pieces
from clankad.text.words import one_line, valid_unicode

SUFFIXES = (".md", ".markdown", ".txt", ".text")
PIECE_TOKENS = 500
_FRONT = re.compile(r"\A\s*(---|\+\+\+)[ \t]*\n(.{1,20000}?)\n(?:\1|\.\.\.)[ \t]*(?:\n|\Z)", re.DOTALL)
_FIELD = re.compile(r"^([\w -]+?) ?[:=](.*)", re.MULTILINE)
_HEADING = re.compile(r"\s*# +(.+)")
_DAY = re.compile(r"(?<!\d)(?:19|20)\d\d[-_.]\d\d[-_.]\d\d(?!\d)")
# What note apps call the time of writing, best first, without spaces, hyphens and underscores.
_DATE_KEYS = (
    "date created createdat datecreated createddate creationdate createdtime createdon creationtime".split()
)


def _front_matter(fence: str, text: str) -> dict[str, str]:
    """Parse YAML or TOML front matter. Return no fields if the text between the two fences is prose."""
    try:
        # The base loader makes every value a string, and builds no object.
        found = tomllib.loads(text) if fence == "+++" else YAML(typ="base", pure=True).load(text)
    except (YAMLError, ValueError, TypeError, RecursionError, AssertionError):
        # It may have been typed by hand, as in `title: A: B`.
        found = dict(_FIELD.findall(text)) if _FIELD.match(text) else {}
    return {
        re.sub(r"[\W_]", "", str(key)).lower(): ""
        if isinstance(value, list | dict)
        else valid_unicode(str(value))
        for key, value in (found.items() if isinstance(found, dict) else ())
    }


def without_front_matter(text: str) -> str:
    front = _FRONT.match(text)
    return text[front.end() :] if front and _front_matter(front[1], front[2]) else text


def read(text: str, name: str) -> Items:
    path, front = PurePosixPath(name), _FRONT.match(text)
    fields = _front_matter(front[1], front[2]) if front else {}
    body = text[front.end() :] if front and fields else text
    heading = _HEADING.match(body)
    title = one_line(fields.get("title", "")) or (heading[1].strip() if heading else path.stem) or "note"
    # The file's own time is not used, since it says when the note was last saved, not when it was written.
    day = match[0].replace("_", "-") if (match := _DAY.search(f"{path.stem} {title}")) else ""
    given = next(filter(None, map(fields.get, _DATE_KEYS)), day)
    day_first = written_dates.is_day_first([given, *fields.values()])
    at = written_dates.parse_datetime(given, day_first) if given else None
    if given and at is None:
        yield UNDATED
    # The key leaves out the folder, so that a note is the same whether it comes alone or with the rest.
    key = title if path.stem in ("", title) else f"{path.stem}: {title}"
    project = fields.get("project", "").strip() or path.parent.name or None
    paragraphs = re.split(r"\n[ \t]*\n", body.strip())
    chunks = [piece for paragraph in paragraphs for piece in pieces(paragraph, PIECE_TOKENS)]
    for part in batches(chunks, PIECE_TOKENS, estimate) or [[]]:
        yield Message("notes", key, "user", "\n\n".join(part), at=at, title=title, project=project)
