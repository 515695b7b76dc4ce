"""These routes retry, edit and take back an exchange. `{turn}` is always the id of a user's message."""

import asyncio
from collections.abc import Callable
from typing import Annotated, TypeVar

from fastapi import APIRouter, Depends, Request
from pydantic import BaseModel, Field, StringConstraints
from sqlalchemy import Connection

from clankad.api.auth import CompanionDep, ScopeCheck, needs
from clankad.api.chat import Hint, MessageText
from clankad.api.common_models import Id, PathId, RequestBody
from clankad.api.disconnects import watch_disconnect
from clankad.api.turns import PastExchange, as_exchange
from clankad.companion.companion import Companion
from clankad.conversation import editing, past_exchanges, retrying
from clankad.conversation.pipeline import Reply, chat_lock
from clankad.errors import ModelError
from clankad.intake.gate import MAX_MESSAGE
from clankad.memory.transcript import Turn

T = TypeVar("T")
router = APIRouter(prefix="/v1/companions/{id}/turns/{turn}", tags=["chat"])
# A route that answers with an exchange of the transcript needs both scopes.
_CHAT_AND_READ = needs("chat", security=[{"bearer": ["chat", "read"]}])
_CHAT_AND_READ["dependencies"].insert(0, Depends(ScopeCheck("read")))


class Choice(RequestBody):
    reply: Id = Field(description="An id from the exchange's `alternatives`.")


class EditedReply(RequestBody):
    text: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_MESSAGE)]


class ChangedExchange(PastExchange):
    notices: list[str]


class TakenBack(BaseModel):
    write: int = Field(description="Its entry in the log, which `undo` takes.")


async def _apply_change(companion: Companion, turn: int, change: Callable[[Connection], T]) -> T:
    """Change an exchange once any running reply in its chat is done."""
    message = await companion.vault.read(editing.editable_message, turn)
    async with chat_lock(companion, message.conversation):
        return await companion.write_and_cancel_jobs(change)


async def _read_exchange(companion: Companion, message: Turn, notices: list[str]) -> ChangedExchange:
    [past] = await companion.vault.read(past_exchanges.of_messages, [message])
    return ChangedExchange(**dict(as_exchange(past)), notices=notices)


@router.post("/regenerate", summary="Ask again for the newest reply", **needs("chat", fails=[ModelError]))
async def regenerate(
    request: Request, companion: CompanionDep, turn: PathId, body: Hint | None = None
) -> Reply:
    hint = body.hint if body else None
    with watch_disconnect(request, asyncio.Event()) as gone:
        return await retrying.regenerate(companion, turn, hint or "", stop=gone)


@router.post("/continue", summary="Have the newest reply go on", **needs("chat", fails=[ModelError]))
async def continue_reply(request: Request, companion: CompanionDep, turn: PathId) -> Reply:
    with watch_disconnect(request, asyncio.Event()) as gone:
        return await retrying.regenerate(companion, turn, stop=gone, continuing=True)


@router.post(
    "/edit", summary="Replace a message, and get the reply to it", **needs("chat", fails=[ModelError])
)
async def edit_message(request: Request, companion: CompanionDep, turn: PathId, body: MessageText) -> Reply:
    with watch_disconnect(request, asyncio.Event()) as gone:
        return await retrying.edit(companion, turn, body.as_incoming(), stop=gone)


@router.post("/choose", summary="Choose one of a message's replies", **_CHAT_AND_READ)
async def choose_reply(companion: CompanionDep, turn: PathId, body: Choice) -> ChangedExchange:
    clock = companion.shared.clock
    message = await _apply_change(companion, turn, lambda db: editing.choose(db, turn, body.reply, clock()))
    return await _read_exchange(companion, message, [])


@router.post("/edit-reply", summary="Reword the reply to a message", **_CHAT_AND_READ)
async def edit_reply(companion: CompanionDep, turn: PathId, body: EditedReply) -> ChangedExchange:
    text, name = await asyncio.to_thread(companion.redact, body.text), companion.soul.config.name
    message, notices = await _apply_change(
        companion, turn, lambda db: editing.edit_reply(db, turn, text, name, companion.shared.clock())
    )
    return await _read_exchange(companion, message, notices)


@router.post(
    "/take-back", summary="Take back a message, its reply and what was kept of them", **needs("chat")
)
async def take_back(companion: CompanionDep, turn: PathId) -> TakenBack:
    clock = companion.shared.clock
    entry = await _apply_change(companion, turn, lambda db: editing.take_back(db, turn, clock()))
    return TakenBack(write=entry)
