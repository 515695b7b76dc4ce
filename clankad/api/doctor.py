"""These routes freeze, inspect, check and repair a companion's memory."""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field

from clankad.api import common_models
from clankad.api.auth import CompanionDep, CompanionIdDep, DaemonDep, needs
from clankad.api.common_models import MAX_ID, Id, Ids, Page, Paging, RequestBody, WhichChat
from clankad.clock import at_utc_offset
from clankad.doctor.check.report import Checkup, check, check_facts
from clankad.doctor.reembed import Reembedding, reembed
from clankad.errors import ModelError
from clankad.jobs.job_list import Queued
from clankad.jobs.sleep_requests import Ended, end_without_sleep
from clankad.memory import write_log
from clankad.mind.corrections import queue_reinterpreting
from clankad.reversal.rollback import Rollback, roll_back
from clankad.reversal.undo import Undone, undo
from clankad.text.past_times import parse_moment, parse_period

router = APIRouter(prefix="/v1/companions/{id}/doctor", tags=["doctor"])


class Freeze(BaseModel):
    frozen: bool


class RollbackTo(common_models.Confirmable):
    to: Id | Annotated[str, Field(max_length=100)] = Field(
        description="A log entry's id, or a time: ISO 8601, or how long ago (45m, 6h, 2d)."
    )
    include_seared: bool = False


class WhichWrite(RequestBody):
    write: Id | None = Field(None, description="By default, your last change to its memories.")


class WhichMemories(RequestBody):
    ids: Ids


class CheckOptions(RequestBody):
    repair: bool = False


@router.post("/freeze", summary="Stop every write", **needs("doctor"))
async def freeze(companion: CompanionDep) -> Freeze:
    await companion.set_frozen(True)
    return Freeze(frozen=True)


@router.post("/unfreeze", summary="Allow writes again", **needs("doctor"))
async def unfreeze(companion: CompanionDep) -> Freeze:
    await companion.set_frozen(False)
    return Freeze(frozen=False)


@router.post(
    "/reembed", summary="Embed everything again, in the background", **needs("doctor", fails=[ModelError])
)
async def reembed_all(companion: CompanionDep) -> Reembedding:
    return await reembed(companion)


@router.get("/log", summary="List writes and refusals, newest first", **needs("doctor"))
async def list_writes(
    companion: CompanionDep,
    paging: Paging,
    memory: Annotated[int | None, Query(ge=1, le=MAX_ID, description="Only its history.")] = None,
    since: common_models.TimeBound = None,
    utc_offset: common_models.UtcOffset = None,
    steps: Annotated[bool, Query(description="Include the steps of each rollback and undo.")] = True,
) -> Page[write_log.Write]:
    start, _ = parse_period(since, None, at_utc_offset(companion.shared.clock(), utc_offset))
    rows = await companion.vault.read(write_log.page, paging.after, paging.fetch_limit, memory, start, steps)
    return paging.page(rows)


@router.post("/rollback", summary="Preview a rollback, or carry it out", **needs("doctor"))
async def rollback(companion: CompanionDep, body: RollbackTo) -> Rollback:
    typed = str(body.to)
    to = min(int(typed), MAX_ID) if typed.isdecimal() else parse_moment(typed, companion.shared.clock())
    return await roll_back(companion, to, body.include_seared, body.confirm)


@router.post("/undo", summary="Reverse a rollback, or any one write", **needs("doctor"))
async def undo_write(companion: CompanionDep, body: WhichWrite | None = None) -> Undone:
    return await undo(companion, body.write if body else None)


@router.post("/reinterpret", summary="Have it read these memories' sources again", **needs("doctor"))
async def reinterpret(companion: CompanionDep, daemon: DaemonDep, body: WhichMemories) -> Queued:
    await companion.vault.write(queue_reinterpreting, body.ids)
    daemon.worker.start_now()
    return Queued(1)


@router.post("/end-session", summary="Close a conversation without sleeping on it", **needs("doctor"))
async def end_session(companion: CompanionDep, body: WhichChat | None = None) -> Ended:
    return await end_without_sleep(companion, body.conversation if body else None)


@router.post("/check", summary="Check the vault and the set-up, and repair if asked", **needs("doctor"))
async def check_all(
    companion_id: CompanionIdDep, daemon: DaemonDep, body: CheckOptions | None = None
) -> Checkup:
    return await check(daemon.shared, daemon.registry, companion_id, body.repair if body else False)


@router.post("/check-facts", summary="Check that each quote is in its turn", **needs("doctor"))
async def check_quotes(companion: CompanionDep) -> Checkup:
    return await check_facts(companion)
