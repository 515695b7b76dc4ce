"""JSON too large to hold: a line at a time, or an array's objects one at a time, going on past a damaged one."""

import json
import re
from collections.abc import Callable, Iterator
from typing import TextIO

from clankad.archive.formats.items import NOT_UTF8, Broken, Json
from clankad.errors import TooLarge

LONGEST, READ = 32_000_000, 1_000_000  # Characters.
_UNDECODED = re.compile("[\udc80-\udcff]")
_ARRAY = re.compile(r'\s*(?:\{\s*"(?:conversations|items)"\s*:\s*)?\[')
_BETWEEN = re.compile(r"[\s,]*")
_FIRST_KEY = re.compile(r'\{\s*("\w{1,40}")')
_TITLE = re.compile(r'"(?:title|name)"\s*:\s*"([^"\\\udc80-\udcff]{1,200})')
_DECODER = json.JSONDecoder(strict=False)


def is_undecoded(text: str) -> bool:
    """Whether it was read from bytes that are not UTF-8."""
    return not text.isascii() and _UNDECODED.search(text) is not None


def object_in(line: str) -> Json | None:
    try:
        found = json.loads(
            line.lstrip("\ufeff").rstrip(", \n")
        )  # Files that were joined have one in the middle too.
    except (ValueError, RecursionError):
        return None
    return found if isinstance(found, dict) else None


def lines(file: TextIO) -> Iterator[tuple[int, Json | Broken]]:
    for number, line in enumerate(iter(lambda: file.readline(LONGEST + 1), ""), 1):
        if len(line) > LONGEST:
            raise TooLarge(f"Line {number} is over {LONGEST:,} characters.")
        if is_undecoded(line):
            yield number, Broken(NOT_UTF8, number)
        elif line.strip():
            found = object_in(line)
            yield number, Broken("not a JSON object on one line", number) if found is None else found


class Objects:
    """The objects of an array, or objects that simply follow each other."""

    def __init__(self, file: TextIO, wanted: Callable[[Json], bool]) -> None:
        self._file, self._wanted = file, wanted
        self._text, self._at = file.read(READ), 0
        array = _ARRAY.match(self._text)
        self._open, self._at = bool(array), array.end() if array else 0
        self._wrapped = bool(array and "{" in array[0])
        # An export writes every conversation with the same key first, which is how the next is found after damage.
        first = _FIRST_KEY.search(self._text, self._at)
        self._opening = re.compile(rf"\{{\s*{first[1]}\s*:") if first and array else None

    def _more(self) -> bool:
        more = self._file.read(min(max(READ, len(self._text) - self._at), LONGEST // 8))
        self._text, self._at = self._text[self._at :] + more, 0
        return bool(more)

    def _value(self) -> object:
        """Or a `Broken`, in which case nothing has been passed over."""
        while True:
            try:
                value, end = _DECODER.raw_decode(self._text, self._at)
            except RecursionError:
                return Broken("it is nested too deeply")
            except ValueError as error:
                place, cause = getattr(error, "pos", 0), getattr(error, "msg", "")
                if place < len(self._text) - 10 and not cause.startswith("Unterminated"):
                    return Broken("not valid JSON")
                if len(self._text) - self._at > LONGEST:
                    return Broken(f"it is over {LONGEST:,} characters")
                if not self._more():
                    return Broken("the file is cut short")
            else:
                size = end - self._at
                if isinstance(value, int | float) and end > len(self._text) - 3 and self._more():
                    continue  # The number may go on.
                if is_undecoded(self._text[self._at : self._at + size]):
                    return Broken(NOT_UTF8)
                self._at += size
                return value

    def _after_damage(self) -> Json | None:
        while self._opening:
            if match := self._opening.search(self._text, self._at + 1):
                self._at = match.start()
                value = self._value()
                if isinstance(value, dict) and self._wanted(value):
                    return value
                if isinstance(value, Broken) and value.reason == NOT_UTF8:
                    return {}  # It is whole, so it is to be named in its turn.
            else:
                self._at = max(self._at, len(self._text) - 200)
                if not self._more():
                    break
        return None

    def _next_character(self) -> str:
        while True:
            self._at = _BETWEEN.match(self._text, self._at).end()  # type: ignore[union-attr]
            if self._at < len(self._text) or not self._more():
                return self._text[self._at : self._at + 1]

    def __iter__(self) -> Iterator[Json | Broken]:
        while character := self._next_character():
            if character == "]":
                self._at += 1
                if self._wrapped or not (character := self._next_character()):
                    return
                yield Broken("there is more after the end of the array")
                self._open = character == "["  # Two files were joined.
                self._at += self._open
                continue
            title = _TITLE.search(self._text, self._at, self._at + 2000)
            value = self._value()
            if isinstance(value, Broken):
                yield Broken(value.reason, conversation=title[1] if title else None)
                if (value := self._after_damage()) is None:
                    return
            if isinstance(value, dict):
                yield from [value] * bool(value)
            else:
                yield Broken("not a JSON object")
        if self._open:
            yield Broken("the file is cut short")
