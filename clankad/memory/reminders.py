"""Reminders: what to say, when, and how often. One that a message asked for lasts only while that message is live."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from itertools import count
from typing import Annotated, Any, Literal

from dateutil.relativedelta import relativedelta
from dateutil.tz import resolve_imaginary
from pydantic import Field
from sqlalchemy import ColumnElement, Connection, Select, func, insert, select, update

from clankad.errors import BadInput, Conflict, NotFound
from clankad.memory import transcript, vault_state, write_log
from clankad.memory.memories import Evidence
from clankad.memory.write_log import Stamp, Write
from clankad.time_zones import zone_named
from clankad.vault.schema import among, evidence, reminders, turns

Repeat = Literal["daily", "weekdays", "weekly", "monthly", "yearly"]
_STEP = {
    "daily": relativedelta(days=1),
    "weekdays": relativedelta(days=1),
    "weekly": relativedelta(weeks=1),
    "monthly": relativedelta(months=1),
    "yearly": relativedelta(years=1),
}
MOST_WAITING = 1000
NO_TIME = "No reminder was set. If you wanted one, ask again with a day or a time."
_SCHEDULE = ("at", "first_at", "time_zone", "repeat")
_source_is_live = select(turns.c.id).where(turns.c.id == reminders.c.turn_id, transcript.is_live).exists()
has_time = reminders.c.at.is_not(None)
_is_waiting = has_time & (reminders.c.turn_id.is_(None) | _source_is_live)


@dataclass(frozen=True)
class Reminder:
    id: int
    text: str
    at: Annotated[datetime, Field(description="When it is next due, in the user's own offset.")]
    repeat: Repeat | None
    turn: Annotated[int | None, Field(description="The message that asked for it.")]


@dataclass(frozen=True)
class Schedule:
    first: datetime  # In the zone.
    time_zone: str
    repeat: Repeat | None = None

    def next_after(self, now: datetime) -> datetime | None:
        """Repeats keep their time on the user's clock, and the 31st is the last day of a shorter month."""
        for steps in count() if self.repeat else [0]:
            at = (
                resolve_imaginary(self.first + _STEP[self.repeat] * steps)
                if self.repeat and steps
                else self.first
            )
            if at.timestamp() > now.timestamp() and not (self.repeat == "weekdays" and at.weekday() > 4):
                return at
        return None


def _where(db: Connection, *conditions: ColumnElement[bool], limit: int | None = None) -> list[Reminder]:
    found = select(reminders).where(_is_waiting, *conditions).order_by(*reminders.c["at", "id"]).limit(limit)
    return [
        Reminder(row.id, row.text, row.at.astimezone(zone_named(row.time_zone)), row.repeat, row.turn_id)
        for row in db.execute(found)
    ]


def waiting(db: Connection) -> list[Reminder]:
    """The soonest first."""
    return _where(db)


def asked_in(db: Connection, message_ids: Collection[int]) -> list[Reminder]:
    return _where(db, among(reminders.c.turn_id, message_ids))


def were_asked_in(db: Connection, message_id: int, sentences: Collection[str]) -> bool:
    """Even if they are over by now."""
    its = select(reminders.c.id).where(reminders.c.turn_id == message_id, among(reminders.c.quote, sentences))
    return db.scalar(its.limit(1)) is not None


def words_that_asked(db: Connection, reminder_id: int) -> str | None:
    quote: str | None = db.scalar(select(reminders.c.quote).where(reminders.c.id == reminder_id))
    return quote


def first_due(db: Connection, now: datetime) -> Reminder | None:
    return next(iter(_where(db, reminders.c.at <= now, limit=1)), None)


def one(db: Connection, reminder_id: int) -> Reminder | None:
    return next(iter(_where(db, reminders.c.id == reminder_id)), None)


def require(db: Connection, reminder_id: int) -> Reminder:
    if not (found := one(db, reminder_id)):
        raise NotFound("There is no such reminder. It may have been given or cancelled already.")
    return found


