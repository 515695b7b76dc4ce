"""Speed, memory and recall at ten years' size, through the daemon's API."""

import json
import shutil
import statistics
import sys
import time
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import Any

import click

from benchmarks.long_history import History, fill, opened, use_instant_model
from benchmarks.rig import family_memory, spread, start, stop, temporary_home
from clanka_client.companion import Companion
from clanka_client.errors import ClankaError
from clanka_common.home import Home
from clankad.memory.search_blocks import SAVED_AT_ONCE


class Side:
    """One installed Clanka, with a home of its own."""

    def __init__(self, name: str, home: Home, python: str) -> None:
        self.name, self.home, self._python = name, home, python
        self._arrivals: list[float] = []
        use_instant_model(home, self._arrivals)

    def restart(self) -> None:
        stop(self.home)
        self.nova = Companion(start(self.home, self._python), "Nova")

    def search(self, question: str) -> tuple[float, list[str | None]]:
        began = time.perf_counter()
        hits = self.nova.search(question, 10)
        return time.perf_counter() - began, [hit["source_id"] for hit in hits]

    def seconds_to_model(self, message: str, chat: str) -> float:
        began = time.perf_counter()
        # Not `say`, which sends fields that 0.1.0 doesn't know.
        self.nova.client.call("POST", f"{self.nova.path}/messages", {"text": message, "conversation": chat})
        return self._arrivals[-1] - began


def settle(side: Side) -> None:
    """Lets this version do what it does only once: upgrade the database, and save its index."""
    side.restart()
    began = time.perf_counter()
    companion = side.nova.state()["id"]
    print(f"opened, with any upgrade, after {time.perf_counter() - began:.1f} s")
    with opened(side.home, companion) as db:
        while (
            db.execute('SELECT count(*) FROM search_blocks WHERE "rows" IS NULL').fetchone()[0]
            > 2 * SAVED_AT_ONCE
        ):
            time.sleep(0.5)
    print(f"index saved after {time.perf_counter() - began:.1f} s", flush=True)
    stop(side.home)
    shutil.rmtree(
        side.home.backups
    )  # The one from the upgrade, which the other side would not have to scrub.


def measure_starts(side: Side) -> None:
    side.restart()
    message = side.seconds_to_model("Where did we go camping?", "first")
    side.restart()
    search, _ = side.search("Where did we go camping?")
    print(
        f"{side.name}: after a start, the first message {message:.1f} s, or the first search {search:.1f} s"
    )
    if side.nova.client.status()["embedder"]["state"] != "ready" or side.nova.state()["unembedded"] > 2:
        raise SystemExit("The vectors were not in use, so these times would flatter.")


def measure_searches(sides: list[Side], history: History, *, has_answers: bool) -> None:
    times, shares, overlaps = defaultdict(list), defaultdict(list), []
    for question, gold in history.questions:
        found = []
        for side in sides:
            seconds, ids = side.search(question)
            times[side].append(seconds)
            shares[side].append(100 * len(gold.intersection(ids)) / len(gold))
            found.append(set(ids))
        overlaps.append(100 * len(found[0] & found[-1]) / (len(found[-1]) or 1))
    for side in sides:
        recall = f"; recall at 10: {statistics.mean(shares[side]):.1f}" if has_answers else ""
        print(f"{side.name}: search {spread(times[side])}{recall}", flush=True)
    if has_answers and len(sides) > 1:
        print(f"results in common: {statistics.mean(overlaps):.1f}%")


def measure_messages(sides: list[Side], history: History) -> None:
    times = defaultdict(list)
    for number, (question, _) in enumerate(history.questions[::4]):
        for side in sides:
            times[side].append(side.seconds_to_model(question, f"chat {number // 20}"))
            time.sleep(0.2)
    for side in sides:
        memory = family_memory(side.home) / 1e6
        print(
            f"{side.name}: from a message to the model's request {spread(times[side])}; {memory:.0f} MB resident"
        )


def erase_beside_chat(side: Side, name: str, erase: Callable[..., Any]) -> None:
    """Carries out an erasure, while a message is sent every half second."""
    confirm, waits, began = erase()["confirm"], [], time.perf_counter()
    with ThreadPoolExecutor(1) as pool:
        erasing = pool.submit(erase, confirm=confirm)
        while not erasing.done():
            sent = time.perf_counter()
            with suppress(ClankaError):  # A reply that was under way at the moment of erasure is not stored.
                side.seconds_to_model("Where did we go camping?", f"during {name}")
            waits.append(time.perf_counter() - sent)
            time.sleep(0.5)
        done = erasing.result()
    print(
        f"{side.name}: {name} erased {done.get('turns') or done.get('entries')} turns in "
        f"{time.perf_counter() - began:.0f} s; {len(waits)} exchanges meanwhile took a median of "
        f"{statistics.median(waits):.2f} s, and {max(waits):.2f} s at most",
        flush=True,
    )


def measure_erasures(side: Side) -> None:
    side.seconds_to_model("My locker word is Quillfrost.", "secret")
    erase_beside_chat(side, "a word said once", partial(side.nova.forget, "Quillfrost"))
    erase_beside_chat(side, "a common word", partial(side.nova.forget, "pottery"))
    companion = side.nova.state()["id"]
    stop(side.home)
    with opened(side.home, companion) as db:  # No model could have learnt from an import of this size.
        db.executescript("DELETE FROM evidence")
    side.restart()
    erase_beside_chat(side, "the import", partial(side.nova.delete_entries, store="imported"))


@click.command()
@click.argument("locomo", type=click.Path(exists=True, path_type=Path))
@click.argument("turns", default=100_000)
@click.option("--beside", help="The Python of an older Clanka, which makes the history and is asked in turn.")
@click.option("--copies", is_flag=True, help="Only repeat the original turns.")
@click.option("--erasures", is_flag=True, help="Time chat during erasures, instead of searches and messages.")
@click.option(
    "--keep", type=click.Path(path_type=Path), help="A folder in which to keep the history for later runs."
)
def main(
    locomo: Path, turns: int, beside: str | None, copies: bool, erasures: bool, keep: Path | None
) -> None:
    history = History(json.loads(locomo.read_bytes()), turns, copies=copies)
    with ExitStack() as stack:
        original = keep or stack.enter_context(temporary_home()).config_root
        if not any(Home.at(original).data.glob("*.db")):
            original.mkdir(exist_ok=True)
            fill(Home.at(original), history, beside or sys.executable)
        sides = []
        for name, python in {"this version": sys.executable, "the other": beside}.items():
            if python:
                home = stack.enter_context(temporary_home())
                shutil.copytree(original, home.config_root, dirs_exist_ok=True)
                sides.append(Side(name, home, python))
        settle(sides[0])
        for side in sides:
            measure_starts(side)
            if erasures:
                measure_erasures(side)
                stop(side.home)
        if not erasures:
            measure_searches(sides, history, has_answers=not copies)
            measure_messages(sides, history)


if __name__ == "__main__":
    main()
