"""What a model keeps of model-written, model-labelled scenes: true, missed, false and junk.

Usage: python -m benchmarks.quality tuning|held_out [--url URL --model NAME] [--show]

Without a URL it is the built-in model. Prompts and checks are tuned on `tuning` alone.
"""

import re
import tomllib
from collections import Counter
from pathlib import Path
from typing import Any

import click

from benchmarks.rig import endpoint_options, model_settings, temporary_home, wait_for_embedder, wait_for_jobs
from clanka_client.client import Client
from clanka_client.companion import Companion

Json = dict[str, Any]
_OURS = re.compile(r"\[[^\]]*\d{4}[^\]]*\]|^(?:The user|Asked|Correcting|Wren promised)")


def unsaid(memory: Json, turns: dict[int, str]) -> list[str]:
    """Worked out afresh, not by the product's own checks."""
    quotes = [each["quote"] for each in memory["evidence"] if each["quote"] not in turns[each["turn"]]]
    said = set(re.findall(r"\w+", " ".join(turns[each["turn"]] for each in memory["evidence"]).lower()))
    return quotes + [
        word
        for word in re.findall(r"\b(?:[A-Z]\w+|\d\w*)", _OURS.sub("", memory["text"]))
        if word.lower() not in said
    ]


def play(companion: Companion, scene: Json, chat: str) -> list[tuple[str, str]]:
    """Each verdict, and what it is on."""
    for message in scene["messages"]:
        companion.say(message, chat, budget=0)  # With no memory in the prompt, every scene starts alike.
        wait_for_jobs(companion)
    turns, ours = (
        {turn["id"]: turn["text"] for turn in companion.turns()},
        {turn["id"] for turn in companion.turns(chat)},
    )
    verdicts, stated = [], ""
    for memory in companion.memories():
        if any(each["turn"] in ours for each in memory["evidence"]):
            claim = memory["evidence"][0]["quote"].lower()  # Later sources are repeats, or its context.
            has = {key: any(phrase.lower() in claim for phrase in scene[key]) for key in ("keep", "untrue")}
            # "Correcting A, the user said B" is false if A was true.
            wronged = "Correcting" in memory["text"] and any(
                phrase.lower() in memory["evidence"][-1]["quote"].lower() for phrase in scene["keep"]
            )
            verdicts.append(
                ("false" if has["untrue"] or wronged else "true" if has["keep"] else "junk", memory["text"])
            )
            verdicts += [("unsaid", memory["text"])] * bool(unsaid(memory, turns))
            stated += claim
    return verdicts + [("missed", phrase) for phrase in scene["keep"] if phrase.lower() not in stated]


@click.command()
@click.argument("half", type=click.Choice(["tuning", "held_out"]))
@endpoint_options
@click.option("--show", is_flag=True, help="Print every verdict.")
def main(half: str, url: str | None, model: str | None, show: bool) -> None:
    scenes = tomllib.loads((Path(__file__).parent / "scenes" / f"{half}.toml").read_text(encoding="utf-8"))[
        "scene"
    ]
    counts: Counter[str] = Counter()
    with temporary_home(model=model_settings(url, model, 24), sleep={"quiet_minutes": 1440}) as home:
        client = Client.local(home)
        companion = client.companion(client.create("Wren")["id"])
        wait_for_embedder(client)
        for number, scene in enumerate(scenes):
            for verdict, text in play(companion, scene, f"scene {number}"):
                counts[verdict] += 1
                if show:
                    print(f"{scene['about']:<13}{verdict:<7}{text}", flush=True)
        for write in companion.log() if show else []:
            if write["action"] == "refuse":
                print(f"refused: {write['reason']} {write['after']}")
        for job in companion.jobs() if show else []:
            print(f"failing: {job['error']}")
        failed = companion.state()["failed_jobs"]
    kept, worth = (
        counts["true"] + counts["false"] + counts["junk"],
        sum(len(scene["keep"]) for scene in scenes),
    )
    print(
        f"{sum(len(scene['messages']) for scene in scenes)} exchanges; kept {kept}: {counts['true']} true and worth "
        f"keeping, {counts['junk']} junk, {counts['false']} false; missed {counts['missed']} of {worth}; "
        f"{counts['unsaid']} with an unsaid quote, name or number; {failed} reflections still failing"
    )


if __name__ == "__main__":
    main()
