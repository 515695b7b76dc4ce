"""Tells a file's format from its content, and reads it."""

import io
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice, repeat
from pathlib import PurePosixPath
from types import ModuleType
from typing import Any, TextIO

from pydantic import ValidationError

from clankad.archive import json_stream, unpacking
from clankad.archive.formats import (
    chatgpt,
    claude,
    claude_code,
    fathom,
    jsonl,
    notes,
    sillytavern,
    transcripts,
)
from clankad.archive.formats.items import NOT_UTF8, Broken, Items, Json, Remark, Unrecognised, why
from clankad.archive.formats.transcripts import People
from clankad.archive.unpacking import Chunks
from clankad.text.words import whole

HEAD, LINES_SEEN, LONGEST_TEXT = 2_000_000, 50, 10_000_000
_OWN_MARKDOWN = re.compile(r"# .*: (?:archive|history|beliefs)\s+Exported \d{4}-\d\d-\d\d \d\d:\d\d\.")
_DOCUMENT = re.compile(r'\s*(?:\{\s*"|\[\s*(?:\{|\]\s*\Z)|\[[\[\s]{20})')
_ATTACHMENT = re.compile(
    r"(?:^|/)(?:file[-_][^/]*$|tool-results/)"
)  # An upload to ChatGPT, or a tool's output.
_EXPORT = re.compile(r"(?:^|/)conversations[^/]*\.json$")
_PICTURE = re.compile(rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP|....ftyp(?:avif|hei[cx])", re.DOTALL)
PICTURE = (
    "This is a picture, which is no format that Clanka imports. "
    "For a character card, use `clanka init NAME --from FILE`."
)
NO_COLUMNS = (
    "This table is in no format that Clanka imports. "
    "It needs a header that names one column `speaker` and one `message`."
)
NOBODY = People()
_BY_LINE = (sillytavern, claude_code, jsonl)


class _Stream(io.RawIOBase):
    def __init__(self, chunks: Chunks) -> None:
        self._chunks, self._left = chunks, memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not self._left and (chunk := next(self._chunks, None)) is not None:
            self._left = memoryview(chunk)
        size = min(len(buffer), len(self._left))
        buffer[:size], self._left = self._left[:size], self._left[size:]
        return size


def _text(chunks: Chunks) -> TextIO:
    """Bytes that are not UTF-8 are marked, so that only the part that holds them is lost."""
    return io.TextIOWrapper(io.BufferedReader(_Stream(chunks)), "utf-8-sig", "surrogateescape")


def _kind_of(found: Json) -> ModuleType | None:
    return next((kind for kind in _BY_LINE if kind.recognises(found)), None)


def _line_format(head: str) -> ModuleType | None:
    lines = [line for line in head.split("\n", 4 * LINES_SEEN) if line.strip()][:LINES_SEEN]
    found = filter(None, map(json_stream.object_in, lines))
    formats = list(filter(None, map(_kind_of, found)))
    # A note may quote a line of one.
    mostly = (
        formats
        and (lines[0].startswith("{") or 2 * len(formats) >= len(lines))
        and not lines[0].startswith("[")
    )
    return max(formats, key=formats.count) if mostly else None


def _is_conversation(found: Json) -> bool:
    return any(kind.recognises(found) for kind in (chatgpt, claude, fathom))


def _conversation(found: Json, name: str) -> Items:
    title = whole(found.get("title") or found.get("name") or found.get("id") or found.get("uuid")) or None
    try:
        if chatgpt.recognises(found):
            yield from chatgpt.read(found)
        elif claude.recognises(found):
            yield from claude.read(found)
        elif fathom.recognises(found):
            yield from fathom.read(found, name)
        else:
            yield Broken("it has no messages", conversation=title)
    except ValidationError as error:
        yield Broken(why(error), conversation=title)


def _objects(file: TextIO) -> Iterator[Json | Broken]:
    for found in json_stream.Objects(file, _is_conversation):
        inner = found.get("conversations") if isinstance(found, dict) else None
        for each in inner if isinstance(inner, list) else [found]:
            yield (
                each
                if isinstance(each, dict | Broken)
                else Broken("one of its conversations is not an object")
            )


def _document(file: TextIO, head: str, name: str) -> Items:
    # An export has other JSON too, which is not broken for being no conversation.
    keys = r'"(?:mapping|current_node|chat_messages|transcript|conversation|mes|parentUuid)"\s*:'
    if not re.search(rf"{keys}|\A\s*\[\s*\]", head):
        yield Unrecognised(name)
        return
    first = list(islice(objects := _objects(file), 1))
    if not first and _EXPORT.search(name):
        yield Remark("The export is empty: it has no conversations.")
    if first and isinstance(first[0], dict) and (kind := _kind_of(first[0])):  # Lines, saved as an array.
        yield from kind.read(zip(repeat(None), chain(first, objects)), name)
        return
    for found in chain(first, objects):
        yield from [found] if isinstance(found, Broken) else _conversation(found, name)


def _prose(file: TextIO, head: str, name: str, packed: bool, people: People) -> Items:
    suffix, is_meeting = PurePosixPath(name).suffix.lower(), fathom.recognises_text(head[:100_000])
    is_table = suffix in transcripts.TABLE_SUFFIXES
    if not (is_meeting or is_table or suffix in notes.SUFFIXES or not (suffix or packed)):
        yield Unrecognised(name)
    elif is_table and transcripts.from_table(head, name, people) is None:
        yield Unrecognised(name, NO_COLUMNS)
    elif _OWN_MARKDOWN.match(head):  # As a note, the companion's words would pass for the user's.
        yield Broken("it is Clanka's export for reading. Import the JSON Lines export")
    elif len(text := file.read(LONGEST_TEXT + 1)) > LONGEST_TEXT:
        yield Broken(f"a note, a transcript or a table is at most {LONGEST_TEXT:,} characters")
    elif json_stream.is_undecoded(text):
        yield Broken(NOT_UTF8)
    elif people.only_notes and not (is_table or is_meeting):
        yield from notes.read(text, name)
    elif is_meeting:
        yield from fathom.read_text(text, name)
    else:
        table = None if suffix in (".md", ".markdown") else transcripts.from_table(text, name, people)
        yield from (
            table
            or transcripts.from_text(notes.without_front_matter(text), name, people)
            or notes.read(text, name)
        )


def _file(chunks: Chunks, name: str, packed: bool, people: People) -> Items:
    start, chunks = unpacking.peek(chunks, HEAD)
    head, suffix, file = _text(iter([start])).read(), PurePosixPath(name).suffix.lower(), _text(chunks)
    named_as_json = suffix in (".json", ".jsonl", ".ndjson") and not packed
    if packed and _ATTACHMENT.search(name) and suffix not in (".json", ".jsonl"):
        yield Unrecognised(name)
    elif _PICTURE.match(start):
        yield Unrecognised(name, PICTURE)
    elif not head.strip() and suffix not in notes.SUFFIXES and (not packed or _EXPORT.search(name)):
        yield Broken("the file is empty")
    elif "\0" in head[:8000]:
        is_text = named_as_json or suffix in notes.SUFFIXES or start.startswith((b"\xff\xfe", b"\xfe\xff"))
        yield Broken(NOT_UTF8) if is_text else Unrecognised(name)
    elif kind := _line_format(head):
        yield from kind.read(json_stream.lines(file), name)
    elif _DOCUMENT.match(head):
        yield from _document(file, head, name)
    elif named_as_json:
        yield Broken("it does not start with a JSON object or array")
    else:
        yield from _prose(file, head, name, packed, people)


def read(chunks: Chunks, name: str, people: People = NOBODY) -> Items:
    """`name` is the upload's file name, which may title a note or a chat."""
    try:
        for inner, content, packed in unpacking.Unpacking().files(chunks, name):
            for item in _file(content, inner, packed, people):
                if packed and isinstance(item, Broken):
                    yield replace(item, file=inner)
                else:
                    yield Unrecognised(inner) if packed and isinstance(item, Unrecognised) else item
    except unpacking.ZIP_FAULTS as error:
        raise unpacking.explained(error) from None
