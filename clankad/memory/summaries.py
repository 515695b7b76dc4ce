"""Stores the summaries of months, years and chapters. One is deleted as soon as an entry behind it is changed."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated

from pydantic import Field
from sqlalchemy import Connection, delete, func, insert, select

from clankad.memory import job_queue, scopes, timeline
from clankad.vault.schema import among, evidence, summaries

FEWEST_SOURCES = 2  # One entry needs no summary.


@dataclass(frozen=True)
class Summary:
    period: Annotated[str, Field(description="A month such as 2025-07, or a year.")]
    text: str
    sources: Annotated[list[int], Field(description="The ids of the diary entries that it was made from.")]


def list_all(db: Connection, scope: int = scopes.REAL, only: Collection[str] | None = None) -> list[Summary]:
    """Return a scope's summaries. In real life that is earliest first, and a year's before those of its months."""
    written = select(*summaries.c["period", "text", "sources"]).where(summaries.c.text != "")
    written = written if only is None else written.where(among(summaries.c.period, only))
    rows = db.execute(written.where(scopes.within(summaries, scope)).order_by(summaries.c.period))
    return [Summary(*row) for row in rows]


def texts_by_period(db: Connection) -> dict[str, str]:
    """Return the texts of every scope."""
    return dict(db.execute(select(summaries.c.period, summaries.c.text)).all())


def put(db: Connection, summary: Summary, scope: int = scopes.REAL) -> None:
    """Store a summary. An empty one records that the model wrote nothing usable, so that it isn't asked each night."""
    db.execute(insert(summaries).prefix_with("OR REPLACE").values(**vars(summary), scope=scope))


def next_to_write(db: Connection, now: datetime) -> tuple[str, list[int]] | None:
    """Return a finished month or year that has no summary of its present entries, with their ids. Months come first."""
    months = {month: ids for month, ids in timeline.diary_ids_by_month(db).items() if month < f"{now:%Y-%m}"}
    wanted = {month: ids for month, ids in months.items() if len(ids) >= FEWEST_SOURCES}
    for year in sorted({month[:4] for month in months} - {str(now.year)}):
        of_year = [ids for month, ids in months.items() if month.startswith(year)]
        if len(of_year) >= FEWEST_SOURCES:
            wanted[year] = sorted(each for ids in of_year for each in ids)
    written = dict(db.execute(select(summaries.c.period, summaries.c.sources)).all())
    return next(((period, ids) for period, ids in wanted.items() if written.get(period) != ids), None)


def made_from(db: Connection, memory_ids: Collection[int]) -> list[str]:
    """Return the periods whose summaries have one of these memories as a source."""
    source = func.json_each(summaries.c.sources).table_valued("value", joins_implicitly=True)
    return list(db.scalars(select(summaries.c.period).where(among(source.c.value, memory_ids)).distinct()))


def retelling(db: Connection, memory_id: int, turn_ids: Collection[int]) -> list[str]:
    """Return the periods whose summaries may retell a memory, since it is a source or shares a turn with one."""
    return made_from(
        db, {memory_id, *db.scalars(select(evidence.c.memory_id).where(among(evidence.c.turn_id, turn_ids)))}
    )


def discard(db: Connection, periods: Collection[str]) -> None:
    """Delete those summaries, and queue the job that writes them again."""
    if periods:
        db.execute(delete(summaries).where(among(summaries.c.period, periods)))
        job_queue.add(db, "summarize")


def discard_chapters(db: Connection, roleplay_ids: Iterable[int]) -> None:
    discard(db, db.scalars(select(summaries.c.period).where(among(summaries.c.scope, roleplay_ids))).all())
