"""Searches one scope for the memories or turns that match one query, or the last few messages. Its calls block."""

import hashlib
import math
from collections import deque
from collections.abc import Callable, Collection, Iterable, Mapping
from copy import copy
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cache, cached_property
from typing import Literal

from sqlalchemy import Connection

from clankad.memory import chats, memories, mood, pending_deletions, scopes, stores, transcript
from clankad.memory.memories import Memory
from clankad.memory.people import Directory, DirectoryCache
from clankad.memory.transcript import Turn
from clankad.recall import signals
from clankad.recall.catalog import Catalog, Mask, Rows
from clankad.recall.encoder import Encoder
from clankad.recall.meaning import QueryMeaning
from clankad.recall.outdated import OutdatedWords
from clankad.recall.ranking import Ranked, Ranking
from clankad.recall.search_index import LOAD_BUDGET, SearchIndex
from clankad.settings import RecallSettings

Weighted = Mapping[str, float]  # Each query's weight.
# The turns that the last few messages matched. A message is a query again on the next turn.
RecentMatches = deque[tuple[object, list[Ranked]]]


@dataclass(frozen=True)
class Hit:
    item: Memory | Turn
    relevance: float
    factors: dict[str, float]
    parts: dict[str, float] = field(default_factory=dict)
    only_by_neighbours: bool = False
    skip_reason: str | None = None  # The reason why it is not shown, if it isn't.
    changed_on: datetime | None = None  # When something that a turn or a diary says stopped being true.
    told_by: str | None = None  # The other companion whose memory it is, in a shared world.

    @property
    def score(self) -> float:
        return self.relevance * math.prod(self.factors.values())

    @property
    def source(self) -> Literal["memory", "turn"]:
        return "memory" if isinstance(self.item, Memory) else "turn"

    @property
    def at(self) -> datetime | None:
        return self.item.valid_from if isinstance(self.item, Memory) else self.item.at


@dataclass(frozen=True)
class SearchFilter:
    """The stores and the period to search. An undated turn is in no period."""

    store: int | None = None
    since: datetime | None = None
    until: datetime | None = None  # Just past the end.
    excluded_stores: tuple[int, ...] = ()  # Stores to leave out.

    def includes(self, at: datetime | None) -> bool:
        if at is None:
            return not (self.since or self.until)
        return (not self.since or at >= self.since) and (not self.until or at < self.until)


UNFILTERED = SearchFilter()


def best_first(hits: Iterable[Hit]) -> list[Hit]:
    return sorted(hits, key=lambda hit: (hit.score, hit.item.id), reverse=True)


def current_memories(hits: Iterable[Hit], least: float) -> list[Memory]:
    """Returns the current memories with at least this relevance, except episodes, once each and in the order given."""
    found = {hit.item.id: hit.item for hit in hits if hit.relevance >= least and isinstance(hit.item, Memory)}
    return [memory for memory in found.values() if memory.kind != "episode" and memory.status == "current"]


