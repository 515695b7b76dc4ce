"""Ranks memories or turns for one query, using only the catalog's arrays. Its calls block."""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import datetime

import numpy as np
from sqlalchemy import Connection

from clankad.memory.turn_features import ENDS_WITH_QUESTION
from clankad.recall import signals
from clankad.recall.catalog import NO_ROW, Indexes, Mask, Rows, Scores
from clankad.recall.query import Query, read_query
from clankad.recall.vector_cache import VectorCache
from clankad.settings import RecallSettings

NEIGHBOUR_ONLY_FACTOR = 0.6  # So that the turn with the word comes before the turns around it.
MIN_DATE_MATCH = 0.9  # The share of a date's words that a text needs to count as mentioning it.
TIME_ONLY_RELEVANCE = 0.4  # The relevance of whatever was said then, to "what did I say yesterday?".
_SCAN_POOL = ThreadPoolExecutor(4, "scan")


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


def _best(scores: Scores, most: int) -> Indexes:
    """Returns the indexes of the highest scores, best first, and the newest first among equals."""
    least = np.partition(scores, -most)[-most] if len(scores) > most else 0
    top = np.flatnonzero(scores >= least if least > 0 else scores > 0)[::-1]
    return top[np.argsort(-scores[top], kind="stable")][:most]


def _best_distinct(rows: Rows, scores: Scores, most: int) -> Indexes:
    """Returns the indexes of the highest scores, with all repeats of a text placed after the other matches."""
    wanted = 50 * most
    while True:
        top = _best(scores, wanted)
        firsts = np.sort(np.unique(rows["wording"][top], return_index=True)[1])
        if len(firsts) >= most or len(top) < wanted:
            return np.concatenate([top[firsts], np.delete(top, firsts)])[:most]
        wanted *= 10


@dataclass(frozen=True)
class Ranking:
    db: Connection
    settings: RecallSettings
    now: datetime
    meaning_of: Callable[[str, VectorCache, Rows], Scores]
    question_factor: float = signals.QUESTION_IN_CHAT

    def _on(self, signal: str) -> bool:
        return signal not in self.settings.signals_off

    def _factors(self, query: Query, rows: Rows, of_turns: bool) -> dict[str, Scores]:
        settings = self.settings
        factors = signals.turn_factors(rows, self.question_factor) if of_turns else {}
        if query.speaker_rows is not None:
            factors["speaker"] = 1 + np.float32(settings.speaker_boost - 1) * query.speaker_rows
        if query.period:
            nearness = signals.in_period(rows, query.period)
            nearness[rows["dated"]] *= signals.DATED_IN_PERIOD
            factors["time"] = 1 + np.float32(settings.time_boost - 1) * nearness
        if of_turns and query.asks_when:
            factors["when"] = 1 + np.float32(signals.DATED_BOOST - 1) * rows["dated"]
        return {name: values for name, values in factors.items() if self._on(name)}

    def rank(
        self, text: str, cache: VectorCache, rows: Rows, allowed: Mask, most: int, *, of_turns: bool
    ) -> list[Ranked]:
        if not allowed.any():
            return []
        query = read_query(text, self.now, rows, allowed, time=self._on("time"), speaker=self._on("speaker"))
        # Embedding and scanning release the GIL, so they overlap with the keyword search.
        scanning = _SCAN_POOL.submit(self.meaning_of, query.text if self._on("meaning") else "", cache, rows)
        terms = query.terms if self._on("keywords") else []
        weight = self.settings.fts_weight
        found = [
            rows.indexes_of(cache.catalog.index.ids_with_term(self.db, term, rows.id_ranges))
            for term in terms
        ]
        live = np.append(rows["live"], False)  # A turn that is retracted, or of another scope, adds nothing.
        keyword, around = signals.keywords(rows, [indexes[live[indexes]] for indexes in found])
        meaning = scanning.result() * rows["live"]
        relevance = direct = signals.blend(keyword, meaning, weight)
        if of_turns and self._on("neighbours"):
            relevance = signals.with_neighbours(rows, signals.blend(around, meaning, weight))
            relevance[direct == 0] *= NEIGHBOUR_ONLY_FACTOR
        if query.period and query.is_time_only:
            by_time = np.float32(TIME_ONLY_RELEVANCE) * (signals.in_period(rows, query.period) == 1)
            relevance = direct = np.maximum(by_time, keyword * (keyword >= MIN_DATE_MATCH))
        factors = self._factors(query, rows, of_turns)
        scores = math.prod(factors.values(), start=relevance * allowed)
        top = _best_distinct(rows, scores, most) if of_turns and self._on("repeat") else _best(scores, most)
        before = rows.before[top]
        follows_question = (before != NO_ROW) & (rows["asks"][before] >= ENDS_WITH_QUESTION)
        answers = rows["by_user"][top] & follows_question & (direct[before] >= self.settings.min_relevance)
        borrowed = (direct[top] < self.settings.min_relevance) & (relevance[top] > direct[top]) & ~answers
        from_neighbours = relevance[top] - direct[top]
        parts = {"keywords": keyword[top], "meaning": meaning[top], "neighbours": from_neighbours}
        return [
            Ranked(
                int(rows["id"][index]),
                float(relevance[index]),
                {name: float(values[index]) for name, values in factors.items()},
                {name: float(part[number]) for name, part in parts.items() if not math.isnan(part[number])},
                bool(borrowed[number]),
            )
            for number, index in enumerate(top.tolist())
        ]
