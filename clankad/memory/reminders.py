"""Stores reminders and their schedules. One that a message asked for lasts only while that message is live."""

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
from clankad.time_zones import parse_zone
from clankad.vault.schema import among, evidence, reminders, turns

Repeat = Literal["daily", "weekdays", "weekly", "monthly", "yearly"]
_STEP = {
    "daily": relativedelta(days=1),
    "weekdays": relativedelta(days=1),
    "weekly": relativedelta(weeks=1),
    "monthly": relativedelta(months=1),
    "yearly": relativedelta(years=1),
}
MAX_WAITING = 1000
NO_TIME_NOTICE = "No reminder was set. If you wanted one, ask again with a day or a time."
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
    first: datetime  # In `time_zone`.
    time_zone: str
    repeat: Repeat | None = None

    def next_after(self, now: datetime) -> datetime | None:
        """Return the next due time. Repeats keep their local time, and the 31st is a shorter month's last day."""
        for steps in count() if self.repeat else [0]:
            at = self.first
            if self.repeat and steps:
                at = resolve_imaginary(self.first + _STEP[self.repeat] * steps)
            if at.timestamp() > now.timestamp() and not (self.repeat == "weekdays" and at.weekday() > 4):
                return at
        return None


def _where(db: Connection, *conditions: ColumnElement[bool], limit: int | None = None) -> list[Reminder]:
    found = select(reminders).where(_is_waiting, *conditions).order_by(*reminders.c["at", "id"]).limit(limit)
    return [
        Reminder(row.id, row.text, row.at.astimezone(parse_zone(row.time_zone)), row.repeat, row.turn_id)
        for row in db.execute(found)
    ]


def waiting(db: Connection) -> list[Reminder]:
    """Return the reminders that are still to be given, the soonest first."""
    return _where(db)


def asked_in(db: Connection, message_ids: Collection[int]) -> list[Reminder]:
    return _where(db, among(reminders.c.turn_id, message_ids))


def were_asked_in(db: Connection, message_id: int, sentences: Collection[str]) -> bool:
    """Whether one of those sentences of the message asked for a reminder, even one that is over by now."""
    ids = select(reminders.c.id).where(reminders.c.turn_id == message_id, among(reminders.c.quote, sentences))
    return db.scalar(ids.limit(1)) is not None


def request_quote(db: Connection, reminder_id: int) -> str | None:
    quote: str | None = db.scalar(select(reminders.c.quote).where(reminders.c.id == reminder_id))
    return quote


def first_due(db: Connection, now: datetime) -> Reminder | None:
    return next(iter(_where(db, reminders.c.at <= now, limit=1)), None)


def get(db: Connection, reminder_id: int) -> Reminder | None:
    return next(iter(_where(db, reminders.c.id == reminder_id)), None)


def require(db: Connection, reminder_id: int) -> Reminder:
    if not (found := get(db, reminder_id)):
        raise NotFound("There is no such reminder. It may have been given or cancelled already.")
    return found


def memories_from_request(*which: ColumnElement[bool]) -> Select[int]:
    """Select the memories made from the sentence that asked for one of those reminders, or from the reply to it."""
    replies = select(turns.c.id).where(turns.c.parent_id == reminders.c.turn_id, turns.c.role == "assistant")
    asking = (evidence.c.turn_id == reminders.c.turn_id) & (evidence.c.quote == reminders.c.quote)
    cited = asking | evidence.c.turn_id.in_(replies.correlate(reminders))
    return select(evidence.c.memory_id).select_from(reminders).join(evidence, cited).where(*which)


def _snapshot(db: Connection, reminder_id: int) -> dict[str, Any] | None:
    """Return a reminder as the log holds it: without its text, so that the log has nothing to erase."""
    row = db.execute(select(*reminders.c[_SCHEDULE]).where(reminders.c.id == reminder_id)).first()
    if row is None:
        return None
    return {"reminder": reminder_id, **row._mapping, "at": row.at.isoformat() if row.at else None}


def _change(db: Connection, reminder_id: int, by: Stamp, reason: str, **values: Any) -> int | None:
    """Update a reminder and return the id of the log entry, or None if nothing changed."""
    vault_state.require_unfrozen(db, repair=by.repair)
    before = _snapshot(db, reminder_id)
    db.execute(update(reminders).where(reminders.c.id == reminder_id).values(values))
    if (after := _snapshot(db, reminder_id)) == before:
        return None
    reason = f"Reminder {reminder_id} {reason}."
    return write_log.record(db, by, "reminder", before=before, after=after, reason=reason)


def _columns(schedule: Schedule, since: datetime) -> dict[str, Any]:
    if not (at := schedule.next_after(since)):
        raise BadInput("That time has passed. Give one that is still to come.")
    first_at = schedule.first.replace(tzinfo=None).isoformat()
    return {"at": at, "first_at": first_at, "time_zone": schedule.time_zone, "repeat": schedule.repeat}


def add(
    db: Connection, text: str, schedule: Schedule, since: datetime, by: Stamp, asked: Evidence | None = None
) -> Reminder:
    """Add a reminder. It is first due after `since`, which is when it was asked for."""
    if db.execute(select(func.count()).where(_is_waiting)).scalar_one() >= MAX_WAITING:
        raise BadInput(f"A companion holds at most {MAX_WAITING:,} reminders. Cancel some first.")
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
    """Move a reminder on to its next repeat, skipping any that were missed, or end it."""
    row = db.execute(select(reminders).where(reminders.c.id == reminder.id)).one()
    first = datetime.fromisoformat(row.first_at).replace(tzinfo=parse_zone(row.time_zone))
    following = Schedule(first, row.time_zone, row.repeat).next_after(by.at) if row.repeat else None
    return _change(db, reminder.id, by, "was given", at=following)


def reverse(db: Connection, write: Write, by: Stamp) -> None:
    if before := write.before:
        if _snapshot(db, before["reminder"]) not in (write.after, before, None):
            raise Conflict("That reminder has been given or changed since. Move or cancel it instead.")
        values = {name: before[name] for name in _SCHEDULE}
        values["at"] = datetime.fromisoformat(before["at"]) if before["at"] else None
        _change(db, before["reminder"], by, "was put back", **values)
