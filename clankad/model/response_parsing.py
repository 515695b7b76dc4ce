"""Parses the responses of OpenAI-compatible servers, allowing for the ways in which they differ."""

import json
import re
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any

import httpx
from pydantic import BaseModel, ValidationError

from clankad.errors import ModelError
from clankad.model.request import Chunk, Usage
from clankad.text.words import one_line

_OVERFLOW = re.compile(r"exceed_context|context[ _](?:length|size|window)|prompt is too long", re.IGNORECASE)
_WINDOW = re.compile(r"(?:n_ctx\W+|maximum context length is |context length of (?:only )?)(\d{3,8})")
_TEMPLATE = re.compile(r"roles must alternate|must be at the beginning|jinja|chat template", re.IGNORECASE)


class _Function(BaseModel):
    name: str | None = None
    arguments: str | dict[str, Any] | None = None


class _Call(BaseModel):
    index: int | None = None
    id: str | int | None = None
    function: _Function | None = None
    extra_content: dict[str, Any] | None = None  # Gemini signs its calls here, and wants that back.


class _Delta(BaseModel):
    content: Any = None  # Not `str`, which would refuse half a surrogate pair.
    reasoning: str | None = None
    reasoning_content: str | None = None
    refusal: str | None = None
    tool_calls: list[_Call] | None = None


class _Choice(BaseModel):
    delta: _Delta | None = None
    message: _Delta | None = None
    finish_reason: str | None = None


class _Frame(BaseModel):
    choices: list[_Choice] | None = None
    usage: Usage | None = None
    prompt_progress: Any = None  # Only from llama.cpp, and only when it is asked for.


def _unwrapped(document: object) -> object:
    """Returns the first item of an array, since Gemini puts an error in one. Anything else is returned as it is."""
    return document[0] if isinstance(document, list) and document else document


@dataclass
class ServerRefusal(Exception):
    """An error that a server answered with. The status is 200 when it came inside a stream."""

    status: int
    body: str
    retry_after: float | None = None

    @property
    def _error(self) -> object:
        try:
            error = _unwrapped(json.loads(self.body))
        except (ValueError, RecursionError):
            return self.body
        for key in ("error", "detail"):
            if isinstance(error, dict) and error.get(key):
                error = error[key]
        return error

    @property
    def message(self) -> str:
        error = self._error
        if isinstance(error, dict):
            error = error.get("message") or error
        return one_line(str(error))[:300].encode(errors="ignore").decode() or "no reason given"

    @property
    def parameter(self) -> str:
        """The name of the option at fault, or "" if the server doesn't give it."""
        error = self._error
        return str(error.get("param") or "") if isinstance(error, dict) else ""

    @property
    def is_overflow(self) -> bool:
        return _OVERFLOW.search(self.body) is not None

    @property
    def window(self) -> int | None:
        return int(match[1]) if (match := _WINDOW.search(self.body)) else None

    @property
    def is_retryable(self) -> bool:
        busy = self.status in (200, 408, 409, 429) or self.status >= 500
        return busy and not _TEMPLATE.search(self.body) and "insufficient_quota" not in self.body


def retry_after(headers: httpx.Headers) -> float | None:
    try:
        if "retry-after-ms" in headers:
            return float(headers["retry-after-ms"]) / 1000
        value = headers.get("retry-after", "")
        if value[:1].isdigit():
            return float(value)
        return (parsedate_to_datetime(value) - datetime.now(UTC)).total_seconds()
    except (ValueError, TypeError):
        return None


def join_surrogates(text: str) -> str:
    """Rejoins surrogate pairs, which a stream can split over two chunks, and drops any half that is left alone."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "ignore")


def _call_piece(call: _Call) -> dict[str, Any]:
    function = call.function or _Function()
    given = function.arguments  # Some servers send the object, not its JSON.
    arguments = json.dumps(given) if isinstance(given, dict) else given
    call_id = join_surrogates(str(call.id or ""))
    piece = {"id": call_id, "function": {"name": function.name, "arguments": arguments}}
    return piece | call.model_dump(include={"index", "extra_content"}, exclude_none=True)


def _content_text(content: object, kind: str) -> str:
    """Joins the content of one kind. Mistral sends a list of `text` and `thinking` parts, the latter nested."""
    if not isinstance(content, list):
        return content if isinstance(content, str) and kind == "text" else ""
    return "".join(_content_text(part.get(kind), "text") for part in content if isinstance(part, dict))


def parse_chunk(text: str) -> Chunk:
    """Parses one frame of a stream, or the whole answer of a server that won't stream."""
    malformed = ModelError("The model server sent something that is not a chat completion. Check base_url.")
    try:
        document = _unwrapped(json.loads(text))
    except (ValueError, RecursionError):
        raise malformed from None
    if isinstance(document, dict) and (document.get("error") or document.get("object") == "error"):
        raise ServerRefusal(200, text)
    try:
        frame = _Frame.model_validate(document)
    except ValidationError:
        raise malformed from None
    choice = frame.choices[0] if frame.choices else _Choice()
    delta = choice.delta or choice.message or _Delta()
    if not isinstance(delta.content, str | list | None):
        raise malformed
    if choice.finish_reason == "error":
        raise ServerRefusal(200, "the reply ended in an error")
    return Chunk(
        text=_content_text(delta.content, "text") or delta.refusal or "",
        reasoning=delta.reasoning_content or delta.reasoning or _content_text(delta.content, "thinking"),
        finish=None if choice.finish_reason is None else join_surrogates(choice.finish_reason),
        usage=frame.usage,
        is_prompt_progress=frame.prompt_progress is not None,
        tool_calls=[_call_piece(call) for call in delta.tool_calls or ()],
    )


def _is_json(text: str) -> bool:
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return True


def _starts_new_call(piece: dict[str, Any], call: dict[str, Any]) -> bool:
    """Whether a piece begins a new call. Gemini gives parallel calls one index, and a whole answer has none."""
    if not (piece["function"]["name"] and call["function"]["name"]):
        return False
    has_other_id = piece["id"] not in ("", call["id"])
    return "index" not in piece or has_other_id or _is_json(call["function"]["arguments"])


def assemble_tool_calls(pieces: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Assembles whole tool calls from the pieces that a stream sends."""
    calls, by_index = list[dict[str, Any]](), dict[object, dict[str, Any]]()
    for piece in pieces:
        call = by_index.get(piece.get("index"))
        if call is None or _starts_new_call(piece, call):
            call = {"id": f"call_{len(calls)}", "type": "function", "function": {"name": "", "arguments": ""}}
            calls.append(call)
            by_index[piece.get("index")] = call
        call |= {key: piece[key] for key in ("id", "extra_content") if piece.get(key)}
        for key in ("name", "arguments"):
            call["function"][key] += piece["function"][key] or ""
    for call in calls:
        call["function"] = {key: join_surrogates(text) for key, text in call["function"].items()}
    return calls


def parse_event_line(line: str) -> Chunk | None:
    """Parses one line of server-sent events. Returns None if it has no data."""
    field, _, value = line.partition(":")
    if field == "error":
        raise ServerRefusal(200, value)
    if field != "data" or value.strip() in ("", "[DONE]"):
        return None
    return parse_chunk(value)
