"""Seconds from a cold daemon to the built-in model's first word. The first round also prepares the model."""

import time
from functools import partial

from benchmarks.rig import stop, temporary_home
from clanka_client.client import Client


def main() -> None:
    with temporary_home() as home:
        Client.local(home).create("Nova")
        for number in range(4):
            stop(home)
            start, words = time.perf_counter(), []
            client = Client.local(home)
            nova = client.companion("Nova")
            nova.prepare(f"chat {number}")
            prompt = time.perf_counter() - start
            while (state := client.status()["model"]["builtin"])["state"] not in ("ready", "failed"):
                time.sleep(0.25)
            loaded = time.perf_counter() - start
            with nova.line() as line:
                line.say("hello", words.append, partial(bool, words), f"chat {number}")
            first = time.perf_counter() - start
            print(f"prompt {prompt:.1f} s, model {state['state']} {loaded:.1f} s, first word {first:.1f} s")


if __name__ == "__main__":
    main()
