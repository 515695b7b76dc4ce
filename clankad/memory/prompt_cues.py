"""Records the instructions that the model was given, and picks the open thread that it should bring up next."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

from sqlalchemy import Connection, delete, func, insert, select

from clankad.memory import memories as stored
from clankad.memory import reminders
from clankad.memory.memories import LEVELS, OPEN_KINDS, Memory, is_current, is_real
from clankad.vault.schema import cues, memories, turns

MAX_WAIT = timedelta(days=7)
is_open_thread = memories.c.kind.in_(OPEN_KINDS) & is_current & is_real


@dataclass(frozen=True)
class Cue:
    name: Literal["thread", "due", "pushback", "tired", "sleepy", "search", "searched"]
    memory_id: int | None = None


def record(db: Connection, turn_id: int, given: list[Cue]) -> None:
    db.execute(delete(cues).where(cues.c.for_turn_id == turn_id))
    for cue in given:
        add(db, turn_id, cue)


def add(db: Connection, turn_id: int, cue: Cue) -> None:
    db.execute(insert(cues).values(for_turn_id=turn_id, cue=cue.name, memory_id=cue.memory_id))


def given_for(db: Connection, turn_ids: list[int]) -> list[tuple[int, Cue]]:
    found = db.execute(select(cues).where(cues.c.for_turn_id.in_(turn_ids)).order_by(cues.c.id))
    return [(row.for_turn_id, Cue(row.cue, row.memory_id)) for row in found]


def given_in(db: Connection, conversation_id: int) -> list[tuple[int, Cue]]:
    query = select(cues).join(turns).where(turns.c.conversation_id == conversation_id).order_by(cues.c.id)
    return [(row.for_turn_id, Cue(row.cue, row.memory_id)) for row in db.execute(query)]


# A thread that has a reminder comes up at its time, and no sooner.
_may_be_raised = is_open_thread & memories.c.id.not_in(reminders.memories_from_request(reminders.has_time))
_last_raised = (
    select(func.max(turns.c.at))
    .join_from(cues, turns)
    .where(cues.c.memory_id == memories.c.id)
    .scalar_subquery()
)


def due_thread(db: Connection, now: datetime, since: datetime | None = None) -> Memory | None:
    """Return the most important thread whose date has passed and that has not been brought up since."""
    unasked = _last_raised.is_(None) | (_last_raised < memories.c.due_at)
    recent = [memories.c.due_at >= since] if since else []
    due = stored.where(db, _may_be_raised, memories.c.due_at <= now, unasked, *recent, limit=50)
    return max(due, key=lambda thread: (LEVELS.index(thread.level), abs(thread.feeling or 0)), default=None)


def longest_waiting_thread(
    db: Connection, now: datetime, persistence: float, conversation_id: int
) -> Memory | None:
    """Return the undated thread that has waited longest to be brought up, if it has waited long enough."""
    since = func.coalesce(_last_raised, memories.c.valid_from)
    query = select(memories.c.id).where(
        _may_be_raised,
        memories.c.due_at.is_(None),
        memories.c.conversation_id != conversation_id,
        since <= now - MAX_WAIT * (1 - persistence),
    )
    found = db.scalars(query.order_by(since).limit(1)).all() if persistence else []
    return next(iter(stored.by_id(db, found).values()), None)
