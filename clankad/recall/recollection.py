"""Decides what a message brings to mind: an overview of each person or period that it names, and the best matches."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace

from clankad.memory import memory_queries, scopes, turn_queries
from clankad.memory.memories import Memory
from clankad.recall import selection
from clankad.recall.overviews import MOST_LISTED, Overview, Overviews
from clankad.recall.question import Question, asks_something, read_question
from clankad.recall.search import Hit, Search
from clankad.recall.story_recall import recall_in_story, story_asked_about
from clankad.text.day_spans import DaySpan
from clankad.text.due_dates import is_about_the_past
from clankad.text.words import sentences, terms

MOST_PEOPLE = 12
FULL_MATCH = 0.99


@dataclass(frozen=True)
class Recollection:
    overviews: list[Overview]
    others: list[Hit]  # Every other candidate, best first. Those not to be shown have a `skip_reason`.
    knows_nothing: bool  # The message asks about the user's life, and nothing matches.

    @property
    def hits(self) -> list[Hit]:
        return [*(hit for each in self.overviews for hit in each.hits), *self.others]


def _key(hit: Hit) -> tuple[str, int]:
    return hit.source, hit.item.id


def _keywords(hit: Hit) -> float:
    return hit.parts.get("keywords", 0)


class _OffThePoint:
    """Tells why a match is about another person or another time than the question is, if it is."""

    def __init__(self, search: Search, question: Question, hits: list[Hit]) -> None:
        self._question = question
        self._people: dict[tuple[str, int], set[int]] = {}
        self._asked = {each for each in question.named.people if search.people.is_alive(each)}
        if question.text and "people" not in search.settings.signals_off and search.people.people:
            # A turn is about the people in the memories that were made of it.
            stated = memory_queries.stated_in(
                search.db, [hit.item.id for hit in hits if hit.source == "turn"]
            )
            for hit in hits:
                ids = [hit.item.id] if hit.source == "memory" else stated.get(hit.item.id, [])
                self._people[_key(hit)] = search.people.alive_in(ids)
        self._best_own = max((_keywords(hit) for hit in hits if self._is_the_users_own(hit)), default=0)

    def _is_the_users_own(self, hit: Hit) -> bool:
        return not self._people.get(_key(hit)) or (
            isinstance(hit.item, Memory) and hit.item.subject == "user"
        )

    def _is_about_someone_else(self, hit: Hit) -> bool:
        if self._asked:
            about = self._people.get(_key(hit))
            return bool(about and about.isdisjoint(self._asked))
        # "Where have I lived?" is not about where a sister lives, so long as something of the user's matches as well.
        is_outmatched = self._best_own > 0 and self._best_own >= _keywords(hit)
        return self._question.is_about_the_user and is_outmatched and not self._is_the_users_own(hit)

    def _is_of_another_time(self, hit: Hit) -> bool:
        if not (self._question.spans and isinstance(hit.item, Memory)) or hit.item.yearly:
            return False
        is_diary = hit.item.kind == "episode"
        happened = DaySpan.of_day(hit.at.date()) if is_diary and hit.at else hit.item.span
        return happened is not None and not any(map(happened.days_shared, self._question.spans))

    def __call__(self, hit: Hit) -> str | None:
        if self._is_about_someone_else(hit):
            return "about someone else"
        return "of another time" if self._is_of_another_time(hit) else None


def _history(overviews: Overviews, hits: list[Hit]) -> list[Overview]:
    """Answer a question about the user's past with every memory that fits, if that is more than ranking shows."""
    facts = [hit for hit in hits if isinstance(hit.item, Memory) and hit.item.kind != "episode"]
    passed_over = (selection.IN_VIEW, *selection.NO_ROOM)
    fitting = [
        hit
        for hit in facts
        if not hit.skip_reason or (hit.skip_reason in passed_over and _keywords(hit) >= FULL_MATCH)
    ]
    history = overviews.of_history([hit.item for hit in fitting if isinstance(hit.item, Memory)])
    shown = {hit.item.id for hit in facts if hit.skip_reason in (None, selection.IN_VIEW)}
    return [history] if any(hit.item.id not in shown for hit in history.hits) else []


