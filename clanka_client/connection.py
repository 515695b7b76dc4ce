"""The HTTP connection that every method of the client goes through."""

import ssl
from collections.abc import Iterable, Iterator
from typing import Any, Self, cast

import httpx

from clanka_client.errors import DaemonGone
from clanka_client.payloads import Answer, Json, error_from_response, without_none
from clanka_common.tls import verify_for


class Connection:
    def __init__(self, url: str, token: str, ca: str | None = None) -> None:
        """`ca` is a file of certificates to trust in place of the system's."""
        self.url = url = url.rstrip("/").removesuffix("/v1")
        self.tls = ssl.create_default_context(cafile=ca) if url.startswith("https") else None
        self.headers = {"Authorization": f"Bearer {token}"}
        # No read limit: the daemon times the model out. No proxies: one would capture localhost.
        timeout = httpx.Timeout(None, connect=10)
        verify = self.tls or verify_for(url)
        self._http = httpx.Client(
            base_url=url, headers=self.headers, timeout=timeout, trust_env=False, verify=verify
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Closes the connection, as the end of a `with` block does. The daemon keeps running."""
        self._http.close()

    def _unreachable(self, error: httpx.TransportError) -> DaemonGone:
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
        """Calls any route under /v1. The answer is not checked: it has the type that you declare, or is untyped."""
        try:
            response = self._http.request(
                method, f"/v1{path}", json=body, content=upload, headers=headers, params=without_none(**query)
            )
        except httpx.TransportError as error:
            raise self._unreachable(error) from None
        if not response.is_success:
            raise error_from_response(response.status_code, response.content)
        return cast(Answer, dict(response.json()) if response.content else {})

    def download(self, path: str, body: Json | None = None) -> Iterator[bytes]:
        """Streams the answer of any route under /v1. It sends a POST if there is a `body`, and otherwise a GET."""
        try:
            with self._http.stream("GET" if body is None else "POST", f"/v1{path}", json=body) as response:
                if not response.is_success:
                    raise error_from_response(response.status_code, response.read())
                yield from response.iter_bytes()
        except httpx.TransportError as error:
            raise self._unreachable(error) from None

    def items(self, path: str, **query: Any) -> Iterator[Answer]:
        """Yields every item of any list under /v1, fetching one page at a time."""
        page: Json = {"next": None}
        while True:
            page = self.call("GET", path, after=page["next"], **query)
            yield from page["items"]
            if page["next"] is None:
                return
