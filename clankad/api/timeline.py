"""These routes list the memories by when they happened, and the diary's summaries of months and years."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import Field
from sqlalchemy import Connection

from clankad.api.auth import CompanionDep, needs
from clankad.api.common_models import Order, Page, Paging, TimeBound, UtcOffset
from clankad.clock import at_utc_offset
from clankad.memory import summaries, timeline
from clankad.memory.memories import Memory
from clankad.memory.summaries import Summary
from clankad.text.day_spans import DaySpan
from clankad.text.past_times import parse_period

router = APIRouter(prefix="/v1/companions/{id}", tags=["people"])


@dataclass(frozen=True)
class Happening(Memory):
    when: Annotated[
        str,
        Field(
            description="Its place in time: `happened`, its anniversary in this period, or else the day it was said."
        ),
    ]


def _span(since: str | None, until: str | None, now: datetime) -> DaySpan:
    start, end = parse_period(since, until, now)
    first = start.date() if start else timeline.ALL_TIME.first
    return DaySpan(first, (end - timedelta(microseconds=1)).date() if end else timeline.ALL_TIME.last)


@router.get("/timeline", summary="List memories in the order in which they happened", **needs("read", "chat"))
async def show_timeline(
    companion: CompanionDep,
    paging: Paging,
    since: TimeBound = None,
    until: TimeBound = None,
    utc_offset: UtcOffset = None,
    diary: Annotated[bool, Query(description="List the diary's entries too.")] = False,
    order: Order = "oldest",
) -> Page[Happening]:
    def read(db: Connection) -> Page[Happening]:
        span = _span(since, until, at_utc_offset(companion.shared.clock(), utc_offset))
        dated = timeline.dated_ids(db, span, diary=diary)
        page = paging.page_of_list(dated if order == "oldest" else dated[::-1])
        items = [
            Happening(**vars(memory), when=when.label)
            for when, memory in timeline.with_memories(db, page.items)
        ]
        return Page(items=items, next=page.next)

    return await companion.vault.read(read)


@router.get(
    "/summaries", summary="List the diary's summaries of months and years, earliest first", **needs("read")
)
async def list_summaries(companion: CompanionDep, paging: Paging) -> Page[Summary]:
    return paging.page_of_list(await companion.vault.read(summaries.list_all))
