"""Turns "remind me at five" into a reminder. The model reads the words, and code works out the time."""

import re
from contextlib import suppress
from datetime import datetime
from typing import Annotated, Any, get_args

from pydantic import BaseModel, Field
from sqlalchemy import Connection

from clankad.companion.companion import Companion
from clankad.errors import BadInput
from clankad.memory import job_queue, reminders, transcript, vault_state
from clankad.memory.job_queue import Job
from clankad.memory.reminders import Repeat, Schedule
from clankad.memory.write_log import Stamp
from clankad.memory.writer import Writer
from clankad.mind import names_and_numbers
from clankad.mind.excerpt import Excerpt, of_exchange
from clankad.mind.model_questions import ask
from clankad.mind.prompt_prefix import Prefix
from clankad.model.structured import list_of, make_model, one_of
from clankad.proactive.reminder_times import parse_future_time
from clankad.text.dates import MONTHS, WEEKDAYS
from clankad.text.templates import fill
from clankad.text.words import one_line, words
from clankad.time_zones import choose_zone, parse_zone

MAX_PER_MESSAGE, EXCERPT_TOKENS = 3, 400
_REPEATS: dict[str, Repeat] = {each: each for each in get_args(Repeat)}
_DATE = f"the [0-9][0-9]?(st|nd|rd|th)|[0-9][0-9]? ({'|'.join(MONTHS).title()})"
_SPAN = "in [0-9][0-9]?[0-9]? (minutes|hours|days|weeks|months)"
_DAY = f"today|tomorrow|every (day|weekday)|(on|every) ({'|'.join(WEEKDAYS).title()}|{_DATE})|{_SPAN}"
_CLOCK = "at [0-2][0-9]:[0-5][0-9]"
_TIME = f"^(({_DAY})( {_CLOCK})?|{_CLOCK}|not said)$"  # What `parse_future_time` reads, once "every" is gone.
_NUMBER = re.compile(r"\d{1,9}")
_HOUR_AND_MINUTE = re.compile(r"\b(\d\d?):(\d\d)\b")
_EVERY = re.compile(r"^every (?:(?:week)?day\b)?", re.IGNORECASE)


class Requested(BaseModel):
    sentence: int = Field(1, alias="from")
    when: str = ""  # The user's own words.
    in_english: str = ""
    repeat: str = "once"
    what: str = ""


class Requests(BaseModel):
    reminders: list[Requested] = []


def _answer_schema(sentences: int) -> type[BaseModel]:
    fields: dict[str, Any] = {
        "from": one_of(range(1, sentences + 1)),
        "when": Annotated[str, Field(max_length=80)],
        "in_english": Annotated[str, Field(pattern=_TIME)],
        "repeat": one_of(("once", *_REPEATS)),
        "what": Annotated[str, Field(max_length=200)],
    }
    return make_model("reminders", {"reminders": list_of(make_model("reminder", fields), MAX_PER_MESSAGE)})


def _are_figures_said(when: str, said: set[int]) -> bool:
    """Check each number of a time. A model may write "8" as "08:00", and "5pm" as "17:00"."""
    for hour, minute in _HOUR_AND_MINUTE.findall(when):
        if said.isdisjoint({int(hour), int(hour) - 12}) or int(minute) not in {0, *said}:
            return False
    return said.issuperset(map(int, _NUMBER.findall(_HOUR_AND_MINUTE.sub(" ", when))))


def _is_supported(request: Requested, message: str) -> bool:
    """Check a request against the message: by the digits of its time if both have digits, else by its words."""
    said = set(map(int, _NUMBER.findall(message)))
    if said and _NUMBER.search(request.when):
        return _are_figures_said(request.when, said)
    message_words = set(words(message))
    return any(words(each) and message_words.issuperset(words(each)) for each in (request.when, request.what))


def _schedule(request: Requested, said_at: datetime, zone: str) -> Schedule:
    """Work out when a request is due. Raise BadInput if its time makes no sense."""
    english, now = request.in_english.strip(), said_at.astimezone(parse_zone(zone))
    first = parse_future_time(_EVERY.sub("", english) or ("at 9" if english else ""), now)
    return Schedule(first.astimezone(now.tzinfo), zone, _REPEATS.get(request.repeat.strip().lower()))


def _add_reminder(writer: Writer, request: Requested, excerpt: Excerpt, zone: str) -> bool:
    """Store a requested reminder, and return whether it passed the checks.

    The model's wording is used unless it has a name or a number that was not said. Then the user's sentence is.
    """
    said_at, message = excerpt.message.at, " ".join(each.text for each in excerpt.before + excerpt.sentences)
    in_range = 1 <= request.sentence <= len(excerpt.sentences)
    if said_at is None or not in_range or not _is_supported(request, message):
        return False
    sentence = excerpt.sentences[request.sentence - 1]
    text = request.what
    if not text or names_and_numbers.unsupported(text, message, said_at):
        text = sentence.text
    with suppress(BadInput):
        schedule = _schedule(request, said_at, zone)
        reminders.add(
            writer.db, one_line(text), schedule, said_at, writer.by, sentence.as_evidence("statement")
        )
        return True
    return False


def _question(excerpt: Excerpt) -> str:
    """Build the prompt. It leaves out the current day and time, which a small model would copy."""
    before = " ".join(one_line(each.text) for each in excerpt.before)
    return fill(
        __package__,
        "prompts/reminders.md",
        before=f"\nBefore: {before}" if before else "",
        said=" ".join(
            f"({number}) {one_line(each.text)}" for number, each in enumerate(excerpt.sentences, 1)
        ),
    )


async def extract_reminders(companion: Companion, job: Job, prefix: Prefix) -> None:
    """Run a `remind` job, which sets the reminders that one message asks for."""

    def read(db: Connection) -> Excerpt | None:
        if (message := transcript.get(db, job.turn_id)) is None:
            return None
        found = of_exchange(db, message, EXCERPT_TOKENS, (job.progress or {}).get("sentences", 0))
        # Another reply to the same message must not set its reminders again.
        return (
            None
            if reminders.were_asked_in(db, message.id, [each.text for each in found.sentences])
            else found
        )

    excerpt = await companion.vault.read(read)
    if not (excerpt and excerpt.sentences and (said_at := excerpt.message.at)):
        await companion.vault.write(job_queue.advance, job, None)
        return
    schema = _answer_schema(len(excerpt.sentences))
    # A small model reads the time better without the chat. Leaving that out is free only if jobs have their own cache.
    alone = companion.shared.model_queue.model.has_cache_for_jobs
    answer = await ask(companion, job, prefix, _question(excerpt), Requests, schema, alone=alone)
    requested = {each.model_dump_json(): each for each in answer.reminders[:MAX_PER_MESSAGE]}.values()
    shared = companion.shared

    def write(db: Connection) -> None:
        writer = Writer(db, Stamp("reflection", shared.clock(), job.turn_id))
        zone = choose_zone(said_at, shared.config.current.reminders.time_zone, vault_state.time_zone(db))
        if not job_queue.advance(db, job, None):
            return
        for request in requested:
            request.what = companion.redact(request.what).strip()
            if not _add_reminder(writer, request, excerpt, zone):
                writer.log_refusal({"kind": "reminder"}, reminders.NO_TIME_NOTICE)

    await companion.vault.write(write)
