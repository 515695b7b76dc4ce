"""Answers a sample of LoCoMo's questions through chat, with Clanka's memory and with plain keyword search.

Usage: python -m benchmarks.answers LOCOMO.json [--questions N] [--budget TOKENS] [--url URL --model NAME]

Both go through the same daemon, persona and wording, and may add the same number of tokens. For keyword search, the
best turns by SQLite's stock FTS5 and BM25 are put ahead of the question, in the same dated sentences as Clanka's notes.
The score is token F1. With a URL, answers are saved in .cache/, so a second run resumes the first.
"""

import json
import random
import re
import sqlite3
import statistics
from collections import Counter
from contextlib import closing, nullcontext
from pathlib import Path
from typing import Any

import click
import Stemmer

from benchmarks.locomo import in_person, records
from benchmarks.model_cache import cached
from benchmarks.rig import endpoint_options, model_settings, temporary_home, wait_for_vectors
from clanka_client.client import Client
from clanka_client.companion import Companion
from clankad.conversation.system_prompt import indexes_that_fit

PERSONA = "You answer questions about past conversations in a few words, never in a whole sentence."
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


def by_keyword(turns: list[dict[str, Any]], question: str, budget: int) -> str:
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute("CREATE VIRTUAL TABLE turns USING fts5(text, tokenize='porter')")
        db.executemany(
            "INSERT INTO turns (rowid, text) VALUES (?, ?)", enumerate(turn["text"] for turn in turns)
        )
        query = " OR ".join(f'"{word}"' for word in re.findall(r"\w+", question))
        best = db.execute(
            "SELECT rowid FROM turns WHERE turns MATCH ? ORDER BY rank LIMIT ?", (query, 20)
        ).fetchall()
    found = (turns[place] for (place,) in best)
    lines = [
        f'On {turn["at"][:10]}, {"the user" if turn["role"] == "user" else "you"} said: "{turn["text"]}"'
        for turn in found
    ]
    return " ".join(lines[index] for index in indexes_that_fit(lines, budget))


def with_history(client: Client, name: str, turns: list[dict[str, Any]]) -> Companion:
    companion = client.companion(client.create(name, PERSONA)["id"])
    companion.import_file(json.dumps(turn).encode() + b"\n" for turn in turns)
    companion.set_store("imported", auto_recall=True, own=True)
    companion.set_store("conversations", auto_recall=False)  # No answer may see another.
    wait_for_vectors(companion)
    return companion


def report(scores: list[tuple[float, float]]) -> None:
    ours, theirs = (100 * statistics.mean(each) for each in zip(*scores, strict=True))
    error = 100 * statistics.stdev(one - other for one, other in scores) / len(scores) ** 0.5
    print(
        f"After {len(scores)}: F1 {ours:.1f}, and {theirs:.1f} by keyword (standard error of the gap: {error:.1f})",
        flush=True,
    )


@click.command()
@click.argument("file", type=click.Path(exists=True, path_type=Path))
@click.option("--questions", default=120)
@click.option("--budget", default=160, help="Tokens of memory for each question.")
@click.option("--show", is_flag=True, help="Print each answer.")
@endpoint_options
def main(file: Path, questions: int, budget: int, show: bool, url: str | None, model: str | None) -> None:
    samples = json.loads(file.read_bytes())
    every = [
        (number, asked)
        for number, sample in enumerate(samples)
        for asked in sample["qa"]
        if asked["category"] < 5
    ]
    chosen = sorted(random.Random(0).sample(every, questions), key=lambda each: each[0])
    scores: list[tuple[float, float]] = []
    with (
        cached(url, Path(__file__).parent.parent / ".cache" / "answers", [])
        if url
        else nullcontext() as proxy,
        temporary_home(
            model=model_settings(proxy, model, 16) | {"temperature": 0},
            sleep={"quiet_minutes": 1440},
            jobs={"pause_seconds": 86_400},
        ) as home,
    ):
        client, turns = Client.local(home), [list(records(sample)) for sample in samples]
        companions = [with_history(client, f"Wren {number}", each) for number, each in enumerate(turns)]
        bare = client.companion(client.create("Wren", PERSONA)["id"])
        for place, (number, asked) in enumerate(chosen):
            question, gold = in_person(asked["question"], samples[number]), str(asked["answer"])
            ours = companions[number].say(question, f"q{place}", budget)["reply"]
            theirs = bare.say(f"{by_keyword(turns[number], question, budget)}\n\n{question}", f"q{place}", 0)[
                "reply"
            ]
            scores.append((token_f1(ours, gold), token_f1(theirs, gold)))
            if show:
                print(f"{question} [{gold}] {ours!r} {theirs!r}", flush=True)
            if len(scores) % 20 == 0 or len(scores) == questions:
                report(scores)


if __name__ == "__main__":
    main()
