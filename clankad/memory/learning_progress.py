"""Tracks how far the companion has got in learning from an imported batch."""

from collections.abc import Collection, Sequence
from typing import Literal

from sqlalchemy import ColumnElement, Connection, and_, select, tuple_, update

from clankad.memory import job_queue, transcript
from clankad.memory.transcript import Turn
from clankad.vault.schema import among, batches, jobs, turns, writes

Learning = Literal["not begun", "running", "paused", "done"]


def is_learning_job(batch: int) -> ColumnElement[bool]:
    return and_(jobs.c.kind == "learn", jobs.c.progress["batch"].as_integer() == batch)


def is_reflection_job(batch: int) -> ColumnElement[bool]:
    return select(turns.c.batch_id).where(turns.c.id == jobs.c.turn_id).scalar_subquery() == batch


def position_of(db: Connection, batch: int) -> list[float] | None:
    """Return the `sorts_at` and the id of the last turn learnt from, or None if learning has not begun."""
    position: list[float] | None = db.scalar(select(batches.c.learnt_to).where(batches.c.id == batch))
    return position


def unlearnt_in(db: Connection, batch: int) -> ColumnElement[bool]:
    """Select the user's messages in that batch that have not been learnt from yet."""
    ahead = tuple_(turns.c.sorts_at, turns.c.id) > tuple_(*(position_of(db, batch) or (-1, 0)))
    return (turns.c.batch_id == batch) & ahead & (turns.c.role == "user") & transcript.is_live


def next_turns(db: Connection, batch: int, limit: int) -> list[Turn]:
    return transcript.live_where(db, unlearnt_in(db, batch), by=(turns.c.sorts_at, turns.c.id), limit=limit)


def _set_position(db: Connection, batch: int, position: Sequence[float | None] | None) -> None:
    db.execute(update(batches).where(batches.c.id == batch).values(learnt_to=position))


def move_past(db: Connection, batch: int, past: Turn | None) -> None:
    """Move the batch's position past that turn or, with None, back to the start."""
    position = [db.scalar(select(turns.c.sorts_at).where(turns.c.id == past.id)), past.id] if past else None
    _set_position(db, batch, position)


def restore_positions(db: Connection, positions: list[tuple[int, list[float] | None]]) -> None:
    """Restore each batch's position, unless learning from it has begun again since."""
    for batch, position in positions:
        if position_of(db, batch) is None:
            _set_position(db, batch, position)


def start(db: Connection, batch: int) -> None:
    if next_turns(db, batch, 1) and not job_queue.where(db, is_learning_job(batch)):
        _set_position(db, batch, position_of(db, batch) or [-1, 0])
        job_queue.insert_job(db, "learn", progress={"batch": batch})


def pause(db: Connection, batch: int, again: Collection[int] = ()) -> None:
    """Stop learning, and move back to the first message that is still waiting for the model or is in `again`."""
    wanted = among(turns.c.id, [*again, *filter(None, db.scalars(select(jobs.c.turn_id)))])
    waiting = select(turns.c.sorts_at, turns.c.id).where(wanted, turns.c.batch_id + 0 == batch)
    if first := db.execute(waiting.order_by(turns.c.sorts_at, turns.c.id).limit(1)).first():
        _set_position(db, batch, [first.sorts_at, first.id - 1])
    job_queue.drop(db, is_learning_job(batch) | is_reflection_job(batch))


def rewind(db: Connection, since_write: int) -> None:
    """After a rollback, pause each batch at the first message whose learning was undone, so that it can be resumed."""
    learnt = select(turns.c.id, turns.c.batch_id).join(writes, writes.c.turn_id == turns.c.id)
    found = dict(db.execute(learnt.where(writes.c.id > since_write, writes.c.actor == "learning")).all())
    for batch in {batch for batch in found.values() if position_of(db, batch)}:
        pause(db, batch, found)


def state_of(db: Connection, batch: int) -> Learning:
    if job_queue.where(db, is_learning_job(batch) | is_reflection_job(batch)):
        return "running"
    if position_of(db, batch) is None:
        return "not begun"
    return "paused" if next_turns(db, batch, 1) else "done"


def error_of(db: Connection, batch: int) -> str | None:
    failed = job_queue.where(db, is_learning_job(batch) | is_reflection_job(batch), jobs.c.error.is_not(None))
    return failed[-1].error if failed else None
