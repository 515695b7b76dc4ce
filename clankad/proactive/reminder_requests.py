"""The job that turns "remind me at five" into a reminder. The model reads the words, and code works out the time."""

import re
from contextlib import suppress
from datetime import UTC, datetime, time
from typing import Annotated, Any, Literal

from dateutil.relativedelta import relativedelta
from dateutil.tz import resolve_imaginary
from pydantic import BaseModel, Field
from sqlalchemy import Connection

from clankad.companion.companion import Companion
from clankad.errors import BadInput
from clankad.memory import queue, reminders, state, transcript
from clankad.memory.log import Stamp
from clankad.memory.queue import Job
from clankad.memory.reminders import Repeat, Schedule
from clankad.memory.writer import Writer
from clankad.mind import details
from clankad.mind.asking import ask
from clankad.mind.excerpt import Excerpt, of_exchange
from clankad.mind.prefix import Prefix
from clankad.model.structured import list_of, model_of, one_of
from clankad.proactive.typed_times import MORNING
from clankad.text.dates import MONTHS, WEEKDAYS
from clankad.text.templates import fill
from clankad.text.words import one_line, words
from clankad.time_zones import zone_for, zone_named

MOST_IN_A_MESSAGE, SAID_TOKENS = 3, 400
UNSAID = "not said"
_DAYS_AHEAD = {"today": 0, "tomorrow": 1, "day after tomorrow": 2}
_UNITS = ("minutes", "hours", "days", "weeks", "months")
_REPEATS: dict[str, Repeat] = {each: each for each in ("daily", "weekdays", "weekly", "monthly", "yearly")}


class Day(BaseModel):
    amount: int = Field(0, alias="in")
    unit: str = ""
    day: str = UNSAID
    month: str = UNSAID
    day_of_month: int = 0


class Requested(BaseModel):
    sentence: int = Field(1, alias="from")
    what: str = ""
    when: str = ""  # The user's own words.
    date: Day = Day.model_validate({})
    time: str = UNSAID
    repeat: str = "once"


class Requests(BaseModel):
    reminders: list[Requested] = []


def _wanted(sentences: int) -> type[BaseModel]:
    when = (
        model_of("after", {"in": int, "unit": one_of(_UNITS)})
        | model_of("day", {"day": one_of((UNSAID, *_DAYS_AHEAD, *WEEKDAYS))})
        | model_of("date", {"month": one_of((UNSAID, *MONTHS)), "day_of_month": one_of(range(1, 32))})
    )
    fields: dict[str, Any] = {
        "from": one_of(range(1, sentences + 1)),
        "when": Annotated[str, Field(max_length=80)],
        "in_english": Annotated[
            str, Field(max_length=80)
        ],  # Without this step a small model misreads other languages.
        "date": when,
        "time": Literal["not said"] | Annotated[str, Field(pattern="^[0-2][0-9]:[0-5][0-9]$")],
        "repeat": one_of(("once", *_REPEATS)),
        "what": Annotated[str, Field(max_length=200)],
    }
    return model_of("reminders", {"reminders": list_of(model_of("reminder", fields), MOST_IN_A_MESSAGE)})


def _first_time(asked: Requested, said: datetime) -> datetime | None:
    """The first such time after it was said. Raises ValueError for one that doesn't exist."""
    when, timed = asked.date, asked.time.strip()[:1].isdigit()
    unit, day, month = (each.strip().lower() for each in (when.unit, when.day, when.month))
    ahead = relativedelta(**{unit: when.amount}) if unit in _UNITS else relativedelta()  # type: ignore[arg-type]
    if ahead and unit in ("minutes", "hours"):  # These pass whatever the clocks do.
        return (said.astimezone(UTC) + ahead).astimezone(said.tzinfo)
    clock = time.fromisoformat(asked.time.strip().zfill(5)) if timed else said.time() if ahead else MORNING
    today = datetime.combine(said, clock.replace(second=0, microsecond=0), said.tzinfo)
    if ahead:
        return today + ahead
    if when.day_of_month:
        months = [today + relativedelta(months=each, day=when.day_of_month) for each in range(12 * 8)]
        days = [
            each
            for each in months
            if each.day == when.day_of_month and month in (UNSAID, MONTHS[each.month - 1])
        ]
    elif day in WEEKDAYS:
        days = [today + relativedelta(weeks=each, weekday=WEEKDAYS.index(day)) for each in (0, 1)]
    elif timed or day in _DAYS_AHEAD or asked.repeat in _REPEATS:
        days = [today + relativedelta(days=_DAYS_AHEAD.get(day, 0) + each) for each in (0, 1)]
    else:
        return None
    return next((each for each in days if resolve_imaginary(each).timestamp() > said.timestamp()), None)


