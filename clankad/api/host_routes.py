"""These routes serve a host: a program that calls its own model, and uses Clanka only for memory."""

from dataclasses import replace
from typing import Literal

from fastapi import APIRouter
from pydantic import BaseModel, Field

from clankad.api.auth import CompanionDep, DaemonDep, needs
from clankad.api.chat import ChatMessage
from clankad.api.common_models import Page, PathId, RequestBody, WhichChat
from clankad.conversation.exchange import prefix_of
from clankad.conversation.host_exchanges import Begun
from clankad.conversation.pipeline import Reply
from clankad.intake.gate import MAX_MESSAGE
from clankad.memory.memories import Memory
from clankad.mind.host_quotes import Quote, keep_quoted

router = APIRouter(prefix="/v1/companions/{id}", tags=["hosts"])


class HostsMessage(ChatMessage):
    in_view: int | None = Field(
        None,
        ge=0,
        le=1_000_000,
        description="How many earlier messages the host shows its model. Older ones can be recalled. By default, all.",
    )


class HostsReply(RequestBody):
    reply: str = Field(max_length=MAX_MESSAGE)
    stopped: bool = Field(False, description="The user cut it short.")


class LateReply(WhichChat):
    message: str = Field(max_length=MAX_MESSAGE, description="As it was typed. If empty, whichever waits.")
    reply: str = Field(max_length=MAX_MESSAGE)


class Quoted(WhichChat):
    quote: str = Field(
        min_length=1, max_length=2000, description="The user's words, from the newest message."
    )
    note: str = Field(
        "",
        max_length=2000,
        description="A note on them that makes sense alone. Without one, the quote is kept.",
    )
    kind: Literal["fact", "preference", "promise", "thread"] = "fact"
    lasting: bool = False


class SystemMessage(BaseModel):
    text: str


@router.get("/system-message", summary="Give the persona and the cards, as a system message", **needs("chat"))
async def show_system_message(companion: CompanionDep) -> SystemMessage:
    return SystemMessage(text=(await prefix_of(companion, None, "host", cards=True)).messages[0]["content"])


@router.post("/turns/begin", summary="Store a message, and get the request for its reply", **needs("chat"))
async def begin_turn(companion: CompanionDep, daemon: DaemonDep, message: HostsMessage) -> Begun:
    incoming = replace(message.as_incoming(), in_view=message.in_view)
    return await daemon.host_exchanges.begin(companion, incoming)


@router.post("/turns/{turn}/finish", summary="Store the reply to that message", **needs("chat"))
async def finish_turn(companion: CompanionDep, daemon: DaemonDep, turn: PathId, body: HostsReply) -> Reply:
    return await daemon.host_exchanges.finish(companion, turn, body.reply, body.stopped)


@router.post("/turns/conclude", summary="Store a reply, if its message still lacks one", **needs("chat"))
async def conclude_turn(companion: CompanionDep, daemon: DaemonDep, body: LateReply) -> Reply:
    return await daemon.host_exchanges.conclude(companion, body.conversation, body.message, body.reply)


@router.post(
    "/quotes", summary="Keep something that the user has just said", status_code=201, **needs("chat")
)
async def keep_quote(companion: CompanionDep, body: Quoted) -> Page[Memory]:
    quote = Quote(body.quote, body.note, body.kind, body.lasting)
    return Page(items=await keep_quoted(companion, quote, body.conversation))
