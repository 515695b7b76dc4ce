"""Sends a hook's event to the daemon, which may be up, down or stuck. It imports little, so that hooks are fast."""

import json
import socket
import sys
import time
from pathlib import Path
from typing import Any
from urllib.parse import urlencode, urlsplit

from clanka_client.errors import ClankaError
from clanka_common.atomic_files import write_private
from clanka_common.home import Home
from clanka_common.notebook_paths import NotebookPaths

TIMEOUT, SESSION_END_TIMEOUT, BACKGROUND_TIMEOUT, RETRY_START_AFTER = 3.0, 1.0, 60.0, 60.0  # Seconds.
LATER_FLAG = "--later"


class Unanswered(Exception):
    """The daemon did not answer. The message, if there is one, is for the user."""


def _address(home: Home) -> str | None:
    """Returns the daemon's URL only if it holds its lock: after a crash, another program may have its port."""
    if sys.platform == "win32":
        from clanka_client.daemon import is_locked

        return json.loads(home.runtime.read_bytes())["url"] if is_locked(home) else None
    import fcntl  # filelock would take longer to import than all the rest takes.

    try:
        with home.lock.open("rb") as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return str(json.loads(home.runtime.read_bytes())["url"]) if home.runtime.exists() else None
    except FileNotFoundError:
        pass
    return None


def _send(
    home: Home, url: str, paths: NotebookPaths, event: dict[str, Any], seconds: float
) -> dict[str, str]:
    """Posts the event on a bare socket, since importing even http.client would add a quarter to the hook's time."""
    address, body = urlsplit(url), json.dumps(event)
    request = (
        f"POST /v1/notebook/events?{urlencode({'project': paths.project, 'folder': paths.folder})} HTTP/1.0",
        f"Host: {address.netloc}",
        f"Authorization: Bearer {home.owner_token.read_text().strip()}",
        "Content-Type: application/json",
        f"Content-Length: {len(body)}",
        "",
        body,
    )
    with socket.socket() as connection:
        connection.settimeout(seconds)
        connection.connect((address.hostname, address.port))
        connection.sendall("\r\n".join(request).encode())
        head, _, rest = connection.makefile("rb").read().partition(b"\r\n\r\n")
    if not rest:
        raise ConnectionResetError
    answer: dict[str, str] = json.loads(rest)
    if head.split()[1] != b"200":
        raise ClankaError.from_problem(answer)
    return answer


def _deliver_in_background(arguments: list[str], raw_event: bytes) -> None:
    """Hands the event to a new process, which starts the daemon and sends it while the agent goes on."""
    from subprocess import DEVNULL, PIPE, Popen

    from clanka_client.detached_process import popen_options

    command = [sys.executable, "-P", "-m", "clanka_client", "hook", *arguments, LATER_FLAG]
    process = Popen(command, stdin=PIPE, stdout=DEVNULL, stderr=DEVNULL, **popen_options())
    assert process.stdin
    with process.stdin:
        process.stdin.write(raw_event)


def _failure_file(home: Home) -> Path:
    return home.runtime.with_name("failed.txt")


def start_and_deliver(home: Home, paths: NotebookPaths, event: dict[str, Any]) -> None:
    """Starts the daemon and sends the event. Nobody sees this process, so a failure is saved for the next hook."""
    from clanka_client.daemon import start

    try:
        url = start(home).url
    except ClankaError as error:
        write_private(_failure_file(home), str(error))
    else:
        _failure_file(home).unlink(missing_ok=True)
        _send(home, url, paths, event | {"unheard": True}, BACKGROUND_TIMEOUT)


def deliver(
    home: Home, paths: NotebookPaths, event: dict[str, Any], arguments: list[str], raw_event: bytes
) -> dict[str, str]:
    """Returns the daemon's answer. If it is down, the hook is run again later with `arguments` and `raw_event`."""
    failure = _failure_file(home)
    try:
        if url := _address(home):
            failure.unlink(missing_ok=True)
            return _send(home, url, paths, event, SESSION_END_TIMEOUT if event["kind"] == "end" else TIMEOUT)
        why = failure.read_text(encoding="utf-8") if failure.exists() else ""
        if not why or time.time() - failure.stat().st_mtime > RETRY_START_AFTER:
            _deliver_in_background(arguments, raw_event)
    except OSError:
        why = "The daemon did not answer in time. `clanka notes health` checks it."
    raise Unanswered(why)
