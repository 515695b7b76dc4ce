"""These routes send a message over REST, and end a conversation or a dream."""

import asyncio
from dataclasses import replace

from fastapi import APIRouter, Request
from pydantic import Field

from clankad.api.auth import CompanionDep, DaemonDep, needs
from clankad.api.common_models import ChatName, RequestBody, RoleplayName, TimeZone, UtcOffset, WhichChat
from clankad.api.disconnects import watch_disconnect
from clankad.companion.companion import Companion
from clankad.conversation.exchange import IncomingMessage
from clankad.conversation.pipeline import Reply, answer_message
from clankad.conversation.read_ahead import Prepared, prepare
from clankad.errors import ModelError, NotFound
from clankad.intake.gate import MAX_MESSAGE
from clankad.jobs.sleep_requests import DreamLeft, Slept, put_to_sleep, quit_dream

router = APIRouter(prefix="/v1/companions/{id}", tags=["chat"])


class MessageText(RequestBody):
    text: str = Field(min_length=1, max_length=MAX_MESSAGE)
    utc_offset: UtcOffset = None
    time_zone: TimeZone = None

    def as_incoming(self) -> IncomingMessage:
        return IncomingMessage(self.text, utc_offset=self.utc_offset, time_zone=self.time_zone)


class ChatMessage(MessageText):
    conversation: ChatName = None
    budget: int | None = Field(None, ge=0, le=10_000_000, description="Estimated tokens of memory context.")
    roleplay: RoleplayName = None

    def as_incoming(self) -> IncomingMessage:
        return replace(
            super().as_incoming(), conversation=self.conversation, budget=self.budget, roleplay=self.roleplay
        )


class NewMessage(ChatMessage):
    picture: str | None = Field(None, max_length=100, description="From `POST .../pictures`.")

    def as_incoming_with_picture(self, companion: Companion) -> IncomingMessage:
        if self.picture and self.picture not in companion.uploaded_pictures:
            raise NotFound("That picture is no longer held, so the message was not stored. Attach it again.")
        return replace(self.as_incoming(), picture=companion.uploaded_pictures.get(self.picture or ""))


class Hint(RequestBody):
    hint: str | None = Field(None, max_length=1000, description='Such as "shorter". It is not stored.')


class Bedtime(WhichChat):
    wait: bool = Field(True, description="Wait up to five minutes for the episode.")


@router.post(
    "/messages", summary="Say something and get the whole reply", **needs("chat", fails=[ModelError])
)
async def send_message(request: Request, companion: CompanionDep, message: NewMessage) -> Reply:
    with watch_disconnect(request, asyncio.Event()) as gone:
        return await answer_message(companion, message.as_incoming_with_picture(companion), stop=gone)


@router.post("/prepare", summary="Check that a chat can start, and load what it needs", **needs("chat"))
async def prepare_chat(companion: CompanionDep, body: WhichChat | None = None) -> Prepared:
    return await prepare(companion, body.conversation if body else None)


@router.post("/sleep", summary="End a conversation and sleep on it, or wake from a dream", **needs("chat"))
async def sleep(companion: CompanionDep, daemon: DaemonDep, body: Bedtime | None = None) -> Slept:
    body = body or Bedtime()
    return await put_to_sleep(daemon.worker, companion, body.conversation, body.wait)


@router.post("/dream/quit", summary="Leave a dream, keeping nothing of it", **needs("chat"))
async def leave_dream(companion: CompanionDep, body: WhichChat | None = None) -> DreamLeft:
    return await quit_dream(companion, body.conversation if body else None)
