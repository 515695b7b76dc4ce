"""Reads Clanka JSON Lines, the format of Clanka's own exports."""

from datetime import datetime
from typing import Annotated, Literal, get_args

from pydantic import Base64Bytes, BeforeValidator, Field, ValidationError

from clankad.archive.formats import items
from clankad.archive.formats.items import PLAUSIBLE_YEARS, Broken, Items, Json, Lines, Message, Skipped
from clankad.errors import BadFile
from clankad.intake.gate import MAX_MESSAGE
from clankad.memory.stores import MAX_NAME_CHARS
from clankad.memory.transcript import Role, Unmeant

VERSION = 1
_JPEG_URL = "data:image/jpeg;base64,"
NOT_MESSAGES = (
    "This is an export of what a companion concluded, and only messages can be imported. "
    "Export its archive and learn from that, or move it whole with `clanka backup`."
)
_BlankIsNone = BeforeValidator(lambda value: value.strip() or None if isinstance(value, str) else value)
Label = Annotated[Annotated[str, Field(max_length=400)] | None, _BlankIsNone]


def _jpeg_data(value: object) -> str | None:
    """Return the base64 of a JPEG data URL, or None for another program's `picture`, such as a link."""
    is_ours = isinstance(value, str) and value.startswith(_JPEG_URL)
    return str(value).removeprefix(_JPEG_URL) if is_ours else None


class _Record(items.LenientModel):
    conversation: str = Field(min_length=1, max_length=400)
    id: Label = None
    role: Annotated[Role, items.Lowercased]
    speaker: Label = None
    text: str = Field(max_length=2 * MAX_MESSAGE)  # Redacting may have made an exported one longer.
    at: Annotated[datetime | None, _BlankIsNone] = None
    parent: Label = None
    title: Label = None
    project: Label = None
    store: Annotated[Annotated[str, Field(max_length=MAX_NAME_CHARS)] | None, _BlankIsNone] = None
    status: Annotated[Literal["live", "retracted", "dreamt"], items.Lowercased] = "live"
    muted: bool = False
    stopped: bool = False
    unmeant: Unmeant | None = None
    roleplay: Label = None
    picture: Annotated[Base64Bytes | None, BeforeValidator(_jpeg_data)] = None


def recognises(found: Json) -> bool:
    return "conversation" in found or ("role" in found and "text" in found) or found.get("type") == "header"


def _message(found: Json, line: int | None, formats: Json) -> Message | Broken:
    try:
        record = _Record.model_validate(found)
    except ValidationError as error:
        return Broken(items.validation_summary(error), line)
    if record.at and record.at.year not in PLAUSIBLE_YEARS:
        return Broken(f"at: must be between the years {PLAUSIBLE_YEARS[0]} and {PLAUSIBLE_YEARS[-1]}", line)
    if record.at and not record.at.tzinfo:
        record.at = record.at.astimezone()
    original = formats.get(record.store or "")
    store_format = original if original in get_args(items.Format) else None
    return Message("imported", **vars(record), store_format=store_format)


def _require_importable(header: Json) -> None:
    if isinstance(version := header.get("version"), int) and version > VERSION:
        raise BadFile("This export was written by a newer Clanka. Upgrade Clanka to import it.")
    if header.get("what") == "beliefs":
        raise BadFile(NOT_MESSAGES)


def read(lines: Lines, _name: str) -> Items:
    unclosed, count, formats = False, 0, Json()
    for number, found in lines:
        if isinstance(found, Broken):
            yield found
            continue
        kind = str(found.get("type") or "message").strip().lower()
        if kind == "message":
            count += 1
            yield _message(found, number, formats)
        elif kind == "header":
            _require_importable(found)
            formats = found["formats"] if isinstance(found.get("formats"), dict) else {}
            unclosed, count = "exported_at" in found, 0  # Only our own exports must end with counts.
        elif kind == "counts":
            if unclosed and found.get("messages", 0) != count:
                yield Broken(f"the export has {count} messages, which is not what it counts", number)
            unclosed = False
        elif "text" in found:
            yield Skipped("not of type message")
    if unclosed:
        yield Broken("the export is cut short: it has no closing record of counts")