def memories_behind(*which: ColumnElement[bool]) -> Select[int]:
    """The memories made of the sentence that asked for one of those reminders, or of the reply to it."""
    replies = select(turns.c.id).where(turns.c.parent_id == reminders.c.turn_id, turns.c.role == "assistant")
    asking = (evidence.c.turn_id == reminders.c.turn_id) & (evidence.c.quote == reminders.c.quote)
    told = asking | evidence.c.turn_id.in_(replies.correlate(reminders))
    return select(evidence.c.memory_id).select_from(reminders).join(evidence, told).where(*which)


def _logged(db: Connection, reminder_id: int) -> dict[str, Any] | None:
    """Without its words, so that the log has nothing to erase."""
    row = db.execute(select(*reminders.c[_SCHEDULE]).where(reminders.c.id == reminder_id)).first()
    return {"reminder": reminder_id, **row._mapping, "at": row.at and row.at.isoformat()} if row else None


def _change(db: Connection, reminder_id: int, by: Stamp, reason: str, **values: Any) -> int | None:
    """Returns its entry in the log."""
    vault_state.require_unfrozen(db, repair=by.repair)
    before = _logged(db, reminder_id)
    db.execute(update(reminders).where(reminders.c.id == reminder_id).values(values))
    if (after := _logged(db, reminder_id)) == before:
        return None
    return write_log.record(
        db, by, "reminder", before=before, after=after, reason=f"Reminder {reminder_id} {reason}."
    )


def _columns(schedule: Schedule, since: datetime) -> dict[str, Any]:
    if not (at := schedule.next_after(since)):
        raise BadInput("That time has passed. Give one that is still to come.")
    first_at = schedule.first.replace(tzinfo=None).isoformat()
    return {"at": at, "first_at": first_at, "time_zone": schedule.time_zone, "repeat": schedule.repeat}


def add(
    db: Connection, text: str, schedule: Schedule, since: datetime, by: Stamp, asked: Evidence | None = None
) -> Reminder:
    """It is first due after `since`, which is when it was asked for."""
    if db.execute(select(func.count()).where(_is_waiting)).scalar_one() >= MOST_WAITING:
        raise BadInput(f"A companion holds at most {MOST_WAITING:,} reminders. Cancel some first.")
    values = _columns(schedule, since)
    source = {"turn_id": asked.turn, "quote": asked.quote} if asked else {}
    added = insert(reminders).values(values | source | {"text": text, "at": None}).returning(reminders.c.id)
    reminder_id = db.execute(added).scalar_one()
    _change(db, reminder_id, by, "was set", at=values["at"])
    return require(db, reminder_id)


def move(db: Connection, reminder: Reminder, schedule: Schedule, since: datetime, by: Stamp) -> Reminder:
    _change(db, reminder.id, by, "was moved", **_columns(schedule, since))
    return require(db, reminder.id)


def cancel(db: Connection, reminder: Reminder, by: Stamp) -> int | None:
    return _change(db, reminder.id, by, "was cancelled", at=None)


def mark_given(db: Connection, reminder: Reminder, by: Stamp) -> int | None:
    """Repeats that were missed are skipped."""
    row = db.execute(select(reminders).where(reminders.c.id == reminder.id)).one()
    first = datetime.fromisoformat(row.first_at).replace(tzinfo=zone_named(row.time_zone))
    following = Schedule(first, row.time_zone, row.repeat).next_after(by.at) if row.repeat else None
    return _change(db, reminder.id, by, "was given", at=following)


def reverse(db: Connection, write: Write, by: Stamp) -> None:
    if before := write.before:
        if _logged(db, before["reminder"]) not in (write.after, before, None):
            raise Conflict("That reminder has been given or changed since. Move or cancel it instead.")
        at = before["at"] and datetime.fromisoformat(before["at"])
        _change(
            db,
            before["reminder"],
            by,
            "was put back",
            **{name: before[name] for name in _SCHEDULE} | {"at": at},
        )
