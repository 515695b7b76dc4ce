"""Serves the chat WebSocket, which streams replies and delivers the messages that the companion writes first."""

import asyncio
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, WebSocket
from pydantic import BaseModel, Field, TypeAdapter, ValidationError
from starlette.websockets import WebSocketDisconnect

from clankad.api import auth
from clankad.api.auth import BROWSER_SUBPROTOCOL, CompanionDep, DaemonDep, ScopeCheck, TokensDep
from clankad.api.chat import Hint, MessageText, NewMessage
from clankad.api.common_models import Id, RequestBody
from clankad.api.error_responses import Problem, as_problem, from_validation_errors
from clankad.companion.companion import Companion
from clankad.conversation import retrying
from clankad.conversation.pipeline import Reply, answer_message
from clankad.errors import Busy
from clankad.memory.transcript import Turn

router = APIRouter(prefix="/v1/companions/{id}")
MAX_WAITING_MESSAGES, MAX_UNSENT_FRAMES = 16, 2000


class MessageFrame(NewMessage):
    type: Literal["message"]


class RegenerateFrame(Hint):
    type: Literal["regenerate"]
    turn: Id


class ContinueFrame(RequestBody):
    type: Literal["continue"]
    turn: Id


class EditFrame(MessageText):
    type: Literal["edit"]
    turn: Id


class ListenFrame(RequestBody):
    """Asks for an `unprompted` frame whenever the companion writes first, in any chat."""

    type: Literal["listen"]


class StopFrame(RequestBody):
    """Stops the reply that is being written. What was shown of it is kept."""

    type: Literal["stop"]


class DeltaFrame(BaseModel):
    type: Literal["delta"] = "delta"
    text: str


class ResetFrame(BaseModel):
    """Tells the client to discard this reply's deltas so far, which turned out to be the model's reasoning."""

    type: Literal["reset"] = "reset"


class DoneFrame(Reply):
    """Ends a reply. It is sent once the reply and its reflection job are stored."""

    type: Literal["done"] = "done"


class ErrorFrame(Problem):
    type: Literal["error"] = "error"


class UnpromptedFrame(BaseModel):
    """Delivers a message that the companion wrote first. It is stored already."""

    type: Literal["unprompted"] = "unprompted"
    turn: Turn


ServerFrame = DeltaFrame | ResetFrame | DoneFrame | ErrorFrame | UnpromptedFrame
ReplyRequestFrame = MessageFrame | RegenerateFrame | ContinueFrame | EditFrame  # Each gets a reply.
CLIENT_FRAMES: TypeAdapter[ReplyRequestFrame | StopFrame | ListenFrame] = TypeAdapter(
    Annotated[ReplyRequestFrame | StopFrame | ListenFrame, Field(discriminator="type")]
)


class _ChatConnection:
    """One client's socket. It keeps receiving during a reply, so that it notices `stop` and a disconnect."""

    def __init__(self, socket: WebSocket, on_listen: Callable[[], None]) -> None:
        self._socket, self._on_listen = socket, on_listen
        self._stops: deque[asyncio.Event] = deque()  # One for each unanswered message, oldest first.
        self._sent_text = ""
        self.inbox: asyncio.Queue[tuple[ReplyRequestFrame, asyncio.Event] | None] = asyncio.Queue()
        self.outbox: asyncio.Queue[ServerFrame] = asyncio.Queue()

    def fail(self, error: Exception) -> None:
        self.outbox.put_nowait(ErrorFrame(**as_problem(error).model_dump()))

    def show(self, text: str) -> None:
        """Send what is new in `text`, which is the whole reply so far."""
        if not text.startswith(self._sent_text):
            self.outbox.put_nowait(ResetFrame())
            self._sent_text = ""
        if new := text[len(self._sent_text) :]:
            self.outbox.put_nowait(DeltaFrame(text=new))
        self._sent_text = text

    def end_reply(self) -> None:
        self._sent_text = ""
        self._stops.popleft()

    async def receive_frames(self) -> None:
        while (event := await self._socket.receive())["type"] != "websocket.disconnect":
            await asyncio.sleep(0)  # A flood of frames must not starve the other tasks.
            if self.outbox.qsize() > MAX_UNSENT_FRAMES:  # The client sends, but never reads.
                break
            try:
                frame = CLIENT_FRAMES.validate_json(event.get("text") or event.get("bytes") or "")
            except ValidationError as error:
                self.fail(from_validation_errors(error.errors(include_input=False)))
                continue
            if isinstance(frame, StopFrame):
                if self._stops:
                    self._stops[0].set()
            elif isinstance(frame, ListenFrame):
                self._on_listen()
            elif self.inbox.qsize() >= MAX_WAITING_MESSAGES:
                self.fail(Busy("Too many messages are waiting. Wait for `done`, then send this one again."))
            else:
                self._stops.append(asyncio.Event())
                self.inbox.put_nowait((frame, self._stops[-1]))
        for stop in self._stops:  # Messages still waiting are stored, unanswered.
            stop.set()
        self.inbox.put_nowait(None)

    async def send_frames(self) -> None:
        with suppress(WebSocketDisconnect, RuntimeError):
            while True:
                await self._socket.send_text((await self.outbox.get()).model_dump_json())


async def _reply_to(
    companion: Companion, frame: ReplyRequestFrame, connection: _ChatConnection, stop: asyncio.Event
) -> Reply:
    match frame:
        case MessageFrame():
            message = frame.as_incoming_with_picture(companion)
            return await answer_message(companion, message, connection.show, stop)
        case RegenerateFrame():
            return await retrying.regenerate(companion, frame.turn, frame.hint or "", connection.show, stop)
        case ContinueFrame():
            return await retrying.regenerate(
                companion, frame.turn, "", connection.show, stop, continuing=True
            )
        case EditFrame():
            return await retrying.edit(companion, frame.turn, frame.as_incoming(), connection.show, stop)


@router.websocket("/chat", dependencies=[Depends(ScopeCheck("chat"))])
async def chat(socket: WebSocket, companion: CompanionDep, daemon: DaemonDep, tokens: TokensDep) -> None:
    await socket.accept(BROWSER_SUBPROTOCOL if BROWSER_SUBPROTOCOL in socket.scope["subprotocols"] else None)
    listeners = daemon.shared.listeners[companion.id]

    def send_unprompted(turn: Turn) -> None:
        if tokens.grant_of(auth.request_token(socket)) and connection.outbox.qsize() < MAX_UNSENT_FRAMES:
            connection.outbox.put_nowait(UnpromptedFrame(turn=turn))

    connection = _ChatConnection(socket, lambda: listeners.add(send_unprompted))
    tasks = [asyncio.create_task(connection.receive_frames()), asyncio.create_task(connection.send_frames())]
    try:
        while waiting := await connection.inbox.get():
            frame, stop = waiting
            try:
                await auth.authenticate(socket, tokens)  # It may have been revoked since.
                reply = await _reply_to(await daemon.registry.get(companion.id), frame, connection, stop)
                connection.outbox.put_nowait(DoneFrame(**reply.model_dump()))
            except Exception as error:  # noqa: BLE001 - reported to the client, and logged if unexpected
                connection.fail(error)
            connection.end_reply()
    finally:
        listeners.discard(send_unprompted)
        for task in tasks:
            task.cancel()
