"""One companion's routes."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING
from urllib.parse import quote

from clanka_client.doctoring import Doctoring
from clanka_client.wire import Json, message, utc_offset

if TYPE_CHECKING:
    from clanka_client.line import Line


class Companion(Doctoring):
    def state(self) -> Json:
        return self.client.call("GET", self.path)

    def prepare(self, conversation: str | None = None) -> Json:
        return self._post("prepare", conversation=conversation)

    def say(self, text: str, conversation: str | None = None, budget: int | None = None) -> Json:
        return self._post("messages", **message(text, conversation, budget))

    def system_message(self) -> str:
        return str(self.client.call("GET", f"{self.path}/persona")["text"])

    def begin_turn(
        self,
        text: str,
        conversation: str | None = None,
        budget: int | None = None,
        *,
        in_view: int | None = None,
    ) -> Json:
        """For calling a model of your own with the `messages` that this gives. Follow it with `finish_turn`."""
        return self._post("turns/begin", in_view=in_view, **message(text, conversation, budget))

    def finish_turn(self, turn: int, reply: str, *, stopped: bool = False) -> Json:
        return self._post(f"turns/{turn}/finish", reply=reply, stopped=stopped)

    def keep_quote(
        self,
        words: str,
        *,
        kind: str | None = None,
        lasting: bool | None = None,
        conversation: str | None = None,
    ) -> list[Json]:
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

    def sleep(self, conversation: str | None = None, *, wait: bool = True) -> Json:
        return self._post("sleep", conversation=conversation, wait=wait)

    def quit_dream(self, conversation: str | None = None) -> Json:
        return self._post("dream/quit", conversation=conversation)

    def turns(self, conversation: str | None = None, *, newest_first: bool = False) -> Iterator[Json]:
        order = "newest" if newest_first else "oldest"
        return self.client.items(f"{self.path}/turns", conversation=conversation, order=order)

    def memories(self, kind: str | None = None, *, history: bool = False) -> Iterator[Json]:
        return self.client.items(f"{self.path}/memories", kind=kind, history=history)

    def memory(self, memory: int) -> Json:
        return self.client.call("GET", f"{self.path}/memories/{memory}")

    def remember(
        self, text: str, *, kind: str | None = None, lasting: bool | None = None, level: str | None = None
    ) -> Json:
        return self._post("memories", text=text, kind=kind, lasting=lasting, level=level)

    def beliefs(self, topic: str | None = None) -> Iterator[Json]:
        return self.client.items(f"{self.path}/beliefs", topic=topic)

    def threads(self, *, history: bool = False) -> Iterator[Json]:
        return self.client.items(f"{self.path}/threads", history=history)

    def resolve(self, thread: int, outcome: str | None = None) -> Json:
        return self._post(f"threads/{thread}/resolve", outcome=outcome)

    def moods(self) -> Iterator[Json]:
        return self.client.items(f"{self.path}/moods")

    def jobs(self) -> Iterator[Json]:
        return self.client.items(f"{self.path}/jobs")

    def consolidate(self) -> Json:
        return self._post("jobs", kind="consolidate")

    def retry_jobs(self) -> Json:
        return self._post("jobs/retry")

    def recall(self, query: str, limit: int | None = None, *, near_misses: bool = False) -> list[Json]:
        return list(
            self._post("recall", query=query, limit=limit, all=near_misses, utc_offset=utc_offset())["items"]
        )

    def import_lines(
        self, upload: Iterable[bytes], store: str | None = None, batch: int | None = None
    ) -> Json:
        """Clanka JSON Lines, in chunks of any size."""
        return self.client.call(
            "POST", f"{self.path}/archive/import", upload=upload, store=store, batch=batch
        )

    def search(self, query: str, limit: int | None = None, store: str | None = None) -> list[Json]:
        return list(
            self._post("archive/search", query=query, limit=limit, store=store, utc_offset=utc_offset())[
                "items"
            ]
        )

    def stores(self) -> list[Json]:
        return list(self.client.items(f"{self.path}/archive/stores"))

    def set_store(self, name: str, *, auto_recall: bool) -> Json:
        path = f"{self.path}/archive/stores/{quote(name, safe='')}"
        return self.client.call("PATCH", path, {"auto_recall": auto_recall})

    def evaluate(self, cases: str, file: str | None = None, changes: Json | None = None) -> Json:
        return self._post("recall/evaluate", cases=cases, file=file, changes=changes)

    def tune(self, cases: str, file: str | None = None, *, write: bool = False) -> Json:
        return self._post("recall/tune", cases=cases, file=file, write=write)

    def why(self, turn: int) -> Json:
        return self.client.call("GET", f"{self.path}/turns/{turn}/recalled")

    def continue_soul(self) -> Json:
        return self._post("soul/continue")

    def update_soul(self) -> Json:
        return self._post("soul/update")

    def fork_soul(self) -> Json:
        return self._post("soul/fork")

    def add_lore(self, file: bytes, user: str | None = None) -> Json:
        return self.client.call("POST", f"{self.path}/lore", upload=file, user=user)

    def persona(self) -> Json:
        return self.client.call("GET", f"{self.path}/soul")
