"""Asks the configured chat model for a reply or a validated object, and raises an error if it gives neither."""

import asyncio
import re
from collections.abc import Callable
from contextlib import aclosing
from dataclasses import dataclass, replace
from typing import Any

from pydantic import BaseModel

from clanka_common.home import Home
from clankad.errors import ModelError, WindowExceeded
from clankad.model import api_key, response_parsing
from clankad.model.builtin.backend import CHAT_SLOT, JOB_SLOT, BuiltinBackend, BuiltinState
from clankad.model.endpoint import Endpoint
from clankad.model.reasoning_filter import ReasoningFilter
from clankad.model.request import Backend, Message, Request, Usage
from clankad.model.structured import Shape, extract_json, strict_schema
from clankad.settings import Settings
from clankad.text.tokens import PER_MESSAGE, estimate

# Local servers cut a long prompt silently, so assume little. Hosted ones say when it is too long.
LOCAL_WINDOW, HOSTED_WINDOW = 4096, 32_768
CHARACTERS_PER_TOKEN_AT_MOST = 5.5
HOLD_BACK_SECONDS = 0.25
REASONING_TOKENS = 8192  # Added to the token limit once a model has spent all of it on reasoning.
MAX_ANSWER_LENGTH = 2_000_000  # Characters, whatever the limit.
# Showing a reply takes time in proportion to its length, so it is shown again only when it has grown by this share.
SHOW_AFTER_GROWTH = 1 / 200
_REASONING_MODEL = re.compile(r"\br1\b|qwq|thinking", re.IGNORECASE)


@dataclass(frozen=True)
class Answer:
    text: str
    finish: str
    reasoning: str
    warnings: list[str]
    tool_calls: list[dict[str, Any]]
    usage: Usage | None


@dataclass(frozen=True)
class ModelState:
    name: str
    base_url: str | None
    context_window: int | None
    builtin: BuiltinState | None
    warning: str | None


