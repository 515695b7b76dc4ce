"""Gathers all that is known of a person, a period or a part of the user's past."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date
from typing import Literal

from clankad.memory import last_time, memory_list, memory_queries, reminders, scopes, summaries, timeline
from clankad.memory.memories import ONCE_TRUE, Memory
from clankad.memory.people import Person
from clankad.memory.reminders import Reminder
from clankad.memory.summaries import Summary
from clankad.recall.search import Hit, Search
from clankad.text.day_spans import DaySpan

MOST_LISTED = 40
MOST_DIARY_DAYS = 20  # A longer period is told by its summaries.
MOST_DIARIES = 8


@dataclass(frozen=True)
class Overview:
    kind: Literal["person", "period", "last_time", "history", "story"]
    subject: str  # Whom or what time it is of, in words.
    hits: list[Hit]  # In the order in which to tell them.
    left_out: int = 0
    summaries: list[Summary] = field(default_factory=list)
    reminders: list[Reminder] = field(default_factory=list)

    @property
    def is_empty(self) -> bool:
        return not (self.hits or self.summaries or self.reminders)


def _is_a_recurrence(memory: Memory, when: DaySpan) -> bool:
    """Tell a birthday from the birth. One that was given no year is stored as the last before it was said."""
    if not memory.yearly:
        return False
    return when != memory.span or bool(
        memory.valid_from and (memory.valid_from.date() - when.first).days <= 366
    )


def _described(person: Person) -> str:
    """Return who someone is. When a memory ends, code can't tell whether the relation in it has ended too."""
    parts = [] if person.name == person.relation else [person.name]
    if person.relation:
        doubt = " according to an older memory" if person.relation_may_have_ended else ""
        parts.append(f"the user's {person.relation}{doubt}")
    if person.aliases:
        parts.append(f"also called {' or '.join(person.aliases)}")
    return ", ".join(parts)


class Overviews:
    """Builds the overviews for one message. `ranked` is what ranking found for it, best first."""

    def __init__(self, search: Search, ranked: list[Hit]) -> None:
        self._search, self._db = search, search.db
        self._ranked = {hit.item.id: hit for hit in ranked if isinstance(hit.item, Memory)}

    def _hits(self, found: Iterable[Memory], signal: str) -> list[Hit]:
        """Make hits of the memories. One that ranking found too keeps its scores."""
        hits = []
        for memory in found:
            ranked = self._ranked.get(memory.id)
            is_shown = ranked and not ranked.skip_reason
            hits.append(
                ranked
                if ranked and is_shown
                else Hit(memory, self._search.settings.min_relevance, {signal: 1})
            )
        return [hit for hit, _ in self._search.without_outdated(hits)]

    def _best(self, found: list[Memory], most: int) -> list[Memory]:
        """Return those that match the message best and then the last in the list, in the list's order."""
        by_match = sorted(
            found, key=lambda each: self._ranked[each.id].score if each.id in self._ranked else 0
        )
        chosen = {each.id for each in by_match[-most:]}
        return [each for each in found if each.id in chosen]

    def of_person(self, person_id: int, most: int) -> Overview:
        directory = self._search.people
        person = directory.people[person_id]
        ids = directory.memory_ids(self._db, person_id)
        current, count = memory_queries.current_among(self._db, ids, self._ranked, most)
        hits = self._hits(self._best(current, most), "people")
        return Overview("person", _described(person), hits, max(0, count - most))

    def _diary(self, span: DaySpan) -> tuple[list[Summary], list[Memory]]:
        """Return the widest summaries that lie within the span, and the entries that those don't cover."""
        chosen: list[Summary] = []
        covered: set[int] = set()
        for summary in summaries.list_all(self._db) if span.days > MOST_DIARY_DAYS else ():
            its_span = DaySpan.of_label(summary.period)
            if its_span.days_shared(span) == its_span.days and covered.isdisjoint(summary.sources):
                chosen.append(summary)
                covered.update(summary.sources)
        return chosen, timeline.diaries(self._db, span, but=covered, latest=MOST_DIARIES)

    def of_period(self, span: DaySpan, most: int, *, diary: bool) -> Overview:
        # Over a long stretch of the past, every birthday came round, and none of them is news.
        with_yearly = span.last >= self._search.now.date() or span.days <= MOST_DIARY_DAYS
        placed = timeline.placed_in(self._db, span, or_around=True)
        # A year may hold thousands. Those that match the message are read, and the rest at even steps.
        step = len(placed) // (2 * MOST_LISTED) + 1
        sample = [each for place, each in enumerate(placed) if place % step == 0 or each[1] in self._ranked]
        found = [
            memory
            for when, memory in timeline.with_memories(self._db, sample)
            if with_yearly or not _is_a_recurrence(memory, when)
        ]
        left_out = max(0, len(found) - most) + len(placed) - len(sample)
        folded, entries = self._diary(span) if diary else ([], [])
        due = [each for each in reminders.waiting(self._db) if span.first <= each.at.date() <= span.last]
        hits = self._hits([*self._best(found, most), *entries], "timeline")
        return Overview("period", span.in_words, hits, left_out, folded, due[:most])

    def of_last_time(self) -> Overview:
        if not (conversation := last_time.previous_conversation(self._db)):
            return Overview("last_time", "", [])
        ending = last_time.load(self._db, last_time.links_to(self._db, conversation, self._search.now))
        kept = [
            each
            for each in memory_queries.from_conversation(self._db, conversation, scopes.REAL)
            if each.status in ONCE_TRUE
        ]
        hits = self._hits(kept[-MOST_LISTED:], "timeline")
        hits += [
            hit
            for hit, _ in self._search.without_outdated([Hit(each, 1, {"timeline": 1}) for each in ending])
        ]
        return Overview("last_time", "", hits, max(0, len(kept) - MOST_LISTED))

    def of_history(self, matching: list[Memory]) -> Overview:
        """List the memories with all that they replaced or were replaced by, in the order in which they happened."""
        found = {each.id: each for each in matching}
        for memory in matching:
            linked = (*memory_list.predecessors(self._db, memory), *memory_list.successors(self._db, memory))
            found |= {each.id: each for each in linked if each.status in ONCE_TRUE}

        def began(memory: Memory) -> tuple[date, int]:
            said = memory.valid_from.date() if memory.valid_from else date.min
            return memory.span.first if memory.span else said, memory.id

        in_order = sorted(found.values(), key=began)
        return Overview(
            "history", "", self._hits(in_order[-MOST_LISTED:], "timeline"), max(0, len(found) - MOST_LISTED)
        )
