"""Runs the built-in model in a child process, which is started on demand and stopped when idle."""

import asyncio
import stat
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import psutil

from clanka_common.home import Home
from clankad.errors import ModelUnavailable
from clankad.model.builtin import choice
from clankad.model.builtin.catalog import BEST, KNOWN_MODELS, TINY
from clankad.model.builtin.process import ChildProcess
from clankad.model.builtin.saved_personas import SavedPersonas
from clankad.model.endpoint import Endpoint
from clankad.model.request import Chunk, Message, Request
from clankad.settings import Settings

DEFAULT_WINDOW = 4096  # Unless the settings say otherwise. A CPU takes minutes to read more than this afresh.
MISTRALRS_MEMORY_SHARE, MISTRALRS_MIN_GROWTH = 0.4, 1.1
# The server notices that a request was dropped when it next writes, so it is asked to write while it reads.
REQUEST_OPTIONS = {"return_progress": True}
CHAT_OPTIONS = REQUEST_OPTIONS | {"top_p": 0.9, "repeat_penalty": 1.05}
CHAT_SLOT, JOB_SLOT = 0, 1  # Each of llama.cpp's slots caches one prompt.
BUILTIN_NOTICE = (
    "The built-in model is talking. A larger model talks and remembers much better: "
    "see `clanka model use --help`."
)


@dataclass(frozen=True)
class BuiltinState:
    state: Literal["unloaded", "starting", "downloading", "quantizing", "loading", "ready", "failed"]
    done: int | None = None
    total: int | None = None
    error: str | None = None
    why: str | None = None  # Which model Clanka picked, why, and how to change it.


def _escape(text: str) -> str:
    """Breaks up the chat template's markers, so that a user who types one can't end their turn with it."""
    return text.replace("<|", "< |")


