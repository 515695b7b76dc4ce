"""The chat WebSocket."""

import json
from collections.abc import Callable
from contextlib import ExitStack
from ssl import SSLContext
from typing import Self

from websockets.exceptions import ConnectionClosed, InvalidHandshake, InvalidStatus
from websockets.sync.client import connect

from clanka_client import shapes
from clanka_client.errors import ClankaError, DaemonGone
from clanka_client.wire import message, refusal


class Line:
    """From `Companion.line`. Use it in a `with` block, which hangs up."""

    def __init__(self, url: str, headers: dict[str, str], tls: SSLContext | None = None) -> None:
        self._closing = ExitStack()
        try:
            # Opening may wait on a keychain prompt, which the daemon times out.
            opening = connect(
                url, ssl=tls, additional_headers=headers, proxy=None, open_timeout=60, max_size=None
            )
            self._socket = self._closing.enter_context(opening)
        except InvalidStatus as error:
            raise refusal(error.response.status_code, bytes(error.response.body)) from None
        except (OSError, InvalidHandshake):
            raise DaemonGone from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.close()

    def say(
        self,
        text: str,
        show: Callable[[str], None],
        stop: Callable[[], bool] = lambda: False,
        conversation: str | None = None,
        budget: int | None = None,
    ) -> shapes.DoneFrame:
        """Returns the `done` frame. `show` gets the whole reply so far; once `stop` is true it ends there."""
        reply, stopping = "", False
        try:
            self._socket.send(json.dumps({"type": "message", **message(text, conversation, budget)}))
            while True:
                if not stopping and (stopping := stop()):
                    self._socket.send('{"type": "stop"}')
                try:
                    frame: shapes.ServerFrame = json.loads(self._socket.recv(timeout=0.1))
                except TimeoutError:
                    continue
                if frame["type"] == "done":
                    return frame
                if frame["type"] == "error":
                    raise ClankaError.from_problem(frame)
                if frame["type"] in ("delta", "reset"):
                    show(reply := reply + frame["text"] if frame["type"] == "delta" else "")
        except ConnectionClosed as closed:
            if closed.rcvd and closed.rcvd.code == 1009:
                raise ClankaError("The message is too long, and was not stored.", "bad_input") from None
            raise DaemonGone from None
