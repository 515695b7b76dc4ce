import json
import re

import pytest

from clankad.text.tokens import estimate
from tests.scripted import Status, keep_everything, stream
from tests.world import eventually


def diary(text):
    return json.dumps({"diary": text})


def episodes(world):
    return world.memories(kind="episode")


def test_sleep_ends_the_conversation_and_writes_an_episode_without_inventions(world, model):
    model.will("chat", "Is Raj coming?")
    world.say("Priya is getting married.")
    model.will(
        "sleep",
        diary(
            "I heard about Priya. I asked after Raj. I met Gwendolyn. "
            "Gwendolyn is kind. We spoke for 7 hours. I felt glad."
        ),
    )
    slept = world.nova.sleep()
    assert slept["episode"]["text"] == "I heard about Priya. I asked after Raj. I felt glad."
    assert [source["turn"] for source in slept["episode"]["evidence"]] == [1, 2]
    assert len(world.refusals()) == 3
    assert "no open conversation" in world.http.post("/v1/companions/Nova/sleep").json()["detail"]
    world.say("hello")
    assert len(model.last_chat) == 2


@pytest.mark.parametrize(
    "answer",
    [
        "",
        diary(""),
        diary("We talked and it was nice. " * 60),
        stream('{"diary": "We tal', finish="length"),
        Status(503),
    ],
)
def test_a_bad_episode_is_refused_changes_no_memory_and_is_tried_again(world, model, answer):
    model.default["reflect"] = keep_everything
    world.say("I keep bees.")
    before = list(world.nova.memories())
    model.default["sleep"] = answer
    slept = world.nova.sleep()
    assert slept["pending"]
    assert "will be tried again" in slept["detail"]
    assert episodes(world) == []
    model.default["sleep"] = diary("Bees, tonight.")
    world.restart()
    world.settle()
    assert episodes(world) == ["Bees, tonight."]
    assert list(world.nova.memories()) == before


@pytest.mark.long
def test_a_conversation_longer_than_the_window_is_slept_on_in_parts(world, model):
    world.configure(model={"context_window": 2048})
    for number in range(16):
        world.say(f"Tell me story {number} " + "about the long and winding river " * 20)
    model.will("sleep", diary("First the river."), Status(503), diary("Then more river."))
    world.nova.sleep()
    world.settle()
    requests = model.sent("sleep")
    del requests[1]
    for request in requests:
        assert (
            sum(estimate(message["content"]) for message in request["messages"]) + request["max_tokens"]
            <= 2048
        )
    assert re.findall(r"story (\d+)", json.dumps(requests)) == [str(number) for number in range(16)]
    [episode] = episodes(world)
    assert episode.startswith("First the river.\n\nThen more river.")


def test_a_quiet_spell_ends_a_conversation(world):
    world.say("hello", conversation="early")
    world.clock.advance(minutes=40)
    world.say("hello", conversation="late")
    world.clock.advance(minutes=21)
    eventually(lambda: episodes(world))
    assert world.nova.state()["open_conversations"] == ["late"]


def test_a_sleep_missed_while_the_machine_was_off_runs_at_the_next_start(world, model):
    world.say("hello")
    world.stop()
    world.clock.advance(days=3)
    world.configure(jobs={"poll_seconds": 3600})
    world.start()
    eventually(lambda: model.sent("sleep"))
    world.settle()
    assert next(world.nova.memories("episode"))["valid_from"].startswith("2026-03-04")


def test_the_first_message_after_a_laptop_wakes_starts_a_new_conversation(world):
    world.configure(jobs={"poll_seconds": 3600})
    world.restart()
    first = world.say("hello")["conversation"]
    world.clock.advance(hours=9)
    assert world.say("morning")["conversation"] != first
    assert len(episodes(world)) == 1


def test_a_diary_that_is_invented_every_time_is_given_up_on(world, model):
    world.configure(jobs={"retry_seconds": 0.001})
    world.say("I keep bees.")
    model.default["sleep"] = diary("I met Gwendolyn.")
    world.nova.sleep()
    world.settle()
    assert episodes(world) == []
    assert "nobody said" in world.refusals()[0]
