"""SIGKILL at a random moment of each kind of work. `make test-crash` runs 100 rounds in each of 10 homes."""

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
from tests.roleplay.playing import script
from tests.scripted import keep_everything

SPARE = 2500


class Life:
    """Each method is one piece of work, and notes what the daemon has acknowledged."""

    def __init__(self, world):
        self.world, self.numbers = world, count(1000)
        self.said, self.imported, self.erased = set(), 0, []
        self.is_deleting, self.postponed = False, set()
        self.edited, self.reminders, self.played, self.merged = set(), set(), set(), []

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

    def another_try(self):
        """A second reply, the choice of the first, and an edit, in a chat of their own."""
        nova, number = self.world.nova, next(self.numbers)
        first = nova.say(f"Is shed {number} red?", conversation="tries")
        nova.regenerate(first["message_turn"])
        nova.choose(first["message_turn"], first["turn"])
        nova.edit_message(first["message_turn"], f"Is shed {number} blue?")
        self.edited.add(number)

    def reminder(self):
        nova, text = self.world.nova, f"Water bed {next(self.numbers)}"
        reminder = nova.remind(text, "2090-01-01T09:00:00Z")
        self.reminders.add(text)
        nova.move_reminder(reminder["id"], "2091-01-01T09:00:00Z")
        self.postponed.add(text)

    def merge(self):
        nova, number = self.world.nova, next(self.numbers)
        names = f"Ana{number}", f"Annie{number}"
        for name in names:
            nova.remember(f"{name} sings", about=[name])
        nova.merge_people(*(nova.find_person(name)["id"] for name in names))
        self.merged.append(names)

    def roleplay(self):
        nova, text = self.world.nova, f"I take lantern {next(self.numbers)}."
        nova.say(text, roleplay="Saltmarsh")
        self.played.add(text)
        nova.sleep(nova.find_roleplay("Saltmarsh")["chat"])

    def move(self):
        """Something said in real life is moved to the role-play."""
        nova, text = self.world.nova, f"I take crown {next(self.numbers)}."
        turn = nova.say(text, conversation="moves")["message_turn"]
        self.world.settle()
        nova.move(turn, "Saltmarsh")
        self.played.add(text)

    def roleplay_erasure(self):
        word, nova = f"mistmoor{next(self.numbers)}", self.world.nova
        nova.say(f"We reach {word}.", roleplay=word)
        roleplay = nova.find_roleplay(word)["id"]
        nova.erase_roleplay(roleplay, confirm=nova.erase_roleplay(roleplay)["confirm"])
        self.erased.append(word)
        self.world.settle()


def until_killed(work):
    try:
        while True:
            work()
    except DaemonGone:
        return True


def assert_edits_and_stories_whole(world, life):
    nova = world.nova
    asked = [each["message"]["text"] for each in nova.exchanges("tries")]
    for number in life.edited:
        assert [each for each in asked if f" {number} " in each] == [f"Is shed {number} blue?"]
    reminders = Counter(each["text"] for each in nova.reminders())
    assert all(reminders[text] == 1 for text in life.reminders)
    assert life.postponed <= {each["text"] for each in nova.reminders() if each["at"].startswith("2091")}
    for names in life.merged[-2:]:
        assert len({nova.find_person(name)["id"] for name in names}) == 1
    if life.played:
        notes = Counter(
            each["evidence"][0]["quote"] for each in nova.memories(roleplay="Saltmarsh", history=True)
        )
        assert all(notes[text] == 1 for text in life.played)
        assert not life.played & set(world.memories())


def assert_whole(world, life):
    world.settle()
    world.assert_sound()
    assert_edits_and_stories_whole(world, life)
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


def pytest_generate_tests(metafunc):
    metafunc.parametrize("seed", range(metafunc.config.option.homes))


@pytest.mark.long
def test_a_killed_daemon_loses_nothing_that_it_acknowledged_and_doubles_nothing(
    empty, model, pytestconfig, seed
):
    world, chance = empty, random.Random(seed)
    script(model)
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
        life.another_try,
        life.reminder,
        life.merge,
        life.roleplay,
        life.move,
        life.roleplay_erasure,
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
