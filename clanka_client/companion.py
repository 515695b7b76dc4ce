"""`Companion` has the methods for talking to one companion and for reading its memory."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from clanka_client import shapes
from clanka_client.archive_routes import ArchiveRoutes
from clanka_client.chat_routes import ChatRoutes
from clanka_client.doctor_routes import DoctorRoutes
from clanka_client.payloads import Json, message_body
from clanka_client.people_routes import PeopleRoutes
from clanka_client.roleplay_routes import RoleplayRoutes
from clanka_common.local_time import utc_offset

if TYPE_CHECKING:
    from clanka_client.line import Line


class Companion(ChatRoutes, ArchiveRoutes, DoctorRoutes, PeopleRoutes, RoleplayRoutes):
    """`Client.companion` returns this. A method that is given no `conversation` uses the default one."""

    def state(self) -> shapes.CompanionState:
        """Returns the companion's mood, counts and jobs, and whether it is frozen."""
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
        roleplay: str | None = None,
    ) -> shapes.Reply:
        """Sends a message, and returns the reply once it is stored. `budget` limits the tokens of memory context."""
        return self._post("messages", **message_body(text, conversation, budget, picture, roleplay))

    def system_message(self) -> str:
        """Returns the system message (the persona and the cards), for a model that you call yourself."""
        return str(self.client.call("GET", f"{self.path}/system-message")["text"])

    def begin_turn(
        self,
        text: str,
        conversation: str | None = None,
        budget: int | None = None,
        *,
        in_view: int | None = None,
        roleplay: str | None = None,
    ) -> shapes.Begun:
        """Stores a message, and returns the `messages` to send to your own model. Then call `finish_turn`."""
        return self._post(
            "turns/begin", in_view=in_view, **message_body(text, conversation, budget, None, roleplay)
        )

    def finish_turn(self, turn: int, reply: str, *, stopped: bool = False) -> shapes.Reply:
        """Stores your model's reply to the `turn` that `begin_turn` returned."""
        return self._post(f"turns/{turn}/finish", reply=reply, stopped=stopped)

    def keep_quote(
        self,
        words: str,
        *,
        kind: str | None = None,
        lasting: bool | None = None,
        conversation: str | None = None,
    ) -> list[shapes.Memory]:
        """Makes a memory of something that the user has just said. `words` must be an exact quote."""
        kept: Json = self._post("quotes", quote=words, kind=kind, lasting=lasting, conversation=conversation)
        return list(kept["items"])

    def line(self) -> "Line":
        """Opens a WebSocket, for streamed replies."""
        from clanka_client.line import Line

        url = f"ws{self.client.url.removeprefix('http')}/v1{self.path}/chat"
        return Line(url, self.client.headers, self.client.tls)

    def sleep(self, conversation: str | None = None, *, wait: bool = True) -> shapes.Slept:
        """Ends a conversation and sleeps on it, or wakes from a dream."""
        return self._post("sleep", conversation=conversation, wait=wait)

    def quit_dream(self, conversation: str | None = None) -> shapes.DreamLeft:
        """Leaves a dream, keeping nothing of it."""
        return self._post("dream/quit", conversation=conversation)

    def turns(self, conversation: str | None = None, *, newest_first: bool = False) -> Iterator[shapes.Turn]:
        """Lists the turns of the transcript."""
        order = "newest" if newest_first else "oldest"
        return self.client.items(f"{self.path}/turns", conversation=conversation, order=order)

    def exchanges(
        self, conversation: str | None = None, *, at: int | None = None
    ) -> Iterator[shapes.PastExchange]:
        """Lists a chat's exchanges, newest first, with what each recalled and kept. `at` is a turn to start at."""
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
        roleplay: str | None = None,
    ) -> Iterator[shapes.Memory]:
        """Lists memories, newest first. `history` adds ended ones, `diary` episodes. `sort` is "added" or "date"."""
        only = {
            "kind": kind,
            "level": level,
            "query": query,
            "since": since,
            "until": until,
            "roleplay": roleplay,
        }
        return self.client.items(
            f"{self.path}/memories", history=history, diary=diary, sort=sort, utc_offset=utc_offset(), **only
        )

    def cards(self) -> list[shapes.Memory]:
        """Returns the memories on the cards, which the model always sees."""
        return list(self.client.items(f"{self.path}/cards"))

    def memory(self, memory: int) -> shapes.Story:
        """Returns one memory, with the turns around its quotes and its entries in the write log."""
        return self.client.call("GET", f"{self.path}/memories/{memory}")

    def remember(
        self,
        text: str,
        *,
        kind: str | None = None,
        lasting: bool | None = None,
        level: str | None = None,
        about: Sequence[str] = (),
        happened: str | None = None,
        yearly: bool | None = None,
        roleplay: str | None = None,
        story_kind: str | None = None,
    ) -> shapes.Remembered:
        """Adds a memory in the owner's own words. `about` has names, and `happened` is a year, a month or a day."""
        more = {
            "about": list(about) or None,
            "happened": happened,
            "yearly": yearly,
            "roleplay": roleplay,
            "story_kind": story_kind,
        }
        return self._post("memories", text=text, kind=kind, lasting=lasting, level=level, **more)

    def beliefs(self, topic: str | None = None) -> Iterator[shapes.Memory]:
        """Lists what the companion believes about the user, or about one topic."""
        return self.client.items(f"{self.path}/beliefs", topic=topic)

    def threads(self, *, history: bool = False) -> Iterator[shapes.Memory]:
        """Lists open threads and promises, newest first. `history` adds the resolved ones."""
        return self.client.items(f"{self.path}/threads", history=history)

    def resolve(self, thread: int, outcome: str | None = None) -> shapes.Memory:
        """Closes a thread or a promise."""
        return self._post(f"threads/{thread}/resolve", outcome=outcome)

    def moods(self) -> Iterator[shapes.PastMood]:
        """Lists the companion's moods, newest first."""
        return self.client.items(f"{self.path}/moods")

    def jobs(self) -> Iterator[shapes.ListedJob]:
        """Lists the background jobs that are waiting or have failed."""
        return self.client.items(f"{self.path}/jobs")

    def consolidate(self) -> shapes.Queued:
        """Queues the nightly consolidation now."""
        return self._post("jobs", kind="consolidate")

    def retry_jobs(self) -> shapes.Queued:
        return self._post("jobs/retry")

    def recall(
        self, query: str, limit: int | None = None, *, all: bool = False, roleplay: str | None = None
    ) -> list[shapes.Recalled]:
        """Returns what a message would recall, best first. `all` adds the near misses. It changes nothing."""
        return list(
            self._post(
                "recall", query=query, limit=limit, all=all, roleplay=roleplay, utc_offset=utc_offset()
            )["items"]
        )

    def evaluate(self, cases: str, file: str | None = None, changes: Json | None = None) -> shapes.Scores:
        """Scores recall on `cases`, the text of a file of test cases. `changes` are `[recall]` settings to try."""
        return self._post("recall/evaluate", cases=cases, file=file, changes=changes)

    def tune(self, cases: str, file: str | None = None, *, write: bool = False) -> shapes.Tuned:
        """Searches for recall settings that do better on the cases. `write` puts them in config.toml."""
        return self._post("recall/tune", cases=cases, file=file, write=write)

    def why(self, turn: int) -> shapes.Why:
        """Returns what was recalled for a message or its reply."""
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
        """Adds lore. `file` is the bytes of a World Info file, or of a character card that has a lorebook."""
        return self.client.call("POST", f"{self.path}/lore", upload=file, user=user)

    def persona(self) -> shapes.Persona:
        """Returns the persona, and how it has changed since it was last accepted."""
        return self.client.call("GET", f"{self.path}/soul")
