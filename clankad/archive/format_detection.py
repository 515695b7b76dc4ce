"""Detects each uploaded file's format from its content, and passes the file to that format's reader."""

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
    items,
    jsonl,
    notes,
    sillytavern,
    transcripts,
)
from clankad.archive.formats.items import NOT_UTF8, Broken, Items, Json, Notice, Unrecognised
from clankad.archive.formats.transcripts import KnownSpeakers
from clankad.archive.unpacking import Chunks
from clankad.text.front_matter import split_front_matter
from clankad.text.words import valid_unicode

HEAD_BYTES, LINES_SAMPLED, LONGEST_TEXT = 2_000_000, 50, 10_000_000
_OWN_MARKDOWN = re.compile(r"# .*: (?:archive|history|beliefs)\s+Exported \d{4}-\d\d-\d\d \d\d:\d\d\.")
_DOCUMENT = re.compile(r'\s*(?:\{\s*"|\[\s*(?:\{|\]\s*\Z)|\[[\[\s]{20})')
# An upload to ChatGPT, or a tool's output.
_ATTACHMENT = re.compile(r"(?:^|/)(?:file[-_][^/]*$|tool-results/)")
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
NO_NAMES = KnownSpeakers()
_LINE_READERS = (sillytavern, claude_code, jsonl)


class _ChunkStream(io.RawIOBase):
    def __init__(self, chunks: Chunks) -> None:
        self._chunks, self._unread = chunks, memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not self._unread and (chunk := next(self._chunks, None)) is not None:
            self._unread = memoryview(chunk)
        size = min(len(buffer), len(self._unread))
        buffer[:size], self._unread = self._unread[:size], self._unread[size:]
        return size


def _decode(chunks: Chunks) -> TextIO:
    """Decode as UTF-8. Invalid bytes become surrogates, so that only the part that holds them is lost."""
    return io.TextIOWrapper(io.BufferedReader(_ChunkStream(chunks)), "utf-8-sig", "surrogateescape")


def _line_reader_for(found: Json) -> ModuleType | None:
    return next((reader for reader in _LINE_READERS if reader.recognises(found)), None)


def _detect_line_reader(head: str) -> ModuleType | None:
    lines = [line for line in head.split("\n", 4 * LINES_SAMPLED) if line.strip()][:LINES_SAMPLED]
    found = filter(None, map(json_stream.parse_object, lines))
    formats = list(filter(None, map(_line_reader_for, found)))
    if not formats or lines[0].startswith("["):
        return None
    # One such line is not enough, since a note may quote it.
    is_json_lines = lines[0].startswith("{") or 2 * len(formats) >= len(lines)
    return max(formats, key=formats.count) if is_json_lines else None


def _is_conversation(found: Json) -> bool:
    return any(reader.recognises(found) for reader in (chatgpt, claude, fathom))


def _read_conversation(found: Json, name: str) -> Items:
    label = found.get("title") or found.get("name") or found.get("id") or found.get("uuid")
    title = valid_unicode(label) or None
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
        yield Broken(items.validation_summary(error), conversation=title)


def _objects(file: TextIO) -> Iterator[Json | Broken]:
    for found in json_stream.ObjectReader(file, _is_conversation):
        inner = found.get("conversations") if isinstance(found, dict) else None
        for each in inner if isinstance(inner, list) else [found]:
            if isinstance(each, dict | Broken):
                yield each
            else:
                yield Broken("one of its conversations is not an object")


def _read_json(file: TextIO, head: str, name: str) -> Items:
    # An export has other JSON too, which is not broken for being no conversation.
    keys = r'"(?:mapping|current_node|chat_messages|transcript|conversation|mes|parentUuid)"\s*:'
    if not re.search(rf"{keys}|\A\s*\[\s*\]", head):
        yield Unrecognised(name)
        return
    objects = _objects(file)
    first = list(islice(objects, 1))
    if not first and _EXPORT.search(name):
        yield Notice("The export is empty: it has no conversations.")
    reader = _line_reader_for(first[0]) if first and isinstance(first[0], dict) else None
    if reader:  # These are JSON Lines that were saved as an array.
        yield from reader.read(zip(repeat(None), chain(first, objects)), name)
        return
    for found in chain(first, objects):
        yield from [found] if isinstance(found, Broken) else _read_conversation(found, name)


def _read_text(file: TextIO, head: str, name: str, in_zip: bool, people: KnownSpeakers) -> Items:
    suffix, is_meeting = PurePosixPath(name).suffix.lower(), fathom.recognises_text(head[:100_000])
    is_table = suffix in transcripts.TABLE_SUFFIXES
    if not (is_meeting or is_table or suffix in notes.SUFFIXES or (not suffix and not in_zip)):
        yield Unrecognised(name)
    elif is_table and transcripts.from_table(head, name, people) is None:
        yield Unrecognised(name, NO_COLUMNS)
    elif _OWN_MARKDOWN.match(head):  # As a note, the companion's words would pass for the user's.
        yield Broken("it is Clanka's export for reading. Import the JSON Lines export")
    elif len(text := file.read(LONGEST_TEXT + 1)) > LONGEST_TEXT:
        yield Broken(f"a note, a transcript or a table is at most {LONGEST_TEXT:,} characters")
    elif json_stream.has_invalid_utf8(text):
        yield Broken(NOT_UTF8)
    elif people.only_notes and not (is_table or is_meeting):
        yield from notes.read(text, name)
    elif is_meeting:
        yield from fathom.read_text(text, name)
    else:
        table = None if suffix in (".md", ".markdown") else transcripts.from_table(text, name, people)
        chat = table or transcripts.from_text(split_front_matter(text)[1], name, people)
        yield from chat or notes.read(text, name)


def _read_file(chunks: Chunks, name: str, in_zip: bool, people: KnownSpeakers) -> Items:
    start, chunks = unpacking.peek(chunks, HEAD_BYTES)
    head, suffix, file = _decode(iter([start])).read(), PurePosixPath(name).suffix.lower(), _decode(chunks)
    named_as_json = suffix in (".json", ".jsonl", ".ndjson") and not in_zip
    if in_zip and _ATTACHMENT.search(name) and suffix not in (".json", ".jsonl"):
        yield Unrecognised(name)
    elif _PICTURE.match(start):
        yield Unrecognised(name, PICTURE)
    elif not head.strip() and suffix not in notes.SUFFIXES and (not in_zip or _EXPORT.search(name)):
        yield Broken("the file is empty")
    elif "\0" in head[:8000]:
        is_text = named_as_json or suffix in notes.SUFFIXES or start.startswith((b"\xff\xfe", b"\xfe\xff"))
        yield Broken(NOT_UTF8) if is_text else Unrecognised(name)
    elif reader := _detect_line_reader(head):
        yield from reader.read(json_stream.read_lines(file), name)
    elif _DOCUMENT.match(head):
        yield from _read_json(file, head, name)
    elif named_as_json:
        yield Broken("it does not start with a JSON object or array")
    else:
        yield from _read_text(file, head, name, in_zip, people)


def read(chunks: Chunks, name: str, people: KnownSpeakers = NO_NAMES) -> Items:
    """Yield the items of every file in an upload. `name` is its file name, which may title a note or a chat."""
    try:
        for inner, content, in_zip in unpacking.Unpacker().files(chunks, name):
            for item in _read_file(content, inner, in_zip, people):
                if in_zip and isinstance(item, Broken):
                    yield replace(item, file=inner)
                else:
                    yield Unrecognised(inner) if in_zip and isinstance(item, Unrecognised) else item
    except unpacking.ZIP_ERRORS as error:
        raise unpacking.zip_error(error) from None
