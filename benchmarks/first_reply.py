"""Seconds from a cold daemon to the built-in model's first word. The first round also prepares the model.

To measure a release, copy this folder into a checkout of it.
"""

import threading
import time
from contextlib import suppress
from functools import partial

import psutil

from benchmarks.rig import family_memory, stop, temporary_home, wait_for_jobs
from clanka_client.client import Client


def main() -> None:
    with temporary_home() as home:
        Client.local(home).create("Nova")
        sizes = [0]

        def watch() -> None:
            while True:
                with suppress(psutil.Error, OSError):
                    sizes.append(family_memory(home))
                time.sleep(0.25)

        threading.Thread(target=watch, daemon=True).start()
        for number in range(4):
            stop(home)
            sizes.clear()
            start, words = time.perf_counter(), []
            client = Client.local(home)
            nova = client.companion("Nova")
            nova.prepare(f"chat {number}")
            prompt = time.perf_counter() - start
            while (model := client.status()["model"])["builtin"]["state"] not in ("ready", "failed"):
                time.sleep(0.25)
            loaded = time.perf_counter() - start
            with nova.line() as line:
                line.say("hello", words.append, partial(bool, words), f"chat {number}")
            first = time.perf_counter() - start
            wait_for_jobs(nova)
            print(
                f"{model['name']}: prompt {prompt:.1f} s, {model['builtin']['state']} {loaded:.1f} s, "
                f"first word {first:.1f} s, peak {max(sizes) / 1e9:.2f} GB",
                flush=True,
            )


if __name__ == "__main__":
    main()