class BuiltinBackend:
    def __init__(self, home: Home, settings: Settings) -> None:
        # The start of each system message, by companion and slot. It holds nothing that was said in a chat.
        self.personas: dict[tuple[str, int], str] = {}
        self._home = home
        self._settings = settings.builtin
        self._server_settings = settings.model.model_copy(update={"model": "builtin", "retries": 0})
        named = settings.builtin.model
        self._choice = choice.Choice(model=named) if named else choice.load(home)
        self._state = BuiltinState("unloaded")
        self._window = settings.model.context_window or DEFAULT_WINDOW
        self._child = ChildProcess()
        self._server: Endpoint | None = None
        self._saved_personas: SavedPersonas | None = None  # None with mistralrs.
        self._load_task: asyncio.Task[None] | None = None
        self._idle_timer: asyncio.TimerHandle | None = None
        self._busy = asyncio.Lock()
        self._picked = asyncio.Event()
        self._initial_memory = 0

    @property
    def name(self) -> str:
        """The chosen model's name or, until one is picked, that of the model that most machines get."""
        return self._choice.model or BEST.name

    @property
    def is_chosen(self) -> bool:
        return self._choice.model is not None

    @property
    def slots(self) -> int:
        """How many prompts to cache. A model that only picks quotes has no guide to cache, and memory is short."""
        known = KNOWN_MODELS.get(self.name)
        return 1 if known and known.extractor == "quotes" else 2

    @property
    def load_state(self) -> BuiltinState:
        why = (
            f"Clanka picked {self.name}, because {self._choice.reason}. "
            "`clanka model use builtin` picks afresh, and with `--model NAME` takes the one that you name."
        )
        return replace(self._state, why=why if self._choice.reason else None)

    @property
    def download_notice(self) -> str:
        if self._choice.model:
            return f"The first message fetches {self.name} if it isn't here yet."
        return "The first message fetches a model that suits this machine."

    async def window(self) -> int:
        return self._window

    def allow_more_reasoning(self, request: Request) -> bool:
        return False

    def start(self) -> asyncio.Task[None]:
        """Starts loading, unless that is done or under way, and returns the task that does it."""
        died = self._state.state == "ready" and not self._child.is_running
        if self._load_task is None or died or self._state.state == "failed":
            self._state = BuiltinState("starting")
            self._load_task = asyncio.create_task(self._load_model())
        return self._load_task

    async def wait_for_pick(self) -> None:
        """Starts loading, and returns once it is known which model that is, or that it has failed."""
        picked = asyncio.create_task(self._picked.wait())
        try:
            await asyncio.wait([self.start(), picked], return_when=asyncio.FIRST_COMPLETED)
        finally:
            picked.cancel()

    def _set_state(self, **state: Any) -> None:
        self._state = BuiltinState(**state)

    async def _pick(self) -> None:
        free, access = choice.free_memory(), self._child.new_access()
        speed = await self._child.run(
            "speed", "tokens_per_second", self._set_state, access=access, enough=choice.MIN_TOKENS_PER_SECOND
        )
        self._child.kill()
        picked = choice.pick(free, speed)
        await asyncio.to_thread(choice.save, self._home, picked)
        self._choice = picked
        self._picked.set()

    async def _serve(self, weights: Path) -> None:
        self._set_state(state="loading")
        file = await asyncio.to_thread(weights.stat)
        known, access = KNOWN_MODELS.get(self.name), self._child.new_access()
        is_gguf = stat.S_ISREG(file.st_mode)
        choice.require_memory(file.st_size)
        self._home.saved_personas.mkdir(mode=0o700, exist_ok=True)
        url = await self._child.run(
            "llama_server" if is_gguf else "mistral_server",
            "url",
            self._set_state,
            path=str(weights),
            access=access,
            window=self._window,
            slots=self.slots,
            template=known.template if known else "",
            saved_personas=str(self._home.saved_personas),
        )

        async def key() -> str:
            return access["key"]

        socket = access["socket"] if url.startswith("unix:") else None
        base_url = f"{'http://localhost' if socket else url}/v1"
        settings = self._server_settings.model_copy(update={"base_url": base_url})
        self._server = Endpoint(settings, key, socket=socket, title="built-in model")
        self._saved_personas = SavedPersonas(self._home, self._server, weights) if is_gguf else None
        self._window = min(self._window, await self._server.window() or self._window)

    async def _load_model(self) -> None:
        try:
            await self._stop_server()
            if not self.is_chosen:
                await self._pick()
            # The smallest model has no quality to spare.
            quantize = self._settings.quantize or ("Q8_0" if self.name == TINY.name else "Q4K")
            weights = await self._child.run(
                "weights", "weights", self._set_state, model=self.name, quantize=quantize
            )
            await self._serve(Path(weights))
        except (ModelUnavailable, OSError) as error:
            self._child.kill()
            self._set_state(state="failed", error=f"The built-in model did not load. {error}")
        else:
            self._set_state(state="ready")
            self._reset_idle_timer()

    def _reset_idle_timer(self) -> None:
        if self._idle_timer:
            self._idle_timer.cancel()
        seconds = self._settings.idle_minutes * 60
        self._idle_timer = asyncio.get_running_loop().call_later(seconds, self._unload_if_idle)

    def _unload_if_idle(self) -> None:
        if self._state.state == "ready" and not self._busy.locked():
            self._unload()

    def _unload(self) -> None:
        if self._load_task:
            self._load_task.cancel()
        self._child.kill()
        self._load_task, self._state = None, BuiltinState("unloaded")

    def _restart_mistralrs_if_grown(self) -> None:
        """Restarts mistralrs if it has grown too large. It never frees a cached prompt, so it would fill the memory."""
        limit_gb, size = self._settings.memory_gb, self._child.memory()
        limit = limit_gb * 1e9 if limit_gb else MISTRALRS_MEMORY_SHARE * psutil.virtual_memory().total
        self._initial_memory = self._initial_memory or size
        if size > max(limit, MISTRALRS_MIN_GROWTH * self._initial_memory):
            self._unload()
            self.start()

    async def _load_persona(self, saved: SavedPersonas, request: Request) -> int:
        """Loads the saved persona that the request starts with, if any, and returns the slot to use."""
        for (companion_id, slot), text in reversed(list(self.personas.items())):
            if request.messages[0]["content"].startswith(text):
                await saved.load(companion_id, slot, _escape(text))
                return slot
        slot = JOB_SLOT if request.schema and self.slots > 1 else CHAT_SLOT
        saved.unload(slot)
        return slot

    async def stream(self, request: Request) -> AsyncGenerator[Chunk, None]:
        messages = [Message(role=each["role"], content=_escape(each["content"])) for each in request.messages]
        options = REQUEST_OPTIONS if request.schema else CHAT_OPTIONS
        sent = replace(request, messages=messages, options=options, full_messages=None, tools=())
        async with self._busy:
            await asyncio.wait([self.start()])  # A cancelled request leaves the download running.
            if self._state.state != "ready" or not self._server:
                raise ModelUnavailable(self._state.error or "The built-in model was unloaded. Try again.")
            try:
                if self._saved_personas:
                    slot = await self._load_persona(self._saved_personas, request)
                    sent = replace(sent, options=options | {"id_slot": slot})
                async with aclosing(self._server.stream(sent)) as chunks:
                    async for chunk in chunks:
                        yield chunk
            except ModelUnavailable:  # The child process has ended, or it hangs.
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._child.wait(), 1)
                ended = not self._child.is_running
                self._unload()
                if ended:
                    raise self._child.exit_error() from None
                raise
            finally:
                self._reset_idle_timer()
            if not self._saved_personas:
                self._restart_mistralrs_if_grown()

    async def _stop_server(self) -> None:
        self._child.kill()
        await self._child.wait()
        if self._server:
            await self._server.close()

    async def close(self) -> None:
        self._unload()
        await self._stop_server()
