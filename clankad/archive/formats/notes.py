"""A note in Markdown or plain text, in pieces small enough to be found and quoted."""

import re
from contextlib import suppress
from datetime import datetime
from pathlib import PurePosixPath

from dateutil import parser

from clankad.archive.formats.items import UNDATED, YEARS, Items, Message
from clankad.text.tokens import batches, estimate, pieces

SUFFIXES = (".md", ".markdown", ".txt", ".text")
PIECE_TOKENS = 500
_FRONT = re.compile(r"\A\s*(---|\+\+\+)[ \t]*\n(?=\w+ ?[:=])(.*?)\n\1[ \t]*(?:\n|\Z)", re.DOTALL)
_FIELD = re.compile(r"^(\w+) ?[:=](.*)", re.MULTILINE)
_HEADING = re.compile(r"\s*# +(.+)")
_DAY = re.compile(r"(?<!\d)(?:19|20)\d\d[-_.]\d\d[-_.]\d\d(?!\d)")


def _moment(given: str) -> datetime | None:
    """Only a spelling that leaves no doubt of its year, month and day."""
    with suppress(ValueError, ArithmeticError):
        year_first = re.match(r"\d{4}", given) is not None
        first, other = (
            parser.parse(given, default=default, dayfirst=dayfirst and not year_first)
            for default, dayfirst in ((datetime(2001, 1, 1), False), (datetime(2002, 3, 2), True))  # noqa: DTZ001
        )
        if first == other and first.year in YEARS:
            # dateutil takes any offset, and an impossible one fails only when it is asked for.
            return first.astimezone() if first.utcoffset() is None else first
    return None


def read(text: str, name: str) -> Items:
    path, front = PurePosixPath(name), _FRONT.match(text)
    fields = {key.lower(): value.strip(" \t\"'") for key, value in _FIELD.findall(front[2])} if front else {}
    body = text[front.end() :] if front else text
    title = (
        fields.get("title")
        or (heading[1].strip() if (heading := _HEADING.match(body)) else path.stem)
        or "note"
    )
    # When the file was last saved is not when it was written.
    day = match[0].replace("_", "-") if (match := _DAY.search(f"{path.stem} {title}")) else ""
    given = fields.get("date") or fields.get("created") or day
    at = _moment(given[:100]) if given else None
    yield from [UNDATED] * (bool(given) and at is None)
    # Not by its folder, so that a note is the same whether it comes alone or with the rest. See `Entry.stands_alone`.
    key = title if path.stem in ("", title) else f"{path.stem}: {title}"
    project = fields.get("project") or path.parent.name or None
    paragraphs = [
        piece for part in re.split(r"\n[ \t]*\n", body.strip()) for piece in pieces(part, PIECE_TOKENS)
    ]
    for part in batches(paragraphs, PIECE_TOKENS, estimate) or [[]]:
        yield Message("notes", key, "user", "\n\n".join(part), at=at, title=title, project=project)
