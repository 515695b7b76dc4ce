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
        self.background_task: asyncio.Task[Any] | None = None
        self.read_ahead_task: asyncio.Task[None] | None = None
        self.cached_conversation: Hashable = None  # The conversation whose prompt the server saw last.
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
            if self.read_ahead_task:
                self.read_ahead_task.cancel()
            self._model = Model(self._home, settings)
            self._model_settings = (settings.model, settings.builtin)
        return self._model

    def reset_model(self) -> None:
        """Makes the next use of `model` build a new one, even if the settings are the same."""
        self._model_settings = None

    @contextmanager
    def reserved(self) -> Iterator[None]:
        """Reserves the model for the caller. Background work is cancelled, and repeats its step afterwards."""
        self._holders += 1
        if self.background_task:
            self.background_task.cancel()
        if self.read_ahead_task and self.read_ahead_task is not asyncio.current_task():
            self.read_ahead_task.cancel()  # The server keeps what it has cached so far.
        try:
            yield
        finally:
            self._holders -= 1

    @contextmanager
    def chatting(self) -> Iterator[None]:
        with self.reserved():
            try:
                yield
            finally:
                self._last_chat = time.monotonic()

    async def in_background(self, work: Coroutine[None, None, T]) -> T | None:
        """Runs `work` in place of any other background work. Returns None if a message or a repair cancelled it."""
        if self.background_task:
            self.background_task.cancel()
        task = self.background_task = asyncio.create_task(work)
        try:
            await asyncio.wait([task])
        finally:
            task.cancel()
            if self.background_task is task:
                self.background_task = None
        return None if task.cancelled() else task.result()

    @property
    def is_free(self) -> bool:
        return self._holders == 0

    @property
    def is_chat_idle(self) -> bool:
        """Whether chat has been quiet for long enough that its cache may be evicted."""
        return time.monotonic() - self._last_chat >= self._config.current.jobs.pause_seconds

    def mark_chat_idle(self) -> None:
        self._last_chat = float("-inf")

    async def close_retired(self) -> None:
        """Closes models whose settings have changed, once nothing can be using them."""
        while self._retired and self.is_free and not self.background_task:
            await self._retired.pop().backend.close()

    async def close(self) -> None:
        for model in filter(None, (*self._retired, self._model)):
            await model.backend.close()
