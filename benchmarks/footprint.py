"""How long `clanka --help` takes, and how much memory the idle daemon holds."""

import statistics
import subprocess
import sys
import time
from pathlib import Path

import psutil

from benchmarks.rig import temporary_home, wait_for_embedder
from clanka_client import daemon
from clanka_client.client import Client


def main() -> None:
    times = []
    for _ in range(30):
        start = time.perf_counter()
        subprocess.run([Path(sys.executable).with_name("clanka"), "--help"], capture_output=True, check=True)
        times.append(1000 * (time.perf_counter() - start))
    print(f"clanka --help: median {statistics.median(times):.0f} ms, slowest {max(times):.0f} ms")
    with temporary_home() as home:
        client = Client.local(home)
        nova = client.companion(client.create("Nova")["id"])
        wait_for_embedder(client)
        for number in range(100):
            nova.remember(f"Shed {number} holds a red bicycle")
        nova.recall("bicycle")
        process = psutil.Process(daemon.start(home).pid)
        cpu = process.cpu_percent(15)
        print(f"idle daemon, embedder loaded: {process.memory_info().rss / 1e6:.0f} MB resident, {cpu}% CPU")


if __name__ == "__main__":
    main()
