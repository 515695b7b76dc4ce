"""Reads Clanka JSON Lines as it arrives, without holding the file."""

import json
from collections.abc import AsyncIterable, AsyncIterator
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from clankad.errors import TooLarge
from clankad.intake.gate import MAX_MESSAGE
from clankad.memory.transcript import Role
from clankad.settings import reasons

MAX_LINE = 2_000_000
_Lower = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)
_BlankIsNone = BeforeValidator(lambda value: None if value == "" else value)
Label = Annotated[Annotated[str, Field(max_length=300)] | None, _BlankIsNone]


class Record(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    conversation: str = Field(min_length=1, max_length=300)
    id: Label = None
    role: Annotated[Role, _Lower]
    speaker: Label = None
    text: str = Field(max_length=MAX_MESSAGE)
    at: Annotated[datetime | None, _BlankIsNone] = None
    parent: Label = None
    title: Label = None
    project: Label = None
    status: Annotated[Literal["live", "retracted", "dreamt"], _Lower] = "live"


@dataclass(frozen=True)
class Broken:
    line: int
    reason: str


def read_line(number: int, line: bytes) -> Record | Broken | Literal["other"] | None:
    """None for a line that holds no message: a blank one, or an export's header or closing counts.

    "other" is a line with a text, but of another type.
    """
    try:
        text = line.decode("utf-8-sig")
        if not text.strip():
            return None
        found = json.loads(text)
    except UnicodeDecodeError:
        return Broken(number, "not UTF-8 text")
    except (ValueError, RecursionError):
        found = None
    if not isinstance(found, dict) and "\0" in text:
        return Broken(number, "not UTF-8 text")
    if not isinstance(found, dict):
        array = "; this looks like a JSON array, and the format is one message a line" * text.startswith("[")
        return Broken(number, f"not a JSON object on one line{array}")
    if str(found.get("type") or "message").strip().lower() != "message":
        return "other" if "text" in found else None
    try:
        record = Record.model_validate(found)
    except ValidationError as error:
        return Broken(number, "; ".join(f"{key}: {why}" for key, why in reasons(error)))
    if record.at and not 1900 <= record.at.year <= 2200:
        return Broken(number, "at: must be between the years 1900 and 2200")
    return record


async def numbered_lines(upload: AsyncIterable[bytes]) -> AsyncIterator[tuple[int, bytes]]:
    number, pending = 0, b""
    async for chunk in upload:
        *lines, pending = (pending + chunk).split(b"\n")
        for line in lines:
            number += 1
            yield number, line
        if len(pending) > MAX_LINE:
            raise TooLarge(f"Line {number + 1} is over {MAX_LINE:,} bytes. The format is one message a line.")
    yield number + 1, pending
