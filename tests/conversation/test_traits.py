"""Time away, disagreeing and tiredness."""

import pytest

pytestmark = pytest.mark.long

PLAN = "I think I should buy a boat."
PUSH, LET_GO = "say so plainly", "unless one of your values is at stake"


def notes(model):
    return [request["messages"][-1]["content"] for request in model.sent("chat")]


@pytest.mark.parametrize("sense", [True, False])
def test_with_time_sense_it_knows_how_long_you_were_away(world, model, sense):
    world.edit_soul("time_sense = true", f"time_sense = {str(sense).lower()}")
    world.say("hello")
    world.clock.advance(days=20)
    world.nova.remember("I own a kettle")
    world.clock.advance(days=1)
    world.say("hello again")
    assert ("had been away for about 3 weeks" in model.last_chat[0]["content"]) == sense


@pytest.mark.parametrize(
    ("contrariness", "window", "times"), [(0, 20, 0), (0.5, 20, 2), (1, 20, 3), (0.5, 6, 4)]
)
def test_contrariness_and_its_window_set_how_often_it_disagrees(world, model, contrariness, window, times):
    world.edit_soul("contrariness = 0.5", f"contrariness = {contrariness}")
    world.edit_soul("pushback_window = 20", f"pushback_window = {window}")
    for _ in range(12):
        world.nova.say(PLAN)
    assert sum(PUSH in note for note in notes(model)) == times
    assert "hold to your values" in model.last_chat[0]["content"]


@pytest.mark.quick
def test_disagreeing_unasked_uses_up_its_share_and_news_is_not_argued_with(world, model):
    model.default["chat"] = "I disagree."
    for text in ("My cat died.", "It was sudden.", PLAN):
        world.nova.say(text)
    assert [(PUSH in note, LET_GO in note) for note in notes(model)] == [
        (False, False),
        (False, False),
        (False, True),
    ]


@pytest.mark.parametrize(("tired_at", "sleep_at", "tired", "sleepy"), [(0.7, 0.9, 7, 9), (0.3, 0.5, 3, 5)])
def test_it_tires_then_asks_to_sleep_and_never_forces_it(world, model, tired_at, sleep_at, tired, sleepy):
    world.configure(sleep={"allowance": 1000})
    world.edit_soul("tired_at = 0.7", f"tired_at = {tired_at}")
    world.edit_soul("sleep_at = 0.9", f"sleep_at = {sleep_at}")
    replies = [world.nova.say("ok" * 168) for _ in range(22)]  # 100 tokens an exchange.
    states = [reply["tiredness"] for reply in replies]
    assert (states.index("tired"), states.index("sleepy")) == (tired, sleepy)
    assert "getting tired" in notes(model)[tired]
    assert [place for place, note in enumerate(notes(model)) if "may sleep" in note] == [sleepy, sleepy + 10]
    assert [place for place, reply in enumerate(replies) if reply["notices"]] == [tired, sleepy, sleepy + 10]
    assert {reply["conversation"] for reply in replies} == {"default"}
    world.nova.sleep()
    assert world.nova.say("hello")["tiredness"] == "rested"


@pytest.mark.parametrize("text", ["zz I fed the bees.", "Zz, I fed the bees.", ">>1 zz I fed the bees."])
def test_zz_is_answered_and_then_slept_on(world, model, text):
    reply = world.say(text)
    assert (reply["reply"], reply["ended"]) == ("I hear you.", "slept")
    assert world.turns()[0] == "I fed the bees."
    assert len(model.sent("reflect")) == len(world.memories(kind="episode")) == 1


@pytest.mark.parametrize(
    "text", ["ZZ Top are on", "zzz", "jazz zz", "`zz`", "~~no~~ yes", "<< oui >> she said"]
)
def test_words_that_look_like_markers_are_words(world, text):
    assert world.say(text)["ended"] is None
    assert world.turns()[0] == text
