"""The daemon's HTTP API. Answers are plain dicts, typed in `shapes`."""

import os
import re
import ssl
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, Self, cast
from urllib.parse import quote

import httpx

from clanka_client import daemon, shapes
from clanka_client.companion import Companion
from clanka_client.errors import ClankaError, DaemonGone
from clanka_client.home import Home
from clanka_client.notebook.notebook import Notebook
from clanka_client.notebook.place import Place
from clanka_client.tls import verify_for
from clanka_client.wire import Answer, Json, given, refusal

_URL = re.compile(r"(https?://(?:[\w.-]+|\[[\da-f:]+\])(?::\d{1,5})?)(?:/v1)?/?", re.IGNORECASE | re.ASCII)


class Client:
    """A daemon. Use it in a `with` block, which closes the connection."""

    def __init__(self, url: str, token: str, ca: str | None = None) -> None:
        """`ca` is a file of certificates to trust in place of the system's."""
        self.url = url = url.rstrip("/").removesuffix("/v1")
        self.tls = ssl.create_default_context(cafile=ca) if url.startswith("https") else None
        self.headers = {"Authorization": f"Bearer {token}"}
        # No read limit: the daemon times the model out. No proxies: one would capture localhost.
        timeout = httpx.Timeout(None, connect=10)
        self._http = httpx.Client(
            base_url=url,
            headers=self.headers,
            timeout=timeout,
            trust_env=False,
            verify=self.tls or verify_for(url),
        )

    @classmethod
    def local(cls, home: Home | None = None) -> Self:
        """This user's daemon, started if it isn't running."""
        home = home or Home.find()
        return cls(daemon.start(home).url, home.owner_token.read_text().strip())

    @classmethod
    def connect(cls) -> Self:
        """The daemon at `CLANKA_URL`, or else this user's. `CLANKA_TOKEN` stands in for the owner's token."""
        url, token, ca = (os.environ.get(f"CLANKA_{name}", "").strip() for name in ("URL", "TOKEN", "CA"))
        if not (url or token):
            return cls.local()
        if not re.fullmatch(r"[!-~]+", token):  # The owner's token of this machine must never go to another.
            raise ClankaError(
                "Set CLANKA_TOKEN to a token of that daemon's. `clanka token create` there makes one."
            )
        if not (match := _URL.fullmatch(url or daemon.start(Home.find()).url)):
            raise ClankaError("CLANKA_URL must be like https://home.example:7438.")
        try:
            return cls(match[1].lower(), token, ca or None)
        except OSError as error:
            raise ClankaError(f"CLANKA_CA ({ca}) can't be used: {error.strerror}.") from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Closes the connection, as the end of a `with` block does. The daemon runs on."""
        self._http.close()

    def _gone(self, error: httpx.TransportError) -> DaemonGone:
        if not isinstance(error, httpx.ConnectError | httpx.ConnectTimeout):
            return DaemonGone()
        advice = (
            "Set CLANKA_CA to the certificate to trust." if "CERTIFICATE" in str(error) else "Is it running?"
        )
        return DaemonGone(f"Can't reach the daemon at {self.url} ({str(error) or 'timed out'}). {advice}")

    def call(
        self,
        method: str,
        path: str,
        body: Json | None = None,
        upload: bytes | Iterable[bytes] | None = None,
        headers: dict[str, str] | None = None,
        **query: Any,
    ) -> Answer | Any:
        """Any route under /v1. The answer is not checked: it has the type that you declare, or is untyped."""
        try:
            response = self._http.request(
                method, f"/v1{path}", json=body, content=upload, headers=headers, params=given(**query)
            )
        except httpx.TransportError as error:
            raise self._gone(error) from None
        if not response.is_success:
            raise refusal(response.status_code, response.content)
        return cast(Answer, dict(response.json()) if response.content else {})

    def download(self, path: str, body: Json | None = None) -> Iterator[bytes]:
        """Streams the answer of any route under /v1. It is a POST if there is a `body`, and else a GET."""
        try:
            with self._http.stream("GET" if body is None else "POST", f"/v1{path}", json=body) as response:
                if not response.is_success:
                    raise refusal(response.status_code, response.read())
                yield from response.iter_bytes()
        except httpx.TransportError as error:
            raise self._gone(error) from None

    def items(self, path: str, **query: Any) -> Iterator[Answer]:
        """Every item of any list under /v1, page by page."""
        page: Json = {"next": None}
        while True:
            page = self.call("GET", path, after=page["next"], **query)
            yield from page["items"]
            if page["next"] is None:
                return

    def status(self) -> shapes.Status:
        """The model, the embedder and any bad settings."""
        return self.call("GET", "/status")

    def companions(self) -> list[shapes.ListedCompanion]:
        return list(self.items("/companions"))

    def welcome(self) -> shapes.Welcome:
        """The ready-made personas, and the model servers that are installed if no model has been chosen."""
        return self.call("GET", "/welcome")

    def create(self, name: str, soul: str | None = None, *, persona: str | None = None) -> shapes.Created:
        """A new companion, from `soul` (a soul.md or plain Markdown) or from the id of a ready-made `persona`."""
        return self.call("POST", "/companions", given(name=name, soul=soul, persona=persona))

    def create_from_card(self, name: str | None, card: bytes, user: str | None = None) -> shapes.Created:
        """`card` is a card's bytes, and `user` stands in for its `{{user}}`. With no name, the card's is taken."""
        return self.call("POST", "/souls/card", upload=card, name=name, user=user)

    def restore(self, upload: Iterable[bytes], passphrase: str, *, replace: bool = False) -> shapes.Restored:
        """A portable backup, in chunks of any size."""
        headers = {"Clanka-Passphrase": quote(passphrase, safe="")}
        return self.call("POST", "/restore", upload=upload, headers=headers, replace=replace)

    def lint(self, text: str, companion: str | None = None) -> shapes.Lint:
        """Checks the text of a soul."""
        return self.call("POST", "/souls/lint", given(text=text, companion=companion))

    def guide(self) -> shapes.Guide:
        """A guide to writing a persona."""
        return self.call("GET", "/souls/guide")

    def draft(self, name: str, brief: str) -> shapes.Drafted:
        """Has the model write a soul, and creates its companion."""
        return self.call("POST", "/souls/draft", {"name": name, "brief": brief})

    def sketch(self, name: str, brief: str) -> shapes.Sketch:
        """As `draft`, but it only gives the persona, and creates nothing."""
        return self.call("POST", "/souls/sketch", {"name": name, "brief": brief})

    def use_model(
        self, server: str, model: str | None = None, api_key: str | None = None, *, force: bool = False
    ) -> shapes.ChosenModel:
        """`server` is ollama, lmstudio, llamacpp, builtin, or the base URL of an OpenAI-compatible API."""
        return self.call(
            "PUT", "/model", given(server=server, model=model, api_key=api_key, force=force or None)
        )

    def load_model(self) -> shapes.ModelState:
        """Starts downloading and loading the built-in model, if it is in use."""
        return self.call("POST", "/model/load")

    def check_model(self) -> list[shapes.ModelCheck]:
        """Tests chat, structured output and the context window."""
        return list(self.call("POST", "/model/check")["items"])

    def issue_token(
        self, scopes: Sequence[str], companion: str | None = None, name: str | None = None
    ) -> shapes.IssuedToken:
        """The token is shown only this once."""
        return self.call("POST", "/tokens", given(scopes=list(scopes), companion=companion, name=name))

    def tokens(self) -> list[shapes.Grant]:
        """All but the owner's."""
        return list(self.items("/tokens"))

    def revoke_token(self, token_id: str) -> None:
        self.call("DELETE", f"/tokens/{quote(token_id, safe='')}")

    def sign_in_link(self) -> shapes.Link:
        """A link that signs a browser in to the web page. It works once."""
        return self.call("POST", "/session/link")

    def shut_down(self) -> None:
        self.call("POST", "/shutdown")

    def companion(self, id_or_name: str) -> Companion:
        """That companion's methods. Nothing is sent until one is called."""
        return Companion(self, id_or_name)

    def notebook(self, folder: str | os.PathLike[str] = ".") -> Notebook:
        """The notebook of the project that this folder is in. Nothing is sent until a method is called."""
        return Notebook(self, Place.around(Path(folder)))
