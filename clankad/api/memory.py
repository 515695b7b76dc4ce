"""Looking at, and adding to, what a companion remembers."""

from datetime import datetime
from typing import Annotated, Literal

from fastapi import APIRouter, Path, Query
from pydantic import BaseModel, Field, StringConstraints, model_validator
from sqlalchemy import Connection

from clankad.api.auth import TheCompanion, needs
from clankad.api.shapes import LARGEST_ID, Body, Page, Paging, UtcOffset
from clankad.clock import in_offset
from clankad.intake.gate import MAX_MESSAGE
from clankad.memory import memories, transcript
from clankad.memory.memories import BELIEF_KINDS, OPEN_KINDS, Kind, Level, Memory
from clankad.memory.transcript import Role, Turn
from clankad.mind import correcting
from clankad.mind.owner import Remembered, remember
from clankad.recall import why
from clankad.recall.search import Hit

router = APIRouter(prefix="/v1/companions/{id}", tags=["memory"])
NEAR_MISSES = 10
OwnWords = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=2000)]
MemoryId = Annotated[int, Path(ge=1, le=LARGEST_ID)]


class TurnItem(BaseModel):
    id: int
    conversation: str
    role: Role
    speaker: str | None
    text: str
    at: datetime | None
    stopped: bool
    dreamt: bool
    muted: bool = Field(description="It was rolled back, so it is listed but never recalled.")


class NewMemory(Body):
    text: OwnWords
    kind: Literal["fact", "preference", "promise", "thread"] = "fact"
    lasting: bool | None = Field(None, description="Keep it always in view. By default the wording decides.")
    level: Level = "normal"


class Edit(Body):
    text: OwnWords | None = None
    level: Level | None = None

    @model_validator(mode="after")
    def _changes_something(self) -> "Edit":
        if not (self.text or self.level):
            raise ValueError("give a text, a level or both")
        return self


class RecallQuery(Body):
    query: str = Field(max_length=MAX_MESSAGE)
    limit: int | None = Field(None, ge=1, le=1000)
    all: bool = Field(False, description="Also give what just missed.")
    utc_offset: UtcOffset = None


class Recalled(BaseModel):
    id: int
    source: Literal["memory", "turn"]
    kind: Kind | Role
    text: str
    at: datetime | None
    relevance: float
    score: float = Field(description="The relevance times every factor.")
    factors: dict[str, float]
    parts: dict[str, float] = Field(description="What the relevance is made of.")
    missed: str | None = Field(description="Why it would not be shown.")


class Why(BaseModel):
    standing: list[Memory]
    recalled: list[Recalled]


def _turn(turn: Turn) -> TurnItem:
    return TurnItem.model_validate(turn, from_attributes=True)


def _recalled(hit: Hit) -> Recalled:
    item = hit.item
    return Recalled(
        id=item.id,
        source=hit.source,
        kind=item.kind if isinstance(item, Memory) else item.role,
        text=item.text,
        at=hit.at,
        relevance=hit.relevance,
        score=hit.score,
        factors=hit.factors,
        parts=hit.parts,
        missed=hit.missed,
    )


@router.get("/turns", summary="List the transcript", **needs("read"))
async def list_turns(
    companion: TheCompanion,
    paging: Paging,
    conversation: Annotated[str | None, Query(max_length=300)] = None,
    order: Literal["oldest", "newest"] = "oldest",
) -> Page[TurnItem]:
    def read(db: Connection) -> list[Turn]:
        only = transcript.require(db, conversation).id if conversation else None
        return transcript.page(db, only, paging.after, paging.fetch, order == "newest")

    return paging.page(await companion.vault.read(read), _turn)


@router.get(
    "/turns/{turn}/recalled", summary="Show what was recalled for a message or its reply", **needs("read")
)
async def explain_turn(companion: TheCompanion, turn: Annotated[int, Path(ge=1, le=LARGEST_ID)]) -> Why:
    shown = await companion.vault.read(why.behind, turn)
    return Why(standing=shown.standing, recalled=list(map(_recalled, shown.recalled)))


@router.get("/memories", summary="List memories, newest first", **needs("read"))
async def list_memories(
    companion: TheCompanion,
    paging: Paging,
    kind: Annotated[Kind | None, Query(description="Episodes are listed only when asked for.")] = None,
    history: Annotated[bool, Query(description="Include what has ended.")] = False,
) -> Page[Memory]:
    kinds = [kind] if kind else [*BELIEF_KINDS, *OPEN_KINDS]
    return paging.page(await companion.vault.read(memories.page, kinds, history, paging.after, paging.fetch))


@router.post("/memories", summary="Add a memory in the owner's own words", status_code=201, **needs("write"))
async def add_memory(companion: TheCompanion, memory: NewMemory) -> Remembered:
    return await remember(companion, memory.text, memory.kind, memory.lasting, memory.level)


@router.get("/memories/{memory}", summary="Show a memory with its sources and its history", **needs("read"))
async def show_memory(companion: TheCompanion, memory: MemoryId) -> correcting.Story:
    return await companion.vault.read(correcting.story, memory)


@router.patch("/memories/{memory}", summary="Reword a memory, or set its level", **needs("doctor"))
async def edit_memory(companion: TheCompanion, memory: MemoryId, body: Edit) -> Remembered:
    return await correcting.edit(companion, memory, body.text, body.level)


@router.post("/memories/{memory}/pin", summary="Make a memory seared", **needs("doctor"))
async def pin_memory(companion: TheCompanion, memory: MemoryId) -> Memory:
    return await correcting.pin_memory(companion, memory)


@router.post(
    "/memories/{memory}/retire", summary="Keep a memory and its sources out of recall", **needs("doctor")
)
async def retire_memory(companion: TheCompanion, memory: MemoryId) -> Memory:
    return await correcting.retire(companion, memory)


@router.post("/recall", summary="Show what a message would bring to mind", **needs("chat"))
async def recall(companion: TheCompanion, body: RecallQuery) -> Page[Recalled]:
    hits = await companion.recall(
        body.query, body.limit, in_offset(companion.shared.clock(), body.utc_offset)
    )
    missed = [hit for hit in hits if hit.missed][: NEAR_MISSES * body.all]
    return Page(items=[_recalled(hit) for hit in [hit for hit in hits if not hit.missed] + missed])
