"""Serves an OpenAI-compatible endpoint, on which each companion is a model."""

import asyncio
import json
import secrets
from collections.abc import AsyncIterator, Callable, Coroutine
from dataclasses import asdict
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Header, Request
from fastapi.responses import JSONResponse, Response, StreamingResponse
from pydantic import BaseModel, ConfigDict, Field

from clankad.api.auth import DaemonDep, GrantDep, ScopeCheck, companion_id_for, needs
from clankad.api.disconnects import watch_disconnect
from clankad.api.error_responses import as_openai_error, as_problem
from clankad.api.middleware import LARGE_BODY_LIMIT
from clankad.api.tokens import Grant
from clankad.companion.companion import Companion
from clankad.conversation.apps import app_request
from clankad.conversation.apps.model_call import AppReply, ModelCall
from clankad.conversation.apps.relay import Relay
from clankad.daemon import Daemon
from clankad.errors import ModelError

router = APIRouter(prefix="/v1", tags=["OpenAI"])
INCOGNITO_SUFFIX, ROLEPLAY_SUFFIX = SUFFIXES = ":incognito", ":roleplay"
# The model alone, for a program that makes companions and so has none to talk through.
PLAIN_MODEL = "clanka:plain"
_FORWARDED_OPTIONS = frozenset(
    """top_p top_k top_a min_p typical_p frequency_penalty presence_penalty repetition_penalty repeat_penalty seed stop
    logit_bias tools tool_choice parallel_tool_calls response_format reasoning_effort""".split()
)
_running_replies: set[asyncio.Task[Any]] = set()  # Each is finished and stored even if its client has gone.
ChatId = Annotated[str, Header(max_length=190, description="The app's id for the chat.")]


class Function(BaseModel):
    name: str
    arguments: str = ""


class ToolCall(BaseModel):
    id: str
    type: str = "function"
    function: Function
    extra_content: dict[str, Any] | None = None


class AppMessage(BaseModel):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: str | list[dict[str, Any]] | None = None
    tool_calls: list[ToolCall] | None = None
    tool_call_id: str | None = None


class Completion(BaseModel):
    model_config = ConfigDict(extra="allow")

    model: str = Field(
        max_length=300,
        description=f"A companion's name or id. With `{INCOGNITO_SUFFIX}` nothing is recorded, and with "
        f"`{ROLEPLAY_SUFFIX}` each chat is a role-play of its own.",
    )
    messages: list[AppMessage] = Field(min_length=1, max_length=20_000)
    stream: bool | None = None
    max_tokens: int | None = Field(None, le=10_000_000)
    max_completion_tokens: int | None = Field(None, le=10_000_000)
    temperature: float | None = Field(None, ge=0, le=100)
    stream_options: dict[str, Any] | None = None

    def as_model_call(self, kind: str, doctor_token: str | None, show: Callable[[str], None]) -> ModelCall:
        messages = [
            dict(each)
            | {"tool_calls": [call.model_dump(exclude_none=True) for call in each.tool_calls or []]}
            for each in self.messages
        ]
        extra = (self.model_extra or {}).items()
        options = {key: value for key, value in extra if key in _FORWARDED_OPTIONS and value is not None}
        return ModelCall(
            app_request.parse(messages, kind, bool(self.stream), doctor_token),
            max(self.max_completion_tokens or self.max_tokens or 0, 0) or None,
            self.temperature,
            app_request.redact_json(options, doctor_token),
            show if self.stream else lambda _: None,
        )


class AppChoice(BaseModel):
    index: int
    message: AppMessage
    finish_reason: str


class Completed(BaseModel):
    """The whole reply. With `stream`, `chat.completion.chunk` events are sent instead, and then `[DONE]`."""

    id: str
    object: Literal["chat.completion"]
    created: int
    model: str
    choices: list[AppChoice]
    notices: list[str]
    usage: dict[str, int] | None = Field(None, description="Only if the model's server counted.")


class AppModel(BaseModel):
    id: str
    object: Literal["model"] = "model"
    created: int = 0
    owned_by: str = "clanka"


class AppModels(BaseModel):
    object: Literal["list"] = "list"
    data: list[AppModel]


@router.get("/models", summary="List the companions as models", **needs("chat", "create"))
async def list_models(daemon: DaemonDep, grant: GrantDep) -> AppModels:
    if "chat" not in grant.scopes:
        return AppModels(data=[AppModel(id=PLAIN_MODEL)])
    listed = daemon.registry.listed()
    names = [each.name.casefold() for each in listed]
    ids = [
        each.name if names.count(each.name.casefold()) == 1 else each.id
        for each in listed
        if grant.companion in (None, each.id) and not each.archived
    ]
    return AppModels(data=[AppModel(id=name + ending) for name in ids for ending in ("", *SUFFIXES)])


async def _companion_for(model: str, daemon: Daemon, grant: Grant) -> Companion | None:
    await ScopeCheck("create" if model == PLAIN_MODEL else "chat")(grant)
    if model == PLAIN_MODEL:
        return None
    name = model.rpartition(":")[0] if model.lower().endswith(SUFFIXES) else model
    return await daemon.registry.get(companion_id_for(name, daemon, grant))


