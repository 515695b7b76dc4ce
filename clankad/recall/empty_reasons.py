"""Explains why recall found nothing for a message."""

from collections import Counter
from dataclasses import dataclass
from typing import Literal

from sqlalchemy import Connection

from clankad.memory import keywords, memory_queries
from clankad.recall.query import MAX_CHARACTERS, MAX_TERMS, is_only_small_talk
from clankad.recall.search import Hit
from clankad.text.words import content_terms

Cause = Literal["small_talk", "retired", "corrected", "undone", "left_out", "no_match"]
MIN_SHARE = 0.5  # The share of the message's terms that a memory must contain to be named as the cause.
_BY_STATUS: dict[str, Cause] = {"retired": "retired", "withdrawn": "corrected", "undone": "undone"}


@dataclass(frozen=True)
class WhyEmpty:
    cause: Cause | None  # None if something was recalled.
    memory: int | None = None  # The one that was retired, corrected or undone.


def _excluded(db: Connection, terms: set[str], scope: int) -> list[tuple[int, WhyEmpty]]:
    """Finds matching memories that were retired, corrected or undone, each with its count of matching terms."""
    counts = Counter(row for term in terms for row in keywords.MEMORIES.ids_with_term(db, term).tolist())
    enough = [row for row, count in counts.items() if count >= MIN_SHARE * len(terms)]
    found = memory_queries.with_status(db, enough, _BY_STATUS, scope)
    return [(counts[memory.id], WhyEmpty(_BY_STATUS[memory.status], memory.id)) for memory in found]


def _edited(db: Connection, terms: set[str], scope: int) -> list[tuple[int, WhyEmpty]]:
    """Finds edited memories whose quotes match more terms than their new wording does, each with that count."""
    found = []
    for memory in memory_queries.edited_by_owner(db, scope):
        count = max((len(terms & content_terms(source.quote)) for source in memory.evidence), default=0)
        if count >= MIN_SHARE * len(terms) and count > len(terms & content_terms(memory.text)):
            found.append((count, WhyEmpty("corrected", memory.id)))
    return found


def why_empty(db: Connection, query: str, name: str, hits: list[Hit], scope: int) -> WhyEmpty:
    """Returns the likeliest cause. `name` is the companion's. Excluded memories are matched by keyword only."""
    if any(not hit.skip_reason for hit in hits):
        return WhyEmpty(None)
    if is_only_small_talk(query, name):
        return WhyEmpty("small_talk")
    terms = set(sorted(content_terms(query[:MAX_CHARACTERS]) - content_terms(name))[:MAX_TERMS])
    if found := _excluded(db, terms, scope) + _edited(db, terms, scope):
        return max(found, key=lambda each: (each[0], each[1].memory))[1]
    return WhyEmpty("left_out" if hits else "no_match")