def _merged(queries: Weighted, rank: Callable[[str], list[Ranked]], most: int) -> dict[int, Ranked]:
    found = [
        each if weight == 1 else replace(each, relevance=each.relevance * weight)
        for text, weight in queries.items()
        for each in rank(text)
    ]
    best: dict[int, Ranked] = {}
    for each in sorted(found, key=lambda each: -each.score):
        best.setdefault(each.id, each)
    return dict(list(best.items())[: most + most // 2])


def _live_except(rows: Rows, ids: Collection[int]) -> Mask:
    allowed = rows["live"].copy()
    allowed[[each for each in ids if each < len(allowed)]] = False
    return allowed


def _hit(item: Memory | Turn, ranked: Ranked, **factors: float) -> Hit:
    return Hit(item, ranked.relevance, ranked.factors | factors, ranked.parts, ranked.only_by_neighbours)


class Search:
    def __init__(
        self,
        db: Connection,
        index: SearchIndex,
        encoder: Encoder | None,
        settings: RecallSettings,
        now: datetime,
        safe: Callable[[str], str],
        recent: RecentMatches,
        name: str,
        people: DirectoryCache,
    ) -> None:
        """`safe` redacts a query before it goes to the embedder. `name` is the companion's."""
        self.settings, self.name, self._people = settings, name, people
        self.scope = scopes.REAL
        self._more_scopes: tuple[int, ...] = ()
        self.db, self.now, self._recent, self._redact = db, now, recent, safe
        self._index = index
        self._encoder = encoder if encoder and index.has_vectors_of(db, encoder) else None
        self._vector_of = cache(lambda text: encoder.query(safe(text)) if encoder else None)
        self._load_budget = float("inf")
        self._partly_loaded: set[Catalog] = set()  # Its copies share this.

    def without_waiting(self) -> "Search":
        """Returns a copy that searches only the newest rows, if loading all of a long history would take a while."""
        other = copy(self)
        other._load_budget = LOAD_BUDGET
        return other

    @property
    def was_partial(self) -> bool:
        """Whether a search `without_waiting` has left rows out."""
        return bool(self._partly_loaded)

    @cached_property
    def people(self) -> Directory:
        return self._people.current(self.db, self.scope)

    def in_scope(self, scope: int, *more: int) -> "Search":
        """Returns a copy that searches another scope, and the memories of any `more`. In a story no time is read."""
        other = copy(self)
        other.scope, other._more_scopes = scope, more
        vars(other).pop("people", None)
        if scopes.is_roleplay(scope):
            off = [*self.settings.signals_off, "time", "timeline", "when"]
            other.settings = self.settings.model_copy(update={"signals_off": off})
        return other

    def _rows_of(self, catalog: Catalog, store_ids: list[int] | None = None) -> Rows:
        if catalog not in self._partly_loaded and not catalog.refresh(self.db, self._load_budget):
            self._partly_loaded.add(catalog)
        return catalog.rows.within(scopes.stored_ids(self.db, self.scope, *self._more_scopes), store_ids)

    def with_settings(self, settings: RecallSettings) -> "Search":
        """Returns a copy with other settings. It shares the query vectors, so that no query is embedded twice."""
        other = copy(self)
        other.settings = settings
        return other

    def _meaning(self, text: str) -> QueryMeaning | None:
        if self._encoder and (vector := self._vector_of(text)) is not None:
            return QueryMeaning(vector, self._encoder.rescale)
        return None

    def is_like_small_talk(self, text: str) -> bool:
        if not self._encoder or "meaning" in self.settings.signals_off:
            return False
        vector = self._vector_of(text)
        return vector is not None and self._encoder.is_like_small_talk(vector)

    def memories(self, queries: Weighted, most: int) -> list[Hit]:
        rows = self._rows_of(self._index.memories)
        allowed = _live_except(rows, memories.never_recalled(self.db))
        ranking = Ranking(self.db, self._index.memories, self.settings, self.now, self._meaning)
        best = _merged(queries, lambda text: ranking.rank(text, rows, allowed, most), most)
        valence = mood.current(self.db).valence
        hits = []
        for memory in memories.by_id(self.db, best).values():
            factors = signals.memory_factors(memory, self.now, valence, self.settings)
            off = self.settings.signals_off
            enabled = {name: value for name, value in factors.items() if name not in off}
            hits.append(_hit(memory, best[memory.id], **enabled))
        return hits

    def turns(
        self,
        queries: Weighted,
        most: int,
        store_ids: list[int],
        skip: Collection[int] = (),
        within: SearchFilter = UNFILTERED,
        question_factor: float = signals.QUESTION_IN_CHAT,
    ) -> list[Hit]:
        """Returns the turns that match best in stores that `stores_in` or `stores_always_searched` gave."""
        rows = self._rows_of(self._index.turns, store_ids)
        ranking = Ranking(self.db, self._index.turns, self.settings, self.now, self._meaning, question_factor)
        allowed = _live_except(rows, skip)
        if within.since:
            allowed &= rows["at"] >= within.since.timestamp()
        if within.until:
            allowed &= rows["at"] < within.until.timestamp()

        def rank(text: str) -> list[Ranked]:
            key = (
                hashlib.blake2b(text.encode()).digest(),
                most,
                store_ids,
                self.scope,
                within,
                self.settings,
                question_factor,
            )
            cached = [found for earlier_key, found in reversed(self._recent.copy()) if earlier_key == key]
            if cached and queries[text] < 1:
                return [each for each in cached[0] if each.id not in skip]
            found = ranking.rank(text, rows, allowed, most)
            if skip:  # Only a chat skips turns, and only a chat will repeat this query on its next turn.
                self._recent.append((key, found))
            return found

        best = _merged(queries, rank, most)
        # A turn may have been moved since it was ranked for an earlier message.
        loaded = transcript.turns_by_id(self.db, best).values()
        return [_hit(turn, best[turn.id]) for turn in loaded if turn.scope == self.scope]

    def stores_in(self, within: SearchFilter) -> list[int]:
        wanted = [each for each in stores.ids(self.db) if within.store in (None, each)]
        return self._not_being_deleted([each for each in wanted if each not in within.excluded_stores])

    def _not_being_deleted(self, store_ids: list[int]) -> list[int]:
        being_deleted = pending_deletions.store_ids(self.db)
        return [each for each in store_ids if each not in being_deleted]

    def without_outdated(self, hits: list[Hit]) -> list[tuple[Hit, bool]]:
        """Returns the hits without their outdated words, each with whether any were cut."""
        outdated, notes = OutdatedWords(self.db, [hit.item for hit in hits]), chats.owners_notes(self.db)
        found = []
        for hit in hits:
            # What the owner typed comes up as its memory, which may have been undone since.
            if isinstance(hit.item, Turn) and notes and hit.item.conversation_id == notes.id:
                continue
            if isinstance(hit.item, Turn) and hit.item.retells_a_story:
                continue
            if item := outdated.without_outdated(hit.item):
                changed_on = outdated.changed_on(item) if isinstance(item, Memory) else None
                found.append((replace(hit, item=item, changed_on=changed_on), item.text != hit.item.text))
        return found

    def similarity(self, one: str, other: str) -> float:
        """Returns how similar two texts are in meaning, from 0 to 1. Without an embedder it is 0."""
        if not self._encoder:
            return 0
        return self._encoder.similarity(self._redact(one), self._redact(other)) or 0

    def stores_always_searched(self) -> list[int]:
        """A role-play's own turns are recalled in it, whichever store they were imported into."""
        wanted = stores.ids if scopes.is_roleplay(self.scope) else stores.always_recalled
        return self._not_being_deleted(wanted(self.db))
