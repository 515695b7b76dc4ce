"""Reads a SillyTavern chat: an optional header, then one message per line, with no ids."""

import re
from collections.abc import Iterable
from contextlib import suppress
from itertools import chain, islice
from pathlib import PurePosixPath
from typing import Any

from dateutil import parser
from pydantic import AliasChoices, AliasPath, Field, ValidationError, field_validator

from clankad.archive.formats import items
from clankad.archive.formats.items import Broken, Items, Json, Lines, Message, Skipped, split_time
from clankad.text.words import valid_unicode

_AT = re.compile(r"(\d{4})-(\d\d?)-(\d\d?) ?@(\d\d?)h ?(\d\d?)m ?(\d\d?)s(?: ?(\d{1,3})ms)?")
_IN_WORDS = re.compile(r"(?=.*[A-Za-z]{3})(?=.*\b\d{4}\b)(?=.*\b\d\d?(?:st|nd|rd|th)?[, ])")
_BRANCH = re.compile(r"(?:Branch|Checkpoint|Bookmark) #\d")


class _Header(items.LenientModel):
    main_chat: Any = Field(None, validation_alias=AliasPath("chat_metadata", "main_chat"))
    integrity: Any = Field(None, validation_alias=AliasPath("chat_metadata", "integrity"))


class _Line(items.LenientModel):
    name: Any = None
    is_user: bool = False
    is_system: bool | None = None
    send_date: items.Time = None
    text: Any = Field(validation_alias=AliasChoices(AliasPath("mes", "message"), "mes"))
    kind: Any = Field(None, validation_alias=AliasPath("extra", "type"))
    is_small: Any = Field(None, validation_alias=AliasPath("extra", "isSmallSys"))

    @property
    def is_notice(self) -> bool:
        """Whether the app wrote it. `is_system` also marks chat hidden from the model, as by a summariser."""
        is_from_app = self.name in (None, "", "System", "SillyTavern System") or self.kind or self.is_small
        return bool(self.is_system and is_from_app)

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


def recognises(record: Json) -> bool:
    return any(key in record for key in ("mes", "chat_metadata", "character_name"))


def _parse_lines(lines: Lines) -> Iterable[_Line | _Header | Broken]:
    for number, record in lines:
        if isinstance(record, Broken):
            yield record
            continue
        try:
            is_header = recognises(record) and "mes" not in record
            yield (_Header if is_header else _Line).model_validate(record)
        except ValidationError as error:
            yield Broken(items.validation_summary(error), number)


def read(lines: Lines, name: str) -> Items:
    rest, title = iter(_parse_lines(lines)), PurePosixPath(name).stem or None
    opening = list(islice(rest, 20))
    # A chat can be renamed, so it is identified by who spoke first and when.
    firsts = [(each.name, split_time(each.send_date)[0]) for each in opening if isinstance(each, _Line)][:2]
    marks = [f"{valid_unicode(who)} {at.timestamp():.0f}" for who, at in firsts if at]
    key = " ".join(marks) or title or "chat"
    # A branch starts as a copy of its parent, so only its file tells it from that.
    header = next((each for each in opening if isinstance(each, _Header)), _Header())
    if header.main_chat or _BRANCH.search(title or ""):
        key += f" / {title or valid_unicode(header.integrity) or 'branch'}"
    for line in chain(opening, rest):
        if isinstance(line, Broken):
            yield line
        elif isinstance(line, _Line) and line.is_notice:
            yield Skipped(items.NOT_CHAT)
        elif isinstance(line, _Line):
            at, remarks = split_time(line.send_date)
            yield from remarks
            yield Message(
                "sillytavern",
                key,
                "user" if line.is_user else "assistant",
                valid_unicode(line.text),
                speaker=valid_unicode(line.name) or None,
                at=at,
                title=title,
                branches=marks[0] if marks else None,
            )
