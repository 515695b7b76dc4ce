"""Finds the user's birthday among the memories. The model reads them, and code checks the day that it gives."""

from calendar import monthrange
from dataclasses import dataclass
from datetime import datetime

from pydantic import BaseModel

from clankad.companion.companion import Companion
from clankad.conversation.exchange import prefix_of
from clankad.memory.memories import BELIEF_KINDS, Memory
from clankad.mind import names_and_numbers
from clankad.model.structured import make_model, one_of
from clankad.recall.search import best_first, current_memories
from clankad.text.dates import MONTHS, with_dates
from clankad.text.templates import fill

MAX_CANDIDATES, MIN_RELEVANCE = 5, 0.2


@dataclass(frozen=True)
class Birthday:
    month: int
    day: int
    memory: Memory

    def falls_on(self, moment: datetime) -> bool:
        """Return whether the birthday is on that day. Outside leap years, 29 February falls on the 28th."""
        days_in_month = monthrange(moment.year, self.month)[1]
        return moment.month == self.month and moment.day == min(self.day, days_in_month)


class Answer(BaseModel):
    note: int = 0
    month: str = ""
    date: int = 0


async def candidate_memories(companion: Companion) -> list[Memory]:
    hits = await companion.search(lambda _, search: search.memories({"birthday": 1, "born on": 1}, 20))
    found = current_memories(best_first(hits), MIN_RELEVANCE)
    beliefs = [each for each in found if each.kind in BELIEF_KINDS and each.subject != "companion"]
    return beliefs[:MAX_CANDIDATES]


async def extract(companion: Companion, memories: list[Memory]) -> Birthday | None:
    """Ask the model for the birthday. The day that it gives must be a number in the memory that it cites."""
    if not memories:
        return None
    texts = [with_dates(each.text, each.dates) for each in memories]
    prefix = await prefix_of(companion, None, "job")
    notes = " ".join(f"({number}) {text}" for number, text in enumerate(texts, 1))
    question = companion.redact(fill(__package__, "prompts/birthday.md", notes=notes))
    fields = {"note": one_of(range(len(texts) + 1)), "month": one_of(MONTHS), "date": one_of(range(1, 32))}
    answer = await companion.shared.model_queue.model.ask_structured(
        Answer, make_model("birthday", fields), prefix.with_question(question), prefix.answer_tokens
    )
    month = answer.month.strip().lower()
    if not (1 <= answer.note <= len(texts) and month in MONTHS):
        return None
    numbers = names_and_numbers.numbers(texts[answer.note - 1])
    if str(answer.date) not in {part.lstrip("-0") for each in numbers for part in each.split(".")}:
        return None
    return Birthday(MONTHS.index(month) + 1, answer.date, memories[answer.note - 1])
