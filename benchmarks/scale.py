"""Speed and memory at ten years' size, through the daemon's API.

Usage: python -m benchmarks.scale LOCOMO.json [TURNS]

The turns repeat LoCoMo's text. So as not to embed each copy, the benchmark writes the originals' vectors, and
one memory for every ten turns, straight into the database while the daemon is stopped.
"""

import json
import statistics
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import psutil
from sqlcipher3 import dbapi2

from benchmarks.locomo import questions, records
from benchmarks.rig import stop, temporary_home
from clanka_client import daemon
from clanka_client.client import Client
from clanka_common.home import Home
from clankad.model import local_embeddings
from clankad.recall.encoder import Encoder
from clankad.settings import EmbedderSettings
from clankad.text.words import terms


def instant_model(arrivals: list[float]) -> str:
    class Handler(BaseHTTPRequestHandler):
        def log_message(self, *_: object) -> None:
            pass

        def do_POST(self) -> None:
            arrived = time.perf_counter()
            reflecting = b"response_format" in self.rfile.read(int(self.headers["Content-Length"]))
            arrivals.extend([] if reflecting else [arrived])
            choice = {
                "delta": {"content": '{"memories": []}' if reflecting else "I see."},
                "finish_reason": "stop",
            }
            self.send_response(200)
            self.end_headers()
            self.wfile.write(f"data: {json.dumps({'choices': [choice]})}\n\n".encode())

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}/v1"


def upload(originals: list[dict[str, Any]], size: int) -> Iterator[bytes]:
    for start in range(0, size, 200):
        copies = (
            originals[place % len(originals)] | {"conversation": place // 25, "id": place}
            for place in range(start, min(size, start + 200))
        )
        yield "".join(json.dumps(record) + "\n" for record in copies).encode()


def opened(home: Home, companion: str) -> closing[Any]:
    db = dbapi2.connect(home.data / f"{companion}.db")
    db.execute(f"PRAGMA key = \"x'{(home.keys / f'{companion}.key').read_text().strip()}'\"")
    return closing(db)


def fill_in(home: Home, companion: str, texts: list[str], size: int) -> None:
    settings = EmbedderSettings()
    encoder = Encoder(
        settings,
        local_embeddings.LocalModel(
            settings, local_embeddings.find(settings) or local_embeddings.download(settings)
        ),
    )
    vectors = [vector.tobytes() for vector in encoder.encode_all(texts)]
    with opened(home, companion) as db:
        db.execute("UPDATE state SET embedder = ?, embedder_sample = ?", (encoder.name, encoder.sample))
        db.execute("UPDATE stores SET auto_recall = 1")
        db.executemany("INSERT INTO turn_vectors VALUES (?, ?)", enumerate(islice(cycle(vectors), size), 1))
        for number, (text, vector) in enumerate(
            islice(cycle(zip(texts, vectors, strict=True)), size // 10), 1
        ):
            columns = "id, kind, subject, text, lasting, valid_from, author"
            row = (number, text, number % 3 == 0, 1.6e9 + number)
            db.execute(
                f"INSERT INTO memories ({columns}) VALUES (?, 'fact', 'user', ?, ?, ?, 'companion')", row
            )
            db.execute("INSERT INTO evidence (memory_id, turn_id, quote) VALUES (?1, ?1, ?2)", (number, text))
            db.execute(
                "INSERT INTO memory_terms (rowid, terms) VALUES (?, ?)", (number, " ".join(terms(text)))
            )
            db.execute("INSERT INTO memory_vectors VALUES (?, ?)", (number, vector))
        db.commit()


def spread(times: list[float]) -> str:
    return f"p50 {1000 * statistics.median(times):.0f} ms, p95 {1000 * statistics.quantiles(times, n=20)[-1]:.0f} ms"


@contextmanager
def grown(samples: list[Any], size: int, arrivals: list[float]) -> Iterator[tuple[Home, str]]:
    """A home whose daemon is stopped, and its companion's id."""
    originals = [record for sample in samples for record in records(sample)]
    model = {"base_url": instant_model(arrivals), "model": "instant", "context_window": 32768}
    with temporary_home(model=model, embedder={"enabled": False}) as home:
        client = Client.local(home)
        companion = client.create("Nova")["id"]
        start = time.perf_counter()
        imported = client.companion(companion).import_file(upload(originals, size))["imported"]
        print(f"import of {imported} turns: {time.perf_counter() - start:.1f} s", flush=True)
        stop(home)
        fill_in(home, companion, [record["text"] for record in originals], size)
        home.config.write_text(home.config.read_text().replace("enabled = false", "enabled = true"))
        yield home, companion


def main(path: Path, size: int) -> None:
    samples, arrivals = json.loads(path.read_bytes()), list[float]()
    asked = [question for sample in samples for question, _, _ in questions(sample)][::4]
    with grown(samples, size, arrivals) as (home, companion):
        nova, times = Client.local(home).companion(companion), []
        for question in asked:
            start = time.perf_counter()
            nova.search(question)
            times.append(time.perf_counter() - start)
        if nova.client.status()["embedder"]["state"] != "ready" or nova.state()["unembedded"]:
            raise SystemExit("The vectors were not in use, so these times would flatter.")
        print(f"first search after a start: {times[0]:.1f} s; then {spread(times[1:])}", flush=True)
        times = []
        for number, question in enumerate(asked):
            start = time.perf_counter()
            nova.say(question, f"chat {number // 20}")
            times.append(arrivals[-1] - start)
            time.sleep(0.1)
        print(f"from a message to the model's request: {spread(times)}")
        print(f"resident memory: {psutil.Process(daemon.start(home).pid).memory_info().rss / 1e6:.0f} MB")


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 100_000)
