"""Reads a note in Markdown or plain text, and splits it into pieces small enough to be found and quoted."""

import re
from pathlib import PurePosixPath

from clankad.archive.formats import written_dates
from clankad.archive.formats.items import UNDATED, Items, Message
from clankad.text.front_matter import split_front_matter
from clankad.text.tokens import batches, estimate, pieces
from clankad.text.words import one_line

SUFFIXES = (".md", ".markdown", ".txt", ".text")
PIECE_TOKENS = 500
_HEADING = re.compile(r"\s*# +(.+)")
_DAY = re.compile(r"(?<!\d)(?:19|20)\d\d[-_.]\d\d[-_.]\d\d(?!\d)")
# What note apps call the time of writing, best first, without spaces, hyphens and underscores.
_DATE_KEYS = (
    "date created createdat datecreated createddate creationdate createdtime createdon creationtime".split()
)


def read(text: str, name: str) -> Items:
    path, (every_field, body) = PurePosixPath(name), split_front_matter(text)
    fields = {key: value for key, value in every_field.items() if isinstance(value, str)}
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
