"""Getting an event to the daemon, whether that is up, down or stuck. It imports little, as the hook does."""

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

WAITS, WAITS_AT_THE_END, WAITS_UNHEARD, STARTS_AGAIN_AFTER = 3.0, 1.0, 60.0, 60.0  # Seconds.
LATER = "--later"


class Unanswered(Exception):
    """Its message, if it has one, is for the user."""


def _address(home: Home) -> str | None:
    """None unless the daemon holds its lock: after a crash, its port may be a stranger's."""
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
    home: Home, url: str, place: NotebookPaths, event: dict[str, Any], seconds: float
) -> dict[str, str]:
    """On a bare socket, since importing even http.client would add a quarter to the hook's time."""
    address, body = urlsplit(url), json.dumps(event)
    request = (
        f"POST /v1/notebook/events?{urlencode({'project': place.project, 'folder': place.folder})} HTTP/1.0",
        f"Host: {address.netloc}",
        f"Authorization: Bearer {home.owner_token.read_text().strip()}",
        "Content-Type: application/json",
        f"Content-Length: {len(body)}",
        "",
        body,
    )
    with socket.socket() as line:
        line.settimeout(seconds)
        line.connect((address.hostname, address.port))
        line.sendall("\r\n".join(request).encode())
        head, _, rest = line.makefile("rb").read().partition(b"\r\n\r\n")
    if not rest:
        raise ConnectionResetError
    answer: dict[str, str] = json.loads(rest)
    if head.split()[1] != b"200":
        raise ClankaError.from_problem(answer)
    return answer


def _hand_on(arguments: list[str], given: bytes) -> None:
    """To a process that starts the daemon and has the event recorded, while the agent goes on."""
    from subprocess import DEVNULL, PIPE, Popen

    from clanka_client.detached_process import popen_options

    command = [sys.executable, "-P", "-m", "clanka_client", "hook", *arguments, LATER]
    later = Popen(command, stdin=PIPE, stdout=DEVNULL, stderr=DEVNULL, **popen_options())
    assert later.stdin
    with later.stdin:
        later.stdin.write(given)


def _failure(home: Home) -> Path:
    return home.runtime.with_name("failed.txt")


def deliver_later(home: Home, place: NotebookPaths, event: dict[str, Any]) -> None:
    """Nobody hears this process, so it leaves a failure for the next hook to tell."""
    from clanka_client.daemon import start

    try:
        url = start(home).url
    except ClankaError as error:
        write_private(_failure(home), str(error))
    else:
        _failure(home).unlink(missing_ok=True)
        _send(home, url, place, event | {"unheard": True}, WAITS_UNHEARD)


def deliver(
    home: Home, place: NotebookPaths, event: dict[str, Any], arguments: list[str], given: bytes
) -> dict[str, str]:
    """`arguments` and `given` are the hook's own, with which it is run again if the daemon is down."""
    failure = _failure(home)
    try:
        if url := _address(home):
            failure.unlink(missing_ok=True)
            return _send(home, url, place, event, WAITS_AT_THE_END if event["kind"] == "end" else WAITS)
        why = failure.read_text(encoding="utf-8") if failure.exists() else ""
        if not why or time.time() - failure.stat().st_mtime > STARTS_AGAIN_AFTER:
            _hand_on(arguments, given)
    except OSError:
        why = "The daemon did not answer in time. `clanka notes health` checks it."
    raise Unanswered(why)
