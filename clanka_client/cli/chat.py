"""A conversation at the command line, with its slash commands."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice, takewhile

from rich.console import Console

from clanka_client import daemon
from clanka_client.cli import bulk
from clanka_client.cli.archive import store_line
from clanka_client.cli.connect import connect, is_remote
from clanka_client.cli.loading import follow_download
from clanka_client.cli.output import (
    complain,
    flat,
    kept_line,
    memory_line,
    mood_line,
    recalled_line,
    say,
    tell,
)
from clanka_client.cli.screen import Screen
from clanka_client.companion import Companion
from clanka_client.errors import ClankaError, DaemonGone
from clanka_client.home import Home
from clanka_client.shapes import Kept, Recalled

HELP = """\
/memories   what it has kept, newest first
/why        what the last reply recalled
/threads    what is still open
/mood       how it feels
/status     what each store of its archive holds
/sleep      end this conversation; it writes its diary and remembers next time
/quit       leave (or Ctrl-D); the conversation stays open for a while
zz ...      say this, then sleep
~~ ...      after /sleep: start a dream. In it, << shows an echo, /sleep wakes, /quit keeps nothing
>>3 ...     ask for about three paragraphs
||...||     say something out of earshot; it is never kept
Ctrl-C stops a reply. Alt-Enter starts a new line. //word sends /word as a message."""
SHOWN_MEMORIES = 20
_ERASING = "/forget", "/delete", "/erase"


