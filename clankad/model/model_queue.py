"""Who has the model. Chat goes before background work, and keeps the server's prompt cache."""

import asyncio
import time
from collections.abc import Coroutine, Hashable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from clanka_common.home import Home
from clankad.model.model import Model
from clankad.settings import Config

T = TypeVar("T")


class ModelQueue:
    def __init__(self, home: Home, config: Config) -> None:
        self.background: asyncio.Task[Any] | None = None
        self.reading_ahead: asyncio.Task[None] | None = None
        self.cached: Hashable = None  # The conversation whose prompt the server saw last.
        self._home = home
        self._config = config
        self._holders = 0
        self._last_chat = float("-inf")
        self._made_from: object = None
        self._model: Model | None = None
        self._retired: list[Model] = []

    @property
    def model(self) -> Model:
        settings = self._config.current
        if self._model is None or self._made_from != (settings.model, settings.builtin):
            if self._model:
                self._retired.append(self._model)
            if self.reading_ahead:
                self.reading_ahead.cancel()
            self._model, self._made_from = Model(self._home, settings), (settings.model, settings.builtin)
        return self._model

    def renew(self) -> None:
        self._made_from = None

    @contextmanager
    def held(self) -> Iterator[None]:
        """Background work stops, and takes its step again afterwards."""
        self._holders += 1
        if self.background:
            self.background.cancel()
        if self.reading_ahead and self.reading_ahead is not asyncio.current_task():
            self.reading_ahead.cancel()  # The server keeps what it has read so far.
        try:
            yield
        finally:
            self._holders -= 1

    @contextmanager
    def chatting(self) -> Iterator[None]:
        with self.held():
            try:
                yield
            finally:
                self._last_chat = time.monotonic()

    async def in_background(self, work: Coroutine[None, None, T]) -> T | None:
        """None if a message or a repair has cancelled it. It cancels any other background work."""
        if self.background:
            self.background.cancel()
        task = self.background = asyncio.create_task(work)
        try:
            await asyncio.wait([task])
        finally:
            task.cancel()
            if self.background is task:
                self.background = None
        return None if task.cancelled() else task.result()

    @property
    def free(self) -> bool:
        return self._holders == 0

    @property
    def paused(self) -> bool:
        """Whether chat has been quiet for long enough that its cache may be evicted."""
        return time.monotonic() - self._last_chat >= self._config.current.jobs.pause_seconds

    def end_pause(self) -> None:
        self._last_chat = float("-inf")

    async def tidy(self) -> None:
        """Close models whose settings have changed, once nothing can be using them."""
        while self._retired and self.free and not self.background:
            await self._retired.pop().backend.close()

    async def close(self) -> None:
        for model in filter(None, (*self._retired, self._model)):
            await model.backend.close()
