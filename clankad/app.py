"""The `clankad` command locks the home folder, opens its ports and serves until it is told to stop."""

import gc
import json
import logging
import os
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext

import click
import uvicorn
from fastapi import FastAPI
from filelock import FileLock, Timeout

from clanka_common.atomic_files import write_private
from clanka_common.home import Home
from clanka_common.version import __version__
from clankad.api.application import build_app
from clankad.api.tokens import Tokens
from clankad.clock import Clock, system_clock
from clankad.daemon import Daemon
from clankad.errors import ClankaError, Conflict
from clankad.logs import set_up_logging
from clankad.sockets import NetworkServer, listen, uvicorn_config

log = logging.getLogger(__name__)
OPEN_FILES = 4096


def serve(home: Home, clock: Clock = system_clock) -> None:
    home.prepare()
    try:
        # Wait briefly: a client that checks whether the daemon is running holds the lock for an instant.
        lock = FileLock(home.lock, timeout=0.5, mode=0o600).acquire()
    except Timeout:
        raise Conflict(
            "A daemon is already running for this home. `clanka daemon status` shows it."
        ) from None
    with lock:
        home.runtime.unlink(missing_ok=True)
        daemon = Daemon(home, clock)
        settings = daemon.startup_settings
        with listen("127.0.0.1", settings.server.port, "server", home.config) as listener:
            url = f"http://127.0.0.1:{listener.getsockname()[1]}"

            @asynccontextmanager
            async def lifespan(_: FastAPI) -> AsyncIterator[None]:
                async with daemon.running(), network.running() if network else nullcontext():
                    runtime = {"url": url, "pid": os.getpid(), "version": __version__}
                    if network:
                        runtime["network"] = network.url
                    write_private(home.runtime, json.dumps(runtime))
                    log.info("clankad %s is serving %s", __version__, url)
                    yield
                    home.runtime.unlink(missing_ok=True)

            app = build_app(lifespan)
            server = uvicorn.Server(uvicorn_config(app))
            network = NetworkServer(app, settings.network, home.config) if settings.network.address else None
            app.state.daemon, app.state.tokens = daemon, Tokens(home, daemon.shared.clock)
            app.state.listener = listener
            app.state.stop = lambda: setattr(server, "should_exit", True)
            server.run([listener])


@click.command()
@click.version_option(__version__)
def main() -> None:
    """Run the Clanka daemon in the foreground. `clanka daemon start` runs it in the background."""
    os.umask(0o077)
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # A core dump would hold keys and chat in the clear.
        soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 <= soft_limit < OPEN_FILES:  # macOS starts with 256.
            wanted = OPEN_FILES if hard_limit == resource.RLIM_INFINITY else min(OPEN_FILES, hard_limit)
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard_limit))
    gc.freeze()  # Otherwise a full collection walks every imported module, in the middle of some reply.
    home = Home.find()
    try:
        home.prepare()
        set_up_logging(home.logs)
        serve(home)
    except (ClankaError, OSError) as error:
        raise click.ClickException(str(error)) from None