def _overviews(search: Search, question: Question, hits: list[Hit], limit: int) -> list[Overview]:
    overviews, most = Overviews(search, hits), MOST_LISTED if question.wants_all else limit
    people = question.named.people[:MOST_PEOPLE]
    found = [overviews.of_person(each, max(1, most // len(people))) for each in people]
    if people and not question.is_about_the_user:
        return found
    if question.is_of_last_time:
        return [overviews.of_last_time(), *found]
    if question.spans:
        periods = [overviews.of_period(each, most, diary=question.wants_all) for each in question.spans]
        return (
            [each for each in periods if not each.is_empty] or (periods if question.wants_all else [])
        ) + found
    asks_for_history = question.is_about_the_user and is_about_the_past(question.text) and not people
    return (
        _history(overviews, hits)
        if asks_for_history and "timeline" not in search.settings.signals_off
        else found
    )


def _is_knowledge(hit: Hit) -> bool:
    """An earlier question is no answer, and neither is the reply that the companion may have made up for it."""
    if isinstance(hit.item, Memory):
        return True
    is_own_reply = hit.item.role == "assistant" and hit.item.batch is None
    return not (is_own_reply or all(map(asks_something, sentences(hit.item.text))))


def _never_spoken_of(search: Search, question: Question) -> list[Overview]:
    """Say so if the user has only ever asked about a relation. Shown a sister, a small model invents the uncle."""
    strangers = question.strangers if question.asks_for_a_fact else []
    unheard = [each for each in strangers if not turn_queries.user_has_stated(search.db, terms(each)[0])]
    return [Overview("person", f"the user's {each}", []) for each in unheard]


def _beside(overviews: list[Overview], question: Question, hits: list[Hit]) -> list[Hit]:
    """Return the hits that the overviews lack. If those are the whole answer, only words on that person add to it."""
    listed = [hit for each in overviews for hit in each.hits]
    keys = set(map(_key, listed))
    others = [hit for hit in hits if _key(hit) not in keys]
    if not question.wants_all or all(each.is_empty for each in overviews):
        return others
    facts = [hit.item for hit in listed if isinstance(hit.item, Memory) and hit.item.kind != "episode"]
    told = {turn_id for fact in facts for turn_id in fact.stating_turn_ids}

    def adds_something(hit: Hit) -> bool:
        is_untold = hit.source == "turn" and hit.item.id not in told
        return is_untold and not question.named.terms.isdisjoint(terms(hit.item.text))

    reason = "the list for that person or time answers it"
    return [
        hit if hit.skip_reason or adds_something(hit) else replace(hit, skip_reason=reason) for hit in others
    ]


def recollect(
    search: Search,
    queries: list[str],
    limit: int,
    seen: Collection[int] = (),
    in_view: Callable[[Memory], bool] = lambda _: False,
) -> Recollection:
    """Return what the last query brings to mind. The other arguments are those of `selection.recall`."""
    if scopes.is_roleplay(search.scope):
        return Recollection([], recall_in_story(search, queries, limit, seen, in_view), False)
    question = read_question(search, queries[-1])
    hits = selection.recall(
        search, queries, limit, seen, in_view, lambda found: _OffThePoint(search, question, found)
    )
    if not limit:
        return Recollection([], hits, False)
    overviews = _overviews(search, question, hits, limit)
    others = _beside(overviews, question, hits)
    if story := story_asked_about(search, question.text, limit):
        return Recollection([story, *(each for each in overviews if not each.is_empty)], others, False)
    if unheard := _never_spoken_of(search, question):
        others = (
            [replace(hit, skip_reason=hit.skip_reason or "about someone else") for hit in others]
            if question.wants_all
            else others
        )
        return Recollection([*(each for each in overviews if not each.is_empty), *unheard], others, False)
    if any(hit.skip_reason in (None, selection.IN_VIEW) and _is_knowledge(hit) for hit in others):
        # Something that was said answers it, so the model must not be told that nothing is known.
        return Recollection([each for each in overviews if not each.is_empty], others, False)
    is_unanswered = question.asks_for_a_fact and question.has_topic and not overviews
    return Recollection(overviews, others, is_unanswered and not search.was_partial)