class Chat:
    def __init__(
        self, companion: Companion, screen: Screen, conversation: str | None, budget: int | None
    ) -> None:
        self._companion = companion
        self._screen = screen
        self._conversation = conversation
        self._budget = budget
        self._last_turn: int | None = None
        self._job_error: str | None = None
        self._over = False
        self._reflecting: set[int] = set()  # Messages of which it has yet to say what it kept.
        self._prepared: Callable[[], None] | None = None  # Waits for /confirm, as the very next line.

    def _open(self) -> None:
        prepared = self._companion.prepare(self._conversation)
        tell(*prepared["notices"])
        follow_download(self._companion.client)
        if self._screen.interactive:
            tell("/help lists the commands.")
        if prepared["dreaming"]:
            tell("It is still dreaming. /sleep wakes it.")
        self._screen.dreaming = prepared["dreaming"]
        if prepared["conversation"]:
            recent = list(islice(self._companion.turns(prepared["conversation"], newest_first=True), 4))
            self._last_turn = recent[0]["id"] if recent else None
            for turn in (each for each in reversed(recent) if not each["muted"]):
                self._screen.replay(turn["role"], flat(turn["text"]))

    def _report_jobs(self) -> None:
        error = self._companion.state()["job_error"]
        if error and error != self._job_error:
            tell(f"Remembering is held up and will be tried again. {error}")
        self._job_error = error

    def _say(self, text: str) -> None:
        with self._companion.line() as line, self._screen.replying() as (show, stop):
            done = line.say(text, show, stop, self._conversation, self._budget)
        tell(*["(stopped)"] * done["stopped"], *done["notices"])
        self._last_turn, self._over = done["message_turn"], done["frozen"]
        if done["message_turn"] and not done["dreamt"]:
            self._reflecting.add(done["message_turn"])
        self._screen.dreaming = done["dreamt"] and not done["ended"]
        self._report_jobs()
        if done["errand"]:
            self._prepared = bulk.prepared(self._companion, done["errand"])
            tell("Or type /confirm now. Anything else drops it.")

    def typing(self) -> None:
        with suppress(ClankaError):  # Sending would meet it again.
            self._companion.prepare(self._conversation)

    def _lines_on(self, kept: Kept) -> Iterator[str]:
        yield kept_line(kept)
        if kept["action"] == "add" and (replaced := kept["memory"]["supersedes"]):
            yield f"No longer true: {flat(self._companion.memory(replaced)['text'])}"

    def _recalled_line(self, hit: Recalled) -> str:
        has_ended = hit["source"] == "memory" and self._companion.memory(hit["id"])["status"] != "current"
        return f"{recalled_line(hit)}  (no longer true)" if has_ended else recalled_line(hit)

    def news(self) -> list[str]:
        """What it has kept of this sitting's messages, since it was last asked."""
        lines: list[str] = []
        with suppress(ClankaError):
            first = min(self._reflecting, default=None)
            exchanges = self._companion.exchanges(self._conversation) if first else iter(())
            recent = list(takewhile(lambda each: each["message"]["id"] >= (first or 0), exchanges))
            for each in reversed(recent):
                if each["message"]["id"] in self._reflecting and not each["reflecting"]:
                    lines += (line for kept in each["kept"] for line in self._lines_on(kept))
            self._reflecting &= {each["message"]["id"] for each in recent if each["reflecting"]}
        return lines

    def _status(self) -> None:
        say("\n".join(map(store_line, self._companion.stores())))

    def _memories(self) -> None:
        kept = list(islice(self._companion.memories(), SHOWN_MEMORIES + 1))
        for memory in kept[:SHOWN_MEMORIES]:
            say(memory_line(memory))
        if len(kept) > SHOWN_MEMORIES:
            tell("`clanka memories` shows them all.")
        if self._companion.state()["pending_jobs"]:
            tell("It is still deciding what to keep.")
            self._report_jobs()
        elif not kept:
            tell("Nothing kept yet.")

    def _why(self) -> None:
        if self._last_turn is None:
            return tell("There is no reply to explain yet.")
        why = self._companion.why(self._last_turn)
        for heading, lines in (
            ("Recalled for that reply:", list(map(self._recalled_line, why["recalled"]))),
            ("Always in view:", list(map(memory_line, why["standing"]))),
        ):
            say("\n".join([heading, *(lines or ["  nothing"])]))
        return None

    def _threads(self) -> None:
        say("\n".join(map(memory_line, self._companion.threads())) or "Nothing is open.")

    def _mood(self) -> None:
        state = self._companion.state()
        say(f"It feels {state['feels']}: {mood_line(state['mood'])}")

    def _sleep(self) -> None:
        doing = "Waking" if self._screen.dreaming else "Falling asleep"
        try:
            with Console(stderr=True).status(f"{doing} (Ctrl-C leaves it to the background)"):
                slept = self._companion.sleep(self._conversation)
        except KeyboardInterrupt:
            return tell("It goes on in the background.")
        if slept["episode"]:
            say(f"Diary: {slept['episode']['text']}")
        self._screen.dreaming = False
        tell(slept["summary"] or slept["detail"])
        if not slept["pending"]:
            self._report_jobs()
        return None

    def _quit(self) -> None:
        self._over = True
        if self._screen.dreaming and self._companion.quit_dream(self._conversation)["dream"]:
            tell("The dream is left, and nothing of it is kept.")

    def _handle(self, text: str) -> None:
        if re.search("[\ud800-\udfff]", text):
            raise ClankaError("A line was not UTF-8 text, and was not sent.")
        prepared, self._prepared = self._prepared, None
        commands = {
            "/confirm": prepared or (lambda: tell("Nothing is waiting to be confirmed.")),
            "/status": self._status,
            "/help": lambda: say(HELP),
            "/memories": self._memories,
            "/why": self._why,
            "/threads": self._threads,
            "/mood": self._mood,
            "/sleep": self._sleep,
            "/quit": self._quit,
            "/exit": self._quit,
        }
        first, *rest = text.lower().split()
        if first in commands and rest:
            raise ClankaError(f"{first} takes nothing after it. To send that as a message, start with //.")
        if first in commands:
            return commands[first]()
        if re.fullmatch(r"/[a-z?]+", first):
            advice = (
                "`clanka forget SOUL PHRASE` erases for good." if first in _ERASING else "/help lists them."
            )
            raise ClankaError(
                f"There is no command {first}, and nothing was sent. {advice} /{first} sends it as a message."
            )
        return self._say(text[1:] if re.fullmatch(r"//[a-z?]+", first) else text)

    def run(self) -> int:
        """The exit status. A pipe's is 1 if any line failed."""
        self._open()
        failed = False
        for text in filter(None, map(str.strip, self._screen.messages(self))):
            try:
                # The daemon may have been restarted, on another port, while the user was typing.
                running = None if is_remote() else daemon.find(Home.find())
                if not is_remote() and (running is None or running.url != self._companion.client.url):
                    self._companion = connect().companion(self._companion.id)
                self._handle(text)
            except ClankaError as error:
                if error.code in ("frozen", "archived") or (
                    isinstance(error, DaemonGone) and not self._screen.interactive
                ):
                    raise
                complain(error)
                failed = True
            if self._over:
                break
        if self._screen.left and not self._over:
            self._quit()
        return int(failed and not self._screen.interactive)
