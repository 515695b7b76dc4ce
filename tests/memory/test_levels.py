"""Levels and mood: the model proposes, and code bounds it."""

import pytest

from tests.scripted import keeps, proposal

pytestmark = pytest.mark.long

FUNERAL = "My father was buried in the snow."


def feel(world, text, mood, level="normal", **more):
    world.model.will("reflect", keeps(proposal(text, lasting=False), level=level, mood=mood, **more))
    world.say(text)


def levels(world):
    return [memory["level"] for memory in world.nova.memories()]


def mood(world):
    return world.nova.state()["mood"]


@pytest.mark.quick
def test_faint_fades_fastest_vivid_keeps_a_floor_and_seared_never_fades(world):
    things = {"faint": "kettle", "normal": "ladder", "vivid": "mirror", "seared": "anvil"}
    for level, thing in things.items():
        world.nova.remember(f"I dropped the {thing}", lasting=False, level=level)

    def ages():
        return [world.nova.recall(thing)[0]["factors"]["age"] for thing in things.values()]

    world.clock.advance(days=60)
    faint, normal, _, seared = ages()
    assert faint < normal < seared == 1
    world.clock.advance(days=3650)
    assert ages() == pytest.approx([0.5, 0.5, 0.85, 1], abs=0.01)


@pytest.mark.quick
def test_only_so_many_seared_memories_come_up_in_a_turn(world):
    for thing in ("kettle", "ladder", "mirror"):
        world.nova.remember(f"The fire took the {thing}", lasting=False, level="seared")
    assert [hit["source"] for hit in world.nova.recall("fire")] == ["memory", "memory"]


def test_the_companion_can_raise_a_level_but_not_lower_it(world):
    for level, wanted in (("faint", "faint"), ("vivid", "vivid"), ("faint", "vivid")):
        feel(world, "I keep bees.", "glad", level)
        assert levels(world) == [wanted]


def test_searing_takes_a_strong_feeling_and_is_rare(world):
    feel(world, "I saw a heron.", "curious", "seared")
    feel(world, FUNERAL, "sad", "seared")
    feel(world, "My cat ran off.", "sad", "seared")
    assert levels(world) == ["vivid", "seared", "vivid"]


def test_no_model_changes_a_seared_memory(world):
    seared = world.nova.remember("I keep bees", level="seared")
    feel(world, "I keep bees.", "glad")
    feel(world, "I no longer keep bees.", "sad", no_longer_true="bees")
    after = list(world.nova.memories())[-1]
    assert after == {key: seared[key] for key in after} | {"outdated": True}
    assert world.refusals() == ["No model may change a seared memory."]
    world.say("Bees?", conversation="new")
    system, last = (message["content"] for message in world.model.last_chat)
    assert "I no longer keep bees." in system
    assert '"I keep bees" The user has since said that this is no longer so.' in last


def test_mood_moves_in_bounded_steps_carries_over_and_settles_in_sleep(world, model):
    feel(world, FUNERAL, "sad")
    assert mood(world) == {
        "valence": -0.25,
        "energy": -0.25,
        "warmth": 0.1,
        "why": FUNERAL,
    }
    for _ in range(5):
        feel(world, FUNERAL, "sad")
    assert mood(world)["valence"] == -0.9
    world.restart()
    world.say("hello", conversation="other")
    assert "You feel low and listless and fond of the user." in model.last_chat[-1]["content"]
    assert "feels low" in world.nova.sleep()["summary"]
    assert mood(world)["valence"] == -0.45
    write = next(each for each in world.nova.log() if each["action"] == "mood")
    assert (write["action"], write["before"]["valence"], write["after"]["valence"]) == ("mood", -0.9, -0.45)
    assert "valence -0.45" in world.cli("mood").stdout


@pytest.mark.quick
def test_an_insult_cools_it_though_there_is_nothing_to_keep(world, model):
    model.will("reflect", keeps(mood="hurt"))
    world.say("You are useless.")
    assert mood(world)["warmth"] == -0.1
    assert mood(world)["why"] == "You are useless."


def test_the_cause_of_a_mood_is_listed_as_recalled_and_lapses(world, model):
    feel(world, FUNERAL, "sad")
    turn = world.say("hello", conversation="other")["turn"]
    assert f'What moved you: On 2026-03-04, the user said: "{FUNERAL}"' in model.last_chat[-1]["content"]
    assert [hit["text"] for hit in world.nova.why(turn)["recalled"]] == [FUNERAL]
    world.configure(sleep={"quiet_minutes": 10_000})
    world.clock.advance(days=3)
    world.say("hello", conversation="third")
    assert "You feel low" in model.last_chat[-1]["content"]
    assert "buried" not in str(model.last_chat)


def test_a_mood_favours_memories_of_the_same_feeling(world):
    feel(world, "The river trip was lovely.", "glad")
    feel(world, "The river trip was awful.", "sad")

    def first():
        return next(hit["text"] for hit in world.nova.recall("river trip") if hit["source"] == "memory")

    feel(world, FUNERAL, "sad")
    assert "awful" in first()
    for _ in range(3):
        feel(world, "I won the raffle.", "excited")
    assert "lovely" in first()
