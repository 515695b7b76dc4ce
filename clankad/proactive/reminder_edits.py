"""Adds, moves and cancels reminders for the owner, and closes a reminder's threads when it is over."""

from dataclasses import replace
from datetime import datetime
from typing import Literal

from sqlalchemy import Connection

from clankad.companion.companion import Companion
from clankad.errors import BadInput
from clankad.memory import memory_queries, reminders, vault_state
from clankad.memory.reminders import Reminder, Repeat, Schedule
from clankad.memory.write_log import Stamp
from clankad.memory.writer import Writer
from clankad.proactive.reminder_times import parse_future_time
from clankad.text.words import one_line
from clankad.time_zones import choose_zone, parse_zone


def close_threads(db: Connection, reminder: Reminder, by: Stamp) -> None:
    """If a reminder is over, resolve the threads that were kept from the request for it."""
    if reminders.get(db, reminder.id) is None:
        for thread in memory_queries.threads_of_reminder(db, reminder.id):
            Writer(db, by).end(thread, "resolved", by.at)


def user_zone_and_time(db: Connection, companion: Companion) -> tuple[str, datetime]:
    """Return the user's time zone, and the time there."""
    now = companion.shared.clock()
    configured = companion.shared.config.current.reminders.time_zone
    zone = choose_zone(now, configured, vault_state.time_zone(db), on_users_clock=False)
    return zone, now.astimezone(parse_zone(zone))


def _schedule(
    db: Connection, companion: Companion, at: str, repeat: Repeat | None, zone: str | None
) -> Schedule:
    vault_state.require_unfrozen(db)
    vault_state.set_time_zone(db, zone)
    zone, now = user_zone_and_time(db, companion)
    return Schedule(parse_future_time(at, now).astimezone(now.tzinfo), zone, repeat)


async def add(companion: Companion, text: str, at: str, repeat: Repeat | None, zone: str | None) -> Reminder:
    if not (text := one_line(companion.redact(text))):
        raise BadInput("Say what to remind you of.")
    by = Stamp("owner", companion.shared.clock())
    return await companion.vault.write(
        lambda db: reminders.add(db, text, _schedule(db, companion, at, repeat, zone), by.at, by)
    )


async def move(
    companion: Companion, reminder_id: int, at: str, repeat: Repeat | Literal["once"] | None, zone: str | None
) -> Reminder:
    """Move a reminder to another time. Without `repeat`, it repeats as before."""

    def write(db: Connection) -> Reminder:
        reminder, by = reminders.require(db, reminder_id), Stamp("owner", companion.shared.clock())
        repeats = None if repeat == "once" else repeat or reminder.repeat
        return reminders.move(db, reminder, _schedule(db, companion, at, repeats, zone), by.at, by)

    return await companion.vault.write(write)


async def cancel(companion: Companion, reminder_id: int) -> Reminder:
    def write(db: Connection) -> Reminder:
        reminder, by = reminders.require(db, reminder_id), Stamp("owner", companion.shared.clock())
        entry = reminders.cancel(db, reminder, by)
        close_threads(db, reminder, replace(by, part_of=entry))
        return reminder

    return await companion.vault.write(write)
