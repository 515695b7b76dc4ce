"""Reads an app's request: its system text, its history through the gate, and what it wants."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, Literal

from clankad.errors import BadInput
from clankad.intake import gate, markers

Json = dict[str, Any]
SLEEP = ("/sleep", "/quit")
PICTURE = "[a picture]"
_CHAT_TYPES = ("", "normal", "swipe", "regenerate", "continue")
_CONTINUE = "[Continue your last message"
_IMPERSONATE = "[Write your next reply from the point of view of"
# How the apps open their requests for titles, tags, summaries and pictures. None of those is streamed.
_CHORE = re.compile(
    r"### Task:[ \t]*\n(?!\s*Respond to the user query)|\[?Ignore previous instructions[.,]"
    r"|In the next response I want you to provide only"
)
_TITLE = re.compile(  # These come alone.
    r"Provide a concise, 5-word-or-less title|Analyze this conversation and provide|Generate a short, descriptive title"
)
_MEDIA = ("image_url", "input_audio", "video_url", "file")
_WITH_DOCUMENTS = re.compile(r"(### Task:\s*Respond to the user query.*</context>)(.*)", re.DOTALL)


@dataclass(frozen=True)
class Line:
    """One message, with no aside, credential or doctor token in it."""

    role: Literal["user", "assistant", "tool"]
    text: str
    media: list[Json] = field(default_factory=list)
    tool_fields: Json = field(default_factory=dict)

    @property
    def is_talk(self) -> bool:
        return not self.tool_fields


@dataclass(frozen=True)
class Visit:
    system: str  # The app's own, from the top of its request.
    notes: str  # Its later system text, which moves from one request to the next.
    history: list[Line]
    typed: str  # The newest message, as the user wrote it.
    newest: Line
    after: list[Line]  # Tool calls and their results, or a reply to be continued.
    is_chore: bool
    kind: str = ""  # The app's own word for this request, if it sends one.

    @property
    def partial(self) -> str | None:
        return self.after[-1].text if self.after and self.after[-1].is_talk else None


def _whole(text: str) -> str:
    """An app that trims text by UTF-16 units can cut an emoji in half."""
    return text.encode(errors="replace").decode()


def _content(message: Json) -> tuple[str, list[Json]]:
    """A part of any other kind would get past the gate."""
    parts = message.get("content") or []
    if isinstance(parts, str):
        return _whole(parts), []
    media = [{"type": kind, kind: part.get(kind)} for part in parts if (kind := part.get("type")) in _MEDIA]
    return _whole("\n".join(str(part["text"]) for part in parts if part.get("text"))), media


# Each message comes again with every later one.
@lru_cache(2000)
def _safe(text: str, token: str | None) -> str:
    return gate.admit(text, token).text.strip()


@lru_cache(2000)
def _heard(text: str, token: str | None) -> tuple[str, list[str]]:
    heard = gate.hear(text, token) if text.strip() else None
    return (heard.text, heard.asides) if heard else ("", [])


def _tool_fields(message: Json, clean: Callable[[str], str]) -> Json:
    if message["role"] == "tool":
        return {"tool_call_id": message.get("tool_call_id") or ""}
    calls = [
        call | {"function": call["function"] | {"arguments": clean(_whole(call["function"]["arguments"]))}}
        for call in message.get("tool_calls") or []
    ]
    return {"tool_calls": calls} if calls else {}


def _is_command(text: str, token: str | None) -> bool:
    return text.strip().lower() in SLEEP or gate.is_doctor_token(text, token)


def _lines(messages: list[Json], token: str | None) -> list[Line]:
    """Each as Clanka would have stored it. A command, and the notice that answered it, were never talk."""
    lines, heard, asides, skipping = [], "", list[str](), False

    def clean(text: str) -> str:
        return markers.scrub(_safe(text, token), asides, heard)

    for message in messages:
        text, media = _content(message)
        if message["role"] == "user":
            skipping = _is_command(text, token)
            heard, asides = _heard(_own_words(text)[1].strip() or PICTURE * bool(media), token)
            line = Line("user", heard, media)
        else:
            line = Line(message["role"], clean(text), [], _tool_fields(message, clean))
        if not skipping and (line.role == "user" or line.text or line.tool_fields):
            lines.append(line)
    return lines


def _own_words(text: str) -> tuple[str, str]:
    """What an app has put ahead of the user's words, and those."""
    match = _WITH_DOCUMENTS.match(text)
    return (match[1], re.sub("</?user_query>", "", match[2]).strip()) if match else ("", text)


def read(messages: list[Json], kind: str, streamed: bool, token: str | None) -> Visit:
    kind, texts = kind.strip().lower(), [_content(message)[0].lstrip() for message in messages]
    # Some servers take no system message late in a history, so apps can be set to send those as the user's.
    spoken = [
        place
        for place, message in enumerate(messages)
        if message["role"] not in ("system", "developer")
        and not texts[place].startswith((_CONTINUE, _IMPERSONATE))
    ]
    while (
        [messages[place]["role"] for place in spoken[-2:]] == ["user"] * 2
        and texts[spoken[-1]].startswith("[")
        and texts[spoken[-1]].rstrip().endswith("]")
    ):
        spoken.pop()  # A note of the app's, after the user's own message.
    last = max((place for place in spoken if messages[place]["role"] == "user"), default=None)
    closing = texts[last or 0 :]
    is_chore = kind not in _CHAT_TYPES or any(
        text.startswith(_IMPERSONATE)
        or (not streamed and (_CHORE.match(text) or (len(spoken) == 1 and _TITLE.match(text))))
        for text in closing
    )
    top, unspoken = spoken[0] if spoken else len(texts), sorted(set(range(len(texts))) - set(spoken))
    # A summary that an app keeps in its system text may quote an aside.
    written = {place: _safe(markers.take_asides(texts[place])[0], token) for place in unspoken}
    system = "\n\n".join(text for place, text in written.items() if text and place < top)
    notes = "\n\n".join(text for place, text in written.items() if text and place > top)
    if last is None:  # A greeting to be written or continued: nothing has been said.
        return Visit(
            system,
            notes,
            _lines([messages[place] for place in spoken], token),
            "",
            Line("user", ""),
            [],
            True,
        )
    documents, typed = _own_words(_content(messages[last])[0])
    newest, *after = _lines([messages[place] for place in spoken if place >= last], token) or [
        Line("user", "")
    ]
    typed = typed.strip() or PICTURE * bool(newest.media)
    if len(typed) > gate.MAX_MESSAGE and not is_chore:
        raise BadInput(f"A message is at most {gate.MAX_MESSAGE:,} characters.")
    if is_chore:  # It may quote a whole chat, with replies that repeat an aside.
        newest = replace(newest, text=markers.scrub(newest.text, _heard(typed, token)[1], ""))
    history = _lines([messages[place] for place in spoken if place < last], token)
    return Visit(
        system,
        "\n\n".join(filter(None, (notes, _safe(documents, token)))),
        history,
        typed,
        newest,
        after,
        is_chore,
        kind,
    )
