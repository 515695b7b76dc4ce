"""Whether the daemon's memory, threads and open files stay flat over a long life.

Usage: python -m benchmarks.soak [--exchanges 5000]

A scripted model keeps a memory from every fifth message, with the real embedder. Messages go by REST, by a new
WebSocket each and by the OpenAI route, in turn. Every hundredth exchange ends with a sleep and a consolidation.
"""

import random
import time

import click
import psutil

from benchmarks.rig import temporary_home, wait_for_embedder, wait_for_jobs
from clanka_client import Client, Companion, daemon
from tests.scripted import NOTHING, ScriptedModel, keep_everything

WORDS = """kettle ladder bicycle lantern wardrobe mirror teapot hammock compass anvil rug vase clock drum sofa tent
    kite harp mop sled orchard harbour meadow attic cellar garden market station library bakery""".split()


def exchange(nova: Companion, number: int, text: str, history: list[dict[str, str]]) -> None:
    if number % 3 == 0:
        nova.say(text)
    elif number % 3 == 1:
        with nova.line() as line:
            line.say(text, lambda _: None)
    else:
        history.append({"role": "user", "content": text})
        body, chat = {"model": "Nova", "messages": history}, {"X-Clanka-Chat": str(number // 100)}
        history.append(
            nova.client.call("POST", "/chat/completions", body, headers=chat)["choices"][0]["message"]
        )


@click.command()
@click.option("--exchanges", default=5000)
def main(exchanges: int) -> None:
    model, chance, history = ScriptedModel(), random.Random(1), []
    model.default["reflect"] = lambda request: keep_everything(request) if chance.random() < 0.2 else NOTHING
    served = {"base_url": model.url, "model": "scripted", "context_window": 8192}
    settings = {"model": served, "jobs": {"pause_seconds": 0}, "memory": {"extractor": "claims"}}
    with temporary_home(**settings) as home, Client.local(home) as client:
        nova = client.companion(client.create("Nova")["id"])
        wait_for_embedder(client)
        process, start = psutil.Process(daemon.start(home).pid), time.perf_counter()
        for number in range(1, exchanges + 1):
            exchange(
                nova,
                number,
                "I put the {} beside the {} in the {}.".format(*chance.sample(WORDS, 3)),
                history,
            )
            if number % 100 == 0:
                nova.sleep()
                nova.consolidate()
                wait_for_jobs(nova)
                model.requests.clear()
                history.clear()
            if number % (exchanges // 10) == 0:
                state, seconds, start = nova.state(), time.perf_counter() - start, time.perf_counter()
                print(
                    f"{state['counts']['turns']:>6} turns, {state['counts']['memories']:>5} memories: "
                    f"{process.memory_info().rss / 1e6:.0f} MB, {process.num_threads()} threads, "
                    f"a vault of {next(home.data.glob('*.db')).stat().st_size / 1e6:.0f} MB, "
                    f"{process.num_fds()} open files, {state['failed_jobs']} failed jobs, {seconds:.0f} s",
                    flush=True,
                )


if __name__ == "__main__":
    main()
