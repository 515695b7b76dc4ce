"""How far the companion has gone through an imported batch."""

from collections.abc import Collection
from typing import Literal

from sqlalchemy import ColumnElement, Connection, and_, select, tuple_, update

from clankad.memory import job_queue, transcript
from clankad.memory.transcript import Turn
from clankad.vault.schema import among, batches, jobs, turns, writes

Learning = Literal["not begun", "running", "paused", "done"]


def job_of(batch: int) -> ColumnElement[bool]:
    return and_(jobs.c.kind == "learn", jobs.c.progress["batch"].as_integer() == batch)


def reflections_on(batch: int) -> ColumnElement[bool]:
    return select(turns.c.batch_id).where(turns.c.id == jobs.c.turn_id).scalar_subquery() == batch


def place_of(db: Connection, batch: int) -> list[float] | None:
    place: list[float] | None = db.scalar(select(batches.c.learnt_to).where(batches.c.id == batch))
    return place


def left_in(db: Connection, batch: int) -> ColumnElement[bool]:
    """The user's messages that it has yet to come to."""
    ahead = tuple_(turns.c.sorts_at, turns.c.id) > tuple_(*(place_of(db, batch) or (-1, 0)))
    return (turns.c.batch_id == batch) & ahead & (turns.c.role == "user") & transcript.is_live


def next_turns(db: Connection, batch: int, limit: int) -> list[Turn]:
    return transcript.live(db, left_in(db, batch), by=(turns.c.sorts_at, turns.c.id), limit=limit)


def move(db: Connection, batch: int, past: Turn | None) -> None:
    """With None, back to the start."""
    place = past and [db.scalar(select(turns.c.sorts_at).where(turns.c.id == past.id)), past.id]
    db.execute(update(batches).where(batches.c.id == batch).values(learnt_to=place))


def put_back(db: Connection, places: list[tuple[int, list[float] | None]]) -> None:
    """Unless it has begun on a batch again since."""
    for batch, place in places:
        if place_of(db, batch) is None:
            db.execute(update(batches).where(batches.c.id == batch).values(learnt_to=place))


def run(db: Connection, batch: int) -> None:
    if next_turns(db, batch, 1) and not job_queue.where(db, job_of(batch)):
        db.execute(
            update(batches).where(batches.c.id == batch).values(learnt_to=place_of(db, batch) or [-1, 0])
        )
        job_queue.insert_job(db, "learn", progress={"batch": batch})


def pause(db: Connection, batch: int, again: Collection[int] = ()) -> None:
    """It goes back to any message that is still waiting for the model, or is among those to go through `again`."""
    wanted = among(turns.c.id, [*again, *filter(None, db.scalars(select(jobs.c.turn_id)))])
    waiting = select(turns.c.sorts_at, turns.c.id).where(wanted, turns.c.batch_id + 0 == batch)
    if first := db.execute(waiting.order_by(turns.c.sorts_at, turns.c.id).limit(1)).first():
        db.execute(
            update(batches).where(batches.c.id == batch).values(learnt_to=[first.sorts_at, first.id - 1])
        )
    job_queue.drop(db, job_of(batch) | reflections_on(batch))


def rewind(db: Connection, since_write: int) -> None:
    """After a rollback, what was learnt since then is still to be learnt, and waits to be resumed."""
    learnt = select(turns.c.id, turns.c.batch_id).join(writes, writes.c.turn_id == turns.c.id)
    found = dict(db.execute(learnt.where(writes.c.id > since_write, writes.c.actor == "learning")).all())
    for batch in {batch for batch in found.values() if place_of(db, batch)}:
        pause(db, batch, found)


def of(db: Connection, batch: int) -> Learning:
    if job_queue.where(db, job_of(batch) | reflections_on(batch)):
        return "running"
    return "not begun" if place_of(db, batch) is None else "paused" if next_turns(db, batch, 1) else "done"


def error_of(db: Connection, batch: int) -> str | None:
    failed = job_queue.where(db, job_of(batch) | reflections_on(batch), jobs.c.error.is_not(None))
    return failed[-1].error if failed else None
