"""Whom a real model finds in a few model-written messages, and how it then answers questions about them.

Usage: python -m benchmarks.people [--url URL --model NAME]

The replies to those messages are fixed, so that the model only takes notes. All that it kept is printed, for reading.
"""

import time

import click

from benchmarks.rig import endpoint_options, model_settings, temporary_home, wait_for_embedder, wait_for_jobs
from clanka_client.client import Client
from clanka_client.people_routes import described

MESSAGES = [
    "my sister priya is a vet in lisbon",
    "Priya (we all call her Pri) just took up welding",
    "my friend anna from work collects stamps",
    "went sailing round corsica last summer with my dad",
    "my other friend Anna, the one from climbing, broke her wrist",
    "mi hijo Teo cumple años el 3 de marzo",
    "got a job interview tomorrow, wish me luck",
]
QUESTIONS = [
    "What do you know about my sister?",
    "What did we do last summer?",
    "Anything on tomorrow?",
    "What do you know about my uncle?",
    "What did I do in 2021?",
]


@click.command()
@endpoint_options
def main(url: str | None, model: str | None) -> None:
    settings = {"model": model_settings(url, model, 50), "memory": {"extractor": "claims"}}
    with temporary_home(**settings, jobs={"pause_seconds": 0}) as home:
        client = Client.local(home)
        wren = client.companion(client.create("Wren", "You are Wren, a plain-spoken friend.")["id"])
        wren.prepare()
        wait_for_embedder(client)
        for number, text in enumerate(MESSAGES):
            start = time.perf_counter()
            wren.finish_turn(wren.begin_turn(text, f"telling {number}")["turn"], "Go on.")
            wait_for_jobs(wren)
            print(f"{text} ({time.perf_counter() - start:.0f} s)", flush=True)
        for memory in reversed(list(wren.memories())):
            entities = [(*each["names"], each["relation"], each["type"]) for each in memory["entities"]]
            print(f"{memory['text']} {entities} {memory['happened']}{' yearly' if memory['yearly'] else ''}")
        for write in wren.log():
            if write["action"] == "refuse":
                print(f"Refused: {write['after']} {write['reason']}")
        print("; ".join(map(described, wren.people())), flush=True)
        home.config.write_text(
            home.config.read_text().replace('"claims"', '"quotes"')
        )  # No notes on questions.
        for question in QUESTIONS:
            start = time.perf_counter()
            reply = wren.say(question, question)["reply"]
            print(f"{question} {reply!r} ({time.perf_counter() - start:.0f} s)", flush=True)


if __name__ == "__main__":
    main()
