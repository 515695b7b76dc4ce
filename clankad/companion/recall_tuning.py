"""Scores and tunes recall on the owner's cases. They run one at a time, so that chat keeps its database readers."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial
from typing import Any

from clankad.companion.companion import Companion
from clankad.errors import Conflict
from clankad.memory.stored_vectors import count_unembedded
from clankad.recall import evaluation
from clankad.recall.cases import Case
from clankad.recall.evaluation import CaseOutcome, Scores, Tuned
from clankad.settings import Config, RecallSettings

IsAbandoned = Callable[[], Awaitable[bool]]


async def _embedding_problems(companion: Companion) -> list[str]:
    embedder = companion.shared.embedder
    await embedder.load()
    if embedder.state.state not in ("ready", "off"):
        return [embedder.state.detail]
    left = await companion.vault.read(count_unembedded, embedder.name) if embedder.encoder else 0
    return [f"{left} texts are not embedded yet, and are found by keyword only."] if left else []


async def _run(
    companion: Companion, cases: list[Case], trials: list[dict[str, Any]], abandoned: IsAbandoned
) -> list[list[CaseOutcome]]:
    """Return the outcome of each case under each trial, where a trial is a set of changes to the settings."""
    tried = [evaluation.with_changes(companion.shared.config.current.recall, each) for each in trials]
    by_case = []
    async with companion.evaluation_lock:
        for case in cases:
            if await abandoned():
                raise Conflict("The request was abandoned.")
            by_case.append(await companion.search(partial(evaluation.run_case, case=case, tried=tried)))
    return [list(each) for each in zip(*by_case, strict=True)]


async def evaluate(
    companion: Companion, cases: list[Case], changes: dict[str, Any], abandoned: IsAbandoned
) -> Scores:
    [outcomes] = await _run(companion, cases, [changes], abandoned)
    return replace(evaluation.scores_of(outcomes), notices=await _embedding_problems(companion))


async def tune(companion: Companion, cases: list[Case], abandoned: IsAbandoned) -> Tuned:
    async def require_embeddings() -> None:
        if problems := await _embedding_problems(companion):
            raise Conflict(f"{problems[0]} Settings tuned now would not suit, so try again later.")

    trials = evaluation.candidate_changes(companion.shared.config.current.recall, cases)
    await require_embeddings()
    results = await _run(companion, cases, trials, abandoned)
    await require_embeddings()
    return evaluation.cross_validate(trials, results)


def save_settings(config: Config, changes: dict[str, Any]) -> RecallSettings:
    """Write changes to [recall]. Only what differs is written, so that the other keys keep following their defaults."""
    old = config.current.recall.model_dump()
    new = evaluation.with_changes(config.current.recall, changes).model_dump()
    config.update("recall", **{key: value for key, value in new.items() if value != old[key]})
    return config.current.recall
