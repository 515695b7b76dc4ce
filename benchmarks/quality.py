"""What a model keeps of model-written, model-labelled scenes.

Usage: python -m benchmarks.quality tuning|held_out [--url URL --model NAME] [--extractor NAME] [--show]

Without a URL it is the built-in model. With one, answers are saved in .cache/, so a second run resumes the first.
Prompts and checks are tuned on `tuning` alone. To measure a release, copy this folder into a checkout of it.
"""

import statistics
import tomllib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

import click

from benchmarks.model_cache import cached
from benchmarks.rig import endpoint_options, model_settings, temporary_home, wait_for_embedder, wait_for_jobs
from benchmarks.scoring import Json, Verdict, judge
from clanka_client.client import Client

FOLDER = Path(__file__).parent
extractor_option = click.option("--extractor", type=click.Choice(["auto", "claims", "quotes"]))


@contextmanager
def daemon_for(
    url: str | None, model: str | None, extractor: str | None, seconds: list[float]
) -> Iterator[Client]:
    with cached(url, FOLDER.parent / ".cache" / "answers", seconds) if url else nullcontext() as proxy:
        settings = {
            "model": model_settings(proxy, model, 1024) | {"timeout": 3600, "context_window": 4096},
            "sleep": {"quiet_minutes": 1440},
            "jobs": {"poll_seconds": 0.2, "pause_seconds": 0, "retry_seconds": 3600},
        }
        with temporary_home(
            **settings, **({"memory": {"extractor": extractor}} if extractor else {})
        ) as home:
            yield Client.local(home)


def play(client: Client, scene: Json) -> list[Verdict]:
    """With a new companion. The replies are the scene's, so the model only decides what to keep."""
    companion = client.companion(client.create("Wren")["id"])
    companion.prepare()
    wait_for_embedder(client)
    known = {companion.remember(text)["id"] for text in scene.get("known", [])}
    for message, reply in zip(scene["messages"], scene["replies"], strict=True):
        # With no budget nothing is in view, as when a fact is one of thousands.
        companion.finish_turn(companion.begin_turn(message, budget=0)["turn"], reply)
        wait_for_jobs(companion)
    memories = list(companion.memories(history=True))
    verdicts = judge(
        scene,
        [each for each in memories if each["id"] in known],
        [each for each in memories if each["id"] not in known and each["status"] == "current"],
        {turn["id"]: turn["text"] for turn in companion.turns()},
    )
    verdicts += [
        ("refused", f"{each['reason']} {each['after']}")
        for each in companion.log()
        if each["action"] == "refuse"
    ]
    verdicts += [("failed", job["error"]) for job in companion.jobs()]
    companion.remove(confirm=companion.remove()["confirm"])
    return verdicts


def share(part: int, whole: int) -> str:
    return f"{part} of {whole} ({part / (whole or 1):.0%})"


@click.command()
@click.argument("half", type=click.Choice(["tuning", "held_out"]))
@endpoint_options
@extractor_option
@click.option("--only", metavar="N,N", help="The numbers of the scenes to play. By default, all.")
@click.option("--show", is_flag=True, help="Print every verdict.")
def main(
    half: str, url: str | None, model: str | None, extractor: str | None, only: str | None, show: bool
) -> None:
    scenes = tomllib.loads((FOLDER / "scenes" / f"{half}.toml").read_text(encoding="utf-8"))["scene"]
    counts, seconds = Counter[str](), list[float]()
    with daemon_for(url, model, extractor, seconds) as client:
        for number, scene in enumerate(scenes, 1):
            if only and str(number) not in only.split(","):
                continue
            for verdict, text in play(client, scene):
                counts[verdict] += 1
                if show:
                    print(f"{number:<3}{scene['about']:<14}{verdict:<8}{text}", flush=True)
    bad = counts["false"] + counts["junk"]
    print(f"Kept so that it makes sense alone: {share(counts['kept'], counts['kept'] + counts['missed'])}")
    print(f"False or junk: {share(bad, bad + counts['true'])}, of which {counts['false']} false")
    print(f"Wrongly left current: {share(counts['stale'], counts['stale'] + counts['ended'])}")
    print(f"Wrongly ended: {share(counts['lost'], counts['lost'] + counts['stayed'])}")
    print(
        f"With an unsaid quote, name or number: {counts['unsaid']}. Reflections that failed: {counts['failed']}"
    )
    if seconds:
        print(f"Model calls: {len(seconds)}, at a median of {statistics.median(seconds):.1f} s")


if __name__ == "__main__":
    main()
