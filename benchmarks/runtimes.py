"""llama.cpp beside mistralrs, each as the daemon would run it, on the same model at four bits.

Usage: python -m benchmarks.runtimes FOLDER, where the folder has the model's safetensors.
"""

import asyncio
import tempfile
import time
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager, suppress
from pathlib import Path

import click

from clankad.model.builtin import convert, mistral_server
from clankad.model.builtin.backend import DEFAULT_WINDOW, REQUEST_OPTIONS
from clankad.model.builtin.process import ChildProcess
from clankad.model.endpoint import Endpoint
from clankad.model.request import Message, Request
from clankad.settings import ModelSettings

PROMPT_TOKENS, REPLY_TOKENS = 300, 40


@asynccontextmanager
async def served(
    module: str, weights: Path, template: str = ""
) -> AsyncIterator[tuple[Endpoint, ChildProcess]]:
    child = ChildProcess()
    access = child.new_access() | {"socket": None}

    async def key() -> str:
        return access["key"]

    try:
        arguments = {
            "access": access,
            "window": DEFAULT_WINDOW,
            "slots": 1,
            "template": template,
            "saved_personas": ".",
        }
        url = await child.run(module, "url", print, path=str(weights), **arguments)
        yield Endpoint(ModelSettings(base_url=f"{url}/v1", model="builtin", timeout=900), key), child
    finally:
        child.kill()
        await child.wait()


async def timed(server: Endpoint, messages: list[Message], tokens: int) -> list[float]:
    """The seconds after which each token came."""
    start, request = time.perf_counter(), Request(messages, tokens, 0, options=REQUEST_OPTIONS)
    async with aclosing(server.stream(request)) as chunks:
        return [time.perf_counter() - start async for chunk in chunks if chunk.text]


def counting(first: str, words: int) -> list[Message]:
    """Each word is a token. A new first word defeats the cache."""
    return [Message(role="user", content=f"{first}{' go' * words}. Now tell me a long story.")]


async def measure(module: str, weights: Path) -> str:
    start = time.perf_counter()
    async with served(module, weights) as (server, child):
        loaded = time.perf_counter() - start
        alone = (await timed(server, counting("Zero", 1), 1))[0]
        times = await timed(server, counting("One", PROMPT_TOKENS), REPLY_TOKENS)
        size = child.memory()
        with suppress(TimeoutError):
            await asyncio.wait_for(timed(server, counting("Two", PROMPT_TOKENS), 1), 1)
        delay = (await timed(server, counting("Three", 1), 1))[0] - alone
    return (
        f"{module}: loads in {loaded:.1f} s, reads {PROMPT_TOKENS / times[0]:.0f} and writes "
        f"{(len(times) - 1) / (times[-1] - times[0]):.1f} tokens a second, holds {size / 1e9:.1f} GB; "
        f"a dropped prompt delays the next by {delay:.1f} s"
    )


@click.command()
@click.argument("source", type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path))
def main(source: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        convert.convert(source, file := Path(folder, "model.gguf"), "Q4K", lambda *_: None)
        print(asyncio.run(measure("llama_server", file)), flush=True)
        quantized = mistral_server.prepare(source, Path(folder, "mistralrs"), "Q4K")
        print(asyncio.run(measure("mistral_server", quantized)))


if __name__ == "__main__":
    main()
