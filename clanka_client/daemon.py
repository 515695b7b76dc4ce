"""Finds or starts the daemon of a home, and waits for it to stop."""

import json
import subprocess
import sys
import time
from dataclasses import dataclass

from filelock import FileLock, Timeout

from clanka_client.detached_process import popen_options
from clanka_client.errors import ClankaError
from clanka_common.home import Home

TIMEOUT_SECONDS, SERVICE_TIMEOUT_SECONDS = 60, 15


@dataclass(frozen=True)
class RunningDaemon:
    url: str
    pid: int
    version: str
    network: str | None = None  # Where it listens for other machines.


def is_locked(home: Home) -> bool:
    """Returns whether a daemon holds this home's lock. If none does, it deletes any stale address file."""
    if not home.lock.parent.exists():
        return False
    try:
        with FileLock(home.lock, timeout=0, mode=0o600):
            # A killed daemon left this file. Another program may have its port now, and must not get the token.
            home.runtime.unlink(missing_ok=True)
            return False
    except Timeout:
        return True


def find(home: Home) -> RunningDaemon | None:
    """Returns the running daemon, or None. It waits for one that is starting or stopping."""
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while is_locked(home):
        try:
            found = json.loads(home.runtime.read_bytes())
        except FileNotFoundError:
            if time.monotonic() > deadline:
                raise ClankaError(
                    f"A daemon holds {home.lock} but is not serving. See {home.logs}."
                ) from None
            time.sleep(0.05)
        else:
            return RunningDaemon(found["url"], found["pid"], found["version"], found.get("network"))
    return None


def start(home: Home) -> RunningDaemon:
    """Returns the running daemon, starting it first if there is none."""
    if running := find(home):
        return running
    home.prepare()
    # One starter at a time, so that each reads its own daemon's error.
    with FileLock(home.lock.with_name("start.lock"), mode=0o600):
        return find(home) or _start_service(home) or _spawn(home)


def _start_service(home: Home) -> RunningDaemon | None:
    """Starts the daemon through its login service, if any, since only that restarts it after a crash."""
    from clanka_common import start_at_login

    if start_at_login.start(home):
        deadline = time.monotonic() + SERVICE_TIMEOUT_SECONDS
        while time.monotonic() < deadline:
            if running := find(home):
                return running
            time.sleep(0.05)
    return None


def _spawn(home: Home) -> RunningDaemon:
    output = home.logs / "start.log"
    output.touch(mode=0o600)
    with output.open("wb") as errors:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "clankad"],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=errors,
            cwd=home.state_root,
            env=home.environment(),
            **popen_options(),
        )
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        if home.runtime.exists() and (running := find(home)):
            return running
        time.sleep(0.03)
    if running := find(home):  # Another process started one at the same moment.
        return running
    lines = output.read_text(errors="replace").strip().splitlines()
    reason = lines[-1].removeprefix("Error: ") if lines else f"See {home.logs}."
    raise ClankaError(f"The daemon did not start. {reason}")


def wait_until_stopped(home: Home) -> None:
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while is_locked(home):
        if time.monotonic() > deadline:
            raise ClankaError(f"The daemon has not stopped after {TIMEOUT_SECONDS} s. See {home.logs}.")
        time.sleep(0.03)
