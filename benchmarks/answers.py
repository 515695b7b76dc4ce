"""Answers a sample of LoCoMo's questions through chat, with Clanka's memory, plain keyword search, and none.

Usage: python -m benchmarks.answers LOCOMO.json [--questions N] [--url URL --model NAME]

All three go through the same daemon, persona and wording. For keyword search, the best turns by SQLite's stock
FTS5 and BM25 are put ahead of the question, in the message itself, in the same dated sentences as Clanka's notes.
The score is token F1.
"""

import json
import random
import re
import sqlite3
import statistics
from collections import Counter
from contextlib import closing
from pathlib import Path
from typing import Any

import click
import Stemmer

from benchmarks.locomo import in_person, records
from benchmarks.rig import endpoint_options, model_settings, temporary_home, wait_for_vectors
from clanka_client.client import Client

PERSONA = "You answer questions about past conversations in a few words, never in a whole sentence."
TURNS = 6  # As many as Clanka recalls at most.
_stem = Stemmer.Stemmer("english").stemWords


def token_f1(answer: str, gold: str) -> float:
    given, wanted = (
        Counter(
            _stem(
                [word for word in re.findall(r"\w+", text.lower()) if word not in ("a", "an", "the", "and")]
            )
        )
        for text in (answer, gold)
    )
    return 2 * (given & wanted).total() / (given.total() + wanted.total() or 1)


def by_keyword(turns: list[dict[str, Any]], question: str) -> str:
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute("CREATE VIRTUAL TABLE turns USING fts5(text, tokenize='porter')")
        db.executemany(
            "INSERT INTO turns (rowid, text) VALUES (?, ?)", enumerate(turn["text"] for turn in turns)
        )
        query = " OR ".join(f'"{word}"' for word in re.findall(r"\w+", question))
        best = db.execute(
            "SELECT rowid FROM turns WHERE turns MATCH ? ORDER BY rank LIMIT ?", (query, TURNS)
        ).fetchall()
    found = (turns[place] for (place,) in best)
    return "".join(
        f'On {turn["at"][:10]}, {"the user" if turn["role"] == "user" else "you"} said: "{turn["text"]}" '
        for turn in found
    )


@click.command()
@click.argument("file", type=click.Path(exists=True, path_type=Path))
@click.option("--questions", default=40)
@endpoint_options
def main(file: Path, questions: int, url: str | None, model: str | None) -> None:
    samples = json.loads(file.read_bytes())
    every = [
        (number, asked)
        for number, sample in enumerate(samples)
        for asked in sample["qa"]
        if asked["category"] < 5
    ]
    chosen = random.Random(0).sample(every, questions)
    scores: dict[str, list[float]] = {"Clanka": [], "keyword search": [], "no memory": []}
    settings = model_settings(url, model, 20) | {"temperature": 0}
    with temporary_home(
        model=settings, sleep={"quiet_minutes": 1440}, jobs={"pause_seconds": 86_400}
    ) as home:
        client = Client.local(home)
        bare = client.companion(client.create("Wren", PERSONA)["id"])
        for number, sample in enumerate(samples):
            turns = list(records(sample))
            companion = client.companion(client.create(f"Wren {number}", PERSONA)["id"])
            companion.import_file(json.dumps(turn).encode() + b"\n" for turn in turns)
            companion.set_store("imported", auto_recall=True)
            companion.set_store("conversations", auto_recall=False)  # No answer may see another.
            wait_for_vectors(companion)
            asked = [
                (in_person(each["question"], sample), str(each["answer"]))
                for its, each in chosen
                if its == number
            ]
            for place, (question, gold) in enumerate(asked):
                for name, who, text, budget in (
                    ("Clanka", companion, question, None),
                    ("keyword search", bare, f"{by_keyword(turns, question)}\n\n{question}", 0),
                    ("no memory", bare, question, 0),
                ):
                    scores[name].append(
                        token_f1(who.say(text, f"{name} {number} {place}", budget)["reply"], gold)
                    )
    for name, found in scores.items():
        gaps = [ours - theirs for ours, theirs in zip(scores["Clanka"], found, strict=True)]
        error = 100 * statistics.stdev(gaps) / len(gaps) ** 0.5
        print(
            f"{name}: F1 {100 * statistics.mean(found):.1f}"
            + f" (standard error of the gap: {error:.1f})" * bool(error)
        )


if __name__ == "__main__":
    main()
