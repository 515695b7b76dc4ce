"""Sends a chat app's request to the model, halving its history until it fits the window."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field

from clankad.conversation.apps import model_request
from clankad.conversation.apps.app_request import AppRequest, Json
from clankad.conversation.pipeline import until_stopped
from clankad.errors import WindowExceeded
from clankad.model.model import Answer, Model
from clankad.model.model_queue import ModelQueue
from clankad.model.request import Request, Usage

MAX_HALVINGS = 6


@dataclass(frozen=True)
class AppReply:
    text: str
    finish: str = "stop"
    tool_calls: list[Json] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    usage: Usage | None = None


@dataclass(frozen=True)
class ModelCall:
    request: AppRequest
    max_tokens: int | None
    temperature: float | None
    options: Json  # Sampling settings and tools, passed on as they are.
    show: Callable[[str], None]
    stop: asyncio.Event = field(default_factory=asyncio.Event)

    async def generate(
        self, model: Model, request: AppRequest, system: str, last: str, max_tokens: int | None = None
    ) -> AppReply:
        """Ask the model for a reply. `request` is this call's own, without whatever may not reach the model."""
        system, streamed = "\n\n".join(filter(None, (system, request.system))), ""
        temperature = model.settings.temperature if self.temperature is None else self.temperature
        limit = (
            self.max_tokens or max_tokens or min(model.settings.max_reply_tokens, await model.window() // 4)
        )

        def on_text(text: str) -> None:
            nonlocal streamed
            streamed = text
            self.show(text)

        async def attempt(halvings: int = 0) -> Answer:
            items = model_request.items_to_send(request, last, halvings)
            outgoing = Request(
                model_request.as_text(system, items),
                limit,
                temperature,
                options=self.options,
                full_messages=model_request.with_media_and_tools(system, items),
                is_fitted_to_window=False,
                has_app_limit=bool(self.max_tokens),
            )
            try:
                return await model.answer(outgoing, on_text)
            except WindowExceeded:
                if halvings == MAX_HALVINGS or not len(request.history) >> halvings:
                    raise
                return await attempt(halvings + 1)

        if answer := await until_stopped(attempt(), self.stop):
            return AppReply(answer.text, answer.finish, answer.tool_calls, answer.warnings, answer.usage)
        return AppReply(streamed, "stopped")

    async def without_companion(self, model_queue: ModelQueue, safe: Callable[[str], str]) -> AppReply:
        """Answer with no companion, so that the request is only redacted on its way to the model."""
        request = await asyncio.to_thread(model_request.redacted, safe, self.request)
        with model_queue.chatting():
            model_queue.cached_conversation = None
            return await self.generate(model_queue.model, request, "", request.newest.text)
