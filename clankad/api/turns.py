"""These routes read the transcript, and show what was recalled for each reply."""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field
from sqlalchemy import Connection

from clankad.api.auth import CompanionDep, needs
from clankad.api.common_models import MAX_ID, Order, Page, Paging, PathId
from clankad.api.recall import Recalled, as_recalled
from clankad.conversation import past_exchanges
from clankad.memory import chats, transcript
from clankad.memory.memories import Memory
from clankad.memory.reminders import Reminder
from clankad.memory.transcript import Turn
from clankad.memory.tree import Alternative
from clankad.recall import shown_log

router = APIRouter(prefix="/v1/companions/{id}", tags=["transcript"])
AnyChatName = Annotated[str | None, Query(max_length=300, description="Any name of the chat.")]
TurnCount = Annotated[int, Query(ge=0, le=500)]


class Why(BaseModel):
    standing: list[Memory]
    recalled: list[Recalled]


class PastExchange(BaseModel):
    message: Turn
    reply: Turn | None
    recalled: list[Recalled]
    changed: list[int] = Field(description="The recalled memories whose text or status has changed since.")
    standing_count: int = Field(description="How many lines of the cards were in view too.")
    kept: list[past_exchanges.Kept]
    reflecting: bool = Field(description="It has yet to decide what to keep.")
    error: str | None = Field(description="Why that is held up.")
    alternatives: list[Alternative] = Field(description="Every try at the reply, oldest first.")
    caption: str | None = Field(description="What the model saw in the message's picture.")
    reminders: list[Reminder] = Field(
        description="Those that the message asked for, as they were understood."
    )
    remarks: list[str] = Field(description="What it could not do of what the message asked, or did unasked.")
    earlier_replies: list[Turn] = Field(
        description="In a group chat, those of the characters who answered first."
    )


def as_exchange(past: past_exchanges.ExchangeRecord) -> PastExchange:
    recalled = list(map(as_recalled, past.shown.recalled))
    return PastExchange(**vars(past), recalled=recalled, standing_count=len(past.shown.standing))


@router.get("/turns", summary="List the transcript", **needs("read"))
async def list_turns(
    companion: CompanionDep,
    paging: Paging,
    conversation: Annotated[str | None, Query(max_length=300)] = None,
    order: Order = "oldest",
) -> Page[Turn]:
    def read(db: Connection) -> list[Turn]:
        conversation_id = chats.require(db, conversation).id if conversation else None
        return transcript.page(db, conversation_id, paging.after, paging.fetch_limit, order == "newest")

    return paging.page(await companion.vault.read(read))


@router.get("/turns/{turn}/around", summary="Show a turn of any store in its conversation", **needs("read"))
async def list_around(
    companion: CompanionDep, turn: PathId, earlier: TurnCount = 10, later: TurnCount = 10
) -> Page[Turn]:
    def read(db: Connection) -> list[Turn]:
        middle = transcript.require_turn(db, turn, muted_too=True)
        before, after = transcript.neighbours(db, middle, earlier, later, as_listed=True)
        return [*before, middle, *after]

    return Page(items=await companion.vault.read(read))


@router.get(
    "/turns/{turn}/recalled", summary="Show what was recalled for a message or its reply", **needs("read")
)
async def explain_turn(companion: CompanionDep, turn: PathId) -> Why:
    shown = await companion.vault.read(shown_log.for_exchange, turn)
    return Why(standing=shown.standing, recalled=list(map(as_recalled, shown.recalled)))


@router.get(
    "/exchanges",
    summary="List a chat's exchanges, newest first, with what each recalled and kept",
    **needs("read"),
)
async def list_exchanges(
    companion: CompanionDep,
    paging: Paging,
    conversation: AnyChatName = None,
    at: Annotated[
        int | None, Query(ge=1, lt=MAX_ID, description="Start near this turn, not at the end.")
    ] = None,
    later: Annotated[
        int, Query(ge=0, le=100_000, description="With `at`, how many later exchanges come first.")
    ] = 0,
) -> Page[PastExchange]:
    def read(db: Connection) -> list[past_exchanges.ExchangeRecord]:
        after = paging.after
        if at and after is None:
            after = past_exchanges.cursor_for(db, conversation, at, later)
        return past_exchanges.page(db, conversation, after, paging.fetch_limit)

    return paging.page(await companion.vault.read(read), as_exchange)
