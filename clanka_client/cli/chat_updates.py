"""What a terminal shows while it waits for a message: what was kept, and what the companion writes first."""

from collections.abc import Iterator
from contextlib import ExitStack, suppress
from itertools import takewhile

from clanka_client.cli.output import flat, kept_line, reminder_time
from clanka_client.companion import Companion
from clanka_client.errors import ClankaError
from clanka_client.line import Line
from clanka_client.shapes import ListedChat, PastExchange


class News:
    def __init__(self) -> None:
        self.reflecting: set[int] = set()  # Messages of which it has yet to say what it kept.
        self._told: set[tuple[int, str]] = set()  # Another reply to a message need not repeat these.
        self._open = ExitStack()
        self._line: Line | None = None

    def _lines_on(self, companion: Companion, exchange: PastExchange) -> Iterator[str]:
        for kept in exchange["kept"]:
            yield kept_line(kept)
            if kept["action"] == "add" and (replaced := kept["memory"]["supersedes"]):
                yield f"No longer true: {flat(companion.memory(replaced)['text'])}"
        for reminder in exchange["reminders"]:
            yield f"Reminder for {reminder_time(reminder)}: {flat(reminder['text'])}"
        yield from exchange["notes"]

    def kept(self, companion: Companion, conversation: str | None) -> list[str]:
        """Of this sitting's messages, since it was last asked."""
        found: list[tuple[int, str]] = []
        with suppress(ClankaError):
            first = min(self.reflecting, default=None)
            exchanges = companion.exchanges(conversation) if first else iter(())
            recent = list(takewhile(lambda each: each["message"]["id"] >= (first or 0), exchanges))
            for each in reversed(recent):
                if (turn := each["message"]["id"]) in self.reflecting and not each["reflecting"]:
                    found += ((turn, line) for line in self._lines_on(companion, each))
            self.reflecting &= {each["message"]["id"] for each in recent if each["reflecting"]}
        lines = [line for turn, line in found if (turn, line) not in self._told]
        self._told.update(found)
        return lines

    def _may_have_written(self, companion: Companion) -> bool:
        """It may have written while nobody listened, such as during a restart of the daemon."""
        if self._line is None:
            self._line = self._open.enter_context(companion.line())
            self._line.listen()
            return True
        return self._line.next_unprompted(0) is not None

    def unread(self, companion: Companion) -> list[ListedChat]:
        """The chats with unread messages, if there may be a new one since it was last asked."""
        try:
            is_any = self._may_have_written(companion) and companion.state()["unread"]
            return [chat for chat in companion.chats() if chat["unread"]] if is_any else []
        except ClankaError:
            self.close()
            return []

    def close(self) -> None:
        self._open.close()
        self._line = None
