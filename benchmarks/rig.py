"""A real daemon in a temporary home."""

import json
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import click
import psutil
import tomlkit

from clanka_client import daemon
from clanka_client.client import Client
from clanka_client.companion import Companion
from clanka_common.home import Home

NOTHING_KEPT = '{"memories": [], "quotes": []}'  # It is an answer to 0.1.0 too.


def endpoint_options(command: Any) -> Any:
    url = click.option(
        "--url", help="An OpenAI-compatible server. Its key, if any, is in CLANKA_MODEL_API_KEY."
    )
    return url(click.option("--model", help="The model's name there.")(command))


def model_settings(url: str | None, model: str | None, reply_tokens: int) -> dict[str, Any]:
    """Replies are cut short: only what follows them is measured, and a small machine is slow."""
    server = {"base_url": url, "model": model, "api_key_env": "CLANKA_MODEL_API_KEY"} if url else {}
    return {"max_reply_tokens": reply_tokens, **server}


def instant_model(arrivals: list[float]) -> str:
    class Handler(BaseHTTPRequestHandler):
        def log_message(self, *_: object) -> None:
            pass

        def do_POST(self) -> None:
            arrived = time.perf_counter()
            reflecting = b"response_format" in self.rfile.read(int(self.headers["Content-Length"]))
            arrivals.extend([] if reflecting else [arrived])
            choice = {
                "delta": {"content": NOTHING_KEPT if reflecting else "I see."},
                "finish_reason": "stop",
            }
            self.send_response(200)
            self.end_headers()
            self.wfile.write(f"data: {json.dumps({'choices': [choice]})}\n\n".encode())

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}/v1"


def spread(times: list[float]) -> str:
    return f"p50 {1000 * statistics.median(times):.0f} ms, p95 {1000 * statistics.quantiles(times, n=20)[-1]:.0f} ms"


def start(home: Home, python: str = sys.executable) -> Client:
    """Starts the daemon of whichever Clanka that Python has installed."""
    command = [python, "-P", "-m", "clanka_client", "daemon", "start"]
    subprocess.run(command, env=home.environment(), check=True, stdout=subprocess.DEVNULL)
    return Client.local(home)


def configure(home: Home, **settings: dict[str, Any]) -> None:
    home.config.write_text(tomlkit.dumps({"server": {"port": 0}, "keys": {"store": "file"}, **settings}))


def stop(home: Home) -> None:
    if daemon.find(home):
        Client.local(home).shut_down()
        daemon.wait_until_stopped(home)


@contextmanager
def temporary_home(**settings: dict[str, Any]) -> Iterator[Home]:
    with tempfile.TemporaryDirectory() as folder:
        home = Home.at(Path(folder))
        configure(home, **settings)
        try:
            yield home
        finally:
            stop(home)


def family_memory(home: Home) -> int:
    """Resident bytes of the daemon and its children."""
    parent = psutil.Process(json.loads(home.runtime.read_bytes())["pid"])
    return sum(each.memory_info().rss for each in (parent, *parent.children(recursive=True)))


def wait_for_embedder(client: Client) -> None:
    while (embedder := client.status()["embedder"])["state"] != "ready":
        if embedder["state"] not in ("loading", "downloading"):
            raise SystemExit(embedder["detail"])
        time.sleep(0.2)


def wait_for_vectors(companion: Companion) -> None:
    wait_for_embedder(companion.client)
    while companion.state()["unembedded"]:
        time.sleep(0.5)


def wait_for_jobs(companion: Companion) -> None:
    """Until each has been done, or has failed once."""
    while (state := companion.state())["pending_jobs"] > state["failed_jobs"]:
        time.sleep(0.5)
