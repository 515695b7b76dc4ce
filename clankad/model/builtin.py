"""The model that serves when none is configured: a child process, loaded on demand and unloaded when idle."""

import asyncio
import json
import os
import sys
from asyncio.subprocess import DEVNULL, PIPE, Process
from collections.abc import AsyncGenerator
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal

import psutil

from clankad.errors import ModelError, ModelUnavailable, WindowExceeded
from clankad.model.request import Chunk, Request
from clankad.settings import BuiltinSettings

ROOMY, SMALL = "HuggingFaceTB/SmolLM2-1.7B-Instruct", "HuggingFaceTB/SmolLM2-360M-Instruct"
_SIZES = {ROOMY: " (3.4 GB)", SMALL: " (0.7 GB)"}
ROOMY_NEEDS = 14e9  # Quantizing it, once, peaks at 10 GB.
MEMORY_SHARE, LEAST_GROWTH = 0.4, 1.1
WINDOW = 4096  # A CPU takes minutes to read more than this afresh.
NOTICE = (
    "No model is configured, so the small built-in one is talking. A larger model talks and remembers "
    "much better: see `clanka model use --help`."
)


@dataclass(frozen=True)
class BuiltinState:
    state: Literal["unloaded", "starting", "downloading", "quantizing", "loading", "ready", "failed"]
    done: int | None = None
    total: int | None = None
    error: str | None = None


class Builtin:
    def __init__(self, settings: BuiltinSettings, timeout: float) -> None:
        self.name = settings.model or (ROOMY if psutil.virtual_memory().total >= ROOMY_NEEDS else SMALL)
        self.loading = BuiltinState("unloaded")
        self._settings = settings
        self._timeout = timeout
        self._window = WINDOW
        self._child: Process | None = None
        self._load: asyncio.Task[None] | None = None
        self._idle: asyncio.TimerHandle | None = None
        self._busy = asyncio.Lock()
        self._serial = 0
        self._first_size = 0

    @property
    def announcement(self) -> str:
        size = _SIZES.get(self.name, "")
        return (
            f"Without `clanka model use`, the first message fetches {self.name}{size} if it isn't here yet."
        )

    async def window(self) -> int:
        return self._window

    def start(self) -> asyncio.Task[None]:
        """Begin loading, unless that is done or under way."""
        died = self.loading.state == "ready" and (self._child is None or self._child.returncode is not None)
        if self._load is None or died or self.loading.state == "failed":
            self.loading = BuiltinState("starting")
            self._load = asyncio.create_task(self._bring_up())
        return self._load

    async def _spawn(self, *arguments: str) -> Process:
        # Its stderr may quote a prompt, so it goes nowhere; errors come back as events.
        self._child = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "clankad.model.runtime", *arguments),
            stdin=PIPE,
            stdout=PIPE,
            stderr=DEVNULL,
            env=os.environ | {"RUST_LOG": "off"},
        )
        return self._child

    async def _event(self, child: Process) -> dict[str, Any]:
        assert child.stdout
        while line := await child.stdout.readline():
            if line.startswith(b"{"):
                return dict(json.loads(line))
        raise ModelUnavailable(
            f"The built-in model's process ended (status {await child.wait()}), perhaps for lack of memory. "
            f'Try again, or set model = "{SMALL}" under [builtin].'
        )

    async def _until(self, key: str, child: Process) -> Any:
        while key not in (event := await self._event(child)):
            if "error" in event:
                raise ModelUnavailable(f"The built-in model did not load. {event['error']}")
            self.loading = BuiltinState(**event)
        return event[key]

    async def _bring_up(self) -> None:
        # The small model fits as it is, and reads a prompt three times as fast that way.
        quantize = self._settings.quantize or ("none" if self.name == SMALL else "Q4K")
        try:
            child = await self._spawn("prepare", self.name, quantize)
            folder = await self._until("folder", child)
            await child.wait()
            self.loading = BuiltinState("loading")
            self._window = min(
                WINDOW, await self._until("window", await self._spawn("serve", folder)) or WINDOW
            )
        except ModelUnavailable as error:
            self.loading = BuiltinState("failed", error=str(error))
        else:
            self.loading = BuiltinState("ready")
            self._rest()

    def _rest(self) -> None:
        if self._idle:
            self._idle.cancel()
        self._idle = asyncio.get_running_loop().call_later(
            self._settings.idle_minutes * 60, self._unload_if_idle
        )

    def _unload_if_idle(self) -> None:
        if self.loading.state == "ready" and not self._busy.locked():
            self._unload()

    def _unload(self) -> None:
        if self._load:
            self._load.cancel()
        if self._child:
            with suppress(ProcessLookupError):
                self._child.kill()
        self._load, self.loading = None, BuiltinState("unloaded")

    def _renew_if_swollen(self, child: Process) -> None:
        """On a CPU the runtime never lets go of a cached prompt, and would in the end take all the memory."""
        stated = self._settings.memory_gb
        limit = stated * 1e9 if stated else MEMORY_SHARE * psutil.virtual_memory().total
        with suppress(psutil.Error):
            size = psutil.Process(child.pid).memory_info().rss
            self._first_size = self._first_size or size
            if size > limit and size > LEAST_GROWTH * self._first_size:
                self._unload()
                self.start()

    def _send(self, child: Process, **order: object) -> None:
        if child.stdin and not child.stdin.is_closing():
            child.stdin.write(json.dumps(order).encode() + b"\n")

    async def stream(self, request: Request) -> AsyncGenerator[Chunk, None]:
        async with self._busy:
            await asyncio.wait([self.start()])  # A cancelled request leaves the download running.
            if self.loading.state != "ready" or not (child := self._child):
                raise ModelUnavailable(self.loading.error or "The built-in model was unloaded. Try again.")
            self._serial += 1
            self._send(child, id=self._serial, **asdict(replace(request, options={}, in_full=None)))
            try:
                while True:
                    async with asyncio.timeout(self._timeout):
                        event = await self._event(child)
                    if event.get("id") != self._serial:
                        continue  # The tail of a cancelled request.
                    if "error" in event:
                        too_long = "too long" in event["error"] or "maximum length" in event["error"]
                        raise (
                            WindowExceeded(None)
                            if too_long
                            else ModelError(f"Built-in model: {event['error']}")
                        )
                    yield Chunk(event["text"], finish=event["finish"])
                    if event["finish"]:
                        self._renew_if_swollen(child)
                        return
            except TimeoutError:
                self._unload()
                raise ModelUnavailable(
                    f"The built-in model timed out after {self._timeout:g} s. Raise `timeout` under [model]."
                ) from None
            finally:
                self._send(child, cancel=self._serial)
                self._rest()

    async def close(self) -> None:
        self._unload()
        if self._child:
            await self._child.wait()
