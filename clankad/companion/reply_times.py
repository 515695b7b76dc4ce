"""Times the stages of a companion's recent replies, so that its owner can see where a slow one spends its time."""

import statistics
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Literal

from pydantic import BaseModel, Field

RECENT = 25  # Replies.
Stage = Literal["storing_message", "recalling", "first_word", "writing", "storing_reply"]


class StageMedians(BaseModel):
    """Milliseconds, over the last 25 replies since the daemon started. A stage that has not run is null."""

    storing_message: int | None = None
    recalling: int | None = Field(None, description="Searching, and building the prompt.")
    first_word: int | None = Field(None, description="From the request to the model until its first word.")
    writing: int | None = Field(None, description="From the model's first word to its last.")
    storing_reply: int | None = None


class ReplyTimes:
    def __init__(self) -> None:
        self._seconds: defaultdict[Stage, deque[float]] = defaultdict(lambda: deque(maxlen=RECENT))

    @contextmanager
    def timing(self, stage: Stage) -> Iterator[None]:
        """Time a stage. One that fails is not counted."""
        start = time.perf_counter()
        yield
        self._seconds[stage].append(time.perf_counter() - start)

    @contextmanager
    def timing_model(self, show: Callable[[str], None]) -> Iterator[Callable[[str], None]]:
        """Time the model's two stages. It yields the function to pass its text to, in place of `show`."""
        start, first_word = time.perf_counter(), None

        def note_and_show(text: str) -> None:
            nonlocal first_word
            if text and first_word is None:
                first_word = time.perf_counter()
            show(text)

        yield note_and_show
        if first_word is not None:
            self._seconds["first_word"].append(first_word - start)
            self._seconds["writing"].append(time.perf_counter() - first_word)

    def medians(self) -> StageMedians:
        return StageMedians(
            **{stage: round(1000 * statistics.median(times)) for stage, times in self._seconds.items()}
        )
