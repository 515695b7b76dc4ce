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
_TAGS = r"system-reminder|ide_\w+|user-prompt-submit-hook"
_INJECTED = re.compile(rf"<({_TAGS})>.*?</\1>|^<(?:{_TAGS})>.*", re.DOTALL | re.MULTILINE)
_NOT_TALK = ("isMeta", "isSidechain", "isCompactSummary", "isApiErrorMessage")
_TITLES = ("summary", "aiTitle", "customTitle")  # The later, the better.


class _Line(Lenient):
    uuid: str | None = None
    session: str | None = Field(None, validation_alias="sessionId")
    timestamp: Time = None
    cwd: str | None = None
    reply: str | None = Field(None, validation_alias=AliasPath("message", "id"))
    content: Any = Field(None, validation_alias=AliasPath("message", "content"))
    attachment: Any = Field(None, validation_alias=AliasPath("attachment", "type"))
    queued_as: Any = Field(None, validation_alias=AliasPath("attachment", "commandMode"))
    queued: Any = Field(None, validation_alias=AliasPath("attachment", "prompt"))


def recognises(found: Json) -> bool:
    return any(key in found for key in ("sessionId", "parentUuid", "leafUuid"))


def _typed(text: str) -> str:
    """A skill is called as a command, and what follows its name is the user's own."""
    name, arguments = (
        re.search(f"<command-{tag}>(.*?)</command-{tag}>", text, re.DOTALL) for tag in ("name", "args")
    )
    if text.startswith("<command-") and name and arguments and arguments[1].strip():
        return f"{name[1]} {arguments[1].strip()}"
    return "" if _NOT_TYPED.match(text) else text


def _abandoned(parents: dict[str, str | None], last: list[str], prompts: set[str]) -> set[str]:
    """A rewind starts anew at a prompt. A retried reply or a parallel tool call forks too, but abandons nothing."""
    roots: dict[str, str] = {}
    for key, parent in parents.items():
        roots[key] = roots.get(parent or "", key)
    leaves = {roots[key]: key for key in last}.values()
    on_the_way = {key for leaf in leaves for key in path_to(leaf, parents)}
    found = set[str]()
    for key, parent in parents.items():
        if key not in on_the_way and (key in prompts or parent in found):
            found.add(key)
    return found


class _Session:
    def __init__(self, name: str) -> None:
        self._name = name
        self._parents: dict[str, str | None] = {}
        self._said: dict[str, tuple[str | None, Message]] = {}  # With the id of the reply that it is part of.
        self._spoken: list[str] = []
        self._titles: dict[str, str] = {}
        self._project: str | None = None

    def take(self, found: Json, line: _Line) -> Items:
        self._titles |= {key: whole(found[key]) for key in _TITLES if found.get(key)}
        self._project = (
            self._project or PureWindowsPath(whole(line.cwd)).name or None
        )  # It takes either slash.
        key, parent = (
            line.uuid or f"line {len(self._parents)}",
            found.get("parentUuid") or found.get("logicalParentUuid"),
        )
        if not found.get("isSidechain") and (line.uuid or "message" in found):
            self._parents[key] = whole(parent) or None
        # A prompt that was typed while Claude worked is written as an attachment.
        is_queued = line.attachment == "queued_command" and line.queued_as in (None, "prompt")
        if not (is_queued or found.get("type") in ("user", "assistant")):
            return
        if key in self._parents:
            self._spoken.append(key)
        text = _INJECTED.sub("", text_of(line.queued if is_queued else line.content)).strip()
        if text.startswith("<local-command-std") and whole(parent) in self._said:
            del self._said[whole(parent)]
            yield Skipped(MACHINERY)  # That was a command of Claude Code's own, such as /model.
        if not (text := _typed(text)) or any(map(found.get, _NOT_TALK)):
            yield Skipped(MACHINERY)
            return
        (at, remarks), is_reply = dated(line.timestamp), found.get("type") == "assistant"
        yield from remarks
        self._said[key] = (
            line.reply,
            Message(
                "claude-code",
                whole(line.session) or self._name,
                "assistant" if is_reply else "user",
                text,
                whole(line.uuid) or None,
                "Claude" if is_reply else None,
                at,
                branches="",  # /branch copies a session's lines into a new one.
            ),
        )

    def messages(self) -> Items:
        prompts = {key for key, (_, message) in self._said.items() if message.role == "user"}
        abandoned = _abandoned(self._parents, self._spoken, prompts)
        title = next((self._titles[key] for key in reversed(_TITLES) if key in self._titles), None)
        yield Skipped(OTHER_BRANCH, len(abandoned & self._said.keys()))
        joined: dict[str, Message] = {}  # One reply may take several lines.
        for key, (reply, message) in self._said.items():
            if key not in abandoned:
                first = joined.get(reply or key)
                joined[reply or key] = (
                    replace(first, text=f"{first.text}\n\n{message.text}") if first else message
                )
        yield from (replace(message, title=title, project=self._project) for message in joined.values())


def read(lines: Lines, name: str) -> Items:
    session = _Session(name)
    for number, found in lines:
        if isinstance(found, Broken):
            yield found
            continue
        try:
            yield from session.take(found, _Line.model_validate(found))
        except ValidationError as error:
            yield Broken(why(error), number)
    yield from session.messages()
