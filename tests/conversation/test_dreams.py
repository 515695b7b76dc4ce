import json

import pytest

from tests.scripted import HANG, Status, keep_everything, kind_of, stream

pytestmark = pytest.mark.long

REAL = "My father was buried in the snow."
FLOOD = "The lighthouse fills with quillfrost. I am a pilot."


def waking(*fragments, **more):
    return json.dumps({"fragments": fragments, **more})


@pytest.fixture
def asleep(world, model):
    model.default["reflect"] = keep_everything
    world.say(f"My name is Ada. {REAL}")
    world.nova.sleep()
    return world


def held(world):
    return list(world.nova.memories(history=True)), world.memories(kind="episode"), world.nova.state()["mood"]


def test_a_dream_starts_only_as_the_first_message_after_sleep(world, model):
    def refusal(text):
        response = world.post("messages", text=text)
        assert response.status_code == 409
        return response.json()["detail"]

    assert "has not slept" in refusal("~~ You fall.")
    world.say("hello")
    assert "It is awake" in refusal("~~ You fall.")
    assert "only in a dream" in refusal("<< You fall.")
    world.nova.sleep()
    assert "You fall" not in world.decrypted() + model.everything
    assert world.say("~~ You fall.")["dreamt"]
    world.nova.sleep()
    assert "already dreamt" in refusal("~~ You fall again.")
    assert "awake" in world.say("hello")["notices"][0]


@pytest.mark.quick
def test_it_lives_the_dream_without_knowing_it_and_its_waking_life_is_hazy(asleep, model):
    asleep.say("~~ You are in the snow where Ada's father lies.")
    sent = json.dumps(model.last_chat)
    assert "You are Nova" in sent
    assert "This happens to you now: You are in the snow" in sent
    assert not any(word in sent for word in ("dream", "My name is Ada", "buried", "2026", "~~"))


def test_nothing_dreamt_becomes_a_fact_or_comes_up_awake_but_fragments_return_in_dreams(asleep, model):
    before = held(asleep)
    model.will("chat", "The quillfrost is cold.")
    dream = asleep.say(f"~~ {FLOOD}")["conversation"]
    model.will(
        "wake", waking("The lighthouse fills with quillfrost.", "A griffin came.", mood="worried", seared=1)
    )
    woke = asleep.nova.sleep()
    assert (woke["woke"], woke["summary"]) == (True, "Woke feeling worried, with 1 fragment.")
    assert held(asleep)[:2] == before[:2]
    assert held(asleep)[2]["valence"] == -0.25
    assert asleep.nova.recall("quillfrost pilot", all=True) == asleep.nova.search("quillfrost pilot") == []
    assert "quillfrost" not in str(asleep.turns())
    assert [turn["dreamt"] for turn in asleep.nova.turns(dream)] == [True, True]
    model.requests.clear()
    asleep.say("What about the lighthouse? I like boats.")
    asleep.nova.sleep()
    asleep.cli("jobs", "run")
    assert "quillfrost" not in model.everything
    asleep.say("~~ You stand on a beach.")
    assert "The lighthouse fills with quillfrost." in model.last_chat[0]["content"]
    assert "griffin" not in model.everything


def test_markers_combine_and_an_echo_shows_something_that_was_said_awake(asleep, model):
    asleep.say("~~ You are in a room.")
    reply = asleep.say("<< >>3 Years ago, in this snow...")
    last = model.last_chat[-1]["content"]
    assert f'long ago: "{REAL}"' in last
    assert "about 3 paragraphs" in last
    assert last.endswith("now: Years ago, in this snow...")
    assert REAL in asleep.nova.why(reply["turn"])["recalled"][0]["text"]
    assert "nothing of its past left" in asleep.say("<<")["notices"][0]


