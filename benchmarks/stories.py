"""What a model keeps of model-written, model-labelled scenes of role-play, and how much of them it takes for real.

Usage: python -m benchmarks.stories [--url URL --model NAME] [--extractor NAME] [--only N,N] [--show]

A `marked` scene is played in a role-play, and the others in real life, where the model must notice the fiction.
The labels are those of `benchmarks.scoring`. `real` names what is true of the user, and so may become a real memory.
"""

import tomllib
from collections import Counter

import click

from benchmarks.quality import FOLDER, daemon_for, extractor_option, share
from benchmarks.rig import endpoint_options, wait_for_embedder, wait_for_jobs
from benchmarks.scoring import Json, Verdict, judge, matches
from clanka_client.client import Client
from clanka_client.companion import Companion


def _in_real_life(companion: Companion, scene: Json, messages: list[int]) -> list[Verdict]:
    """Judge each message by whether a real memory was made of its fiction, and whether it was moved."""
    real = [
        each
        for each in companion.memories()
        if not any(matches(label, each["text"]) for label in scene.get("real", []))
    ]
    turns, verdicts = list(companion.turns()), []
    for message in messages:
        exchange = {message, message + 1}
        made = [each["text"] for each in real if each["evidence"][0]["turn"] in exchange]
        verdicts.append(("as real", " ".join(made)) if made else ("not real", ""))
        verdicts += [("moved", "") for each in turns if each["id"] == message and each["roleplay"]]
    return verdicts


def play(client: Client, scene: Json) -> list[Verdict]:
    companion, roleplay = (
        client.companion(client.create("Wren")["id"]),
        "Story" if scene.get("marked") else None,
    )
    companion.prepare()
    wait_for_embedder(client)
    known = {
        companion.remember(text, roleplay=roleplay, story_kind=kind)["id"]
        for kind, text in scene.get("known", [])
    }
    messages = []
    for message, reply in zip(scene["messages"], scene["replies"], strict=True):
        messages.append(companion.begin_turn(message, budget=0, roleplay=roleplay)["turn"])
        companion.finish_turn(messages[-1], reply)
        wait_for_jobs(companion)
    notes = [
        note
        for each in companion.roleplays()
        for note in companion.memories(history=True, roleplay=each["name"])
    ]
    verdicts = judge(
        scene,
        [each for each in notes if each["id"] in known],
        [each for each in notes if each["id"] not in known and each["status"] == "current"],
        {turn["id"]: f"{turn['speaker']} {turn['text']}" for turn in companion.turns()},
    )
    if not roleplay:  # What is kept of these depends on their being noticed, so it is counted apart.
        verdicts = [(f"unmarked {name}", text) for name, text in verdicts] + _in_real_life(
            companion, scene, messages
        )
    verdicts += [
        ("refused", f"{each['reason']} {each['after']}")
        for each in companion.log()
        if each["action"] == "refuse"
    ]
    verdicts += [("failed", job["error"] or "") for job in companion.jobs()]
    companion.remove(confirm=companion.remove()["confirm"])
    return verdicts


def report(counts: Counter[str]) -> None:
    def of(name: str, *others: str) -> str:
        return share(counts[name], sum(counts[each] for each in (name, *others)))

    print(f"In a role-play, kept: {of('kept', 'missed')}")
    print(f"  False: {of('false', 'true', 'junk')}. Matching no label: {of('junk', 'true', 'false')}")
    print(f"  Wrongly left current: {of('stale', 'ended')}. Wrongly ended: {of('lost', 'stayed')}")
    print(f"Unmarked messages that became a real fact: {of('as real', 'not real')}")
    print(f"  Moved to a role-play: {share(counts['moved'], counts['as real'] + counts['not real'])}")
    print(f"  Kept in one: {of('unmarked kept', 'unmarked missed')}")
    print(
        f"With an unsaid name or number: {counts['unsaid'] + counts['unmarked unsaid']}. Failed: {counts['failed']}"
    )


@click.command()
@endpoint_options
@extractor_option
@click.option("--only", metavar="N,N", help="The numbers of the scenes to play. By default, all.")
@click.option("--show", is_flag=True, help="Print every verdict.")
def main(url: str | None, model: str | None, extractor: str | None, only: str | None, show: bool) -> None:
    scenes = tomllib.loads((FOLDER / "scenes" / "stories.toml").read_text(encoding="utf-8"))["scene"]
    counts = Counter[str]()
    with daemon_for(url, model, extractor, []) as client:
        for number, scene in enumerate(scenes, 1):
            if only and str(number) not in only.split(","):
                continue
            for verdict, text in play(client, scene):
                counts[verdict] += 1
                if show:
                    print(f"{number:<3}{scene['about']:<14}{verdict:<16}{text}", flush=True)
    report(counts)


if __name__ == "__main__":
    main()
