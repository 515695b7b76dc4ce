"""`clankad`: takes the home's lock and a loopback port, and serves until told to stop."""

import gc
import json
import logging
import os
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import click
import uvicorn
from fastapi import FastAPI
from filelock import FileLock, Timeout

from clanka_client.home import Home, write_private
from clanka_client.version import __version__
from clankad.api.build import build
from clankad.api.problems import MAX_BODY
from clankad.api.tokens import Tokens
from clankad.clock import Clock, system_clock
from clankad.daemon import Daemon
from clankad.errors import ClankaError, Conflict
from clankad.logs import log_to

log = logging.getLogger(__name__)


def _listen(port: int, home: Home) -> socket.socket:
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        reason = os.strerror(error.errno or 0)
        raise Conflict(
            f"Can't listen on port {port}: {reason}. Set `port` under [server] in {home.config}."
        ) from None
    # asyncio sets this only on sockets that it made. Without it each streamed word can wait 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _server(app: FastAPI) -> uvicorn.Server:
    return uvicorn.Server(
        uvicorn.Config(
            app,
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            ws_max_size=MAX_BODY,
            ws_ping_interval=None,  # A terminal suspended with Ctrl-Z has not hung up.
            timeout_graceful_shutdown=3,
        )
    )


def serve(home: Home, clock: Clock = system_clock) -> None:
    home.prepare()
    try:
        # Not at once: a client looking to see whether we run holds the lock for an instant.
        held = FileLock(home.lock, timeout=0.5, mode=0o600).acquire()
    except Timeout:
        raise Conflict(
            "A daemon is already running for this home. `clanka daemon status` shows it."
        ) from None
    with held:
        home.runtime.unlink(missing_ok=True)
        daemon = Daemon(home, clock)
        with _listen(daemon.port_setting, home) as listener:
            url = f"http://127.0.0.1:{listener.getsockname()[1]}"

            @asynccontextmanager
            async def lifespan(_: FastAPI) -> AsyncIterator[None]:
                async with daemon.running():
                    write_private(
                        home.runtime, json.dumps({"url": url, "pid": os.getpid(), "version": __version__})
                    )
                    log.info("clankad %s is serving %s", __version__, url)
                    yield
                    home.runtime.unlink(missing_ok=True)

            app = build(lifespan)
            server = _server(app)
            app.state.daemon, app.state.tokens = daemon, Tokens(home)
            app.state.stop = lambda: setattr(server, "should_exit", True)
            server.run([listener])


@click.command()
@click.version_option(__version__)
def main() -> None:
    """Run the Clanka daemon in the foreground. `clanka daemon start` runs it in the background."""
    os.umask(0o077)
    gc.freeze()  # Otherwise a full collection walks every imported module, in the middle of some reply.
    home = Home.find()
    try:
        home.prepare()
        log_to(home.logs)
        serve(home)
    except (ClankaError, OSError) as error:
        raise click.ClickException(str(error)) from None
