"""The two ways in which a chat is seen: a terminal, and a pipe."""

import asyncio
import re
import signal
import sys
import threading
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

from clanka_client.cli.output import harmless, say, tell

WATCH_SECONDS = 0.5
Streaming = tuple[Callable[[str], None], Callable[[], bool]]


class WhileWaiting(Protocol):
    """What a terminal does in the background, while it waits for a message."""

    def news(self) -> list[str]:
        """Notices, such as what was kept."""

    def written_first(self) -> list[str]:
        """The companion's own messages in this chat."""

    def typing(self) -> None:
        """The user has begun to type."""


class Screen(Protocol):
    interactive: bool
    dreaming: bool
    left: bool  # The user chose to go. The end of a pipe, or a lost terminal, is not that.

    def messages(self, waiting: WhileWaiting) -> Iterator[str]: ...

    def replay(self, role: str, text: str) -> None: ...

    def show_reply(self, text: str) -> None: ...

    def amended(self, text: str) -> str | None:
        """Lets the user change the text. None if they leave it, or can't be asked."""

    def replying(self) -> AbstractContextManager[Streaming]:
        """Gives a function to show the reply so far, and one that says whether to stop it."""


class Pipe:
    interactive = dreaming = left = False

    def messages(self, waiting: WhileWaiting) -> Iterator[str]:
        lines = (line.decode("utf-8-sig", "surrogateescape") for line in sys.stdin.buffer)
        for line in lines:
            # A private key goes as one message, or only its first line could be recognised and redacted.
            while re.search("-----BEGIN [A-Z ]*PRIVATE KEY", line) and "-----END " not in line:
                if (more := next(lines, None)) is None:
                    break
                line += more
            yield line

    def replay(self, role: str, text: str) -> None:
        """A pipe gets only the replies that it asked for."""

    def show_reply(self, text: str) -> None:
        say(text)

    def amended(self, text: str) -> str | None:
        return None

    @contextmanager
    def replying(self) -> Iterator[Streaming]:
        shown = [""]
        # Printed when whole: a pipe can't take back what turns out to be reasoning.
        yield (lambda text: shown.__setitem__(0, text)), (lambda: False)
        if shown[0]:
            say(shown[0])


class Terminal:
    interactive, dreaming, left = True, False, False

    def __init__(self, name: str) -> None:
        self._name = harmless(name)
        self._console = Console(highlight=False)
        self._news: list[Callable[[], None]] = []  # Each shows one thing.
        keys = KeyBindings()
        keys.add("escape", "enter")(lambda event: event.current_buffer.insert_text("\n"))
        # Its history is in memory only: nothing said may reach the disk in the clear.
        self._prompt: PromptSession[str] = PromptSession(
            lambda: [("bold", "dream> " if self.dreaming else "you> ")], key_bindings=keys
        )
        self._editor: PromptSession[str] = PromptSession([("bold", "edit> ")], key_bindings=keys)

    def _gather_news(self, waiting: WhileWaiting) -> None:
        self._news += [partial(self.show_reply, text) for text in waiting.written_first()]
        self._news += [partial(tell, notice) for notice in waiting.news()]

    async def _watch(self, waiting: WhileWaiting) -> None:
        has_typed = False
        while True:
            await asyncio.sleep(WATCH_SECONDS)
            if not has_typed and self._prompt.default_buffer.text[:1] not in ("", "/"):
                has_typed = True
                await asyncio.to_thread(waiting.typing)
            # Kept by the thread itself, since this task is cancelled as soon as the user presses Enter.
            await asyncio.to_thread(self._gather_news, waiting)
            if self._news:
                await run_in_terminal(self._tell_news)

    def _tell_news(self) -> None:
        while self._news:
            self._news.pop(0)()

    def messages(self, waiting: WhileWaiting) -> Iterator[str]:
        def watch() -> None:
            self._prompt.app.create_background_task(self._watch(waiting))

        while True:
            try:
                yield self._prompt.prompt(pre_run=watch)
            except KeyboardInterrupt:
                tell("Ctrl-D or /quit leaves.")
            except EOFError:
                self.left = sys.stdin.isatty()
                return

    def _spoken(self, role: str, text: str) -> Text:
        label = ("you> ", "bold") if role == "user" else (f"{self._name}> ", "bold cyan")
        spoken = Text.assemble(label, harmless(text))
        spoken.highlight_regex(r"\*[^*\n]+\*", "italic")
        return spoken

    def replay(self, role: str, text: str) -> None:
        self._console.print(self._spoken(role, text), style="dim")

    def show_reply(self, text: str) -> None:
        self._console.print(self._spoken("assistant", text))

    def amended(self, text: str) -> str | None:
        try:
            return self._editor.prompt(default=harmless(text)).strip() or None
        except (KeyboardInterrupt, EOFError):
            return None

    @contextmanager
    def replying(self) -> Iterator[Streaming]:
        interrupted = threading.Event()
        waiting = Spinner("dots", style="dim")
        with Live(waiting, console=self._console, refresh_per_second=15) as live:
            before = signal.signal(signal.SIGINT, lambda *_: interrupted.set())
            try:
                yield (lambda text: live.update(self._spoken("assistant", text))), interrupted.is_set
            finally:
                signal.signal(signal.SIGINT, before)
                if live.renderable is waiting:
                    live.update("")
        click.echo()
