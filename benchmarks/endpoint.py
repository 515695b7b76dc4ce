"""What the OpenAI endpoint adds before the first token, with a history of 200 messages.

Usage: python -m benchmarks.endpoint LOCOMO.json

An app talks 200 exchanges of LoCoMo's text. Over the last 100, each request is also sent straight to the model.
"""

import json
import sys
import time
from pathlib import Path

import httpx

from benchmarks.locomo import records
from benchmarks.rig import instant_model, spread, temporary_home, wait_for_embedder
from clanka_client.client import Client


def first_token(http: httpx.Client, url: str, messages: list[dict[str, str]]) -> float:
    start = time.perf_counter()
    with http.stream(
        "POST", f"{url}/chat/completions", json={"model": "Nova", "messages": messages, "stream": True}
    ) as response:
        arrivals = [
            time.perf_counter() for line in response.raise_for_status().iter_lines() if "I see." in line
        ]
    return arrivals[0] - start


def main(path: Path) -> None:
    texts, model = [record["text"] for record in records(json.loads(path.read_bytes())[0])], instant_model([])
    with temporary_home(model={"base_url": model, "model": "instant", "context_window": 32768}) as home:
        client = Client.local(home)
        client.create("Nova")
        wait_for_embedder(client)
        http, history, added = (
            httpx.Client(headers=client.headers, trust_env=False),
            list[dict[str, str]](),
            [],
        )
        for text in texts[:200]:
            history.append({"role": "user", "content": text})
            added.append(
                first_token(http, f"{client.url}/v1", history[-201:])
                - first_token(http, model, history[-201:])
            )
            history.append({"role": "assistant", "content": "I see."})
            time.sleep(0.1)
        print(f"added before the first token: {spread(added[100:])}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
