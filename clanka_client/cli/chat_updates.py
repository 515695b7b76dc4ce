"""Polls for what a terminal shows while it waits for input: new memories, and the companion's unprompted messages."""

from collections.abc import Iterator
from contextlib import ExitStack, suppress
from itertools import takewhile

from clanka_client.cli.output import flat, kept_line, reminder_time
from clanka_client.companion import Companion
from clanka_client.errors import ClankaError
from clanka_client.line import Line
from clanka_client.shapes import ListedChat, PastExchange


class ChatUpdates:
    def __init__(self) -> None:
        self.reflecting: set[int] = set()  # The ids of messages whose reflection has not been reported yet.
        self._reported: set[tuple[int, str]] = set()  # So that a second try at a reply repeats no line.
        self._exit_stack = ExitStack()
        self._line: Line | None = None

    def _lines_for(self, companion: Companion, exchange: PastExchange) -> Iterator[str]:
        for kept in exchange["kept"]:
            yield kept_line(kept)
            if kept["action"] == "add" and (replaced := kept["memory"]["supersedes"]):
                yield f"No longer true: {flat(companion.memory(replaced)['text'])}"
        for reminder in exchange["reminders"]:
            yield f"Reminder for {reminder_time(reminder)}: {flat(reminder['text'])}"
        yield from exchange["remarks"]

    def kept_lines(self, companion: Companion, conversation: str | None) -> list[str]:
        """Returns a line for each thing kept from the messages in `reflecting` since the last call."""
        found: list[tuple[int, str]] = []
        with suppress(ClankaError):
            first = min(self.reflecting, default=None)
            exchanges = companion.exchanges(conversation) if first else iter(())
            recent = list(takewhile(lambda each: each["message"]["id"] >= (first or 0), exchanges))
            for each in reversed(recent):
                if (turn := each["message"]["id"]) in self.reflecting and not each["reflecting"]:
                    found += ((turn, line) for line in self._lines_for(companion, each))
            self.reflecting &= {each["message"]["id"] for each in recent if each["reflecting"]}
        lines = [line for turn, line in found if (turn, line) not in self._reported]
        self._reported.update(found)
        return lines

    def was_reported(self, line: str) -> bool:
        return any(line == each for _, each in self._reported)

    def _may_have_written(self, companion: Companion) -> bool:
        """Returns whether there may be a new message. One may have come while no socket was listening."""
        if self._line is None:
            self._line = self._exit_stack.enter_context(companion.line())
            self._line.listen()
            return True
        return self._line.next_unprompted(0) is not None

    def unread_chats(self, companion: Companion) -> list[ListedChat]:
        """Returns the chats with unread messages, if there may be a new one since the last call."""
        try:
            has_unread = self._may_have_written(companion) and companion.state()["unread"]
            return [chat for chat in companion.chats() if chat["unread"]] if has_unread else []
        except ClankaError:
            self.close()
            return []

    def close(self) -> None:
        self._exit_stack.close()
        self._line = None