def _rests_on(asked: Requested, heard: str) -> bool:
    """If the message has figures, the hour and the date are among them. If not, it has the words for when or what."""
    figures = {int(each) for each in re.findall(r"\d{1,4}", heard)}
    if not figures:
        return any(
            words(each) and set(words(each)).issubset(words(heard)) for each in (asked.when, asked.what)
        )
    hours = [int(each) for each in re.findall(r"^\d\d?", asked.time) if re.search(r"\d", asked.when)]
    is_hour_said = all(hour % 12 in {each % 12 for each in figures} for hour in hours)
    return is_hour_said and asked.date.day_of_month in (0, *figures)


def _keep(writer: Writer, asked: Requested, excerpt: Excerpt, zone: str) -> bool:
    """Its words are the user's own, unless the model's have no name or number that was not said."""
    said = excerpt.message.at
    if said is None or not 1 <= asked.sentence <= len(excerpt.said):
        return False
    sentence, heard = (
        excerpt.said[asked.sentence - 1],
        " ".join(each.text for each in excerpt.before + excerpt.said),
    )
    text = asked.what if asked.what and not details.unsaid(asked.what, heard, said) else sentence.text
    with suppress(ValueError, OverflowError, BadInput):
        if _rests_on(asked, heard) and (first := _first_time(asked, said.astimezone(zone_named(zone)))):
            schedule = Schedule(first, zone, _REPEATS.get(asked.repeat.strip().lower()))
            reminders.add(writer.db, one_line(text), schedule, said, writer.by, sentence.cited("statement"))
            return True
    return False


def _question(excerpt: Excerpt) -> str:
    """It has neither the day nor the time, which a small model would copy."""
    before = " ".join(one_line(each.text) for each in excerpt.before)
    return fill(
        __package__,
        "prompts/reminders.md",
        before=f"\nBefore: {before}" if before else "",
        said=" ".join(f"({number}) {one_line(each.text)}" for number, each in enumerate(excerpt.said, 1)),
    )


async def remind(companion: Companion, job: Job, prefix: Prefix) -> None:
    def read(db: Connection) -> Excerpt | None:
        if (message := transcript.one(db, job.turn_id)) is None:
            return None
        found = of_exchange(db, message, SAID_TOKENS, (job.progress or {}).get("sentences", 0))
        # Another reply to the same message must not set its reminders again.
        return None if reminders.were_asked_in(db, message.id, [each.text for each in found.said]) else found

    excerpt = await companion.vault.read(read)
    if not (excerpt and excerpt.said and (said := excerpt.message.at)):
        await companion.vault.write(queue.advance, job, None)
        return
    answer = await ask(companion, job, prefix, _question(excerpt), Requests, _wanted(len(excerpt.said)))
    requested = {each.model_dump_json(): each for each in answer.reminders[:MOST_IN_A_MESSAGE]}.values()
    shared = companion.shared

    def write(db: Connection) -> None:
        writer = Writer(db, Stamp("reflection", shared.clock(), job.turn_id))
        zone = zone_for(said, shared.config.current.reminders.time_zone, state.time_zone(db))
        for asked in requested if queue.advance(db, job, None) else ():
            asked.what = companion.safe(asked.what).strip()
            if not _keep(writer, asked, excerpt, zone):
                writer.refuse({"kind": "reminder"}, reminders.NO_TIME)

    await companion.vault.write(write)
