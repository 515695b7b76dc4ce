"""An app's request on its way to the model, and what comes back."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field

from clankad.conversation.apps import forwarding
from clankad.conversation.apps.visit import Json, Visit
from clankad.conversation.talk import until_stopped
from clankad.errors import WindowExceeded
from clankad.model.model import Answer, Model
from clankad.model.request import Request, Usage
from clankad.model.slot import Slot

HALVINGS = 6


@dataclass(frozen=True)
class Relayed:
    text: str
    finish: str = "stop"
    tool_calls: list[Json] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    usage: Usage | None = None


@dataclass(frozen=True)
class Call:
    visit: Visit
    max_tokens: int | None
    temperature: float | None
    options: Json  # Sampling settings and tools, passed on as they are.
    show: Callable[[str], None]
    stop: asyncio.Event = field(default_factory=asyncio.Event)

    async def generate(
        self, model: Model, visit: Visit, system: str, last: str, max_tokens: int | None = None
    ) -> Relayed:
        """`visit` is this call's, less whatever may not reach the model."""
        system, shown = "\n\n".join(filter(None, (system, visit.system))), ""
        temperature = model.settings.temperature if self.temperature is None else self.temperature
        limit = (
            self.max_tokens or max_tokens or min(model.settings.max_reply_tokens, await model.window() // 4)
        )

        def showing(text: str) -> None:
            nonlocal shown
            self.show(shown := text)

        async def generate(dropped: int = 0) -> Answer:
            lines = forwarding.lines_for(visit, last, dropped)
            messages, full = forwarding.as_text(system, lines), forwarding.in_full(system, lines)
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
                if dropped == HALVINGS or not len(visit.history) >> dropped:
                    raise
                return await generate(dropped + 1)

        if answer := await until_stopped(generate(), self.stop):
            return Relayed(answer.text, answer.finish, answer.tool_calls, answer.warnings, answer.usage)
        return Relayed(shown, "stopped")

    async def plainly(self, slot: Slot, safe: Callable[[str], str]) -> Relayed:
        """With no companion: only the gate stands between the app and the model."""
        visit = await asyncio.to_thread(forwarding.through, safe, self.visit)
        with slot.chatting():
            slot.cached = None
            return await self.generate(slot.model, visit, "", visit.newest.text)
