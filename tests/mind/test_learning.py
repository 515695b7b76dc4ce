"""Learning from an imported history."""

import threading

import pytest

from tests.exports import as_json, chatgpt
from tests.scripted import NOTHING, Status, keep_all_and, keep_everything, keeps, proposal, stream
from tests.world import eventually

pytestmark = pytest.mark.long
LONG_AGO = "2020-05-01T12:00:00Z"


@pytest.fixture(autouse=True)
def keen(model):
    model.default["reflect"] = keep_everything


def learn(world, *talks):
    world.confirm(world.nova.learn, [batch := world.nova.import_file(as_json(talks))["batch"]])
    return batch


def statuses(world):
    return {memory["evidence"][0]["quote"]: memory["status"] for memory in world.nova.memories(history=True)}


def test_it_shows_the_calls_asks_and_goes_oldest_first_under_the_usual_grounding(world, model, tmp_path):
    path = tmp_path / "conversations.json"
    newer = chatgpt(
        "b",
        "I painted the shed yesterday.",
        "I promise to find you a zeppelin.",
        "ok",
        at="2022-03-01T12:00:00Z",
    )
    path.write_bytes(as_json([newer, chatgpt("a", "I keep bees.", "You are a pilot.", at=LONG_AGO)]))
    declined = world.cli("import", "Nova", path, "--learn", stdin="no\n", status=1)
    assert "3 messages of yours, and takes about 2 model calls" in declined.stderr
    assert "with --yes starts without asking" in declined.stderr
    assert model.requests == []
    model.will(
        "reflect", keeps(proposal("I keep bees."), proposal("You are a pilot."), level="seared", mood="angry")
    )
    world.cli("import", "Nova", path, "--learn", "--yes")
    world.settle()
    assert len(model.requests) == 2
    shed, bees = world.nova.memories()
    assert (shed["dates"], bees["valid_from"][:10]) == (
        {"yesterday": "2022-02-28"},
        "2020-05-01",
    )
    assert bees["level"] != "seared"
    assert len(world.refusals()) == 1
    assert world.nova.state()["mood"]["valence"] == 0
    assert [each["learning"] for each in world.nova.batches()] == ["done"]
    world.say("What do I keep?")
    assert "bees" in repr(model.last_chat)
    world.assert_sound()


@pytest.mark.parametrize("at", [LONG_AGO, None])
@pytest.mark.parametrize("verdict", ["no_longer_true", "was_a_mistake"])
def test_an_old_or_undated_import_never_overrides_a_newer_fact(world, model, at, verdict):
    world.tell("I live in Rome.", "I left the mill for the library.", "I keep bees.")
    model.default["reflect"] = keep_all_and(**{verdict: ["Rome", "library", "I keep bees"]}, request="forget")
    said = ["I live in Oslo.", "I work at the mill.", "I no longer keep bees.", "What about my bees?"]
    learn(world, *(chatgpt(str(number), text, at=at) for number, text in enumerate(said)))
    found = statuses(world)
    assert [found[text] for text in said[:3]] == ["superseded"] * 3
    assert [found[text] for text in world.turns()[::2]] == ["current"] * 3


def test_what_was_said_again_since_outlasts_a_change_in_between(world, model):
    world.clock.set("2019-01-01T12:00:00+00:00")
    world.tell("I live in Rome.")
    world.clock.set("2026-01-01T12:00:00+00:00")
    world.tell("I live in Rome.")
    model.will("reflect", keeps(proposal("I live in Oslo now."), no_longer_true="Rome"))
    learn(world, chatgpt("a", "I live in Oslo now.", at=LONG_AGO))
    assert statuses(world) == {"I live in Rome.": "current", "I live in Oslo now.": "superseded"}


@pytest.mark.quick
def test_a_matter_of_long_ago_is_not_raised_as_open(world):
    learn(world, chatgpt("a", "I have my driving test on Friday.", at=LONG_AGO))
    assert (len(world.memories()), list(world.nova.threads())) == (1, [])


def test_it_pauses_across_a_restart_resumes_and_is_rolled_back_as_a_batch(world, model):
    world.tell("I own a kayak.")
    held = threading.Event()
    model.will("reflect", keep_everything, [held, *stream(NOTHING)])
    talk = chatgpt("a", "I keep bees.", "Oh.", "I play the oboe.", "Oh.", "I own a kayak.", at=LONG_AGO)
    batch = world.nova.import_file(as_json(talk))["batch"]
    world.cli("learn", "start", batch, "--yes")
    eventually(lambda: len(model.sent("reflect")) == 3)
    assert world.data("learn", "pause")["batches"] == [batch]
    held.set()
    world.restart()
    world.settle()
    assert (len(world.memories()), next(world.nova.batches())["learning"]) == (2, "paused")
    world.cli("learn", "resume", "Nova")
    world.settle()
    world.tell("I keep bees.")
    assert [memory["mentions"] for memory in world.nova.memories()] == [1, 2, 2]
    world.cli("learn", "rollback", batch, "--yes")
    assert [(memory["mentions"], memory["valid_from"][:4]) for memory in world.nova.memories()] == [
        (1, "2026")
    ] * 2
    assert world.nova.search("oboe")
    world.assert_sound()
    world.nova.undo()
    assert (len(world.memories()), next(world.nova.batches())["learning"]) == (3, "done")
    world.cli("learn", "rollback", batch, "--yes")
    world.nova.undo()
    assert len(world.memories()) == 3


def test_after_a_rollback_in_time_it_can_go_on_from_there(world):
    learn(world, chatgpt("a", "I keep bees.", "Oh.", "I play the oboe."))
    world.confirm(world.nova.rollback, next(each["id"] for each in world.nova.log(memory=1)))
    assert (len(world.memories()), world.nova.learn([1])["messages"]) == (1, 1)
    world.nova.resume_learning()
    world.settle()
    assert len(world.memories()) == 2


def test_a_failing_model_holds_learning_up_visibly_and_loses_nothing(world, model):
    model.default["reflect"] = Status(400)
    talks = [chatgpt(str(number), f"I rent garage {number}.") for number in range(8)]
    batch = world.nova.import_file(as_json(talks))["batch"]
    world.nova.learn([batch], confirm=world.nova.learn([batch])["confirm"])
    eventually(lambda: any(job["kind"] == "learn" and job["error"] for job in world.nova.jobs()))
    assert len(list(world.nova.jobs())) == 4
    model.default["reflect"] = keep_everything
    world.nova.retry_jobs()
    world.settle()
    assert len(world.memories()) == 8


@pytest.mark.quick
def test_other_people_in_a_meeting_are_not_the_user(world):
    meeting = b"0:00 - Ada\n  I keep bees.\n0:05 - Bo\n  I am a pilot.\n"
    world.confirm(world.nova.learn, [world.nova.import_file(meeting, me="Ada")["batch"]])
    assert world.memories() == ["I keep bees."]
