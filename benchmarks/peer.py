"""Search time beside mem0, on the same turns with the same embedding model, asking each in turn.

Usage: python -m benchmarks.peer LOCOMO.json PYTHON

PYTHON belongs to an environment of its own with mem0ai, fastembed, spacy and spaCy's en_core_web_sm.
"""

import json
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from benchmarks.locomo import questions, records
from benchmarks.rig import temporary_home, wait_for_vectors
from clanka_client.client import Client


def main(path: Path, python: str) -> None:
    sample = json.loads(path.read_bytes())[0]
    turns, command = list(records(sample)), [python, str(Path(__file__).with_name("peer_mem0.py"))]
    with (
        temporary_home() as home,
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as peer,
    ):

        def ask(request: object) -> Any:
            assert peer.stdin
            assert peer.stdout
            print(json.dumps(request), file=peer.stdin, flush=True)
            return json.loads(peer.stdout.readline())

        client = Client.local(home)
        nova = client.companion(client.create("Nova")["id"])
        nova.import_file(json.dumps(turn).encode() + b"\n" for turn in turns)
        wait_for_vectors(nova)
        label = ask(turns)
        results: dict[str, list[tuple[float, float]]] = {"Clanka": [], label: []}
        for question, gold, _ in questions(sample):
            start = time.perf_counter()
            found = [hit["source_id"] for hit in nova.search(question, 10)]
            answers = {"Clanka": (time.perf_counter() - start, found), label: ask(question)}
            for name, (seconds, ids) in answers.items():
                results[name].append((1000 * seconds, 100 * len(gold.intersection(ids)) / len(gold)))
    for name, rows in results.items():
        times, shares = zip(*rows, strict=True)
        median, recall = statistics.median(times), statistics.mean(shares)
        print(f"{name}, {len(turns)} turns: p50 {median:.1f} ms; recall at 10: {recall:.1f}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
