"""Recall at k on LoCoMo and on REALTALK, through the daemon's archive search, with an ablation by signal.

Usage: python -m benchmarks.locomo LOCOMO.json REALTALK.json [--ablation]

The data (Maharana et al. 2024; Lee et al. 2025) is not part of this project. Recall at k is, per question of
categories 1 to 4, the share of its evidence turns among the top k, averaged over the questions.
"""

import json
import re
import statistics
import sys
import time
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any

from benchmarks.rig import temporary_home, wait_for_vectors
from clanka_client.client import Client
from clanka_client.companion import Companion

SIGNALS = [
    "keywords",
    "meaning",
    "neighbours",
    "speaker",
    "time",
    "length",
    "telling",
    "when",
    "question",
    "repeat",
]
# The first are made of words that recall knows for small talk. The second set its thresholds; the third did not.
SMALL_TALK = {
    "stock": """morning!|ok|haha|thanks|good night|hey there|lol|how are you?|brb|sounds good|what's up?|hmm|
        yeah, true|see you tomorrow|no worries|that's nice|hello again|I'm back|
        oh wow|how was your day?""",
    "looser": """howdy partner|just popping in|ta, much obliged|well that's a relief|gimme a minute|phew|
        you crack me up|righto|oof, yikes|anybody home?|catch you in a while|fingers crossed|beats me|
        suit yourself|nighty night|yawn|tell me about it|you bet|same old same old|alrighty then""",
    "unseen": """g'day mate|be with you shortly|much appreciated|aha, clever|no kidding|what a shame|toodles|okey dokey|
        if you say so|good grief|look who's here|ditto|meh, dunno|you're a star|until next time|sweet dreams|blimey|
        works for me|carry on|my pleasure""",
}
Sample = dict[str, Any]


def records(sample: Sample) -> Iterator[dict[str, Any]]:
    if "messages" in sample:  # REALTALK's are records already.
        yield from sample["messages"]
        return
    talk = sample["conversation"]
    for session in (key for key in talk if re.fullmatch(r"session_\d+", key)):
        at = datetime.strptime(f"{talk[f'{session}_date_time']} +0000", "%I:%M %p on %d %B, %Y %z")
        for turn in talk[session]:
            photo = f" [photo: {turn['blip_caption']}]" if turn.get("blip_caption") else ""
            yield {
                "conversation": session,
                "id": turn["dia_id"],
                "role": "user" if turn["speaker"] == talk["speaker_a"] else "assistant",
                "speaker": turn["speaker"],
                "text": turn["text"] + photo,
                "at": at.isoformat(),
            }


def questions(sample: Sample) -> Iterator[tuple[str, set[str], int]]:
    known = {record["id"] for record in records(sample)}
    for asked in sample.get("qa") or sample["questions"]:
        gold = {
            f"D{int(a)}:{int(b)}" for a, b in re.findall(r"D:?(\d+):(\d+)", " ".join(asked["evidence"]))
        } & known
        if gold and asked["category"] < 5:
            yield asked["question"], gold, asked["category"]


def in_person(question: str, sample: Sample) -> str:
    """As the first speaker would ask it of the second."""
    for speaker, subject, owner in (("speaker_a", "I", "my"), ("speaker_b", "you", "your")):
        name = sample["conversation"][speaker]
        question = re.sub(rf"\b{name}\b", subject, re.sub(rf"\b{name}['’]s?(?!\w)", owner, question))
    return question


def measure(label: str, loaded: list[tuple[Sample, Companion]], *, personal: bool = False) -> None:
    shares: list[tuple[int, list[float]]] = []
    times = []
    for sample, companion in loaded:
        for question, gold, category in questions(sample):
            start = time.perf_counter()
            hits = companion.search(in_person(question, sample) if personal else question, 25)
            times.append(1000 * (time.perf_counter() - start))
            found = [hit["source_id"] for hit in hits]
            shares.append(
                (category, [100 * len(gold.intersection(found[:k])) / len(gold) for k in (5, 10, 25)])
            )
    at = " / ".join(f"{statistics.mean(row[place] for _, row in shares):.1f}" for place in range(3))
    several = statistics.mean(row[1] for category, row in shares if category == 1)
    print(
        f"{label:<30} at 5/10/25: {at}; category 1 at 10: {several:.1f}; p50 {statistics.median(times):.1f} ms",
        flush=True,
    )


def in_chat(loaded: list[tuple[Sample, Companion]]) -> None:
    """Through `recall`, with its thresholds and its limit: what a reply would be shown."""
    shown, found = [], []
    for sample, companion in loaded:
        companion.set_store("imported", auto_recall=True)
        texts = {record["id"]: record["text"] for record in records(sample)}
        for question, gold, _ in questions(sample):
            hits = {hit["text"] for hit in companion.recall(in_person(question, sample))}
            shown.append(len(hits))
            found.append(sum(texts[each] in hits for each in gold))
    print(
        f"in chat: some evidence for {100 * statistics.mean(map(bool, found)):.1f}% of questions; "
        f"{statistics.mean(shown):.1f} turns shown, {statistics.mean(found):.1f} of them evidence"
    )
    for label, texts_of in SMALL_TALK.items():
        noisy = [
            bool(companion.recall(text.strip())) for text in texts_of.split("|") for _, companion in loaded
        ]
        print(f"{label} small talk that recalls anything: {100 * statistics.mean(noisy):.0f}%")


def load(client: Client, path: Path) -> list[tuple[Sample, Companion]]:
    loaded = []
    for number, sample in enumerate(json.loads(path.read_bytes())):
        companion = client.companion(client.create(f"{path.stem} {number}")["id"])
        companion.import_file(json.dumps(record).encode() + b"\n" for record in records(sample))
        loaded.append((sample, companion))
    for _, companion in loaded:
        wait_for_vectors(companion)
    return loaded


def main(locomo_path: Path, realtalk_path: Path, signals: list[str]) -> None:
    with temporary_home() as home:
        client = Client.local(home)
        sets = {"LoCoMo": load(client, locomo_path), "REALTALK": load(client, realtalk_path)}
        settings = home.config.read_text()
        for off in ([], *([signal] for signal in signals)):
            home.config.write_text(f"{settings}\n[recall]\nsignals_off = {json.dumps(off)}\n")
            for name, loaded in sets.items():
                measure(f"{name} without {off[0]}" if off else name, loaded)
        home.config.write_text(settings)
        measure("LoCoMo as I and you", sets["LoCoMo"], personal=True)
        in_chat(sets["LoCoMo"])


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), SIGNALS if "--ablation" in sys.argv else [])
