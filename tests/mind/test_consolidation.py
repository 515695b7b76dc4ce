"""Nightly consolidation and the cards."""

import json
import re

import pytest

from tests.exports import as_lines
from tests.scripted import Status, asked_of, for_each, stream, verdicts
from tests.world import eventually

pytestmark = pytest.mark.long


def consolidate(world, answer=None):
    if answer:
        world.model.default["consolidate"] = answer
    world.cli("jobs", "run")


def files_with(otherwise="still true", **pieces):
    def answer(request):
        schemas = {label: schema["properties"] for label, schema in asked_of(request).items()}
        return json.dumps(
            {
                label: {"card": "self", "old": verdicts(its, otherwise, **pieces)}
                for label, its in schemas.items()
            }
        )

    return answer


links_all = files_with("no longer true")  # A model that takes every memory to end those near it.


@pytest.mark.quick
def test_it_runs_once_a_night_or_at_the_next_start_and_costs_nothing_without_news(world, model):
    world.tell("I keep bees.")
    world.stop()
    world.clock.advance(days=2)
    world.start()
    eventually(lambda: next(world.nova.memories())["card"])
    world.settle()
    world.tell("I play the oboe.")
    world.nova.sleep()
    assert len(model.sent("consolidate")) == 1
    world.clock.advance(hours=6)
    eventually(lambda: next(world.nova.memories())["card"])
    assert world.data("jobs", "run") == {"jobs": 0}
    assert [list(asked_of(request)) for request in model.sent("consolidate")] == [["m1"], ["m3"]]


def test_duplicates_are_merged_with_all_their_sources(world):
    world.tell("I keep bees.", "I look after bees.", "I like cats.", "I like dogs.")
    consolidate(world, files_with(said_again="bees"))
    kept = {memory["evidence"][0]["quote"]: memory["mentions"] for memory in world.nova.memories()}
    assert kept == {"I keep bees.": 2, "I like cats.": 1, "I like dogs.": 1}
    assert "look after" not in str(
        [hit["text"] for hit in world.nova.recall("bees") if hit["source"] == "memory"]
    )


@pytest.mark.parametrize("learnt_late", [False, True])
def test_a_contradiction_is_settled_by_when_things_were_said(world, learnt_late):
    said = [("2026-01-10T12:00:00Z", "I live in Leeds."), ("2026-02-10T12:00:00Z", "I live in Hull.")]
    world.model.default["consolidate"] = links_all
    for moment, text in said[learnt_late:]:
        world.clock.set(moment)
        world.tell(text)
    if learnt_late:
        older = as_lines({"conversation": "old", "role": "user", "text": said[0][1], "at": said[0][0]})
        world.confirm(world.nova.learn, [world.nova.import_file(older)["batch"]])
    consolidate(world)
    assert world.memories() == ["I live in Hull."]
    shown = world.cli("beliefs", "Nova", "where I live").stdout
    assert re.search(r"2026-01-10 .*Leeds.*\(until 2026-02-10\)\n +turn \d+: \"I live in Leeds.\"", shown)


def test_cards_are_the_always_on_layer_and_each_line_has_its_evidence(world, model):
    cards = {"m1": "none", "m2": "self", "m3": "projects", "m4": "none"}
    world.tell("My name is Ada.", "My sister climbs.", "I am building a kayak.", "I had toast.")
    consolidate(world, json.dumps({label: {"card": card} for label, card in cards.items()}))
    world.say("hello", conversation="new")
    system = model.last_chat[0]["content"]
    assert re.search(r"Who they are:\n.*Ada.*\nTheir people:\n.*sister.*\nTheir projects:\n.*kayak", system)
    assert "toast" not in system
    assert re.search(
        r'Your people\n.*2026-03-04.*\n +turn 3: "My sister climbs."', world.cli("beliefs").stdout
    )


@pytest.mark.parametrize(
    "answer", ["", "{}", "I keep bees. " * 60, stream('{"m1": {"ca', finish="length"), Status(503)]
)
def test_a_bad_answer_changes_no_memory_is_shown_and_can_be_retried(world, model, answer):
    world.configure(jobs={"retry_seconds": 200})
    world.tell("I keep bees.")
    before, model.default["consolidate"] = list(world.nova.memories()), answer
    assert "tried again" in world.cli("jobs", "run", "Nova", status=1).stderr
    assert list(world.nova.memories()) == before
    assert re.search("consolidate +0 of 1 memories +failed", world.cli("jobs").stdout)
    model.default["consolidate"] = for_each({"card": "self"})
    assert world.data("jobs", "retry") == {"jobs": 1}
    assert next(world.nova.memories())["card"] == "self"
