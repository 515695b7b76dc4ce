"""These routes run recall for a query, and score and tune it on the owner's own cases."""

import asyncio
from datetime import datetime
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Request
from pydantic import BaseModel, Field

from clankad.api.auth import CompanionDep, DaemonDep, needs
from clankad.api.common_models import Page, RequestBody, RoleplayName, UtcOffset
from clankad.clock import at_utc_offset
from clankad.companion import recall_cases
from clankad.companion.companion import Companion
from clankad.companion.recall_tuning import evaluate, save_settings, tune
from clankad.companion.shared_world import told_by_others
from clankad.errors import Conflict, WouldReplace
from clankad.intake.gate import MAX_MESSAGE
from clankad.memory import roleplays
from clankad.memory.memories import Kind, Memory
from clankad.memory.transcript import Role
from clankad.recall.cases import Case, read_cases
from clankad.recall.empty_reasons import WhyEmpty, why_empty
from clankad.recall.evaluation import Scores, Tuned, with_changes
from clankad.recall.search import Hit
from clankad.settings import RecallSettings

router = APIRouter(prefix="/v1", tags=["recall"])
NEAR_MISSES = 10
_RECALL = "/companions/{id}/recall"
Changes = Annotated[
    dict[str, Any], Field(default_factory=dict, description="Keys of [recall] to try, for this request only.")
]


class RecallQuery(RequestBody):
    query: str = Field(max_length=MAX_MESSAGE)
    limit: int | None = Field(None, ge=1, le=1000)
    all: bool = Field(False, description="Also give what just missed.")
    changes: Changes
    utc_offset: UtcOffset = None
    roleplay: RoleplayName = None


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
    roleplay: str | None = Field(description="The role-play that it is from, if any.")
    told_by: str | None = Field(
        description="The other companion of its world whose memory it is, and whose id."
    )


class Cases(RequestBody):
    cases: str = Field(description="The text of a cases file.")
    file: str = Field("cases", max_length=4096, description="Its name, for error messages.")


class Trial(Cases):
    changes: Changes


class Tuning(Cases):
    write: bool = Field(False, description="Write the proposed changes to config.toml.")


class WhichCase(RequestBody):
    query: str


class NewSettings(RequestBody):
    changes: dict[str, Any] = Field(description="Keys of [recall] to write to config.toml.")


def as_recalled(hit: Hit) -> Recalled:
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
        missed=hit.skip_reason,
        roleplay=item.roleplay,
        told_by=hit.told_by,
    )


async def _hits(companion: Companion, body: RecallQuery) -> list[Hit]:
    settings = with_changes(companion.shared.config.current.recall, body.changes)
    now = at_utc_offset(companion.shared.clock(), body.utc_offset)
    scope = await companion.vault.read(roleplays.scope_named, body.roleplay)
    own = await companion.recall(body.query, body.limit, now, settings, scope)
    return own + await told_by_others(companion, scope, body.query)


@router.post(_RECALL, summary="Show what a message would bring to mind", **needs("read", "chat"))
async def recall(companion: CompanionDep, body: RecallQuery) -> Page[Recalled]:
    hits = await _hits(companion, body)
    listed = [hit for hit in hits if not hit.skip_reason]
    if body.all:
        listed += [hit for hit in hits if hit.skip_reason][:NEAR_MISSES]
    return Page(items=[as_recalled(hit) for hit in listed])


@router.post(f"{_RECALL}/why-empty", summary="Say why a message brings nothing to mind", **needs("read"))
async def explain_empty_recall(companion: CompanionDep, body: RecallQuery) -> WhyEmpty:
    hits = await _hits(companion, body)
    scope = await companion.vault.read(roleplays.scope_named, body.roleplay)
    return await companion.vault.read(why_empty, body.query, companion.soul.config.name, hits, scope)


@router.get("/recall/settings", summary="Show the settings of recall", **needs("read"))
async def show_recall_settings(daemon: DaemonDep) -> RecallSettings:
    return daemon.shared.config.current.recall


@router.patch(
    "/recall/settings",
    summary="Change the settings of recall, for every companion",
    **needs("admin", fails=[Conflict]),
)
async def change_recall_settings(daemon: DaemonDep, body: NewSettings) -> RecallSettings:
    return save_settings(daemon.shared.config, body.changes)


@router.get(f"{_RECALL}/cases", summary="Show its saved cases", **needs("read"))
async def show_cases(companion: CompanionDep) -> recall_cases.Casebook:
    return await asyncio.to_thread(recall_cases.read, companion)


@router.post(f"{_RECALL}/cases", summary="Save a case, unencrypted", **needs("write", fails=[WouldReplace]))
async def save_case(
    companion: CompanionDep,
    case: Case,
    if_saved: Annotated[
        recall_cases.IfSaved, Query(description="What to do if a case with this query is saved already.")
    ] = "replace",
) -> recall_cases.Casebook:
    async with companion.cases_lock:
        return await asyncio.to_thread(recall_cases.save, companion, case, if_saved)


@router.post(f"{_RECALL}/cases/remove", summary="Remove a saved case", **needs("write"))
async def remove_case(companion: CompanionDep, body: WhichCase) -> recall_cases.Casebook:
    async with companion.cases_lock:
        return await asyncio.to_thread(recall_cases.remove, companion, body.query)


@router.post(f"{_RECALL}/evaluate", summary="Score recall on a set of cases", **needs("read"))
async def evaluate_recall(companion: CompanionDep, body: Trial, request: Request) -> Scores:
    return await evaluate(companion, read_cases(body.cases, body.file), body.changes, request.is_disconnected)


@router.post(f"{_RECALL}/tune", summary="Search for better recall settings", **needs("admin"))
async def tune_recall(companion: CompanionDep, daemon: DaemonDep, body: Tuning, request: Request) -> Tuned:
    tuned = await tune(companion, read_cases(body.cases, body.file), request.is_disconnected)
    if body.write and tuned.changes:
        daemon.shared.config.update("recall", **tuned.changes)
    return tuned
