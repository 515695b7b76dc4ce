"""Reads memories by when they happened. The timeline is a view of them."""

from collections.abc import Collection
from datetime import date, datetime, timedelta
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Connection,
    Float,
    Row,
    false,
    func,
    select,
    true,
    type_coerce,
    union_all,
)

from clankad.memory import memories as stored
from clankad.memory.memories import ONCE_TRUE, OPEN_KINDS, Memory, is_current, is_real
from clankad.text.day_spans import DaySpan
from clankad.vault.schema import among, memories

ALL_TIME = DaySpan(date(1000, 1, 1), date(2999, 12, 31))
_WEEK = 7
_VAGUEST = 40  # Times as long as the span. A year says something of a month in it, and nothing of a day.
_SECONDS_IN_A_DAY = 86_400
# A plan that was superseded has been put off, so it didn't happen then.
_took_place = memories.c.status.in_(ONCE_TRUE) & ~(
    memories.c.kind.in_(OPEN_KINDS) & (memories.c.status == "superseded")
)
_is_undated_event = (
    memories.c.happened_from.is_(None)
    & (memories.c.kind == "fact")
    & (memories.c.lasting == false())
    & (memories.c.author == "companion")
)
_day_said = func.date(
    memories.c.valid_from.cast(Float) + 60 * func.coalesce(memories.c.utc_offset, 0), "unixepoch"
)


def _said_in(span: DaySpan) -> ColumnElement[bool]:
    """Match by the speaker's calendar. The wider bounds, in seconds, are there for the index."""
    first, last = ((day - date(1970, 1, 1)).days * _SECONDS_IN_A_DAY for day in (span.first, span.last))
    seconds = type_coerce(memories.c.valid_from, Float)
    return seconds.between(first - _SECONDS_IN_A_DAY, last + 2 * _SECONDS_IN_A_DAY) & _day_said.between(
        str(span.first), str(span.last)
    )


def _overlaps(span: DaySpan) -> ColumnElement[bool]:
    return (memories.c.happened_until >= str(span.first)) & (memories.c.happened_from <= str(span.last))


def _when(row: Row[Any], within: DaySpan) -> DaySpan | None:
    """Return when a memory happened in that span, which may be an anniversary. If it is undated, when it was said."""
    span = DaySpan(*(date.fromisoformat(day or row.said) for day in (row.happened_from, row.happened_until)))
    if span.days_shared(within):
        return span
    years = range(max(span.first.year, within.first.year), within.last.year + 1) if row.yearly else ()
    return next((each for each in map(span.in_year, years) if each.days_shared(within)), None)


def dated_ids(db: Connection, span: DaySpan, *, diary: bool = False) -> list[tuple[DaySpan, int]]:
    """Return the time and the id of all that happened in the span or is planned for it, earliest first."""
    ids = select(memories.c.id)
    said_then = [_is_undated_event, memories.c.kind == "episode"] if diary else [_is_undated_event]
    is_yearly = memories.c.yearly == true(), is_current
    # A plain union would read the whole table, to have the ids in order.
    wanted = union_all(
        ids.where(_overlaps(span)),
        ids.where(*is_yearly),
        *(ids.where(_said_in(span), each) for each in said_then),
    )
    columns = *memories.c["id", "happened_from", "happened_until", "yearly"], _day_said.label("said")
    rows = db.execute(select(*columns).where(memories.c.id.in_(wanted), _took_place, is_real))
    dated = [(when, row.id) for row in rows if (when := _when(row, span))]
    return sorted(dated, key=lambda each: (each[0].first, -each[0].days, each[1]))


def with_memories(db: Connection, dated: list[tuple[DaySpan, int]]) -> list[tuple[DaySpan, Memory]]:
    found = stored.by_id(db, (memory_id for _, memory_id in dated))
    return [(when, found[memory_id]) for when, memory_id in dated]


def placed_in(db: Connection, span: DaySpan, *, or_around: bool = False) -> list[tuple[DaySpan, int]]:
    """Return the time and the id of what happened in the span. Failing that, `or_around` takes vaguer times."""
    dated = dated_ids(db, span)
    exact = [each for each in dated if _belongs_to(each[0], span)]
    return exact or [each for each in dated if or_around and each[0].days <= _VAGUEST * span.days]


def _belongs_to(when: DaySpan, span: DaySpan) -> bool:
    """Tell whether a time is exact enough to place in the span. "In 2019" doesn't say what happened that June."""
    shared = when.days_shared(span)
    return 2 * shared >= when.days or (shared > 0 and when.days <= _WEEK)


def upcoming(db: Connection, now: datetime, days: int) -> list[Memory]:
    """Return the plans and the anniversaries of the coming days, the soonest first."""
    span = DaySpan(now.date(), now.date() + timedelta(days=days))
    return [
        memory
        for when, memory in with_memories(db, placed_in(db, span))
        if memory.status == "current" and (memory.is_open or memory.yearly or when.first > span.first)
    ]


def diaries(
    db: Connection, span: DaySpan, but: Collection[int] = (), latest: int | None = None
) -> list[Memory]:
    """Return the diary entries of those days, earliest first."""
    wanted = memories.c.kind == "episode", is_current, is_real, _said_in(span), ~among(memories.c.id, but)
    found = stored.where(db, *wanted, limit=latest, newest_first=True)
    return sorted(found, key=lambda each: (each.valid_from, each.id))


def diary_ids_by_month(db: Connection) -> dict[str, list[int]]:
    """Map each month that has diary entries, such as 2025-07, to their ids."""
    found: dict[str, list[int]] = {}
    query = (
        select(_day_said, memories.c.id)
        .where(memories.c.kind == "episode", is_current, is_real)
        .order_by(memories.c.id)
    )
    for day, memory_id in db.execute(query.where(memories.c.valid_from.is_not(None))):
        found.setdefault(day[:7], []).append(memory_id)
    return found
