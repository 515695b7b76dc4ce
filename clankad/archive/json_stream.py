"""Reads JSON that is too large for memory, one line or one object at a time, and continues after a damaged one."""

import json
import re
from collections.abc import Callable, Iterator
from typing import TextIO

from clankad.archive.formats.items import NOT_UTF8, Broken, Json
from clankad.errors import TooLarge

LONGEST_VALUE, READ = 32_000_000, 1_000_000  # Characters.
_UNDECODED = re.compile("[\udc80-\udcff]")
_ARRAY = re.compile(r'\s*(?:\{\s*"(?:conversations|items)"\s*:\s*)?\[')
_BETWEEN = re.compile(r"[\s,]*")
_FIRST_KEY = re.compile(r'\{\s*("\w{1,40}")')
_TITLE = re.compile(r'"(?:title|name)"\s*:\s*"([^"\\\udc80-\udcff]{1,200})')
_DECODER = json.JSONDecoder(strict=False)


def has_invalid_utf8(text: str) -> bool:
    """Return whether the text was read from bytes that are not UTF-8."""
    return not text.isascii() and _UNDECODED.search(text) is not None


def parse_object(line: str) -> Json | None:
    try:
        # Concatenated files have a byte order mark in the middle too.
        found = json.loads(line.lstrip("\ufeff").rstrip(", \n"))
    except (ValueError, RecursionError):
        return None
    return found if isinstance(found, dict) else None


def read_lines(file: TextIO) -> Iterator[tuple[int, Json | Broken]]:
    for number, line in enumerate(iter(lambda: file.readline(LONGEST_VALUE + 1), ""), 1):
        if len(line) > LONGEST_VALUE:
            raise TooLarge(f"Line {number} is over {LONGEST_VALUE:,} characters.")
        if has_invalid_utf8(line):
            yield number, Broken(NOT_UTF8, number)
        elif line.strip():
            found = parse_object(line)
            yield number, Broken("not a JSON object on one line", number) if found is None else found


class ObjectReader:
    """Iterates over the objects of an array, or over objects that simply follow each other."""

    def __init__(self, file: TextIO, is_wanted: Callable[[Json], bool]) -> None:
        self._file, self._is_wanted = file, is_wanted
        self._text, self._position = file.read(READ), 0
        array = _ARRAY.match(self._text)
        self._in_array, self._position = bool(array), array.end() if array else 0
        self._wrapped = bool(array and "{" in array[0])
        # An export writes every conversation with the same key first, which is how the next is found after damage.
        first = _FIRST_KEY.search(self._text, self._position)
        self._object_start = re.compile(rf"\{{\s*{first[1]}\s*:") if first and array else None

    def _read_more(self) -> bool:
        more = self._file.read(min(max(READ, len(self._text) - self._position), LONGEST_VALUE // 8))
        self._text, self._position = self._text[self._position :] + more, 0
        return bool(more)

    def _decode_next(self) -> object:
        """Return the next value and move past it, or return a `Broken` without moving."""
        while True:
            try:
                value, end = _DECODER.raw_decode(self._text, self._position)
            except RecursionError:
                return Broken("it is nested too deeply")
            except ValueError as error:
                place, cause = getattr(error, "pos", 0), getattr(error, "msg", "")
                if place < len(self._text) - 10 and not cause.startswith("Unterminated"):
                    return Broken("not valid JSON")
                if len(self._text) - self._position > LONGEST_VALUE:
                    return Broken(f"it is over {LONGEST_VALUE:,} characters")
                if not self._read_more():
                    return Broken("the file is cut short")
            else:
                size = end - self._position
                if isinstance(value, int | float) and end > len(self._text) - 3 and self._read_more():
                    continue  # The number may go on.
                if has_invalid_utf8(self._text[self._position : self._position + size]):
                    return Broken(NOT_UTF8)
                self._position += size
                return value

    def _skip_damage(self) -> Json | None:
        while self._object_start:
            if match := self._object_start.search(self._text, self._position + 1):
                self._position = match.start()
                value = self._decode_next()
                if isinstance(value, dict) and self._is_wanted(value):
                    return value
                if isinstance(value, Broken) and value.reason == NOT_UTF8:
                    return {}  # It is complete, so stop here and let the caller report it.
            else:
                self._position = max(self._position, len(self._text) - 200)
                if not self._read_more():
                    break
        return None

    def _next_character(self) -> str:
        while True:
            self._position = _BETWEEN.match(self._text, self._position).end()  # type: ignore[union-attr]
            if self._position < len(self._text) or not self._read_more():
                return self._text[self._position : self._position + 1]

    def __iter__(self) -> Iterator[Json | Broken]:
        while character := self._next_character():
            if character == "]":
                self._position += 1
                if self._wrapped or not self._next_character():
                    return
                yield Broken("there is more after the end of the array")
                self._in_array = self._text[self._position] == "["  # Two files were joined.
                self._position += 1 if self._in_array else 0
                continue
            title = _TITLE.search(self._text, self._position, self._position + 2000)
            value = self._decode_next()
            if isinstance(value, Broken):
                yield Broken(value.reason, conversation=title[1] if title else None)
                if (value := self._skip_damage()) is None:
                    return
            if not isinstance(value, dict):
                yield Broken("not a JSON object")
            elif value:
                yield value
        if self._in_array:
            yield Broken("the file is cut short")
