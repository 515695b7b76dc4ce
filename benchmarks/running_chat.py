"""The built-in model in a running chat: the wait for each first word, and whether its memory grows.

Usage: python -m benchmarks.running_chat [--model NAME] [--exchanges N] [--pause SECONDS] [--compare]

The messages are those of the `tuning` scenes. With --compare, the same chat then goes straight to llama.cpp,
with the persona and no memory.
"""

import asyncio
import statistics
import time
import tomllib
from itertools import cycle, islice
from pathlib import Path

import click
import psutil

from benchmarks.rig import family_memory, temporary_home, wait_for_embedder
from benchmarks.runtimes import served, timed
from clanka_client import daemon
from clanka_client.client import Client
from clankad.model.builtin.catalog import BEST, KNOWN_MODELS
from clankad.model.builtin.weights import find_or_make
from clankad.model.request import Message
from clankad.soul import personas

TYPING_SECONDS = 5


def talk(model: str, messages: list[str], pause: float, reply_tokens: int) -> tuple[list[float], list[str]]:
    waits, replies = [], []
    with temporary_home(builtin={"model": model}, model={"max_reply_tokens": reply_tokens}) as home:
        client = Client.local(home)
        nova = client.companion(client.create("Nova")["id"])
        nova.prepare()
        wait_for_embedder(client)
        for number, text in enumerate(messages, 1):
            time.sleep(max(0, pause - TYPING_SECONDS))
            nova.prepare()  # As the terminal and the page do when typing starts.
            time.sleep(min(pause, TYPING_SECONDS))
            start, shown = time.perf_counter(), list[float]()
            with nova.line() as line:
                done = line.say(
                    text, lambda so_far, shown=shown: so_far and shown.append(time.perf_counter())
                )
            waits.append(shown[0] - start)
            replies.append(done["reply"])
            if number in (1, len(messages)) or number % 50 == 0:
                [child] = psutil.Process(daemon.find(home).pid).children()
                size, jobs = family_memory(home) / 1e6, nova.state()["pending_jobs"]
                print(f"After {number}: {size:.0f} MB, process {child.pid}, {jobs} jobs waiting", flush=True)
    return waits, replies


async def without_clanka(model: str, messages: list[str], replies: list[str]) -> list[float]:
    history, waits = [Message(role="system", content=personas.text_of("friend", "Nova"))], []
    template = KNOWN_MODELS[model].template if model in KNOWN_MODELS else ""
    async with served("llama_server", find_or_make(model, "Q4K"), template) as (server, _):
        for text, reply in zip(messages, replies, strict=True):
            await timed(
                server, [*history, Message(role="user", content="")], 1
            )  # It would have written the reply.
            history.append(Message(role="user", content=text))
            waits.append((await timed(server, history, 1))[0])
            history.append(Message(role="assistant", content=reply))
    return waits


@click.command()
@click.option("--model", default=BEST.name)
@click.option("--exchanges", default=10)
@click.option("--pause", default=30.0, help="Seconds from a reply to the next message.")
@click.option("--reply-tokens", default=40)
@click.option("--compare", is_flag=True)
def main(model: str, exchanges: int, pause: float, reply_tokens: int, compare: bool) -> None:
    scenes = tomllib.loads((Path(__file__).parent / "scenes" / "tuning.toml").read_text("utf-8"))["scene"]
    messages = list(islice(cycle(text for scene in scenes for text in scene["messages"]), exchanges))
    waits, replies = talk(model, messages, pause, reply_tokens)
    results = {"Through Clanka": waits}
    if compare:
        results["The runtime alone"] = asyncio.run(without_clanka(model, messages, replies))
    for name, (_, *running) in results.items():
        print(f"{name}: median {statistics.median(running):.2f} s, worst {max(running):.2f} s")


if __name__ == "__main__":
    main()
