"""Reads a Claude Code transcript, which has one event per line. Most of the events are not chat."""

import re
from dataclasses import replace
from pathlib import PureWindowsPath
from typing import Any

from pydantic import AliasPath, Field, ValidationError

from clankad.archive.formats import items
from clankad.archive.formats.items import Broken, Items, Json, Lines, Message, Skipped
from clankad.text.words import valid_unicode

_NOT_TYPED = re.compile(r"<(?:command-|local-command-|bash-|task-notification)|\[Request interrupted by user")
_TAGS = r"system-reminder|ide_\w+|user-prompt-submit-hook"
_INJECTED = re.compile(rf"<({_TAGS})>.*?</\1>|^<(?:{_TAGS})>.*", re.DOTALL | re.MULTILINE)
_NOT_CHAT = ("isMeta", "isSidechain", "isCompactSummary", "isApiErrorMessage")
_TITLES = ("summary", "aiTitle", "customTitle")  # The later, the better.


class _Line(items.LenientModel):
    uuid: str | None = None
    session: str | None = Field(None, validation_alias="sessionId")
    timestamp: items.Time = None
    cwd: str | None = None
    reply: str | None = Field(None, validation_alias=AliasPath("message", "id"))
    content: Any = Field(None, validation_alias=AliasPath("message", "content"))
    attachment: Any = Field(None, validation_alias=AliasPath("attachment", "type"))
    queued_as: Any = Field(None, validation_alias=AliasPath("attachment", "commandMode"))
    queued: Any = Field(None, validation_alias=AliasPath("attachment", "prompt"))


def recognises(record: Json) -> bool:
    return any(key in record for key in ("sessionId", "parentUuid", "leafUuid"))


def _typed_text(text: str) -> str:
    """Return what the user typed. A skill is called as a command, and what follows its name is the user's own."""
    name = re.search("<command-name>(.*?)</command-name>", text, re.DOTALL)
    arguments = re.search("<command-args>(.*?)</command-args>", text, re.DOTALL)
    if text.startswith("<command-") and name and arguments and arguments[1].strip():
        return f"{name[1]} {arguments[1].strip()}"
    return "" if _NOT_TYPED.match(text) else text


def _abandoned(parents: dict[str, str | None], chat_keys: list[str], prompts: set[str]) -> set[str]:
    """Return the keys of the lines on branches that the user left by rewinding."""
    roots: dict[str, str] = {}
    for key, parent in parents.items():
        roots[key] = roots.get(parent or "", key)
    leaves = {roots[key]: key for key in chat_keys}.values()
    live = {key for leaf in leaves for key in items.path_to(leaf, parents)}
    # A rewind restarts at a prompt. A retried reply or a parallel tool call forks too, but abandons nothing.
    abandoned = set[str]()
    for key, parent in parents.items():
        if key not in live and (key in prompts or parent in abandoned):
            abandoned.add(key)
    return abandoned


class _Session:
    def __init__(self, name: str) -> None:
        self._name = name
        self._parents: dict[str, str | None] = {}
        self._messages: dict[str, tuple[str | None, Message]] = {}  # Each with its reply's id.
        self._chat_keys: list[str] = []
        self._titles: dict[str, str] = {}
        self._project: str | None = None

    def add_line(self, record: Json, line: _Line) -> Items:
        self._titles |= {key: valid_unicode(record[key]) for key in _TITLES if record.get(key)}
        # A Windows path accepts either slash.
        self._project = self._project or PureWindowsPath(valid_unicode(line.cwd)).name or None
        key = line.uuid or f"line {len(self._parents)}"
        parent = record.get("parentUuid") or record.get("logicalParentUuid")
        if not record.get("isSidechain") and (line.uuid or "message" in record):
            self._parents[key] = valid_unicode(parent) or None
        # A prompt that was typed while Claude worked is written as an attachment.
        is_queued = line.attachment == "queued_command" and line.queued_as in (None, "prompt")
        if not (is_queued or record.get("type") in ("user", "assistant")):
            return
        if key in self._parents:
            self._chat_keys.append(key)
        text = _INJECTED.sub("", items.content_text(line.queued if is_queued else line.content)).strip()
        if text.startswith("<local-command-std") and valid_unicode(parent) in self._messages:
            del self._messages[valid_unicode(parent)]
            yield Skipped(items.NOT_CHAT)  # That was a command of Claude Code's own, such as /model.
        if not (text := _typed_text(text)) or any(map(record.get, _NOT_CHAT)):
            yield Skipped(items.NOT_CHAT)
            return
        is_reply = record.get("type") == "assistant"
        at, remarks = items.split_time(line.timestamp)
        yield from remarks
        message = Message(
            "claude-code",
            valid_unicode(line.session) or self._name,
            "assistant" if is_reply else "user",
            text,
            id=valid_unicode(line.uuid) or None,
            speaker="Claude" if is_reply else None,
            at=at,
            branches="",  # /branch copies a session's lines into a new one.
        )
        self._messages[key] = line.reply, message

    def messages(self) -> Items:
        prompts = {key for key, (_, message) in self._messages.items() if message.role == "user"}
        abandoned = _abandoned(self._parents, self._chat_keys, prompts)
        title = next((self._titles[key] for key in reversed(_TITLES) if key in self._titles), None)
        yield Skipped(items.OTHER_BRANCH, len(abandoned & self._messages.keys()))
        joined: dict[str, Message] = {}  # One reply may take several lines.
        for key, (reply, message) in self._messages.items():
            if key not in abandoned:
                first = joined.get(reply or key)
                merged = replace(first, text=f"{first.text}\n\n{message.text}") if first else message
                joined[reply or key] = merged
        yield from (replace(message, title=title, project=self._project) for message in joined.values())


def read(lines: Lines, name: str) -> Items:
    session = _Session(name)
    for number, record in lines:
        if isinstance(record, Broken):
            yield record
            continue
        try:
            yield from session.add_line(record, _Line.model_validate(record))
        except ValidationError as error:
            yield Broken(items.validation_summary(error), number)
    yield from session.messages()