@router.get("/models/{model:path}", summary="Show one companion as a model", **needs("chat", "create"))
async def show_model(daemon: DaemonDep, grant: GrantDep, model: str) -> AppModel:
    await _companion_for(model, daemon, grant)
    return AppModel(id=model)


def _message(relayed: AppReply) -> dict[str, Any]:
    if relayed.tool_calls:
        return {"role": "assistant", "content": relayed.text or None, "tool_calls": relayed.tool_calls}
    return {"role": "assistant", "content": relayed.text or ""}


def _finish_reason(relayed: AppReply) -> str:
    if relayed.tool_calls:
        return "tool_calls"
    return "stop" if relayed.finish == "stopped" else relayed.finish


def _usage(relayed: AppReply) -> dict[str, Any]:
    """Return the `usage` field, or nothing unless the model's server gave all the counts."""
    counts = asdict(relayed.usage) if relayed.usage else {}
    if not counts or None in counts.values():
        return {}
    return {"usage": counts | {"total_tokens": sum(counts.values())}}


async def _stream_events(
    common: dict[str, Any],
    first: str | None,
    texts: asyncio.Queue[str | None],
    task: asyncio.Task[AppReply],
    include_usage: bool,
) -> AsyncIterator[str]:
    def event(delta: dict[str, Any], finish: str | None = None, **more: object) -> str:
        choice = {"index": 0, "delta": delta, "finish_reason": finish}
        chunk = common | {"object": "chat.completion.chunk", "choices": [choice]} | more
        return f"data: {json.dumps(chunk)}\n\n"

    yield event({"role": "assistant", "content": ""})
    sent, text = "", first
    while text is not None:
        if text and text != sent:
            # What proves to have been reasoning can't be taken back, so the reply starts afresh below it.
            yield event({"content": text.removeprefix(sent) if text.startswith(sent) else f"\n\n{text}"})
            sent = text
        text = await texts.get()
    if isinstance(error := task.exception(), Exception):
        yield f"data: {json.dumps(as_openai_error(as_problem(error)))}\n\n"
        return
    relayed = task.result()
    if relayed.text and not sent:
        yield event({"content": relayed.text})
    if relayed.tool_calls:
        calls = [{"index": index, **call} for index, call in enumerate(relayed.tool_calls)]
        yield event({"tool_calls": calls})
    yield event({}, _finish_reason(relayed), notices=relayed.notices)
    if include_usage and (usage := _usage(relayed)):
        yield event({}, choices=[], **usage)
    yield "data: [DONE]\n\n"


def _start(
    work: Coroutine[None, None, AppReply], stop: asyncio.Event, request: Request
) -> asyncio.Task[AppReply]:
    async def watched() -> AppReply:
        with watch_disconnect(request, stop):
            return await work

    task = asyncio.create_task(watched())
    _running_replies.add(task)
    task.add_done_callback(_running_replies.discard)
    return task


_EVENT = {"type": "object", "properties": {"data": {"type": "string"}}, "required": ["data"]}
_STREAMED = {"200": {"content": {"text/event-stream": {"schema": _EVENT}}}}


@router.post(
    "/chat/completions",
    summary="Talk, as OpenAI's API has it",
    response_model=Completed,
    **needs("chat", "create", fails=[ModelError], responses=_STREAMED, **LARGE_BODY_LIMIT),
)
async def complete_chat(
    request: Request,
    daemon: DaemonDep,
    grant: GrantDep,
    body: Completion,
    x_clanka_chat: ChatId = "",
    x_openwebui_chat_id: ChatId = "",
    x_clanka_type: Annotated[
        str, Header(description="Any but normal, swipe, regenerate and continue leaves no trace.")
    ] = "",
) -> Response:
    companion = await _companion_for(body.model, daemon, grant)
    texts = asyncio.Queue[str | None]()  # Each item is the whole reply so far. None ends it.
    doctor_token = companion.soul.config.doctor_token if companion else None
    call = await asyncio.to_thread(body.as_model_call, x_clanka_type, doctor_token, texts.put_nowait)
    if companion:
        chat = x_clanka_chat or x_openwebui_chat_id
        chat_name = f"app-{companion.redact(chat)}" if chat else None
        incognito, is_roleplay = map(body.model.lower().endswith, SUFFIXES)
        work = Relay(companion, daemon.host_exchanges, call, chat_name, incognito, is_roleplay).run()
    else:
        work = call.without_companion(daemon.shared.model_queue, daemon.registry.redact)
    task = _start(work, call.stop, request)
    task.add_done_callback(lambda _: texts.put_nowait(None))
    created = int(daemon.shared.clock().timestamp())
    common = {"id": f"chatcmpl-{secrets.token_hex(12)}", "created": created, "model": body.model}
    # Until the first word, a failure can still have its own HTTP status.
    while (first := await texts.get()) == "":
        pass
    if first is None:
        relayed = task.result()
        if not body.stream:
            choice = {"index": 0, "message": _message(relayed), "finish_reason": _finish_reason(relayed)}
            completion = {"object": "chat.completion", "choices": [choice], "notices": relayed.notices}
            return JSONResponse(common | completion | _usage(relayed))
    include_usage = bool((body.stream_options or {}).get("include_usage"))
    events = _stream_events(common, first, texts, task, include_usage)
    return StreamingResponse(events, media_type="text/event-stream")
