"""The job that turns "remind me at five" into a reminder. The model reads the words, and code works out the time."""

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
from clankad.model.structured import list_of, model_of, one_of
from clankad.proactive.typed_times import time_to_come
from clankad.text.dates import MONTHS, WEEKDAYS
from clankad.text.templates import fill
from clankad.text.words import one_line, words
from clankad.time_zones import zone_for, zone_named

MOST_IN_A_MESSAGE, SAID_TOKENS = 3, 400
_REPEATS: dict[str, Repeat] = {each: each for each in get_args(Repeat)}
_DATE = f"the [0-9][0-9]?(st|nd|rd|th)|[0-9][0-9]? ({'|'.join(MONTHS).title()})"
_SPAN = "in [0-9][0-9]?[0-9]? (minutes|hours|days|weeks|months)"
_DAY = f"today|tomorrow|every (day|weekday)|(on|every) ({'|'.join(WEEKDAYS).title()}|{_DATE})|{_SPAN}"
_CLOCK = "at [0-2][0-9]:[0-5][0-9]"
_TIME = f"^(({_DAY})( {_CLOCK})?|{_CLOCK}|not said)$"  # What `time_to_come` reads, once "every" is gone.
_EVERY = re.compile(r"^every (?:(?:week)?day\b)?", re.IGNORECASE)


class Requested(BaseModel):
    sentence: int = Field(1, alias="from")
    when: str = ""  # The user's own words.
    in_english: str = ""
    repeat: str = "once"
    what: str = ""


class Requests(BaseModel):
    reminders: list[Requested] = []


def _wanted(sentences: int) -> type[BaseModel]:
    fields: dict[str, Any] = {
        "from": one_of(range(1, sentences + 1)),
        "when": Annotated[str, Field(max_length=80)],
        "in_english": Annotated[str, Field(pattern=_TIME)],
        "repeat": one_of(("once", *_REPEATS)),
        "what": Annotated[str, Field(max_length=200)],
    }
    return model_of("reminders", {"reminders": list_of(model_of("reminder", fields), MOST_IN_A_MESSAGE)})


def _rests_on(asked: Requested, clean: str) -> bool:
    """Its words for the time are in the message, or else its subject is. A figure in them is in the message too."""
    said, figures = set(words(clean)), set(re.findall(r"\d+", clean))
    is_copied = any(words(each) and said.issuperset(words(each)) for each in (asked.when, asked.what))
    own = set(re.findall(r"\d+", asked.when))
    return (own <= figures and bool(own or is_copied)) if figures else is_copied


def _schedule(asked: Requested, said: datetime, zone: str) -> Schedule:
    """Raises BadInput for a time that can't be worked out."""
    english, now = asked.in_english.strip(), said.astimezone(zone_named(zone))
    first = time_to_come(_EVERY.sub("", english) or ("at 9" if english else ""), now)
    return Schedule(first.astimezone(now.tzinfo), zone, _REPEATS.get(asked.repeat.strip().lower()))


def _keep(writer: Writer, asked: Requested, excerpt: Excerpt, zone: str) -> bool:
    """Its words are the user's own, unless the model's have no name or number that was not said."""
    said, clean = excerpt.message.at, " ".join(each.text for each in excerpt.before + excerpt.said)
    if said is None or not 1 <= asked.sentence <= len(excerpt.said) or not _rests_on(asked, clean):
        return False
    sentence = excerpt.said[asked.sentence - 1]
    text = (
        asked.what if asked.what and not names_and_numbers.unsaid(asked.what, clean, said) else sentence.text
    )
    with suppress(BadInput):
        schedule = _schedule(asked, said, zone)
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
        await companion.vault.write(job_queue.advance, job, None)
        return
    answer = await ask(companion, job, prefix, _question(excerpt), Requests, _wanted(len(excerpt.said)))
    requested = {each.model_dump_json(): each for each in answer.reminders[:MOST_IN_A_MESSAGE]}.values()
    shared = companion.shared

    def write(db: Connection) -> None:
        writer = Writer(db, Stamp("reflection", shared.clock(), job.turn_id))
        zone = zone_for(said, shared.config.current.reminders.time_zone, vault_state.time_zone(db))
        for asked in requested if job_queue.advance(db, job, None) else ():
            asked.what = companion.safe(asked.what).strip()
            if not _keep(writer, asked, excerpt, zone):
                writer.refuse({"kind": "reminder"}, reminders.NO_TIME)

    await companion.vault.write(write)
