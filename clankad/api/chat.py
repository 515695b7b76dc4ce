"""Talking: over REST, and streamed over a WebSocket."""

import asyncio
from collections import deque
from contextlib import suppress
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Request, WebSocket
from pydantic import BaseModel, Field, TypeAdapter, ValidationError
from starlette.websockets import WebSocketDisconnect

from clankad.api.auth import PAGE_PROTOCOL, Needs, TheCompanion, TheDaemon, TheTokens, caller, needs
from clankad.api.disconnects import watch_disconnect
from clankad.api.problems import Problem, invalid, problem
from clankad.api.shapes import Body, ChatName, UtcOffset, WhichChat
from clankad.conversation.exchange import Said
from clankad.conversation.prepare import Prepared, prepare
from clankad.conversation.talk import Reply, talk
from clankad.errors import Busy, ModelError
from clankad.intake.gate import MAX_MESSAGE
from clankad.jobs.bedtime import DreamLeft, Slept, put_to_sleep, quit_dream

router = APIRouter(prefix="/v1/companions/{id}", tags=["chat"])
WAITING_MESSAGES, UNSENT_FRAMES = 16, 2000


class NewMessage(Body):
    text: str = Field(min_length=1, max_length=MAX_MESSAGE)
    conversation: ChatName = None
    budget: int | None = Field(None, ge=0, le=10_000_000, description="Estimated tokens of memory context.")
    utc_offset: UtcOffset = None

    def said(self) -> Said:
        return Said(self.text, self.conversation, self.budget, self.utc_offset)


class Bedtime(WhichChat):
    wait: bool = Field(True, description="Wait up to five minutes for the episode.")


class MessageFrame(NewMessage):
    type: Literal["message"]


class StopFrame(Body):
    """Ends the reply under way. What was shown of it is kept."""

    type: Literal["stop"]


class DeltaFrame(BaseModel):
    type: Literal["delta"] = "delta"
    text: str


class ResetFrame(BaseModel):
    """Discard this reply's deltas so far: they turned out to be the model's reasoning."""

    type: Literal["reset"] = "reset"


class DoneFrame(Reply):
    """The reply and its reflection job are stored."""

    type: Literal["done"] = "done"


class ErrorFrame(Problem):
    type: Literal["error"] = "error"


ServerFrame = DeltaFrame | ResetFrame | DoneFrame | ErrorFrame
CLIENT_FRAMES: TypeAdapter[MessageFrame | StopFrame] = TypeAdapter(
    Annotated[MessageFrame | StopFrame, Field(discriminator="type")]
)


@router.post(
    "/messages", summary="Say something and get the whole reply", **needs("chat", fails=[ModelError])
)
async def send_message(request: Request, companion: TheCompanion, message: NewMessage) -> Reply:
    with watch_disconnect(request, asyncio.Event()) as gone:
        return await talk(companion, message.said(), stop=gone)


@router.post("/prepare", summary="Check that a chat can start, and load what it needs", **needs("chat"))
async def prepare_chat(companion: TheCompanion, body: WhichChat | None = None) -> Prepared:
    return await prepare(companion, body.conversation if body else None)


@router.post("/sleep", summary="End a conversation and sleep on it, or wake from a dream", **needs("chat"))
async def sleep(companion: TheCompanion, daemon: TheDaemon, body: Bedtime | None = None) -> Slept:
    body = body or Bedtime()
    return await put_to_sleep(daemon.worker, companion, body.conversation, body.wait)


@router.post("/dream/quit", summary="Leave a dream, keeping nothing of it", **needs("chat"))
async def leave_dream(companion: TheCompanion, body: WhichChat | None = None) -> DreamLeft:
    return await quit_dream(companion, body.conversation if body else None)


class _Line:
    """One socket. It keeps listening while it answers, so that `stop` and a hang-up are heard."""

    def __init__(self, socket: WebSocket) -> None:
        self._socket = socket
        self._stops: deque[asyncio.Event] = deque()  # One for each unanswered message, oldest first.
        self._shown = ""
        self.inbox: asyncio.Queue[tuple[MessageFrame, asyncio.Event] | None] = asyncio.Queue()
        self.outbox: asyncio.Queue[ServerFrame] = asyncio.Queue()

    def fail(self, error: Exception) -> None:
        self.outbox.put_nowait(ErrorFrame(**problem(error).model_dump()))

    def show(self, text: str) -> None:
        if not text.startswith(self._shown):
            self.outbox.put_nowait(ResetFrame())
            self._shown = ""
        if new := text[len(self._shown) :]:
            self.outbox.put_nowait(DeltaFrame(text=new))
        self._shown = text

    def end_reply(self) -> None:
        self._shown = ""
        self._stops.popleft()

    async def listen(self) -> None:
        while (event := await self._socket.receive())["type"] != "websocket.disconnect":
            await asyncio.sleep(0)  # A flood of frames must leave the other tasks their turns.
            if self.outbox.qsize() > UNSENT_FRAMES:  # It sends, and never reads.
                break
            try:
                frame = CLIENT_FRAMES.validate_json(event.get("text") or event.get("bytes") or "")
            except ValidationError as error:
                self.fail(invalid(error.errors(include_input=False)))
                continue
            if isinstance(frame, StopFrame):
                if self._stops:
                    self._stops[0].set()
            elif self.inbox.qsize() >= WAITING_MESSAGES:
                self.fail(Busy("Too many messages are waiting. Wait for `done`, then send this one again."))
            else:
                self._stops.append(asyncio.Event())
                self.inbox.put_nowait((frame, self._stops[-1]))
        for stop in self._stops:  # Messages still waiting are stored, unanswered.
            stop.set()
        self.inbox.put_nowait(None)

    async def speak(self) -> None:
        with suppress(WebSocketDisconnect, RuntimeError):
            while True:
                await self._socket.send_text((await self.outbox.get()).model_dump_json())


@router.websocket("/chat", dependencies=[Depends(Needs("chat"))])
async def chat(socket: WebSocket, companion: TheCompanion, daemon: TheDaemon, tokens: TheTokens) -> None:
    await socket.accept(PAGE_PROTOCOL if PAGE_PROTOCOL in socket.scope["subprotocols"] else None)
    line = _Line(socket)
    tasks = [asyncio.create_task(line.listen()), asyncio.create_task(line.speak())]
    try:
        while waiting := await line.inbox.get():
            frame, stop = waiting
            try:
                await caller(socket, tokens)  # It may have been revoked since.
                reply = await talk(await daemon.roster.get(companion.id), frame.said(), line.show, stop)
                line.outbox.put_nowait(DoneFrame(**reply.model_dump()))
            except Exception as error:  # noqa: BLE001 - reported to the client, and logged if unexpected
                line.fail(error)
            line.end_reply()
    finally:
        for task in tasks:
            task.cancel()