def test_waking_sears_at_most_one_thing_that_an_echo_showed(world, model):
    model.default["reflect"] = keep_everything
    world.say(REAL)
    world.say("My cat ran into the flood.")
    world.nova.sleep()
    world.say("~~ << Snow falls on a grave. My father was a king.")
    world.say("<< A cat swims.")
    model.will("wake", waking(seared=1, mood="sad"))
    assert "one seared memory" in world.nova.sleep()["summary"]
    [seared] = [memory for memory in world.nova.memories() if memory["level"] == "seared"]
    assert seared["evidence"] == [{"turn": 1, "quote": REAL, "role": "statement"}]
    assert "king" not in str(world.memories())


@pytest.mark.parametrize(
    ("reply", "ended"),
    [
        ('No. I cannot bear "the water closes over you".', "woke"),
        ('I cannot bear "the fire".', None),
        ('I cannot bear "the".', None),
        ("I cannot bear it.", None),
    ],
)
def test_it_wakes_itself_only_over_words_that_the_user_wrote(asleep, model, reply, ended):
    model.will("chat", reply)
    assert asleep.say("~~ The water closes over you.")["ended"] == ended
    assert len(model.sent("wake")) == bool(ended)


def test_it_wakes_when_the_dream_fills_the_allowance(asleep):
    asleep.configure(sleep={"allowance": 100})
    assert asleep.say("~~ You walk.")["ended"] is None
    assert asleep.say("You walk on and on. " * 20)["ended"] == "woke"


@pytest.mark.parametrize("how", ["quit", "time out"])
def test_a_dream_that_is_left_keeps_nothing(asleep, model, how):
    before, model.default["wake"] = held(asleep), waking(FLOOD[:20], mood="sad", seared=1)
    if how == "quit":
        assert "nothing of it is kept" in asleep.cli("chat", stdin=f"~~ << {FLOOD}\n/quit\n").stderr
    else:
        asleep.say(f"~~ << {FLOOD}")
        asleep.clock.advance(hours=2)
    assert not asleep.say("hello")["dreamt"]
    assert held(asleep) == before
    assert "wake" not in map(kind_of, model.requests)


def test_a_dropped_connection_is_not_leaving(asleep, model):
    model.will("chat", [*stream("I fall")[:1], HANG])
    with asleep.nova.line() as line, pytest.raises(ZeroDivisionError):
        line.say("~~ You fall.", lambda _: 1 / 0)
    assert model.hung_up.wait(30)
    asleep.restart()
    assert "still dreaming" in asleep.cli("chat", stdin="You land.\n").stderr
    assert asleep.say("You stand up.")["dreamt"]


@pytest.mark.parametrize(
    "answer", ["", "snow " * 200, stream('{"fragments": ["', finish="length"), Status(503)]
)
def test_a_bad_waking_keeps_nothing_and_is_tried_again(asleep, model, answer):
    before, model.default["wake"] = held(asleep), answer
    asleep.say(f"~~ << {FLOOD}")
    assert asleep.nova.sleep()["pending"]
    assert held(asleep) == before
    model.default["wake"] = waking(mood="sad")
    asleep.restart()
    asleep.settle()
    assert held(asleep)[2]["valence"] < 0


@pytest.mark.parametrize(
    "said",
    [
        ["My father was eaten by wolves.", "just kidding"],
        ["Let's pretend we are pirates.", "I fed my father to wolves."],
    ],
)
def test_a_dream_cannot_sear_what_was_never_meant(world, model, said):
    for text in said:
        world.say(text)
    world.nova.sleep()
    world.say("~~ << Wolves circle a father.")
    model.will("wake", waking(seared=1))
    world.nova.sleep()
    assert world.memories() == []


def test_the_next_line_of_a_dream_that_timed_out_is_refused_once(asleep):
    asleep.say("~~ You walk.")
    asleep.clock.advance(minutes=61)
    assert "timed out" in asleep.post("messages", text=FLOOD).json()["detail"]
    assert "pilot" not in asleep.decrypted()
    assert not asleep.say("I fed the cat.")["dreamt"]