class Model:
    """The configured chat model. It remembers what it learns about the server, until the settings change."""

    def __init__(self, home: Home, settings: Settings) -> None:
        self.settings = settings.model
        self.backend: Backend = (
            Endpoint(settings.model, self._api_key)
            if settings.model.base_url
            else BuiltinBackend(home, settings)
        )
        self.trial_results: dict[str, bool] = {}  # By case, so that an interrupted trial can resume.
        self._warning: str | None = None
        self._home = home
        self._key: str | None = None
        self._window = settings.model.context_window
        self._asked_window = False
        self._has_answered = False
        self._reasoning_tokens = 0
        self._template_opens = _REASONING_MODEL.search(self.backend.name) is not None

    async def _api_key(self) -> str | None:
        self._key = self._key or await asyncio.to_thread(api_key.load, self._home, self.settings)
        return self._key

    async def window(self) -> int:
        if self._window is None and not self._asked_window:
            self._window = await self.backend.window()
            # Ollama and LM Studio know only once the model is loaded, so ask again after its first answer.
            self._asked_window = self._has_answered
        hosted = isinstance(self.backend, Endpoint) and not self.backend.local
        return self._window or (HOSTED_WINDOW if hosted else LOCAL_WINDOW)

    @property
    def state(self) -> ModelState:
        loading = self.backend.load_state if isinstance(self.backend, BuiltinBackend) else None
        return ModelState(self.backend.name, self.settings.base_url, self._window, loading, self._warning)

    @property
    def is_undecided(self) -> bool:
        """Whether neither the user nor Clanka has chosen a model yet, so that nothing has been downloaded."""
        return isinstance(self.backend, BuiltinBackend) and not self.backend.is_chosen

    def start_loading(self) -> None:
        """Starts loading the built-in model, if it is in use."""
        if isinstance(self.backend, BuiltinBackend):
            self.backend.start()

    async def wait_until_chosen(self) -> None:
        """Waits until it is known which model will answer, since the prompt depends on that."""
        if isinstance(self.backend, BuiltinBackend) and not self.backend.is_chosen:
            await self.backend.wait_for_pick()

    async def wait_until_loaded(self) -> bool:
        """Waits for the built-in model to load, and returns whether it has."""
        if not isinstance(self.backend, BuiltinBackend):
            return True
        await asyncio.wait([self.backend.start()])
        return self.backend.load_state.state == "ready"

    @property
    def has_cache_for_jobs(self) -> bool:
        """Whether the model caches the prompt of background jobs separately from the chat's."""
        return isinstance(self.backend, BuiltinBackend) and self.backend.slots > 1

    def register_persona(self, companion_id: str, text: str, *, for_jobs: bool) -> None:
        """Tells the built-in model how a companion's system message starts, so that it can cache that on disk."""
        if isinstance(self.backend, BuiltinBackend):
            self.backend.personas[companion_id, JOB_SLOT if for_jobs else CHAT_SLOT] = text

    async def complete(self, request: Request, show: Callable[[str], None] = lambda _: None) -> Answer:
        """Streams one request. `show` gets the whole reply so far, which shrinks if some proves to be reasoning."""
        prompt = "".join(message["content"] for message in request.messages)
        reply_filter = ReasoningFilter(prompt, template_opens=self._template_opens)
        reasoning, finish, usage, calls = "", None, None, list[dict[str, Any]]()
        # Reasoning with no opening tag looks like a reply until it ends, so hold back a new model's first words.
        holding = not self._has_answered and isinstance(self.backend, Endpoint)
        timer: asyncio.TimerHandle | None = None
        size, unshown, longest = 0, 0, min(MAX_ANSWER_LENGTH, 100_000 + 20 * request.max_tokens)

        def release() -> None:
            nonlocal holding, unshown
            holding, unshown = False, 0
            show(reply_filter.reply(None))

        try:
            async with aclosing(self.backend.stream(request)) as chunks:
                async for chunk in chunks:
                    reply_filter.raw += chunk.text
                    reasoning += chunk.reasoning
                    calls += chunk.tool_calls
                    finish, usage = chunk.finish or finish, chunk.usage or usage
                    size, unshown = size + chunk.size, unshown + len(chunk.text)
                    if size > longest:
                        raise ModelError("The model ran far past its limit without stopping. Try again.")
                    if not holding and unshown > SHOW_AFTER_GROWTH * len(reply_filter.raw):
                        release()
                    elif holding and chunk.text and not timer:
                        timer = asyncio.get_running_loop().call_later(HOLD_BACK_SECONDS, release)
        except WindowExceeded as error:
            await self._shrink_window(request, error)
            raise
        finally:
            if timer:
                timer.cancel()
        if finish is None:
            raise ModelError("The model's reply broke off before it was finished. Try again.")
        text = reply_filter.reply(finish)
        warnings = self._truncation_warnings(prompt, usage.prompt_tokens if usage else None)
        answer = Answer(text, finish, reasoning, warnings, response_parsing.assemble_tool_calls(calls), usage)
        self._has_answered = True
        if not request.schema and (finish == "stop" or reply_filter.has_only_closing_tag):
            self._template_opens = reply_filter.has_only_closing_tag
        show(answer.text)
        return answer

    async def _shrink_window(self, request: Request, error: WindowExceeded) -> None:
        assumed = await self.window()
        if error.window and error.window < assumed:
            self._window = error.window
        elif request.is_fitted_to_window:
            self._window = max(1024, assumed * 2 // 3)

    def _truncation_warnings(self, prompt: str, reported: int | None) -> list[str]:
        if not reported or len(prompt) < 4000 or reported >= len(prompt) / CHARACTERS_PER_TOKEN_AT_MOST:
            return []
        self._warning = (
            f"The model server read only {reported} tokens of a prompt of about {len(prompt) // 4}, so it may be "
            "truncating. Set `context_window` under [model] to its real window."
        )
        return [self._warning]

    def _token_limit(self, request: Request) -> int:
        """Returns the owner's token limit, as far as the window allows, and at least the request's `max_tokens`."""
        if request.has_app_limit:
            return request.max_tokens
        wanted = self.settings.max_reply_tokens + self._reasoning_tokens
        if self._window:
            sent = sum(estimate(message["content"]) + PER_MESSAGE for message in request.messages)
            wanted = min(wanted, self._window - sent - sent // 10 - estimate(str(request.tools or "")))
        return max(request.max_tokens, wanted)

    async def _with_room_to_reason(self, request: Request, show: Callable[[str], None]) -> Answer:
        """Sets the request's limit, and asks again with a larger one if reasoning used all of it."""
        limit = self._token_limit(request)
        answer = await self.complete(replace(request, max_tokens=limit), show)
        if answer.finish != "length" or answer.text or answer.tool_calls:
            return answer
        if "max_reply_tokens" not in self.settings.model_fields_set:
            self._reasoning_tokens = REASONING_TOKENS
        if self._token_limit(request) > limit:
            return await self._with_room_to_reason(request, show)
        if request.has_app_limit:
            advice = "Raise the length of a reply in the app."
        elif limit < self.settings.max_reply_tokens + self._reasoning_tokens:
            advice = "Its context window has no room for more. Give the server a larger one."
        else:
            advice = f"Raise `max_reply_tokens` under [model] above {limit}."
        raise ModelError(f"The model spent all of its {limit} tokens on reasoning. {advice}")

    async def reply(self, messages: list[Message], max_tokens: int, show: Callable[[str], None]) -> Answer:
        return await self.answer(Request(messages, max_tokens, self.settings.temperature), show)

    async def answer(self, request: Request, show: Callable[[str], None]) -> Answer:
        """Completes a request, with more tokens if reasoning needs them. Raises an error if the answer is empty."""
        answer = await self._with_room_to_reason(request, show)
        if answer.text or answer.tool_calls:
            return answer
        raise ModelError("The model's reply was empty. Try again; `clanka model check` tests the server.")

    async def ask_structured(
        self,
        shape: type[Shape],
        wanted: type[BaseModel],
        messages: list[Message],
        max_tokens: int,
        attempt: int = 0,
    ) -> Shape:
        """Asks for JSON that follows the schema of `wanted`, and returns it parsed as `shape`."""
        # A retry gets a higher temperature, or it would fail in the same way again.
        request = Request(messages, max_tokens, 0.7 if attempt else 0.1, strict_schema(wanted))
        answer = await self._with_room_to_reason(request, lambda _: None)
        if not answer.text and "{" not in answer.reasoning and self.backend.allow_more_reasoning(request):
            return await self.ask_structured(shape, wanted, messages, max_tokens, attempt)
        try:
            # Some servers put structured output in the reasoning field.
            return extract_json(answer.text or (answer.reasoning if answer.finish == "stop" else ""), shape)
        except ModelError:
            if answer.finish == "length":
                raise ModelError("The model's answer was cut off before its JSON was complete.") from None
            raise
