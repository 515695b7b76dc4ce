"""Makes a companion with ten years' worth of turns out of a few thousand, for the benchmarks of scale.

So as not to embed each turn, it writes the vectors, and one memory for every ten turns, straight into the database.
"""

import json
import random
import sys
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from typing import Any

import numpy as np
from sqlcipher3 import dbapi2

from benchmarks.locomo import Sample, questions, records
from benchmarks.rig import configure, instant_model, start, stop
from clanka_client.companion import Companion
from clanka_common.home import Home
from clankad.model import local_embeddings
from clankad.recall.encoder import Encoder
from clankad.settings import EmbedderSettings
from clankad.text.words import terms

Made = tuple[dict[str, Any], tuple[int, ...]]  # A record to import, and the originals that it is made of.
CONVERSATION_TURNS = 25


class History:
    """Each original turn once, with its id prefixed by its sample's number, spread among made-up ones.

    A made-up turn joins the halves of two originals that answer no question, and has the sum of their vectors.
    With `copies`, the originals are only repeated.
    """

    def __init__(self, samples: list[Sample], size: int, *, copies: bool = False) -> None:
        self.size, self._copies = size, copies
        self.originals = [
            record | {key: f"{number} {record[key]}" for key in ("id", "conversation")}
            for number, sample in enumerate(samples)
            for record in records(sample)
        ]
        self.questions = [
            (question, {f"{number} {each}" for each in gold})
            for number, sample in enumerate(samples)
            for question, gold, _ in questions(sample)
        ]

    def _mixed(self) -> Iterator[Made]:
        evidence, chance = set().union(*(gold for _, gold in self.questions)), random.Random(0)
        fillers = [place for place, record in enumerate(self.originals) if record["id"] not in evidence]
        sessions: dict[str, list[int]] = {}
        for place, record in enumerate(self.originals):
            sessions.setdefault(record["conversation"], []).append(place)
        total = self.size - len(self.originals)
        for number, session in enumerate(sessions.values()):
            yield from ((self.originals[place], (place,)) for place in session)
            for made in range(number * total // len(sessions), (number + 1) * total // len(sessions)):
                pair = fillers[made % len(fillers)], chance.choice(fillers)
                first, second = (self.originals[place]["text"].split() for place in pair)
                text = " ".join(first[: (len(first) + 1) // 2] + second[len(second) // 2 :])
                names = {"conversation": f"{number}-{made // CONVERSATION_TURNS}", "id": made}
                yield self.originals[pair[0]] | names | {"text": text}, pair

    def __iter__(self) -> Iterator[Made]:
        if not self._copies:
            yield from self._mixed()
            return
        for made in range(self.size):
            place = made % len(self.originals)
            yield self.originals[place] | {"conversation": made // CONVERSATION_TURNS, "id": made}, (place,)


def opened(home: Home, companion: str) -> closing[Any]:
    db = dbapi2.connect(home.data / f"{companion}.db")
    db.execute(f"PRAGMA key = \"x'{(home.keys / f'{companion}.key').read_text().strip()}'\"")
    return closing(db)


def _upload(history: History) -> Iterator[bytes]:
    made = iter(history)
    while chunk := list(islice(made, 200)):
        yield "".join(json.dumps(record) + "\n" for record, _ in chunk).encode()


def _fill_in(home: Home, companion: str, history: History) -> None:
    settings = EmbedderSettings()
    folder = local_embeddings.find(settings) or local_embeddings.download(settings)
    encoder = Encoder(settings, local_embeddings.LocalModel(settings, folder))
    originals = encoder.encode_all([record["text"] for record in history.originals]).astype(np.float32)
    originals /= np.maximum(np.linalg.norm(originals, axis=1, keepdims=True), 1)
    with opened(home, companion) as db:
        db.execute("UPDATE state SET embedder = ?, embedder_sample = ?", (encoder.name, encoder.sample))
        db.execute("UPDATE stores SET auto_recall = 1")
        for number, (record, parts) in enumerate(history, 1):
            summed, text = originals[list(parts)].sum(axis=0), record["text"]
            vector = np.round(summed * 127 / (np.abs(summed).max() or 1)).astype(np.int8).tobytes()
            db.execute("INSERT INTO turn_vectors VALUES (?, ?)", (number, vector))
            if number > history.size // 10:
                continue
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


def use_instant_model(home: Home, arrivals: list[float], **settings: dict[str, Any]) -> None:
    model = {"base_url": instant_model(arrivals), "model": "instant", "context_window": 32768}
    configure(home, model=model, backup={"every_hours": 0}, **settings)


def fill(home: Home, history: History, python: str = sys.executable) -> str:
    """Gives a new companion, Nova, that history. It returns the id, and leaves the daemon stopped."""
    use_instant_model(home, [], embedder={"enabled": False})
    client = start(home, python)
    companion = client.create("Nova")["id"]
    if Companion(client, companion).import_file(_upload(history))["imported"] != history.size:
        raise SystemExit("Not every turn was imported, so the vectors would be those of other turns.")
    stop(home)
    _fill_in(home, companion, history)
    use_instant_model(home, [])
    return companion
