"""Ranks memories or turns for one query. Its calls block.

A short history is scored whole. A long one is narrowed down in three passes, so that only a few hundred vectors are
read: a rough score of every row, an estimate for a shortlist, and the exact score of the finalists.
"""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import datetime

import numpy as np
from sqlalchemy import Connection

from clankad.memory import search_blocks, stored_vectors
from clankad.memory.turn_features import ENDS_WITH_QUESTION
from clankad.recall import best_rows, signals
from clankad.recall.catalog import NO_ROW, Catalog, Indexes, Mask, Rows, Scores
from clankad.recall.meaning import QueryMeaning, unknown
from clankad.recall.query import Query, read_query
from clankad.settings import RecallSettings

NEIGHBOUR_ONLY_FACTOR = 0.6  # So that the turn with the word comes before the turns around it.
MIN_DATE_MATCH = 0.9  # The share of a date's words that a text needs to count as mentioning it.
TIME_ONLY_RELEVANCE = 0.4  # The relevance of whatever was said then, to "what did I say yesterday?".
SHORTLIST, FINALISTS = 1000, 100
RoughMeaning = Callable[[slice], Scores]
# Embedding and scanning release the GIL, so there they overlap with the keyword search.
_SCAN_POOL = ThreadPoolExecutor(2, "scan")


@dataclass(frozen=True)
class Ranked:
    id: int
    relevance: float
    factors: dict[str, float]
    parts: dict[str, float]  # What the relevance is made of.
    only_by_neighbours: bool  # It matches only through its neighbours, and doesn't answer them.

    @property
    def score(self) -> float:
        return self.relevance * math.prod(self.factors.values())


@dataclass(frozen=True)
class _Candidates:
    """Rows, with what is known of each before its meaning is."""

    rows: Rows
    allowed: Mask  # It may be a result. The others only add to their neighbours.
    keyword: Scores
    keyword_around: Scores  # It counts the neighbours' words too, where that signal is in use.
    by_speaker: Mask | None


@dataclass(frozen=True)
class _Scored:
    meaning: Scores
    direct: Scores  # The relevance without the neighbours.
    relevance: Scores
    factors: dict[str, Scores]
    scores: Scores


def _candidates(
    query: Query, rows: Rows, allowed: Mask, keywords: signals.Keywords, around: Scores, ids: Indexes
) -> _Candidates:
    ids = np.unique(np.append(ids, NO_ROW))
    by_speaker = None if query.speaker_rows is None else query.speaker_rows[ids]
    return _Candidates(rows.subset(ids), allowed[ids], keywords.of_rows(ids), around[ids], by_speaker)


def _boost(shares: Scores, full: float) -> Scores:
    """Turns shares into factors from 1 to `full`. It works in place, since there may be a million."""
    shares *= np.float32(full - 1)
    shares += 1
    return shares


