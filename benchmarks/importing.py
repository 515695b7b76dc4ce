"""A ChatGPT export of a gigabyte, imported by the CLI while somebody chats.

Usage: python -m benchmarks.importing LOCOMO.json [MEGABYTES]

The export is made of LoCoMo's text: a turn for each message of the user's, and eight for each reply.
"""

import json
import random
import subprocess
import sys
import tempfile
import time
import uuid
import zipfile
from pathlib import Path
from typing import Any

import psutil

from benchmarks.locomo import records
from benchmarks.rig import instant_model, spread, temporary_home, wait_for_embedder
from clanka_client import daemon
from clanka_client.client import Client

CHAT_EVERY = 2  # Seconds.


def conversation(texts: list[str], chance: random.Random, start: float) -> dict[str, Any]:
    ids = [str(uuid.UUID(int=chance.getrandbits(128))) for _ in range(chance.randint(3, 40))]
    mapping = {}
    for place, key in enumerate(ids[1:]):
        message = {
            "id": key,
            "author": {"role": ("user", "assistant")[place % 2], "name": None, "metadata": {}},
            "create_time": start + 30 * place,
            "update_time": None,
            "content": {
                "content_type": "text",
                "parts": [" ".join(chance.choices(texts, k=1 + place % 2 * 7))],
            },
            "status": "finished_successfully",
            "end_turn": True,
            "weight": 1.0,
            "metadata": {
                "request_id": ids[0],
                "parent_id": ids[place],
                "citations": [],
                "model_slug": "a-model",
            },
            "recipient": "all",
        }
        mapping[key] = {
            "id": key,
            "message": message,
            "parent": ids[place],
            "children": ids[place + 2 : place + 3],
        }
    return {"title": chance.choice(texts)[:40], "id": ids[0], "mapping": mapping, "current_node": ids[-1]}


def write_export(path: Path, texts: list[str], size: int) -> None:
    chance, written = random.Random(1), 0
    with (
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("conversations.json", "w") as file,
    ):
        while written < size:
            talk = conversation(texts, chance, 1.76e9 - written / 20)
            written += file.write((", " if written else "[").encode() + json.dumps(talk).encode())
        file.write(b"]")


def timed(work: Any, *arguments: Any, **options: Any) -> tuple[Any, float]:
    start = time.perf_counter()
    return work(*arguments, **options), time.perf_counter() - start


def main(data: Path, megabytes: int) -> None:
    texts = [record["text"] for sample in json.loads(data.read_bytes()) for record in records(sample)]
    model = {"base_url": instant_model([]), "model": "instant", "context_window": 8192}
    with (
        tempfile.TemporaryDirectory() as folder,
        temporary_home(model=model, backup={"every_hours": 0}) as home,
    ):
        write_export(path := Path(folder, "export.zip"), texts, megabytes * 10**6)
        client = Client.local(home)
        nova = client.companion(client.create("Nova")["id"])
        wait_for_embedder(client)
        idle = [timed(nova.say, text)[1] for text in texts[:30]]
        serving = psutil.Process(daemon.start(home).pid)
        before = peak = serving.memory_info().rss
        command = [sys.executable, "-m", "clanka_client", "import", "Nova", str(path), "--json"]
        start, replies, sending = time.perf_counter(), list[float](), 0
        with psutil.Popen(command, env=home.environment(), stdout=subprocess.PIPE) as importing:
            while importing.poll() is None:
                peak, sending = (
                    max(peak, serving.memory_info().rss),
                    max(sending, importing.memory_info().rss),
                )
                if time.perf_counter() - start > CHAT_EVERY * len(replies):
                    replies.append(timed(nova.say, texts[30 + len(replies)])[1])
                time.sleep(0.05)
            seconds, count = time.perf_counter() - start, json.load(importing.stdout)["imported"]
        print(f"{count:,} messages in {seconds:.0f} s: {count / seconds:,.0f} a second")
        print(
            f"added memory: {(peak - before) / 1e6:.0f} MB in the daemon, and {sending / 1e6:.0f} MB for the command"
        )
        print(f"a whole exchange: {spread(idle)} before, {spread(replies)} meanwhile")
        print(f"the inventory: {timed(nova.stores)[1]:.1f} s")
        print(f"an export: {timed(nova.export, Path(folder, 'export.jsonl'))[1]:.0f} s")
        preview, seconds = timed(nova.delete_entries, store="chatgpt")
        deleting = timed(nova.delete_entries, confirm=preview["confirm"], store="chatgpt")[1]
        print(f"deleting it: {seconds:.0f} s to preview, {deleting:.0f} s to do")


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 1000)
