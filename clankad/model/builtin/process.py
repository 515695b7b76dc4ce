"""Starts and stops the built-in model's child processes, and reads their events. `child` is the other side."""

import asyncio
import json
import os
import secrets
import sys
import tempfile
from asyncio.subprocess import DEVNULL, PIPE, Process
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import psutil

from clankad.errors import ModelUnavailable
from clankad.model.builtin.child import Access


class ChildProcess:
    """Runs one module of this package at a time in a child process."""

    def __init__(self) -> None:
        self._process: Process | None = None
        self._folder: tempfile.TemporaryDirectory[str] | None = None

    def new_access(self) -> Access:
        self._folder = tempfile.TemporaryDirectory(prefix="clanka-")  # A socket's path must be short.
        socket = f"{self._folder.name}/model.sock" if os.name == "posix" else None
        return Access(key=secrets.token_hex(32), socket=socket)

    async def run(self, module: str, until: str, progress: Callable[..., None], **arguments: object) -> Any:
        """Starts the module, and returns what it reports under `until`. A server goes on running after that."""
        await self.wait()
        # Its stderr may quote a prompt, so it goes nowhere; errors come back as events.
        self._process = process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", f"{__package__}.{module}"),
            stdin=PIPE,
            stdout=PIPE,
            stderr=DEVNULL,
            env=os.environ | {"RUST_LOG": "off"},
        )
        assert process.stdin and process.stdout
        process.stdin.write(json.dumps(arguments).encode() + b"\n")
        while line := await process.stdout.readline():
            event = json.loads(line) if line.startswith(b"{") else {}
            if "error" in event:
                raise ModelUnavailable(event["error"])
            if until in event:
                return event[until]
            if event:
                progress(**event)
        await process.wait()
        raise self.exit_error()

    @property
    def is_running(self) -> bool:
        return self._process is not None and self._process.returncode is None

    def exit_error(self) -> ModelUnavailable:
        return ModelUnavailable(
            "The built-in model's process ended, perhaps for lack of memory. Close other programs and try again, "
            "or choose a smaller model with `clanka model use`."
        )

    def memory(self) -> int:
        with suppress(psutil.Error):
            return psutil.Process(self._process.pid).memory_info().rss if self._process else 0
        return 0

    def kill(self) -> None:
        if self._process:
            with suppress(ProcessLookupError):
                self._process.kill()
        if self._folder:
            self._folder.cleanup()

    async def wait(self) -> None:
        if self._process:
            await self._process.wait()
