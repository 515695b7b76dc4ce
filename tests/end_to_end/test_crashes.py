"""SIGKILL at a random moment of each kind of work. `make test-crash` runs 200 rounds."""

import json
import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import count, cycle, islice

import psutil
import pytest

from clanka_client import daemon
from clanka_client.errors import DaemonGone
from tests.pages import files_holding
from tests.scripted import keep_everything

SPARE = 2500


class Life:
    """Each method is one piece of work, and notes what the daemon has acknowledged."""

    def __init__(self, world):
        self.world, self.numbers = world, count(1000)
        self.said, self.imported, self.erased = set(), 0, []
        self.is_deleting = False

    def chat(self):
        text = f"I own locker {next(self.numbers)}."
        self.world.nova.say(text)
        self.said.add(text)

    def reflection(self):
        self.chat()
        self.world.settle()

    def sleep(self):
        self.chat()
        self.world.nova.sleep()

    def importing(self):
        """After a kill it sends the same lines again."""
        records = (
            {"conversation": "c", "id": self.imported + n, "role": "user", "text": "Hello"}
            for n in range(600)
        )
        self.world.nova.import_file([(json.dumps(record) + "\n").encode() for record in records])
        self.imported += 600

    def rollback(self):
        start, nova = self.world.last_write(), self.world.nova
        nova.remember(f"I rent garage {next(self.numbers)}")
        nova.remember(f"I rent garage {next(self.numbers)}")
        nova.rollback(start, confirm=nova.rollback(start)["confirm"])

    def erasure(self):
        word, nova = f"quillfrost{next(self.numbers)}", self.world.nova
        nova.remember(f"My word is {word}")
        nova.forget(word, confirm=nova.forget(word)["confirm"])
        self.erased.append(word)
        self.world.settle()

    def import_spare(self):
        records = (
            {"conversation": n // 50, "id": n, "role": "user", "text": "Emberwick"} for n in range(SPARE)
        )
        self.world.nova.import_file([(json.dumps(record) + "\n").encode() for record in records], "spare")

    def deletion(self):
        """It is large enough to go in slices. After a kill the store is either whole or gone."""
        nova = self.world.nova
        preview = nova.delete_entries(store="spare")
        self.is_deleting = True
        nova.delete_entries(store="spare", confirm=preview["confirm"])
        self.is_deleting = False
        self.import_spare()

    def rotation(self):
        self.world.nova.rotate_key()


def until_killed(work):
    try:
        while True:
            work()
    except DaemonGone:
        return True


def assert_whole(world, life):
    world.settle()
    world.assert_sound()
    turns = Counter(text for text in world.turns() if text != "I hear you.")
    assert life.said <= turns.keys()
    assert set(turns.values()) == {1}
    facts, episodes = list(world.nova.memories()), list(world.nova.memories("episode"))
    assert {memory["mentions"] for memory in facts} == {1}
    for kept in (facts, episodes):
        assert len({memory["evidence"][0]["turn"] for memory in kept}) == len(kept)
    quoted = {memory["evidence"][0]["quote"] for memory in facts}
    assert {turn["text"] for turn in world.nova.turns() if not turn["muted"]} & life.said <= quoted
    spare = sum(store["count"] for store in world.nova.stores() if store["name"] == "spare")
    assert life.imported <= world.nova.state()["counts"]["imported"] - spare <= life.imported + 600
    if life.is_deleting:
        assert spare == SPARE or files_holding(world, "mberwick") == []
        life.is_deleting = False
    for word in life.erased[-2:]:
        assert files_holding(world, word) == []
    [backup] = world.nova.backups()
    with world.open_database(backup["path"]) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


@pytest.mark.long
def test_a_killed_daemon_loses_nothing_that_it_acknowledged_and_doubles_nothing(empty, model, pytestconfig):
    world, chance = empty, random.Random(pytestconfig.option.rounds)
    model.default["reflect"] = keep_everything
    world.connect()
    world.client.create("Nova")
    life = Life(world)
    life.reflection()
    world.nova.back_up()
    kinds = [
        life.chat,
        life.reflection,
        life.sleep,
        life.importing,
        life.rollback,
        life.erasure,
        life.deletion,
        life.rotation,
    ]
    for work in islice(cycle(kinds), pytestconfig.option.rounds):
        if work == life.deletion:
            life.import_spare()  # Beforehand, so that the kill falls in the deletion.
        process = psutil.Process(daemon.find(world.home).pid)
        with ThreadPoolExecutor(1) as pool:
            working = pool.submit(until_killed, work)
            time.sleep(chance.uniform(0.02, 0.7))
            process.kill()
            assert working.result()
        daemon.wait_until_stopped(world.home)
        world.connect()
        assert_whole(world, life)
        model.requests.clear()
