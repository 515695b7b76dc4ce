"""Computes the signals that rank a row. Keywords, meaning and neighbours make its relevance; the rest multiply it."""

import math
from datetime import datetime

import numpy as np

from clankad.memory.memories import Memory
from clankad.memory.turn_features import ONLY_QUESTIONS
from clankad.recall.catalog import NO_ROW, Indexes, Rows, Scores
from clankad.settings import RecallSettings
from clankad.text.periods import Period

DAY = 86_400
ABSENT_WORD_RARITY = 0.3
RARE_WORDS_ENOUGH = 3  # Past this, a longer message doesn't dilute a match as much.
# What a word is worth to its own turn, the turn after it, the one after that, and the one before.
WORD_WEIGHTS = 1, 0.8, 0.6, 0.5
# Outside a period, nearness falls by a factor of e over these times. After `FADED` of them it counts as 0.
FADE_BEFORE, FADE_AFTER, FADED = 2 * DAY, 10 * DAY, 12
REPLY_WEIGHT, QUESTION_WEIGHT, CONVERSATION_WEIGHT = 0.1, 0.1, 0.45
FULL_LENGTH = 40
DATED_BOOST = 1.15
DATED_IN_PERIOD = 1.7  # How much more the time boost gives a turn that itself says when, as "yesterday" does.
# A turn that asked the same before matches best, but has no answer in it. Someone searching may well be after it.
QUESTION_IN_CHAT, QUESTION_IN_SEARCH = 0.3, 0.8


def rarity_of(count: int, size: int) -> float:
    """Returns 1 for a word that is found once, falling towards 0 for one that is found everywhere."""
    return math.log1p((size + 1) / count) / math.log1p(size + 1) if count else ABSENT_WORD_RARITY


def full_match_rarity(total: float) -> np.float32:
    """Returns how much of a query's total rarity a row needs to count as a full match."""
    return np.float32(min(total, math.sqrt(RARE_WORDS_ENOUGH * total)) or 1)


class Keywords:
    """Gives each row's share of the query's words, weighted by rarity."""

    def __init__(self, rows: Rows, found: list[Indexes]) -> None:
        """`found` has the ids of the rows with each word. One that is retracted, or of another scope, adds nothing."""
        self._rows, size = rows, int(np.count_nonzero(rows["exists"]))
        matches = [ids.compress(rows["live"].take(ids)) for ids in found]
        rarities = [rarity_of(len(ids), size) for ids in matches]
        enough = full_match_rarity(sum(rarities))
        self._words = [
            (ids, np.float32(rarity / enough))
            for ids, rarity in zip(matches, rarities, strict=True)
            if len(ids)
        ]

    def of_rows(self, wanted: Indexes) -> Scores:
        shares = np.zeros(len(wanted), np.float32)
        for ids, share in self._words:
            shares += share * (ids.take(np.searchsorted(ids, wanted), mode="clip") == wanted)
        return np.minimum(shares, 1)

    def of_all(self, *, with_neighbours: bool) -> Scores:
        shares, before, after = (
            np.zeros(len(self._rows), np.float32),
            self._rows["before"],
            self._rows["after"],
        )
        for ids, share in self._words:
            groups = [ids]
            if with_neighbours:
                replies = after.take(ids).astype(np.intp)
                groups += replies, after.take(replies).astype(np.intp), before.take(ids).astype(np.intp)
            raised = [
                shares.take(each) + weight * share for each, weight in zip(groups, WORD_WEIGHTS, strict=False)
            ]
            # A row in several groups counts the word once, at its highest weight, which is written last.
            for group, values in zip(reversed(groups), reversed(raised), strict=True):
                shares[group] = values
        shares[NO_ROW] = 0
        return np.minimum(shares, 1, out=shares)


def blend(keyword: Scores, meaning: Scores, weight: float) -> Scores:
    """Mixes the two scores by weight. Where a row has no vector yet, meaning is NaN and only keywords count."""
    mixed = meaning - keyword
    mixed *= np.float32(1 - weight)
    mixed[np.isnan(mixed)] = 0
    mixed += keyword
    return mixed


def with_neighbours(rows: Rows, own: Scores) -> Scores:
    """Raises the score of a turn whose reply, preceding question or conversation also matches."""
    best = np.zeros(rows["conversation"].max() + 1, np.float32)
    np.maximum.at(best, rows["conversation"], own)
    total_score = own + REPLY_WEIGHT * own[rows["after"]]
    total_score += CONVERSATION_WEIGHT * best[rows["conversation"]]
    total_score += QUESTION_WEIGHT * (own * (rows["asks"] > 0))[rows["before"]]
    return np.asarray(np.minimum(total_score / (1 + REPLY_WEIGHT + CONVERSATION_WEIGHT), 1) * (own > 0))


def in_period(rows: Rows, period: Period) -> Scores:
    """Returns 1 for rows in the period, and falls off slowly after it, since people tell of things days later."""
    start, end, at = period.start.timestamp(), period.end.timestamp(), rows["at"]
    near = np.flatnonzero((at > start - FADED * FADE_BEFORE) & (at < end + FADED * FADE_AFTER))
    away = np.maximum(np.maximum((start - at[near]) / FADE_BEFORE, (at[near] - end) / FADE_AFTER), 0)
    nearness = np.zeros(len(rows), np.float32)
    nearness[near] = np.exp(-away.astype(np.float32))
    return nearness


def _factors_by_count(power: float, if_none: float = 1) -> Scores:
    factors = (np.arange(1, FULL_LENGTH + 1, dtype=np.float32) / FULL_LENGTH) ** np.float32(power)
    factors[0] *= if_none
    return np.asarray(factors, np.float32)


_BY_LENGTH, _BY_TELLING = _factors_by_count(0.07), _factors_by_count(0.03, if_none=0.93)


def turn_factors(rows: Rows, question_factor: float, asks_when: bool) -> dict[str, Scores]:
    """Returns the factors that come from how each turn is worded."""
    factors = {
        "length": _BY_LENGTH.take(rows["length"], mode="clip"),
        "telling": _BY_TELLING.take(rows["telling"], mode="clip"),
        "question": 1 - np.float32(1 - question_factor) * (rows["asks"] == ONLY_QUESTIONS),
    }
    if asks_when:
        factors["when"] = 1 + np.float32(DATED_BOOST - 1) * rows["dated"]
    return factors


def _age_factor(memory: Memory, now: datetime, settings: RecallSettings) -> float:
    if memory.level == "seared" or (memory.lasting and memory.level != "faint") or memory.valid_from is None:
        return 1.0
    days = max(0.0, (now - memory.valid_from).total_seconds() / DAY)
    half_life = settings.faint_half_life if memory.level == "faint" else settings.normal_half_life
    faded = 0.5 + 0.5 * 0.5 ** (days / half_life)  # Fading lowers a rank. It never hides a good match.
    return float(max(faded, settings.vivid_floor if memory.level == "vivid" else 0))


def memory_factors(
    memory: Memory, now: datetime, valence: float, settings: RecallSettings
) -> dict[str, float]:
    return {
        "level": getattr(settings.level_weights, memory.level),
        "age": _age_factor(memory, now, settings),
        "mood": 1 + settings.mood_weight * valence * (memory.feeling or 0),
        "thread": settings.thread_boost if memory.is_open else 1,
        "history": 1 if memory.status == "current" else 0.7,
        "diary": 0.7 if memory.kind == "episode" else 1,
    }
