"""Any history of talk, edits, sleep, corrections, erasures, rollbacks and undos can be rolled back to any point."""

import json
from contextlib import contextmanager
from itertools import count, cycle

import pytest
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from clanka_client.errors import ClankaError
from tests.mind.test_consolidation import links_all
from tests.scripted import asked_of, keep_all_and, keeps, old_notes
from tests.world import eventually

TOWNS = ["Leeds", "York", "Hull"]
SAYINGS = [
    "I live in {}.",
    "I moved to {}.",
    "My aunt was born in {}. I keep bees.",
    "My interview in {} is on Friday.",
    "Just kidding!",
    "Please forget about {}.",
]
CHANGES = ["regenerate", "choose", "edit_message", "edit_reply", "take_back"]
pick = st.integers(0, 999)


def eagerly(request):
    """It keeps everything, takes it to replace what it knew, and is always moved."""
    old = old_notes(asked_of(request))[-1:]
    said = request["messages"][-1]["content"].rpartition("User: ")[2]
    if "kidding" in said:
        return keeps(was_a_mistake=old)(request)
    if "forget" in said:
        return keeps(request="forget")(request)
    return keep_all_and(no_longer_true=old, mood="sad" if old else "glad")(request)


@contextmanager
def suppress_conflict(*other_codes):
    try:
        yield
    except ClankaError as error:
        assert error.code in ("conflict", *other_codes), error


def less(memory, erased, turns):
    """What an erasure may leave of a memory, going by the turns that are still there."""
    sources = [each for each in memory["evidence"] if each["quote"] in turns.get(each["turn"], "")]
    ended = None if memory["supersedes"] in erased else memory["supersedes"]
    return memory | {
        "evidence": sources,
        "mentions": min(memory["mentions"], len(sources)),
        "supersedes": ended,
    }


@pytest.mark.long
def test_a_rollback_to_any_point_gives_what_was_there_less_what_was_erased(world, model):  # noqa: C901
    model.default |= {"reflect": eagerly, "consolidate": links_all}
    names, compared, changed = count(), [], []
    changes = cycle([None, *CHANGES])

    class History(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            world.nova = world.client.companion(world.client.create(f"Nova {next(names)}")["id"])
            self.points, self.erased, self.gone_words = [], set(), set()

        def teardown(self):
            world.nova.remove(confirm=world.nova.remove()["confirm"])

        def held(self):
            found = [*world.nova.memories(history=True), *world.nova.memories("episode", history=True)]
            # `outdated` is not stored, but follows from the others.
            return {each["id"]: each | {"outdated": None} for each in found}, world.nova.state()["mood"]

        def one(self, number):
            ids = sorted(self.held()[0])
            return ids[number % len(ids)]

        @rule(saying=st.sampled_from(SAYINGS), town=st.sampled_from(TOWNS), number=pick)
        def talk(self, saying, town, number):
            world.nova.say(saying.format(town))
            self.gone_words.discard(town)
            if how := next(changes):
                self.is_sound()
                self.change(number, how, SAYINGS[number % len(SAYINGS)], town)

        def message(self, number):
            found = list(world.nova.exchanges())
            return found[number % min(len(found), 3)]

        def change(self, number, how, saying, town):
            past, text = self.message(number * (how != "regenerate")), saying.format(town)
            tries = [each["id"] for each in past["alternatives"]] or [1]
            extra = {"choose": [tries[number % len(tries)]], "edit_message": [text], "edit_reply": [text]}
            with suppress_conflict("not_found"):
                getattr(world.nova, how)(past["message"]["id"], *extra.get(how, []))
                changed.append(how)
                self.gone_words -= {town} if how.startswith("edit") else set()

        @rule()
        def write_first(self):
            before = len(list(world.nova.unprompted()))
            world.nova.remind("water the beans", "in 1 minute")
            world.clock.advance(seconds=61)
            eventually(lambda: len(list(world.nova.unprompted())) > before)
            changed.append("write_first")

        @rule(night=st.booleans())
        def sleep(self, night):
            world.nova.sleep()
            if night:
                world.nova.consolidate()

        @precondition(lambda self: self.held()[0])
        @rule(number=pick, how=st.sampled_from(["edit", "pin", "retire"]))
        def correct(self, number, how):
            with suppress_conflict():
                getattr(world.nova, how)(
                    self.one(number), *[f"I was born in {1900 + number}"] * (how == "edit")
                )

        def erase(self, act, what):
            preview = act(what)
            self.erased |= {memory["id"] for memory in preview["matches"]["memories"]}
            act(what, confirm=preview["confirm"])

        @precondition(lambda self: self.held()[0])
        @rule(number=pick)
        def delete(self, number):
            self.erase(world.nova.delete_memories, [self.one(number)])

        @precondition(lambda self: self.held()[0])
        @rule(town=st.sampled_from(TOWNS))
        def forget(self, town):
            self.erase(world.nova.forget, town)
            self.gone_words.add(town)

        @precondition(lambda self: self.held()[0])
        @rule(number=pick)
        def undo(self, number):
            entries = [write["id"] for write in world.nova.log()]
            with suppress_conflict():
                world.nova.undo(entries[number % len(entries)])

        @precondition(lambda self: len(self.points) > 2 and self.held()[0])
        @rule(number=pick, regret=st.booleans())
        def roll_back(self, number, regret):
            (at, (then, mood)), before = self.points[number % len(self.points)], self.held()
            done = world.confirm(world.nova.rollback, at, include_seared=True)
            turns = {turn["id"]: turn["text"] for turn in world.nova.turns()}
            now, feels = self.held()
            anew = {
                write["memory"]
                for write in world.nova.log()
                if (write["actor"], write["action"]) == ("doctor", "add")
            }
            now = {key: memory for key, memory in now.items() if key in then or key not in anew}
            left = {
                key: less(memory, self.erased, turns)
                for key, memory in then.items()
                if key not in self.erased
            }
            # One that has been reworded since may outlive the erasure of what it was then.
            lost = {key for key in left.keys() - now.keys() if left[key]["evidence"] != then[key]["evidence"]}
            assert now == {key: memory for key, memory in left.items() if key not in lost}
            assert feels in (mood, mood | {"why": ""}) if self.erased or self.gone_words else feels == mood
            compared.append(len(done["memories"]))
            if regret and done["write"]:
                world.nova.undo()
                assert self.held() == before

        @invariant()
        def is_sound(self):
            world.settle()
            world.assert_sound()
            shown = json.dumps([self.held(), list(world.nova.log()), world.turns()])
            assert not any(word in shown for word in self.gone_words)
            diaries = [each["evidence"][0]["turn"] for each in world.nova.memories("episode")]
            assert len(set(diaries)) == len(diaries)
            live = {turn["id"] for turn in world.nova.turns()}
            assert all(
                quote["turn"] in live for each in self.held()[0].values() for quote in each["evidence"]
            )
            for past in world.nova.exchanges():
                assert sum(each["id"] in live for each in past["alternatives"]) <= 1
            self.points.append((world.clock().isoformat(), self.held()))

    options = settings(
        max_examples=8,
        stateful_step_count=30,
        deadline=None,
        database=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(seed(5)(History), settings=options)
    assert sum(map(bool, compared)) >= 5
    assert set(changed) == {*CHANGES, "write_first"}
