"""Prints what a model keeps of the first day of a chat between real people, for a person to read. It has no labels.

Usage: python -m benchmarks.real_talk FILE [--chat N] [--messages N] [--url URL --model NAME] [--extractor NAME]

FILE is a list of REALTALK chats, each with its `messages` as Clanka JSON Lines records.
"""

import json
from collections.abc import Iterable
from pathlib import Path

import click

from benchmarks.quality import daemon_for, extractor_option
from benchmarks.rig import endpoint_options, wait_for_embedder, wait_for_jobs
from clanka_client.shapes import Memory


def _print_memories(newest_first: Iterable[Memory]) -> None:
    for memory in reversed(list(newest_first)):
        print(f"{memory['status']:<11}{memory['kind']:<11}{memory['text']}")
        for each in memory["evidence"]:
            print(f"{'':22}{each['role']}: {each['quote']}")


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--chat", default=0, help="Which of its chats.")
@click.option("--messages", default=1000, help="The most messages to read.")
@endpoint_options
@extractor_option
def main(
    file: Path, chat: int, messages: int, url: str | None, model: str | None, extractor: str | None
) -> None:
    records = json.loads(file.read_bytes())[chat]["messages"]
    day = [each for each in records if each["conversation"] == records[0]["conversation"]][:messages]
    with daemon_for(url, model, extractor, []) as client:
        companion = client.companion(client.create("Wren")["id"])
        companion.prepare()
        wait_for_embedder(client)
        batch = companion.import_file("\n".join(map(json.dumps, day)).encode())["batch"]
        companion.learn([batch], confirm=companion.learn([batch])["confirm"])
        wait_for_jobs(companion)
        print(f"{sum(each['role'] == 'user' for each in day)} messages of the user's")
        _print_memories(companion.memories(history=True))
        for roleplay in companion.roleplays():
            print(f"{roleplay['turns']} turns were taken for a role-play, which has:")
            _print_memories(companion.memories(history=True, roleplay=roleplay["name"]))
        for write in companion.log():
            if write["action"] == "refuse":
                print(f"refused: {write['reason']} {write['after']}")


if __name__ == "__main__":
    main()
