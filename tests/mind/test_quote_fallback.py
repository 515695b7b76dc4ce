"""Choosing the extractor, and the fallback that only picks quotes."""

import json

import pytest

from clankad.mind import extractor_trial
from clankad.mind.forget_patterns import memories_meant
from tests.scripted import NOTHING, Status, asked_of, keeps, offered, proposal
from tests.world import eventually

GUIDE = "Taking notes"
RIGHT = {
    "locksmith": ["The user's cousin is a locksmith."],
    "choir": ["The user joined a choir.", "The user's uncle sold his orchard."],
    "trombone": ["The user plays the trombone."],
    "bees": ["The user keeps bees."],
}


def understands(request):
    said = " ".join(offered(request).values())
    return keeps(*(proposal(word, note) for word, notes in RIGHT.items() if word in said for note in notes))(
        request
    )


def picks_all(request):
    return json.dumps({"quotes": asked_of(request)["quotes"]["items"]["enum"]})


@pytest.fixture
def auto(world, model):
    world.configure(memory=None)
    model.default["pick"] = picks_all
    return world


@pytest.fixture
def quoting(auto):
    auto.configure(memory={"extractor": "quotes"})
    return auto


def test_a_model_that_passes_the_trial_writes_notes_and_is_not_tried_again(auto, model):
    model.default["reflect"] = understands
    auto.say("I keep bees.")
    assert auto.memories() == ["The user keeps bees."]
    auto.restart()
    auto.say("hello")
    assert len(model.sent("reflect")) == len(extractor_trial.cases()) + 2
    assert GUIDE in model.sent("reflect")[-1]["messages"][-1]["content"]


@pytest.mark.parametrize("answer", [NOTHING, "no idea", keeps(proposal("", "The user fears no king."))])
def test_a_model_that_fails_it_only_picks_quotes(auto, model, answer):
    model.default["reflect"] = answer
    auto.say("I keep bees.")
    assert [(each["text"], each["form"]) for each in auto.nova.memories()] == [("I keep bees.", "quote")]
    auto.nova.sleep()
    auto.say("hello")
    assert GUIDE not in str(model.sent("pick"))
    assert 'the user said: "I keep bees."' in model.last_chat[0]["content"]


def test_a_server_that_is_down_fails_no_trial(auto, model):
    model.default["reflect"] = Status(503)
    auto.post("messages", text="I keep bees.")
    eventually(lambda: auto.nova.state()["failed_jobs"])
    model.default["reflect"] = understands
    auto.nova.retry_jobs()
    auto.settle()
    assert auto.memories() == ["The user keeps bees."]


@pytest.mark.long
def test_the_check_tries_the_model_afresh_and_shows_how_it_did(auto, model):
    def check():
        model.will("chat", "Hello.", '{"colour": "white"}')
        return auto.cli("model", "check").stdout.splitlines()[-1]

    assert "(missed: a pronoun; two facts in one sentence). So it only picks sentences to quote." in check()
    model.default["reflect"] = understands
    assert "It passed 5 of 5 cases. So it writes notes." in check()
    auto.configure(memory={"extractor": "quotes"})
    assert "As set under [memory], it only picks" in check()


def test_a_window_too_small_for_the_guide_gets_the_fallback(world, model):
    world.configure(model={"context_window": 2048})
    model.default["pick"] = picks_all
    assert "only keeps quotes" in world.say("I keep bees.")["notices"][0]
    assert (world.memories(), model.sent("reflect")) == (["I keep bees."], [])


def test_it_keeps_only_what_was_said_and_is_offered_no_filler_or_question(quoting, model):
    model.will("pick", '{"quotes": ["I fly planes.", "i keep BEES", "Am I a pilot?"]}')
    quoting.say("Hello! I keep bees. Am I a pilot?")
    for filler in ("ok", "brb", "What do I keep?"):
        quoting.say(filler)
    assert (quoting.memories(), len(quoting.refusals()), len(model.sent("pick"))) == (["I keep bees."], 2, 1)


def test_a_quote_that_leans_on_another_keeps_it_as_context(quoting, model):
    model.will("chat", "I see.", "What's your dog called?")
    for text in ("My dad sailed.", "He was called Raj.", "Miso."):
        quoting.say(text)
    assert quoting.memories()[:2] == ["What's your dog called? Miso.", "My dad sailed. He was called Raj."]


@pytest.mark.parametrize(
    "request_", ["That's outdated, forget it.", "Forget that.", "Please forget that I work at the mill"]
)
def test_patterns_read_a_request_to_forget(quoting, request_):
    for text in ("I keep bees.", "I work at the mill.", request_):
        quoting.say(text)
    assert quoting.memories() == ["I keep bees."]
    assert quoting.say("Thanks")["notices"][0].startswith("Retired #2")


@pytest.mark.parametrize(
    "message",
    [
        "Oh, forget it.",
        "Oh, forget it, that can wait.",
        "Don't forget that I work at the mill.",
        "I always forget my keys.",
        "I'll never forget that trip.",
        "Did you forget my birthday?",
        "How could you forget my birthday?",
    ],
)
def test_other_talk_of_forgetting_is_no_request(message):
    assert memories_meant(message, []) is None


def test_a_face_made_of_combining_marks_is_text_like_any_other(quoting):
    for _ in range(2):
        quoting.say("I keep bees ( ͡° ͜ʖ ͡°)")
    assert [each["mentions"] for each in quoting.nova.memories()] == [2]
