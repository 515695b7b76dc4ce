"""Opens the daemon's sockets: always one on loopback, and one for other machines if [network] asks for it."""

import asyncio
import os
import socket
from collections.abc import AsyncIterator
from contextlib import AbstractContextManager, asynccontextmanager, nullcontext
from pathlib import Path
from typing import Any

import uvicorn
from starlette.types import ASGIApp, Receive, Scope, Send

from clankad.api.connections import LimitedListener
from clankad.api.error_responses import MAX_BODY
from clankad.api.middleware import FROM_NETWORK, LISTENER
from clankad.errors import BadFile, Conflict
from clankad.settings import NetworkSettings


def listen(address: str, port: int, section: str, config: Path) -> LimitedListener:
    try:
        listener = socket.create_server(
            (address, port), family=socket.AF_INET6 if ":" in address else socket.AF_INET
        )
    except OSError as error:
        reason = os.strerror(error.errno or 0)
        raise Conflict(
            f"Can't listen on port {port} of {address}: {reason}. Set `port` under [{section}] in {config}."
        ) from None
    # asyncio sets this only on sockets that it made. Without it each streamed word can wait 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return LimitedListener(listener)


def uvicorn_config(app: ASGIApp, **options: Any) -> uvicorn.Config:
    return uvicorn.Config(
        app,
        loop="asyncio",  # No other loop calls the listener's `accept`.
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        ws_max_size=MAX_BODY,
        ws_ping_interval=None,  # A terminal suspended with Ctrl-Z has not hung up.
        timeout_graceful_shutdown=3,
        **options,
    )


class _ServerWithoutSignals(uvicorn.Server):
    def capture_signals(self) -> AbstractContextManager[None]:  # type: ignore[override]
        return nullcontext()  # The loopback server handles signals, and stops this one.


class NetworkServer:
    """The server for other machines. It is made first, so that a bad certificate or a busy port stops the start."""

    def __init__(self, app: ASGIApp, settings: NetworkSettings, config: Path) -> None:
        assert settings.address

        async def mark_as_remote(scope: Scope, receive: Receive, send: Send) -> None:
            await app({**scope, FROM_NETWORK: True, LISTENER: self._socket}, receive, send)

        certificate, key = (
            config.parent / Path(each).expanduser() if each else None
            for each in (settings.certificate, settings.private_key)
        )
        # With a password given, an encrypted key fails here instead of prompting where nobody can answer.
        tls = {"ssl_certfile": certificate, "ssl_keyfile": key, "ssl_keyfile_password": "-"}
        self._server = _ServerWithoutSignals(uvicorn_config(mark_as_remote, lifespan="off", **tls))
        try:
            self._server.config.load()
        except OSError as error:
            raise BadFile(
                f"The certificate or private key under [network] can't be used: {error.strerror}."
            ) from None
        self._socket = listen(settings.address, settings.port, "network", config)
        address = f"[{settings.address}]" if ":" in settings.address else settings.address
        self.url = f"{'https' if certificate else 'http'}://{address}:{self._socket.getsockname()[1]}"

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        task = asyncio.create_task(self._server.serve([self._socket]))
        try:
            yield
        finally:
            self._server.should_exit = True
            await task
