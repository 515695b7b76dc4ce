"""Defines what the readers yield (messages, and reports of what was left out) and the parsing that they share."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, WrapValidator

from clankad.memory.transcript import Role, Unmeant
from clankad.settings import validation_problems
from clankad.text.words import valid_unicode

Format = Literal[
    "chatgpt", "claude", "claude-code", "sillytavern", "fathom", "notes", "transcripts", "imported"
]
Json = dict[str, Any]
NOT_UTF8 = "not UTF-8 text"
PLAUSIBLE_YEARS = range(1900, 2201)
OTHER_BRANCH, NOT_CHAT, EMPTY = "on another branch", "system, tool or hidden", "empty"


@dataclass(frozen=True)
class Message:
    format: Format  # Also the name of the store that it goes into by default.
    conversation: str
    role: Role
    text: str
    id: str | None = None
    speaker: str | None = None
    at: datetime | None = None
    title: str | None = None
    project: str | None = None
    store: str | None = None
    parent: str | None = None
    status: str = "live"
    muted: bool = False
    stopped: bool = False
    unmeant: Unmeant | None = None
    picture: bytes | None = None
    roleplay: str | None = None
    store_format: str | None = None  # The format of the store that it was exported from.
    branches: str | None = None  # The key prefix of the conversations that may hold a copy of it.


@dataclass(frozen=True)
class Skipped:
    reason: str
    count: int = 1


@dataclass(frozen=True)
class Broken:
    reason: str
    line: int | None = None
    conversation: str | None = None
    file: str | None = None


@dataclass(frozen=True)
class Unrecognised:
    file: str
    cause: str | None = None


@dataclass(frozen=True)
class Notice:
    text: str


Item = Message | Skipped | Broken | Unrecognised | Notice
Items = Iterator[Item]
Lines = Iterable[tuple[int | None, Json | Broken]]  # Each with its number, if it is a line of its own.
UNDATED = Notice("Some times could not be read, so those messages are undated.")


def _to_local_time(value: object, parse: Any) -> datetime | Notice | None:
    """Parse a time into this machine's zone, the best guess, as these formats don't keep the speaker's offset."""
    if not value:
        return None
    try:
        moment: datetime = parse(value)
    except ValidationError:
        return UNDATED
    return moment.astimezone() if moment.year in PLAUSIBLE_YEARS else UNDATED


# A `Time` field may also hold `UNDATED`, so read it with `split_time`.
Time = Annotated[datetime | None, WrapValidator(_to_local_time)]
Lowercased = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)


def split_time(time: object) -> tuple[datetime | None, list[Notice]]:
    """Split the value of a `Time` field into its datetime and, if it was unreadable, a remark that says so."""
    if isinstance(time, datetime):
        return time, []
    return None, [UNDATED] if time is UNDATED else []


class LenientModel(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)


def validation_summary(error: ValidationError) -> str:
    return "; ".join(f"{key}: {reason}" for key, reason in validation_problems(error)[:3])


def content_text(blocks: object) -> str:
    """Return the text of Anthropic's `content`, which is a string or a list of blocks of several types."""
    if not isinstance(blocks, list):
        return valid_unicode(blocks)
    texts = [each.get("text") for each in blocks if isinstance(each, dict) and each.get("type") == "text"]
    return "\n\n".join(map(valid_unicode, texts))


def path_to(leaf: str | None, parents: dict[str, str | None]) -> list[str]:
    """Return the ids from the root of a tree to `leaf`. If the parents form a loop, the path stops there."""
    path: dict[str, None] = {}
    while leaf is not None and leaf in parents and leaf not in path:
        path[leaf] = None
        leaf = parents[leaf]
    return list(reversed(path))


def newest_leaf(parents: dict[str, str | None], times: dict[str, object]) -> str | None:
    """Return the leaf with the latest time. Of several with the same time, the last in the file wins."""
    with_children = set(parents.values())
    leaves = [each for each in reversed(parents) if each not in with_children] or list(reversed(parents))
    return max(
        leaves, key=lambda each: at.timestamp() if (at := split_time(times[each])[0]) else 0, default=None
    )
