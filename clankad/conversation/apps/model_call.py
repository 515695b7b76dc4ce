"""An app's request on its way to the model, and what comes back."""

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

HALVINGS = 6


@dataclass(frozen=True)
class Relayed:
    text: str
    finish: str = "stop"
    tool_calls: list[Json] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    usage: Usage | None = None


@dataclass(frozen=True)
class ModelCall:
    incoming: AppRequest
    max_tokens: int | None
    temperature: float | None
    options: Json  # Sampling settings and tools, passed on as they are.
    show: Callable[[str], None]
    stop: asyncio.Event = field(default_factory=asyncio.Event)

    async def generate(
        self, model: Model, incoming: AppRequest, system: str, last: str, max_tokens: int | None = None
    ) -> Relayed:
        """`visit` is this call's, less whatever may not reach the model."""
        system, shown = "\n\n".join(filter(None, (system, incoming.system))), ""
        temperature = model.settings.temperature if self.temperature is None else self.temperature
        limit = (
            self.max_tokens or max_tokens or min(model.settings.max_reply_tokens, await model.window() // 4)
        )

        def showing(text: str) -> None:
            nonlocal shown
            self.show(shown := text)

        async def generate(dropped: int = 0) -> Answer:
            lines = model_request.lines_for(incoming, last, dropped)
            messages, full = model_request.as_text(system, lines), model_request.in_full(system, lines)
            try:
                return await model.answer(
                    Request(
                        messages,
                        limit,
                        temperature,
                        None,
                        self.options,
                        full,
                        fitted=False,
                        has_apps_limit=bool(self.max_tokens),
                    ),
                    showing,
                )
            except WindowExceeded:
                if dropped == HALVINGS or not len(incoming.history) >> dropped:
                    raise
                return await generate(dropped + 1)

        if answer := await until_stopped(generate(), self.stop):
            return Relayed(answer.text, answer.finish, answer.tool_calls, answer.warnings, answer.usage)
        return Relayed(shown, "stopped")

    async def plainly(self, model_queue: ModelQueue, safe: Callable[[str], str]) -> Relayed:
        """With no companion: only the gate stands between the app and the model."""
        incoming = await asyncio.to_thread(model_request.through, safe, self.incoming)
        with model_queue.chatting():
            model_queue.cached = None
            return await self.generate(model_queue.model, incoming, "", incoming.newest.text)
