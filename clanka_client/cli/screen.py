"""Reads a chat's input and shows its replies, either in a terminal or through a pipe."""

import asyncio
import re
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from typing import Protocol

import click
from prompt_toolkit import PromptSession
from prompt_toolkit.application import run_in_terminal
from prompt_toolkit.key_binding import KeyBindings
from rich.console import Console
from rich.live import Live
from rich.spinner import Spinner
from rich.text import Text

from clanka_client.cli.output import echo, flat, print_notice, strip_controls

WATCH_SECONDS = 0.5
Streaming = tuple[Callable[[str], None], Callable[[], bool]]


class IdleCallbacks(Protocol):
    """What a terminal does in the background, while it waits for a message."""

    def new_notices(self) -> list[str]:
        """Returns new notices, such as what was kept."""

    def new_messages(self) -> list[str]:
        """Returns the companion's new unprompted messages in this chat."""

    def on_typing(self) -> None:
        """Is called when the user begins to type."""


class Screen(Protocol):
    interactive: bool
    dreaming: bool
    roleplay: str | None
    user_left: bool  # Whether the user chose to leave. The end of a pipe or a lost terminal doesn't count.

    def messages(self, waiting: IdleCallbacks) -> Iterator[str]: ...

    def replay(self, role: str, text: str) -> None: ...

    def show_reply(self, text: str) -> None: ...

    def edit_text(self, text: str) -> str | None:
        """Lets the user edit the text. Returns None if they cancel, or can't be asked."""

    def replying(self) -> AbstractContextManager[Streaming]:
        """Yields a function that shows the reply so far, and one that says whether to stop it."""


class Pipe:
    interactive = dreaming = user_left = False
    roleplay: str | None = None

    def messages(self, waiting: IdleCallbacks) -> Iterator[str]:
        lines = (line.decode("utf-8-sig", "surrogateescape") for line in sys.stdin.buffer)
        for line in lines:
            # A private key goes as one message, or only its first line could be recognised and redacted.
            while re.search("-----BEGIN [A-Z ]*PRIVATE KEY", line) and "-----END " not in line:
                if (more := next(lines, None)) is None:
                    break
                line += more
            yield line

    def replay(self, role: str, text: str) -> None:
        """Prints nothing, since a pipe gets only the replies that it asked for."""

    def show_reply(self, text: str) -> None:
        echo(text)

    def edit_text(self, text: str) -> str | None:
        return None

    @contextmanager
    def replying(self) -> Iterator[Streaming]:
        latest = deque([""], maxlen=1)
        # The reply is printed only when whole, since a pipe can't take back what turns out to be reasoning.
        yield latest.append, (lambda: False)
        if latest[0]:
            echo(latest[0])


class Terminal:
    interactive, dreaming, user_left = True, False, False
    roleplay: str | None = None

    def __init__(self, name: str) -> None:
        self._name = strip_controls(name)
        self._console = Console(highlight=False)
        self._pending: list[Callable[[], None]] = []  # Each prints one message or notice.
        keys = KeyBindings()
        keys.add("escape", "enter")(lambda event: event.current_buffer.insert_text("\n"))
        # Its history is in memory only: nothing said may reach the disk in the clear.
        self._prompt: PromptSession[str] = PromptSession(lambda: [("bold", self._label())], key_bindings=keys)
        self._editor: PromptSession[str] = PromptSession([("bold", "edit> ")], key_bindings=keys)

    def _label(self) -> str:
        if self.roleplay:
            return f"you, in {flat(strip_controls(self.roleplay), 24)}> "
        return "dream> " if self.dreaming else "you> "

    def _collect_pending(self, waiting: IdleCallbacks) -> None:
        self._pending += [partial(self.show_reply, text) for text in waiting.new_messages()]
        self._pending += [partial(print_notice, notice) for notice in waiting.new_notices()]

    async def _watch(self, waiting: IdleCallbacks) -> None:
        has_typed = False
        while True:
            await asyncio.sleep(WATCH_SECONDS)
            if not has_typed and self._prompt.default_buffer.text[:1] not in ("", "/"):
                has_typed = True
                await asyncio.to_thread(waiting.on_typing)
            # The thread stores its own results, since this task is cancelled when the user presses Enter.
            await asyncio.to_thread(self._collect_pending, waiting)
            if self._pending:
                await run_in_terminal(self._print_pending)

    def _print_pending(self) -> None:
        while self._pending:
            self._pending.pop(0)()

    def messages(self, waiting: IdleCallbacks) -> Iterator[str]:
        def watch() -> None:
            self._prompt.app.create_background_task(self._watch(waiting))

        while True:
            try:
                yield self._prompt.prompt(pre_run=watch)
            except KeyboardInterrupt:
                print_notice("Ctrl-D or /quit leaves.")
            except EOFError:
                self.user_left = sys.stdin.isatty()
                return

    def _labelled(self, role: str, text: str) -> Text:
        label = ("you> ", "bold") if role == "user" else (f"{self._name}> ", "bold cyan")
        line = Text.assemble(label, strip_controls(text))
        line.highlight_regex(r"\*[^*\n]+\*", "italic")
        return line

    def replay(self, role: str, text: str) -> None:
        self._console.print(self._labelled(role, text), style="dim")

    def show_reply(self, text: str) -> None:
        self._console.print(self._labelled("assistant", text))

    def edit_text(self, text: str) -> str | None:
        try:
            return self._editor.prompt(default=strip_controls(text)).strip() or None
        except (KeyboardInterrupt, EOFError):
            return None

    @contextmanager
    def replying(self) -> Iterator[Streaming]:
        interrupted = threading.Event()
        waiting = Spinner("dots", style="dim")
        with Live(waiting, console=self._console, refresh_per_second=15) as live:
            before = signal.signal(signal.SIGINT, lambda *_: interrupted.set())
            try:
                yield (lambda text: live.update(self._labelled("assistant", text))), interrupted.is_set
            finally:
                signal.signal(signal.SIGINT, before)
                if live.renderable is waiting:
                    live.update("")
        click.echo()
