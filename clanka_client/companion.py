"""One companion's routes."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from clanka_client import shapes
from clanka_client.archive_routes import ArchiveRoutes
from clanka_client.chat_routes import ChatRoutes
from clanka_client.doctor_routes import DoctorRoutes
from clanka_client.payloads import Json, message
from clanka_common.local_time import utc_offset

if TYPE_CHECKING:
    from clanka_client.line import Line


class Companion(ChatRoutes, ArchiveRoutes, DoctorRoutes):
    """From `Client.companion`. Without a `conversation`, talk goes to the default one."""

    def state(self) -> shapes.CompanionState:
        """Its mood, counts and jobs, and whether it is frozen."""
        return self.client.call("GET", self.path)

    def prepare(self, conversation: str | None = None) -> shapes.Prepared:
        """Checks that a chat can start, and loads what it needs."""
        return self._post("prepare", conversation=conversation)

    def say(
        self,
        text: str,
        conversation: str | None = None,
        budget: int | None = None,
        *,
        picture: str | None = None,
    ) -> shapes.Reply:
        """The whole reply, once it is stored. `budget` limits the tokens of memory context."""
        return self._post("messages", **message(text, conversation, budget, picture))

    def system_message(self) -> str:
        """The persona and the cards, for a model of your own."""
        return str(self.client.call("GET", f"{self.path}/system-message")["text"])

    def begin_turn(
        self,
        text: str,
        conversation: str | None = None,
        budget: int | None = None,
        *,
        in_view: int | None = None,
    ) -> shapes.Begun:
        """For calling a model of your own with the `messages` that this gives. Follow it with `finish_turn`."""
        return self._post("turns/begin", in_view=in_view, **message(text, conversation, budget))

    def finish_turn(self, turn: int, reply: str, *, stopped: bool = False) -> shapes.Reply:
        """Stores your model's reply to the `turn` that `begin_turn` gave."""
        return self._post(f"turns/{turn}/finish", reply=reply, stopped=stopped)

    def keep_quote(
        self,
        words: str,
        *,
        kind: str | None = None,
        lasting: bool | None = None,
        conversation: str | None = None,
    ) -> list[shapes.Memory]:
        """Keeps something that the user has just said. `words` must be theirs exactly."""
        return list(
            self._post("quotes", quote=words, kind=kind, lasting=lasting, conversation=conversation)["items"]
        )

    def line(self) -> "Line":
        """A WebSocket, for streamed replies."""
        from clanka_client.line import Line

        return Line(
            f"ws{self.client.url.removeprefix('http')}/v1{self.path}/chat",
            self.client.headers,
            self.client.tls,
        )

    def sleep(self, conversation: str | None = None, *, wait: bool = True) -> shapes.Slept:
        """Ends a conversation and sleeps on it, or wakes from a dream."""
        return self._post("sleep", conversation=conversation, wait=wait)

    def quit_dream(self, conversation: str | None = None) -> shapes.DreamLeft:
        """Leaves a dream, keeping nothing of it."""
        return self._post("dream/quit", conversation=conversation)

    def turns(self, conversation: str | None = None, *, newest_first: bool = False) -> Iterator[shapes.Turn]:
        """The transcript."""
        order = "newest" if newest_first else "oldest"
        return self.client.items(f"{self.path}/turns", conversation=conversation, order=order)

    def exchanges(
        self, conversation: str | None = None, *, at: int | None = None
    ) -> Iterator[shapes.PastExchange]:
        """A chat's exchanges, newest first, with what each recalled and kept. With `at`, from that turn's on."""
        return self.client.items(f"{self.path}/exchanges", conversation=conversation, at=at)

    def memories(
        self,
        kind: str | None = None,
        *,
        history: bool = False,
        level: str | None = None,
        query: str | None = None,
        since: str | None = None,
        until: str | None = None,
        diary: bool | None = None,
        sort: str | None = None,
    ) -> Iterator[shapes.Memory]:
        """Newest first. `history` adds what has ended and `diary` episodes. `sort` is "added" or "date"."""
        only = {"kind": kind, "level": level, "query": query, "since": since, "until": until}
        return self.client.items(
            f"{self.path}/memories", history=history, diary=diary, sort=sort, utc_offset=utc_offset(), **only
        )

    def cards(self) -> list[shapes.Memory]:
        """What is always in view."""
        return list(self.client.items(f"{self.path}/cards"))

    def memory(self, memory: int) -> shapes.Story:
        """One memory, with the turns around its quotes, and its writes."""
        return self.client.call("GET", f"{self.path}/memories/{memory}")

    def remember(
        self, text: str, *, kind: str | None = None, lasting: bool | None = None, level: str | None = None
    ) -> shapes.Remembered:
        """Adds a memory in the owner's own words."""
        return self._post("memories", text=text, kind=kind, lasting=lasting, level=level)

    def beliefs(self, topic: str | None = None) -> Iterator[shapes.Memory]:
        """What it believes of the user, or of one topic."""
        return self.client.items(f"{self.path}/beliefs", topic=topic)

    def threads(self, *, history: bool = False) -> Iterator[shapes.Memory]:
        """Open threads and promises, newest first. `history` includes the resolved."""
        return self.client.items(f"{self.path}/threads", history=history)

    def resolve(self, thread: int, outcome: str | None = None) -> shapes.Memory:
        """Closes a thread or a promise."""
        return self._post(f"threads/{thread}/resolve", outcome=outcome)

    def moods(self) -> Iterator[shapes.PastMood]:
        """Newest first."""
        return self.client.items(f"{self.path}/moods")

    def jobs(self) -> Iterator[shapes.ListedJob]:
        """Background work that is waiting or has failed."""
        return self.client.items(f"{self.path}/jobs")

    def consolidate(self) -> shapes.Queued:
        """Queues the night's consolidation now."""
        return self._post("jobs", kind="consolidate")

    def retry_jobs(self) -> shapes.Queued:
        return self._post("jobs/retry")

    def recall(self, query: str, limit: int | None = None, *, all: bool = False) -> list[shapes.Recalled]:
        """What a message would bring to mind, best first. `all` adds what just missed. It changes nothing."""
        return list(self._post("recall", query=query, limit=limit, all=all, utc_offset=utc_offset())["items"])

    def evaluate(self, cases: str, file: str | None = None, changes: Json | None = None) -> shapes.Scores:
        """Scores recall on the text of a file of cases. `changes` are `[recall]` settings to try."""
        return self._post("recall/evaluate", cases=cases, file=file, changes=changes)

    def tune(self, cases: str, file: str | None = None, *, write: bool = False) -> shapes.Tuned:
        """Searches for recall settings that do better on the cases. `write` puts them in config.toml."""
        return self._post("recall/tune", cases=cases, file=file, write=write)

    def why(self, turn: int) -> shapes.Why:
        """What was recalled for a message or its reply."""
        return self.client.call("GET", f"{self.path}/turns/{turn}/recalled")

    def continue_soul(self) -> shapes.Continued:
        """Accepts a changed persona, keeping the memories as they are."""
        return self._post("soul/continue")

    def update_soul(self) -> shapes.Updating:
        """Accepts a changed persona, and has the memories read again under it."""
        return self._post("soul/update")

    def fork_soul(self) -> shapes.Forked:
        """Archives the companion, and starts a blank one with the changed persona."""
        return self._post("soul/fork")

    def add_lore(self, file: bytes, user: str | None = None) -> shapes.LoreAdded:
        """`file` is the bytes of a World Info file, or of a card with a book."""
        return self.client.call("POST", f"{self.path}/lore", upload=file, user=user)

    def persona(self) -> shapes.Persona:
        """The persona, and how it has changed since it was last settled."""
        return self.client.call("GET", f"{self.path}/soul")
