"""Limits the connections that have shown no token, so that idle ones can't use up the daemon's open files."""

import socket
from contextlib import suppress
from typing import Any

MAX_WITHOUT_TOKEN = 200


class LimitedListener(socket.socket):
    """A listening socket that drops the oldest connection without a token when there are too many.

    It works on bare sockets, since a TLS connection that never finishes its handshake reaches no higher layer.
    """

    def __init__(self, bound: socket.socket) -> None:
        super().__init__(fileno=bound.detach())
        self._without_token: dict[tuple[str, int], socket.socket] = {}  # Oldest first.
        self._has_just_evicted = False

    def accept(self) -> tuple[socket.socket, Any]:
        if self._has_just_evicted:
            self._has_just_evicted = False
            raise BlockingIOError  # Let the event loop close the evicted one and read the new one.
        connection, address = super().accept()
        waiting = {peer: each for peer, each in self._without_token.items() if each.fileno() != -1}
        self._without_token = waiting | {address[:2]: connection}
        if len(waiting) >= MAX_WITHOUT_TOKEN:
            self._has_just_evicted = True
            with suppress(OSError):
                self._without_token.pop(next(iter(waiting))).shutdown(socket.SHUT_RDWR)
        return connection, address

    def trust(self, peer: tuple[str, int]) -> None:
        """Exempt a connection from the limit, because it has shown a token."""
        self._without_token.pop(peer, None)
