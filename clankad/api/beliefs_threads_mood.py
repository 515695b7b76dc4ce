"""These routes show a companion's beliefs, cards, open threads and moods."""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import Field

from clankad.api.auth import CompanionDep, needs
from clankad.api.common_models import Page, Paging, PathId, RequestBody, UtcOffset
from clankad.clock import at_utc_offset
from clankad.memory import cards, memory_list, mood
from clankad.memory.memories import BELIEF_KINDS, OPEN_KINDS, Memory
from clankad.mind import owner_memories
from clankad.recall import selection

router = APIRouter(prefix="/v1/companions/{id}", tags=["memory"])


class Resolution(RequestBody):
    outcome: str | None = Field(None, max_length=2000, description="How it ended, in the owner's words.")


@router.get("/beliefs", summary="List what it believes of the user, or of one topic", **needs("read"))
async def list_beliefs(
    companion: CompanionDep,
    paging: Paging,
    topic: Annotated[
        str | None, Query(max_length=1000, description="Best match first, with what it once believed.")
    ] = None,
) -> Page[Memory]:
    if topic:
        found = await companion.search(lambda _, search: selection.beliefs_about(search, topic, paging.limit))
        return Page(items=found)
    beliefs = memory_list.Filter(BELIEF_KINDS)
    rows = await companion.vault.read(memory_list.page, beliefs, paging.after, paging.fetch_limit)
    return paging.page(rows)


@router.get(
    "/cards",
    summary="List what is always in view: the cards' lines, and what is still to be filed",
    **needs("read"),
)
async def list_cards(companion: CompanionDep) -> Page[Memory]:
    return Page(items=await companion.vault.read(cards.always_shown))


@router.get("/threads", summary="List open threads and promises, newest first", **needs("read"))
async def list_threads(
    companion: CompanionDep,
    paging: Paging,
    history: Annotated[bool, Query(description="Include the resolved.")] = False,
) -> Page[Memory]:
    threads = memory_list.Filter(OPEN_KINDS, history)
    rows = await companion.vault.read(memory_list.page, threads, paging.after, paging.fetch_limit)
    return paging.page(rows)


@router.post("/threads/{thread}/resolve", summary="Close a thread or a promise", **needs("write"))
async def resolve_thread(companion: CompanionDep, thread: PathId, body: Resolution | None = None) -> Memory:
    return await owner_memories.resolve(companion, thread, body.outcome if body else None)


@router.get("/moods", summary="List its moods, newest first", **needs("read"))
async def list_moods(companion: CompanionDep, paging: Paging) -> Page[mood.PastMood]:
    return paging.page(await companion.vault.read(mood.page, paging.after, paging.fetch_limit))


@router.get("/moods/daily", summary="Give each day's mean mood, oldest first", **needs("read"))
async def list_daily_moods(
    companion: CompanionDep,
    days: Annotated[int, Query(ge=1, le=20_000, description="How far back to go.")] = 30,
    utc_offset: UtcOffset = None,
) -> Page[mood.DaysMood]:
    now = at_utc_offset(companion.shared.clock(), utc_offset)
    return Page(items=await companion.vault.read(mood.daily, now, days))
