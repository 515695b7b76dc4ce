"""Connects a child process to the daemon: one line of JSON comes in, and one goes out for each event."""

import errno
import json
import os
import sys
import threading
from collections.abc import Callable
from typing import NoReturn, TypedDict

from clankad.errors import ClankaError


class Access(TypedDict):
    """The key and socket that let only the daemon reach a child's server."""

    key: str
    socket: str | None  # In a private folder. Windows has a loopback port instead.


def report(**event: object) -> None:
    print(json.dumps(event), flush=True)


def _end_with_the_daemon() -> None:
    while os.read(sys.stdin.fileno(), 1024):
        pass
    os._exit(0)


def run(work: Callable[..., None]) -> NoReturn:
    """Calls `work` and exits. Its arguments come by stdin, where other users of the machine can't read them."""
    arguments = json.loads(sys.stdin.readline())
    threading.Thread(target=_end_with_the_daemon, daemon=True).start()
    try:
        work(**arguments)
    except ClankaError as error:
        report(error=str(error))
    except (ValueError, LookupError, OSError, ImportError, RuntimeError) as error:
        reason = str(error).strip().partition("\n")[0][:400]  # A backtrace may follow.
        is_full = isinstance(error, OSError) and error.errno == errno.ENOSPC
        advice = "Choose another with `clanka model use`"
        if is_full:
            advice = "Make room on the disk, and try again"
        report(error=f"{reason.rstrip('.')}. {advice}.")
    os._exit(0)
