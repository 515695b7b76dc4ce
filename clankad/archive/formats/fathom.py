"""Reads a Fathom meeting from copied text or from its API's JSON. Neither says which speaker is the user."""

import re
import zlib
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import PurePosixPath
from typing import Any

from dateutil import parser
from pydantic import AliasChoices, AliasPath, Field

from clankad.archive.formats import items
from clankad.archive.formats.items import PLAUSIBLE_YEARS, Items, Json, Message, Notice, Skipped
from clankad.text.words import valid_unicode

_OFFSET = r"(?:\d{1,2}:)?\d{1,3}:\d\d"
_SPEAKER_LINE = re.compile(
    rf"^(@?)({_OFFSET}) [-–—] ([^\n(]{{1,80}}?)(?: \([^\n]{{1,200}}\))?[ \t]*$\n?", re.MULTILINE
)
_RECORDING = re.compile(r"^VIEW RECORDING.*", re.MULTILINE | re.IGNORECASE)
_ADDED = re.compile(r"(?:ACTION ITEM|SCREEN SHARING|BOOKMARK|HIGHLIGHT):")
_FULL_DATE = re.compile(r"\b(?:[A-Za-z]{3,9} \d\d?,? \d{4}|\d\d? [A-Za-z]{3,9} \d{4}|\d{4}-\d\d-\d\d)\b")
_SPEAKER_NAME = AliasChoices(AliasPath("speaker", "display_name"), AliasPath("speaker", "name"), "speaker")
_NO_YEAR = Notice(
    "A Fathom transcript has no year, so it is undated. To date it, delete the batch and add one to its first line."
)


class _Turn(items.LenientModel):
    speaker: Any = Field(None, validation_alias=_SPEAKER_NAME)
    text: Any
    timestamp: str | None = None


class _Meeting(items.LenientModel):
    title: Any = Field(None, validation_alias=AliasChoices("title", "meeting_title"))
    start: items.Time = Field(None, validation_alias=AliasChoices("recording_start_time", "created_at"))
    transcript: list[_Turn]


def _key(start: datetime | None, turns: Iterable[tuple[str, str]]) -> str:
    """Identify a meeting by its times and word counts, which reveal no words. Titles repeat, and files are renamed."""
    shape = (start.timestamp() if start else None, [(offset, len(text.split())) for offset, text in turns])
    return f"meeting-{zlib.crc32(ascii(shape).encode()):08x}"


def _message(
    key: str, title: str | None, start: datetime | None, offset: str, speaker: str, text: str
) -> Message:
    parts = offset.split(":") if re.fullmatch(_OFFSET, offset) else []
    seconds = sum(int(part) * 60**place for place, part in enumerate(reversed(parts)))
    at = start + timedelta(seconds=seconds) if start else None
    return Message("fathom", key, "other", text, speaker=speaker or None, at=at, title=title)


def recognises(record: Json) -> bool:
    return isinstance(record.get("transcript"), list)


def read(record: Json, name: str) -> Items:
    meeting = _Meeting.model_validate(record)
    title = valid_unicode(meeting.title) or PurePosixPath(name).stem or None
    start, remarks = items.split_time(meeting.start)
    key = _key(start, ((turn.timestamp or "", valid_unicode(turn.text)) for turn in meeting.transcript))
    yield from remarks
    for turn in meeting.transcript:
        speaker, text = valid_unicode(turn.speaker), valid_unicode(turn.text)
        yield _message(key, title, start, turn.timestamp or "", speaker, text)


def recognises_text(head: str) -> bool:
    """Return whether text is a meeting. Diaries and video chapters have times too, but no speech under each."""
    parts = _SPEAKER_LINE.split(head.replace("\xa0", " "))
    offsets, bodies = parts[2::4], parts[4::4]
    marked = [bool(at) or body[:1] in (" ", "\t") for at, body in zip(parts[1::4], bodies, strict=True)]
    if not offsets or 2 * sum(1 for body in bodies if body.strip()) <= len(bodies):
        return False
    from_the_start = re.fullmatch(r"0+:0\d:\d\d|0+:\d\d", offsets[0]) is not None
    speaker_repeats = len(set(parts[3::4])) < len(bodies)
    return bool(_RECORDING.search(head)) or (from_the_start and (all(marked) or speaker_repeats))


def _date_in(title: str) -> datetime | None:
    with suppress(ValueError, OverflowError):
        if (match := _FULL_DATE.search(title)) and (start := parser.parse(match[0])).year in PLAUSIBLE_YEARS:
            return start.astimezone()
    return None


def read_text(text: str, name: str) -> Items:
    preamble, *parts = _SPEAKER_LINE.split(text.replace("\xa0", " "))
    first_lines = _RECORDING.sub("", preamble).splitlines()
    heading = next((line.strip("# \t") for line in first_lines if line.strip("-# \t")), "")
    title = heading or PurePosixPath(name).stem or None
    start = _date_in(f"{heading} {name}")
    turns = list(zip(parts[1::4], parts[2::4], parts[3::4], strict=True))
    key = _key(start, ((offset, body) for offset, _, body in turns))
    if start is None:
        yield _NO_YEAR
    for offset, speaker, body in turns:
        lines = [line.strip() for line in body.splitlines() if line.strip()]
        spoken = [line for line in lines if not _ADDED.match(line)]
        yield Skipped("added by Fathom", len(lines) - len(spoken))
        yield _message(key, title, start, offset, speaker.strip(), "\n".join(spoken))
