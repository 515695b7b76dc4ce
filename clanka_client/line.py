"""Streams replies over the chat WebSocket."""

import json
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack
from ssl import SSLContext
from typing import Self

from websockets.exceptions import ConnectionClosed, InvalidHandshake, InvalidStatus
from websockets.sync.client import connect

from clanka_client import shapes
from clanka_client.errors import ClankaError, DaemonGone
from clanka_client.payloads import Json, error_from_response, local_time_fields, message_body, without_none

ShowReply = Callable[[str], None]
ShouldStop = Callable[[], bool]


class Line:
    """`Companion.line` returns this WebSocket connection. Use it in a `with` block, which closes it."""

    def __init__(self, url: str, headers: dict[str, str], tls: SSLContext | None = None) -> None:
        self._closing = ExitStack()
        self._unprompted: deque[shapes.Turn] = deque()  # Those that arrived in the middle of a reply.
        try:
            # Opening may wait on a keychain prompt, which the daemon times out.
            opening = connect(
                url, ssl=tls, additional_headers=headers, proxy=None, open_timeout=60, max_size=None
            )
            self._socket = self._closing.enter_context(opening)
        except InvalidStatus as error:
            raise error_from_response(error.response.status_code, bytes(error.response.body)) from None
        except (OSError, InvalidHandshake):
            raise DaemonGone from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.close()

    def say(
        self,
        text: str,
        show: ShowReply,
        stop: ShouldStop = lambda: False,
        conversation: str | None = None,
        budget: int | None = None,
        *,
        picture: str | None = None,
        roleplay: str | None = None,
    ) -> shapes.DoneFrame:
        """Sends a message and returns the `done` frame. `show` gets the reply so far; a true `stop()` ends it."""
        request = {"type": "message", **message_body(text, conversation, budget, picture, roleplay)}
        return self._reply_to(request, show, stop)

    def regenerate(
        self, turn: int, show: ShowReply, stop: ShouldStop = lambda: False, hint: str | None = None
    ) -> shapes.DoneFrame:
        """Does what `Companion.regenerate` does, and streams the reply."""
        return self._reply_to(without_none(type="regenerate", turn=turn, hint=hint), show, stop)

    def continue_reply(
        self, turn: int, show: ShowReply, stop: ShouldStop = lambda: False
    ) -> shapes.DoneFrame:
        """Does what `Companion.continue_reply` does, and streams the reply."""
        return self._reply_to({"type": "continue", "turn": turn}, show, stop)

    def edit_message(
        self, turn: int, text: str, show: ShowReply, stop: ShouldStop = lambda: False
    ) -> shapes.DoneFrame:
        """Does what `Companion.edit_message` does, and streams the reply."""
        return self._reply_to({"type": "edit", "turn": turn, "text": text, **local_time_fields()}, show, stop)

    def listen(self) -> None:
        """Subscribes to the messages that the companion sends on its own, in place of desktop notifications."""
        try:
            self._socket.send('{"type": "listen"}')
        except ConnectionClosed:
            raise DaemonGone from None

    def next_unprompted(self, seconds: float | None = None) -> shapes.Turn | None:
        """After `listen`, waits for the companion's next unprompted message. Returns None after `seconds`."""
        try:
            if self._unprompted:
                return self._unprompted.popleft()
            frame: shapes.ServerFrame = json.loads(self._socket.recv(timeout=seconds))
        except TimeoutError:
            return None
        except ConnectionClosed:
            raise DaemonGone from None
        return frame["turn"] if frame["type"] == "unprompted" else None

    def _reply_to(self, request: Json, show: ShowReply, stop: ShouldStop) -> shapes.DoneFrame:
        reply, stopping = "", False
        try:
            self._socket.send(json.dumps(request))
            while True:
                if not stopping and stop():
                    stopping = True
                    self._socket.send('{"type": "stop"}')
                try:
                    frame: shapes.ServerFrame = json.loads(self._socket.recv(timeout=0.1))
                except TimeoutError:
                    continue
                if frame["type"] == "done":
                    return frame
                if frame["type"] == "error":
                    raise ClankaError.from_problem(frame)
                if frame["type"] == "unprompted":
                    self._unprompted.append(frame["turn"])
                if frame["type"] in ("delta", "reset"):
                    reply = reply + frame["text"] if frame["type"] == "delta" else ""
                    show(reply)
        except ConnectionClosed as closed:
            if closed.rcvd and closed.rcvd.code == 1009:
                raise ClankaError("The message is too long, and was not stored.", "bad_input") from None
            raise DaemonGone from None
