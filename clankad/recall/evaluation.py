"""Scores recall on the owner's cases, and searches for settings that do better. Its calls block."""

import random
from dataclasses import dataclass, field
from statistics import mean
from typing import Any

from pydantic import ValidationError
from sqlalchemy import Connection

from clankad.errors import BadInput, NotFound
from clankad.memory import stores
from clankad.recall import selection
from clankad.recall.cases import Case
from clankad.recall.recollection import recollect
from clankad.recall.search import Search, SearchFilter
from clankad.settings import RecallSettings, validation_problems

FOLDS, TRIALS = 5, 48
CHOICES = {
    "fts_weight": (0.2, 0.3, 0.45, 0.6),
    "min_relevance": (0.15, 0.2, 0.25, 0.3, 0.4, 0.5),
    "min_score": (0.05, 0.1, 0.2),
    "speaker_boost": (1.0, 1.4, 1.8),
    "time_boost": (1.0, 2.0, 3.0),
    "thread_boost": (1.0, 1.2, 1.5),
}


@dataclass(frozen=True)
class CaseOutcome:
    query: str
    passed: bool
    rank: int | None  # Of the first result with anything expected.
    reciprocal_rank: float | None  # None for a case that expects nothing.
    missing: list[str]
    unwanted: list[str]


@dataclass(frozen=True)
class Scores:
    hit_rate: float
    mrr: float | None
    cases: list[CaseOutcome]
    notices: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Tuned:
    current: Scores
    cross_validated: Scores  # Each case under settings that were chosen without it.
    changes: dict[str, float]


def with_changes(settings: RecallSettings, changes: dict[str, Any]) -> RecallSettings:
    values = settings.model_dump()
    for key, value in changes.items():
        outer, _, inner = key.removeprefix("recall.").partition(".")
        nested = values[outer] if isinstance(values.get(outer), dict) else {}
        values[outer] = nested | {inner: value} if inner else value
    try:
        return RecallSettings.model_validate(values)
    except ValidationError as error:
        problems = "; ".join(f"recall.{key}: {why}" for key, why in validation_problems(error))
        raise BadInput(f"{problems}.") from None


def _outcome(db: Connection, search: Search, case: Case) -> CaseOutcome:
    limit = search.settings.limit
    if case.store:
        within = SearchFilter(stores.require(db, case.store).id)
        hits = selection.search_archive(search, case.query, limit, within)
    else:
        hits = [hit for hit in recollect(search, [case.query], limit).hits if not hit.skip_reason]

    def ranks(wanted: str) -> list[int]:
        return [rank for rank, hit in enumerate(hits, 1) if wanted.casefold() in hit.item.text.casefold()]

    missing = [text for text in case.expect if not ranks(text)]
    unwanted = [text for text in case.reject if ranks(text)]
    rank = min((rank for text in case.expect for rank in ranks(text)), default=None)
    reciprocal = (1 / rank if rank else 0) if case.expect else None
    return CaseOutcome(case.query, not (missing or unwanted), rank, reciprocal, missing, unwanted)


def scores_of(outcomes: list[CaseOutcome]) -> Scores:
    ranked = [outcome.reciprocal_rank for outcome in outcomes if outcome.reciprocal_rank is not None]
    hit_rate = mean(1.0 if outcome.passed else 0.0 for outcome in outcomes)
    return Scores(hit_rate, mean(ranked) if ranked else None, outcomes)


def run_case(db: Connection, search: Search, case: Case, tried: list[RecallSettings]) -> list[CaseOutcome]:
    try:
        return [_outcome(db, search.with_settings(settings), case) for settings in tried]
    except NotFound as error:
        raise BadInput(f"{case.where}: store: {error}") from None


def _merit(scores: Scores) -> tuple[float, float]:
    return scores.hit_rate, scores.mrr or 0


def candidate_changes(settings: RecallSettings, cases: list[Case]) -> list[dict[str, float]]:
    if len(cases) < FOLDS:
        raise BadInput(f"Tuning needs at least {FOLDS} cases, so that some can be held out.")
    rng, in_use = random.Random(0), settings.model_dump()
    # Fewest changes first, since a tie goes to the earlier.
    trials: list[dict[str, float]] = [{}]
    trials += [{key: value} for key, values in CHOICES.items() for value in values if value != in_use[key]]
    while len(trials) < TRIALS:
        trials.append({key: rng.choice(CHOICES[key]) for key in rng.sample(list(CHOICES), 3)})
    return trials


def cross_validate(trials: list[dict[str, float]], results: list[list[CaseOutcome]]) -> Tuned:
    """Cross-validates the trials, and proposes a change only if it also wins on cases that it was not chosen on."""
    indexes = range(len(results[0]))

    def best_trial(fold: int | None) -> int:
        training = [index for index in indexes if index % FOLDS != fold]
        merits = [_merit(scores_of([result[index] for index in training])) for result in results]
        return merits.index(max(merits))

    winners = [best_trial(fold) for fold in range(FOLDS)]
    held_out = scores_of([results[winners[index % FOLDS]][index] for index in indexes])
    current = scores_of(results[0])
    return Tuned(current, held_out, trials[best_trial(None)] if _merit(held_out) > _merit(current) else {})
