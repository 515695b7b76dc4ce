"""A Claude Code transcript: one event a line, most of them not talk."""

import re
from dataclasses import replace
from pathlib import PureWindowsPath
from typing import Any

from pydantic import AliasPath, Field, ValidationError

from clankad.archive.formats.items import (
    MACHINERY,
    OTHER_BRANCH,
    Broken,
    Items,
    Json,
    Lenient,
    Lines,
    Message,
    Skipped,
    Time,
    dated,
    path_to,
    text_of,
    why,
)
from clankad.text.words import whole

_NOT_TYPED = re.compile(r"<(?:command-|local-command-|bash-|task-notification)|\[Request interrupted by user")
_INJECTED = re.compile(r"<(system-reminder|ide_\w+|user-prompt-submit-hook)>.*?(?:</\1>|\Z)", re.DOTALL)
_NOT_TALK = ("isMeta", "isSidechain", "isCompactSummary", "isApiErrorMessage")
_TITLES = ("summary", "aiTitle", "customTitle")  # The later, the better.


class _Line(Lenient):
    uuid: str | None = None
    session: str | None = Field(None, validation_alias="sessionId")
    timestamp: Time = None
    cwd: str | None = None
    reply: str | None = Field(None, validation_alias=AliasPath("message", "id"))
    content: Any = Field(None, validation_alias=AliasPath("message", "content"))


def recognises(found: Json) -> bool:
    return any(key in found for key in ("sessionId", "parentUuid", "leafUuid"))


def _live(parents: dict[str, str | None]) -> set[str]:
    """Of each tree, the way to its last line. A rewind leaves the rest behind."""
    roots: dict[str, str] = {}
    for key, parent in parents.items():
        roots[key] = roots.get(parent or "", key)
    last_of_each = {root: key for key, root in roots.items()}
    return {key for leaf in last_of_each.values() for key in path_to(leaf, parents)}


def read(lines: Lines, name: str) -> Items:
    parents: dict[str, str | None] = {}
    said: dict[str, tuple[str | None, Message]] = {}
    titles: dict[str, str] = {}
    project = None
    for number, found in lines:
        if isinstance(found, Broken):
            yield found
            continue
        try:
            line = _Line.model_validate(found)
        except ValidationError as error:
            yield Broken(why(error), number)
            continue
        titles |= {key: whole(found[key]) for key in _TITLES if found.get(key)}
        project = project or PureWindowsPath(whole(line.cwd)).name or None  # It takes either slash.
        key = line.uuid or f"line {len(parents)}"
        if not found.get("isSidechain") and (line.uuid or "message" in found):
            parents[key] = whole(found.get("parentUuid") or found.get("logicalParentUuid")) or None
        if found.get("type") not in ("user", "assistant"):
            continue
        text, by_user = _INJECTED.sub("", text_of(line.content)).strip(), found["type"] == "user"
        if not text or _NOT_TYPED.match(text) or any(map(found.get, _NOT_TALK)):
            yield Skipped(MACHINERY)
            continue
        at, remarks = dated(line.timestamp)
        yield from remarks
        speaker, session = None if by_user else "Claude", whole(line.session) or name
        said[key] = (
            line.reply,
            Message("claude-code", session, found["type"], text, whole(line.uuid) or None, speaker, at),
        )
    live, title = _live(parents), next((titles[key] for key in reversed(_TITLES) if key in titles), None)
    yield Skipped(OTHER_BRANCH, len(said.keys() - live))
    joined: dict[str, Message] = {}  # One reply may take several lines.
    for key, (reply, message) in (each for each in said.items() if each[0] in live):
        first = joined.get(reply or key)
        joined[reply or key] = replace(first, text=f"{first.text}\n\n{message.text}") if first else message
    yield from (replace(message, title=title, project=project) for message in joined.values())
