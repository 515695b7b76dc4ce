"""A SillyTavern chat: perhaps a header, then one message a line, with no ids."""

import re
from collections.abc import Iterable
from contextlib import suppress
from itertools import chain, islice
from pathlib import PurePosixPath
from typing import Any

from dateutil import parser
from pydantic import AliasChoices, AliasPath, Field, ValidationError, field_validator

from clankad.archive.formats.items import (
    MACHINERY,
    Broken,
    Items,
    Json,
    Lenient,
    Lines,
    Message,
    Skipped,
    Time,
    dated,
    why,
)
from clankad.text.words import whole

_AT = re.compile(r"(\d{4})-(\d\d?)-(\d\d?) ?@(\d\d?)h ?(\d\d?)m ?(\d\d?)s(?: ?(\d{1,3})ms)?")
_IN_WORDS = re.compile(r"(?=.*[A-Za-z]{3})(?=.*\b\d{4}\b)(?=.*\b\d\d?(?:st|nd|rd|th)?[, ])")


class _Line(Lenient):
    name: Any = None
    is_user: bool = False
    is_system: bool | None = None
    send_date: Time = None
    text: Any = Field(validation_alias=AliasChoices(AliasPath("mes", "message"), "mes"))

    @field_validator("send_date", mode="before")
    @classmethod
    def _as_iso(cls, given: object) -> object:
        if not isinstance(given, str):
            return given
        if match := _AT.fullmatch(given.strip()):
            return "{}-{:02}-{:02}T{:02}:{:02}:{:02}.{:03}".format(*map(int, match.groups("0")))
        with suppress(ValueError, ArithmeticError):
            return parser.parse(given).isoformat() if _IN_WORDS.match(given[:100]) else given
        return given


def recognises(found: Json) -> bool:
    return any(key in found for key in ("mes", "chat_metadata", "character_name"))


def _lines(lines: Lines) -> Iterable[_Line | Broken]:
    for number, found in lines:
        if isinstance(found, Broken):
            yield found
        elif "mes" in found or not recognises(found):
            try:
                yield _Line.model_validate(found)
            except ValidationError as error:
                yield Broken(why(error), number)


def read(lines: Lines, name: str) -> Items:
    rest, title = iter(_lines(lines)), PurePosixPath(name).stem or None
    opening = list(islice(rest, 20))
    # A chat can be renamed, so it is known by who spoke first and when.
    marks = [(each.name, dated(each.send_date)[0]) for each in opening if isinstance(each, _Line)][:2]
    key = " ".join(f"{whole(who)} {at.timestamp():.0f}" for who, at in marks if at) or title or "chat"
    for line in chain(opening, rest):
        if isinstance(line, Broken):
            yield line
        elif line.is_system:
            yield Skipped(MACHINERY)
        else:
            at, remarks = dated(line.send_date)
            yield from remarks
            yield Message(
                "sillytavern",
                key,
                "user" if line.is_user else "assistant",
                whole(line.text),
                speaker=whole(line.name) or None,
                at=at,
                title=title,
            )