@dataclass(frozen=True)
class Ranking:
    db: Connection
    catalog: Catalog
    settings: RecallSettings
    now: datetime
    meaning_of: Callable[[str], QueryMeaning | None]
    question_factor: float = signals.QUESTION_IN_CHAT

    def _on(self, signal: str) -> bool:
        return signal not in self.settings.signals_off

    def _on_for_turns(self, signal: str) -> bool:
        return self.catalog.source is search_blocks.TURNS and self._on(signal)

    def _uses_neighbours(self, query: Query) -> bool:
        return self._on_for_turns("neighbours") and not query.is_time_only

    def _query_factors(self, query: Query, among: _Candidates) -> dict[str, Scores]:
        factors, settings = {}, self.settings
        if among.by_speaker is not None:
            factors["speaker"] = _boost(
                among.by_speaker.view(np.uint8).astype(np.float32), settings.speaker_boost
            )
        if query.period:
            nearness = signals.in_period(among.rows, query.period)
            nearness[np.flatnonzero(among.rows["dated"])] *= signals.DATED_IN_PERIOD
            factors["time"] = _boost(nearness, settings.time_boost)
        return factors

    def _own_relevance(self, query: Query, among: _Candidates, meaning: Scores, *, around: bool) -> Scores:
        if query.period and query.is_time_only:
            by_time = np.float32(TIME_ONLY_RELEVANCE) * (signals.in_period(among.rows, query.period) == 1)
            return np.asarray(np.maximum(by_time, among.keyword * (among.keyword >= MIN_DATE_MATCH)))
        return signals.blend(
            among.keyword_around if around else among.keyword, meaning, self.settings.fts_weight
        )

    def _shortlist(
        self, query: Query, rows: Rows, allowed: Mask, keyword: Scores, rough: RoughMeaning | None, most: int
    ) -> Indexes:
        """Returns the ids of the best rows by the signals that are quick to compute, and of their neighbours."""
        scores = np.zeros(len(rows), np.float32)
        for span in rows.spans():
            by_speaker = None if query.speaker_rows is None else query.speaker_rows[span]
            among = _Candidates(rows.part(span), allowed[span], keyword[span], keyword[span], by_speaker)
            meaning = rough(span) if rough else unknown(len(among.rows))
            relevance = self._own_relevance(query, among, meaning, around=True)
            relevance *= among.allowed
            scores[span] = math.prod(self._query_factors(query, among).values(), start=relevance)
        top = best_rows.shortlist(rows, scores, SHORTLIST + most, 2 * most)
        ids = np.concatenate([top, rows["before"][top], rows["after"][top]])
        return ids.compress(rows["live"][ids])

    def _score(self, query: Query, among: _Candidates, meaning: Scores) -> _Scored:
        rows = among.rows
        relevance = direct = self._own_relevance(query, among, meaning, around=False)
        if self._uses_neighbours(query):
            relevance = signals.with_neighbours(rows, self._own_relevance(query, among, meaning, around=True))
            relevance[direct == 0] *= NEIGHBOUR_ONLY_FACTOR
        of_turns = signals.turn_factors(rows, self.question_factor, query.asks_when)
        factors = {name: values for name, values in of_turns.items() if self._on_for_turns(name)}
        factors |= self._query_factors(query, among)
        scores = math.prod(factors.values(), start=relevance * among.allowed)
        return _Scored(meaning, direct, relevance, factors, scores)

    def _best(self, rows: Rows, scores: Scores, most: int) -> Indexes:
        if self._on_for_turns("repeat"):
            return best_rows.best_distinct(rows, scores, most)
        return best_rows.best(scores, most)

    def _vectors_of(self, ids: Indexes) -> dict[int, bytes]:
        return stored_vectors.by_id(self.db, self.catalog.source, ids.tolist())

    def _score_finalists(self, query: Query, among: _Candidates, meaning: QueryMeaning, most: int) -> _Scored:
        """Scores the rows, with the exact meaning of those that an estimate puts first. The others score 0."""
        rows, similarities = among.rows, meaning.estimated(among.rows)
        is_exact = np.zeros(len(rows), np.bool_)

        def rescore(indexes: Indexes) -> _Scored:
            indexes = np.sort(indexes)
            ids = rows["id"][indexes]
            similarities[indexes], is_exact[indexes] = meaning.exact(ids, self._vectors_of(ids)), True
            scored = self._score(query, among, similarities)
            scored.scores[~is_exact] = 0
            return scored

        scored = rescore(self._best(rows, self._score(query, among, similarities).scores, FINALISTS + most))
        if not self._uses_neighbours(query):
            return scored
        # The rest of a turn's conversation is part of its score, so the leaders' is made exact too.
        leaders = rows["conversation"][self._best(rows, scored.scores, most)]
        is_context = np.isin(rows["conversation"], leaders) & ~is_exact
        return rescore(best_rows.best(scored.direct * is_context, FINALISTS))

    def _describe(self, among: _Candidates, scored: _Scored, top: Indexes) -> list[Ranked]:
        rows, direct, relevance, least = (
            among.rows,
            scored.direct,
            scored.relevance,
            self.settings.min_relevance,
        )
        before = rows["before"][top]
        follows_question = rows["asks"][before] >= ENDS_WITH_QUESTION
        answers = rows["by_user"][top] & follows_question & (direct[before] >= least)
        borrowed = (direct[top] < least) & (relevance[top] > direct[top]) & ~answers
        parts = {
            "keywords": among.keyword[top].tolist(),
            "meaning": scored.meaning[top].tolist(),
            "neighbours": (relevance[top] - direct[top]).tolist(),
        }
        factors = {name: values[top].tolist() for name, values in scored.factors.items()}
        return [
            Ranked(
                int(rows["id"][index]),
                float(relevance[index]),
                {name: values[place] for name, values in factors.items()},
                {name: part[place] for name, part in parts.items() if not math.isnan(part[place])},
                bool(borrowed[place]),
            )
            for place, index in enumerate(top.tolist())
        ]

    def _meaning(self, query: Query, rows: Rows) -> QueryMeaning | None:
        meaning = self.meaning_of(query.text) if self._on("meaning") else None
        return meaning if meaning and meaning.fits(rows) else None

    def _keywords(self, query: Query, rows: Rows) -> tuple[signals.Keywords, Scores]:
        terms = query.terms if self._on("keywords") else []
        found = [self.catalog.postings.ids_with(self.db, term, rows.id_ranges) for term in terms]
        keywords = signals.Keywords(rows, found)
        return keywords, keywords.of_all(with_neighbours=self._uses_neighbours(query))

    def _score_all(self, query: Query, rows: Rows, allowed: Mask) -> tuple[_Candidates, _Scored]:
        embedding = _SCAN_POOL.submit(self._meaning, query, rows)
        among = _candidates(query, rows, allowed, *self._keywords(query, rows), np.flatnonzero(rows["live"]))
        ids = among.rows["id"]
        stored, meaning = self._vectors_of(ids), embedding.result()
        return among, self._score(query, among, meaning.exact(ids, stored) if meaning else unknown(len(ids)))

    def _score_shortlist(
        self, query: Query, rows: Rows, allowed: Mask, most: int
    ) -> tuple[_Candidates, _Scored]:
        def scan() -> tuple[QueryMeaning | None, RoughMeaning | None]:
            meaning = self._meaning(query, rows)
            return meaning, meaning.rough(rows) if meaning else None

        scanning = _SCAN_POOL.submit(scan)
        keywords, around = self._keywords(query, rows)
        meaning, rough = scanning.result()
        ids = self._shortlist(query, rows, allowed, around, rough, most)
        among = _candidates(query, rows, allowed, keywords, around, ids)
        if not meaning:
            return among, self._score(query, among, unknown(len(among.rows)))
        return among, self._score_finalists(query, among, meaning, most)

    def rank(self, text: str, rows: Rows, allowed: Mask, most: int) -> list[Ranked]:
        if not allowed.any():
            return []
        query = read_query(text, self.now, rows, allowed, time=self._on("time"), speaker=self._on("speaker"))
        if np.count_nonzero(rows["live"]) > SHORTLIST:
            among, scored = self._score_shortlist(query, rows, allowed, most)
        else:
            among, scored = self._score_all(query, rows, allowed)
        return self._describe(among, scored, self._best(among.rows, scored.scores, most))
