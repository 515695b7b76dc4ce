"""Why a message brings nothing to mind."""

from collections import Counter
from dataclasses import dataclass
from typing import Literal

from sqlalchemy import Connection

from clankad.memory import keywords, memory_queries
from clankad.recall.query import MAX_CHARACTERS, MAX_TERMS, is_idle
from clankad.recall.search import Hit
from clankad.text.words import telling

Cause = Literal["small_talk", "retired", "corrected", "undone", "left_out", "no_match"]
LEAST_SHARE = 0.5  # Of the message's words, that a memory must hold to be named as the cause.
_BY_STATUS: dict[str, Cause] = {"retired": "retired", "withdrawn": "corrected", "undone": "undone"}


@dataclass(frozen=True)
class WhyEmpty:
    cause: Cause | None  # None if something does come to mind.
    memory: int | None = None  # The one that was retired, corrected or undone.


def _set_aside(db: Connection, asked: set[str]) -> list[tuple[int, WhyEmpty]]:
    """The memories that recall passes over, each with how many of the words it holds."""
    held = Counter(row for term in asked for row in keywords.MEMORIES.having(db, term).tolist())
    enough = [row for row, count in held.items() if count >= LEAST_SHARE * len(asked)]
    found = memory_queries.with_status(db, enough, _BY_STATUS)
    return [(held[memory.id], WhyEmpty(_BY_STATUS[memory.status], memory.id)) for memory in found]


def _edited(db: Connection, asked: set[str]) -> list[tuple[int, WhyEmpty]]:
    """Likewise, the memories whose sources hold more of the words than their new wording does."""
    found = []
    for memory in memory_queries.edited_by_owner(db):
        held = max((len(asked & telling(source.quote)) for source in memory.evidence), default=0)
        if held >= LEAST_SHARE * len(asked) and held > len(asked & telling(memory.text)):
            found.append((held, WhyEmpty("corrected", memory.id)))
    return found


def why_empty(db: Connection, query: str, name: str, hits: list[Hit]) -> WhyEmpty:
    """`name` is the companion's. What is out of recall is matched by keyword only."""
    if any(not hit.missed for hit in hits):
        return WhyEmpty(None)
    if is_idle(query, name):
        return WhyEmpty("small_talk")
    asked = set(sorted(telling(query[:MAX_CHARACTERS]) - telling(name))[:MAX_TERMS])
    if found := _set_aside(db, asked) + _edited(db, asked):
        return max(found, key=lambda each: (each[0], each[1].memory))[1]
    return WhyEmpty("left_out" if hits else "no_match")
