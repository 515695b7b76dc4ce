"""What idle companions cost: the daemon's CPU time for a message, and its open files.

Usage: python -m benchmarks.companions [PYTHON OF AN OLDER CLANKA]
"""

import sys
import time

import psutil

from benchmarks.long_history import use_instant_model
from benchmarks.rig import start, stop, temporary_home, wait_for_jobs, wait_for_vectors
from clanka_client import daemon

MESSAGES, SETTLING_SECONDS = 100, 15


def measure(python: str, count: int) -> str:
    with temporary_home() as home:
        use_instant_model(home, [], jobs={"pause_seconds": 0})
        client = start(home, python)
        ids = [client.create(f"Companion {number}")["id"] for number in range(count)]
        for each in ids:
            client.call("POST", f"/companions/{each}/messages", {"text": "I keep bees."})
        for each in map(client.companion, ids):
            wait_for_vectors(each)
            wait_for_jobs(each)
            if each.state()["failed_jobs"]:
                raise SystemExit("A job failed, so its companion is not idle.")
        stop(home)
        client, process = start(home, python), psutil.Process(daemon.start(home).pid)
        time.sleep(SETTLING_SECONDS)
        before = sum(process.cpu_times()[:2])
        for number in range(MESSAGES):
            client.call("POST", f"/companions/{ids[0]}/messages", {"text": f"I own locker {number}."})
            time.sleep(0.2)
        used = (sum(process.cpu_times()[:2]) - before) / MESSAGES
        files = [each for each in process.open_files() if each.path.startswith(str(home.data))]
        return (
            f"{count} companions: {1000 * used:.0f} ms of CPU for a message; {len(files)} database files open"
        )


if __name__ == "__main__":
    for name, python in zip(("this version", "the other"), [sys.executable, *sys.argv[1:]], strict=False):
        for count in (3, 30):
            print(f"{name}, {measure(python, count)}", flush=True)
