"""The daemon's HTTP API. Answers are the JSON that openapi/openapi.json describes."""

import time
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, Self
from urllib.parse import quote

import httpx

from clanka_client import daemon
from clanka_client.doctoring import Doctoring, Json, given
from clanka_client.errors import ClankaError, DaemonGone
from clanka_client.home import Home
from clanka_client.tls import verify_for

if TYPE_CHECKING:
    from clanka_client.line import Line


def _utc_offset() -> int:
    return time.localtime().tm_gmtoff // 60


def message(text: str, conversation: str | None, budget: int | None) -> Json:
    return given(text=text, conversation=conversation, budget=budget, utc_offset=_utc_offset())


def refusal(status: int, body: bytes) -> ClankaError:
    try:
        return ClankaError.from_problem(httpx.Response(status, content=body).json())
    except (ValueError, KeyError, TypeError):
        return ClankaError(f"The daemon answered {status} without a reason. Try `clanka daemon restart`.")


class Client:
    def __init__(self, url: str, token: str) -> None:
        self.url = url
        self.headers = {"Authorization": f"Bearer {token}"}
        # No read limit: the daemon times the model out. No proxies: one would capture localhost.
        timeout = httpx.Timeout(None, connect=10)
        self._http = httpx.Client(
            base_url=url, headers=self.headers, timeout=timeout, trust_env=False, verify=verify_for(url)
        )

    @classmethod
    def local(cls, home: Home | None = None) -> Self:
        """This user's daemon, started if it isn't running."""
        home = home or Home.find()
        return cls(daemon.start(home).url, home.owner_token.read_text().strip())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._http.close()

    def call(
        self,
        method: str,
        path: str,
        body: Json | None = None,
        upload: Iterable[bytes] | None = None,
        headers: dict[str, str] | None = None,
        **query: Any,
    ) -> Json:
        try:
            response = self._http.request(
                method, f"/v1{path}", json=body, content=upload, headers=headers, params=given(**query)
            )
        except httpx.TransportError:
            raise DaemonGone from None
        if not response.is_success:
            raise refusal(response.status_code, response.content)
        return dict(response.json()) if response.content else {}

    def download(self, path: str, body: Json) -> Iterator[bytes]:
        try:
            with self._http.stream("POST", f"/v1{path}", json=body) as response:
                if not response.is_success:
                    raise refusal(response.status_code, response.read())
                yield from response.iter_bytes()
        except httpx.TransportError:
            raise DaemonGone from None

    def items(self, path: str, **query: Any) -> Iterator[Json]:
        """Every item of a list, page by page."""
        page: Json = {"next": None}
        while True:
            page = self.call("GET", path, after=page["next"], **query)
            yield from page["items"]
            if page["next"] is None:
                return

    def status(self) -> Json:
        return self.call("GET", "/status")

    def companions(self) -> list[Json]:
        return list(self.items("/companions"))

    def create(self, name: str, soul: str | None = None) -> Json:
        return self.call("POST", "/companions", given(name=name, soul=soul))

    def restore(self, upload: Iterable[bytes], passphrase: str, *, replace: bool = False) -> Json:
        """A portable backup, in chunks of any size."""
        headers = {"Clanka-Passphrase": quote(passphrase, safe="")}
        return self.call("POST", "/restore", upload=upload, headers=headers, replace=replace)

    def lint(self, text: str, companion: str | None = None) -> Json:
        return self.call("POST", "/souls/lint", given(text=text, companion=companion))

    def guide(self) -> Json:
        return self.call("GET", "/souls/guide")

    def draft(self, name: str, brief: str) -> Json:
        return self.call("POST", "/souls/draft", {"name": name, "brief": brief})

    def use_model(self, server: str, model: str | None = None, api_key: str | None = None) -> Json:
        return self.call("PUT", "/model", given(server=server, model=model, api_key=api_key))

    def load_model(self) -> Json:
        return self.call("POST", "/model/load")

    def check_model(self) -> list[Json]:
        return list(self.call("POST", "/model/check")["items"])

    def shut_down(self) -> None:
        self.call("POST", "/shutdown")

    def companion(self, id_or_name: str) -> "Companion":
        return Companion(self, id_or_name)


class Companion(Doctoring):
    def state(self) -> Json:
        return self.client.call("GET", self.path)

    def prepare(self, conversation: str | None = None) -> Json:
        return self._post("prepare", conversation=conversation)

    def say(self, text: str, conversation: str | None = None, budget: int | None = None) -> Json:
        return self._post("messages", **message(text, conversation, budget))

    def line(self) -> "Line":
        """A WebSocket, for streamed replies."""
        from clanka_client.line import Line

        return Line(f"ws{self.client.url.removeprefix('http')}/v1{self.path}/chat", self.client.headers)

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
            self._post("recall", query=query, limit=limit, all=near_misses, utc_offset=_utc_offset())["items"]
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
            self._post("archive/search", query=query, limit=limit, store=store, utc_offset=_utc_offset())[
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

    def persona(self) -> Json:
        return self.client.call("GET", f"{self.path}/soul")
