"""A Fathom meeting, as copied text or as its API's JSON. Nothing in it says which speaker is the user."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import PurePosixPath
from typing import Any

from dateutil import parser
from pydantic import AliasChoices, AliasPath, Field

from clankad.archive.formats.items import Items, Json, Lenient, Message, Remark, Skipped, Time, dated, whole

_OFFSET = r"(?:\d{1,2}:)?\d{1,3}:\d\d"
_SPEAKS = re.compile(
    rf"^(@?)({_OFFSET}) [-–—] ([^\n(]{{1,80}}?)(?: \([^\n]{{1,200}}\))?[ \t]*$\n?", re.MULTILINE
)
_RECORDING = re.compile(r"^VIEW RECORDING\b.*?(\S*)[ \t]*$", re.MULTILINE | re.IGNORECASE)
_ADDED = re.compile(r"(?:ACTION ITEM|SCREEN SHARING|BOOKMARK|HIGHLIGHT):")
_FULL_DATE = re.compile(r"\b(?:[A-Za-z]{3,9} \d\d?,? \d{4}|\d\d? [A-Za-z]{3,9} \d{4}|\d{4}-\d\d-\d\d)\b")
_NO_YEAR = Remark("A Fathom transcript has no year, so it is undated. Add one to its first line to date it.")


class _Said(Lenient):
    speaker: Any = Field(
        None,
        validation_alias=AliasChoices(
            AliasPath("speaker", "display_name"), AliasPath("speaker", "name"), "speaker"
        ),
    )
    text: Any
    timestamp: str | None = None


class _Meeting(Lenient):
    id: str | None = Field(None, validation_alias=AliasChoices("recording_id", "url"))
    title: Any = Field(None, validation_alias=AliasChoices("title", "meeting_title"))
    start: Time = Field(None, validation_alias=AliasChoices("recording_start_time", "created_at"))
    transcript: list[_Said]


def _message(
    key: str, title: str | None, start: datetime | None, offset: str, speaker: str, text: str
) -> Message:
    parts = offset.split(":") if re.fullmatch(_OFFSET, offset) else []
    seconds = sum(int(part) * 60**place for place, part in enumerate(reversed(parts)))
    at = start and start + timedelta(seconds=seconds)
    return Message("fathom", key, "other", text, speaker=speaker or None, at=at, title=title)


def recognises(found: Json) -> bool:
    return isinstance(found.get("transcript"), list)


def read(found: Json, name: str) -> Items:
    meeting = _Meeting.model_validate(found)
    title, (start, remarks) = whole(meeting.title) or PurePosixPath(name).stem or None, dated(meeting.start)
    key = (
        meeting.id
        or " ".join(filter(None, (title, f"{start.timestamp():.0f}" if start else "")))
        or "meeting"
    )
    yield from remarks
    for said in meeting.transcript:
        yield _message(key, title, start, said.timestamp or "", whole(said.speaker), whole(said.text))


def recognises_text(head: str) -> bool:
    """A diary has times too, but not the same few names over indented speech."""
    turns = list(_SPEAKS.finditer(head := head.replace("\xa0", " ")))
    marked = sum(bool(each[1]) or head[each.end() : each.end() + 1] in (" ", "\t") for each in turns)
    from_the_start = bool(turns) and re.fullmatch(r"0+:0\d:\d\d|0+:\d\d", turns[0][2]) is not None
    return bool(turns and _RECORDING.search(head)) or (from_the_start and (len(turns) > 1 or marked > 0))


def _start(title: str) -> datetime | None:
    with suppress(ValueError, OverflowError):
        return parser.parse(match[0]).astimezone() if (match := _FULL_DATE.search(title)) else None
    return None


def read_text(text: str, name: str) -> Items:
    preamble, *parts = _SPEAKS.split(text.replace("\xa0", " "))
    heading = next(
        (line.strip("# \t") for line in _RECORDING.sub("", preamble).splitlines() if line.strip("-# \t")), ""
    )
    title = heading or PurePosixPath(name).stem or None
    # The link opens the recording to anyone, so only its end is kept, to tell two meetings of one title apart.
    link = match[1][-6:] if (match := _RECORDING.search(preamble)) and "/" in match[1] else None
    key, start = " ".join(filter(None, (title, link))) or "meeting", _start(f"{heading} {name}")
    yield from [_NO_YEAR] * (start is None)
    turns: Iterable[tuple[str, str, str]] = zip(parts[1::4], parts[2::4], parts[3::4], strict=True)
    for offset, speaker, body in turns:
        lines = [line.strip() for line in body.splitlines() if line.strip()]
        spoken = [line for line in lines if not _ADDED.match(line)]
        yield Skipped("added by Fathom", len(lines) - len(spoken))
        yield _message(key, title, start, offset, speaker.strip(), "\n".join(spoken))
