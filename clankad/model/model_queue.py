"""Shares the model between chat and background work. Chat goes first, and keeps the server's prompt cache."""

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
        self._model_settings: object = None
        self._model: Model | None = None
        self._retired: list[Model] = []

    @property
    def model(self) -> Model:
        settings = self._config.current
        if self._model is None or self._model_settings != (settings.model, settings.builtin):
            if self._model:
                self._retired.append(self._model)
            if self.reading_ahead:
                self.reading_ahead.cancel()
            self._model = Model(self._home, settings)
            self._model_settings = (settings.model, settings.builtin)
        return self._model

    def renew(self) -> None:
        """Makes the next use of `model` build a new one, even if the settings are the same."""
        self._model_settings = None

    @contextmanager
    def held(self) -> Iterator[None]:
        """Reserves the model for the caller. Background work is cancelled, and repeats its step afterwards."""
        self._holders += 1
        if self.background:
            self.background.cancel()
        if self.reading_ahead and self.reading_ahead is not asyncio.current_task():
            self.reading_ahead.cancel()  # The server keeps what it has cached so far.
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
        """Runs `work` in place of any other background work. Returns None if a message or a repair cancelled it."""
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
        """Closes models whose settings have changed, once nothing can be using them."""
        while self._retired and self.free and not self.background:
            await self._retired.pop().backend.close()

    async def close(self) -> None:
        for model in filter(None, (*self._retired, self._model)):
            await model.backend.close()
