import pytest

from tests.scripted import Status, for_each, keeps, proposal, stream

pytestmark = pytest.mark.long

SAID = "My brother Tom climbed the steep icy northern ridge in heavy red boots."
TOLD = SAID.replace("My", "The user's")
BLURRED = "The user's brother Tom climbed some steep ridge in red boots."


def keep(world, said=SAID, note=TOLD, drift=1, **more):
    world.edit_soul("drift = 0.3", f"drift = {drift}")
    world.model.will("reflect", keeps(proposal(said, note, lasting=False), mood="sad", **more))
    world.say(said)
    world.nova.sleep()


def night(world, telling, about="Tom and the ridge?"):
    world.model.default["drift"] = for_each(telling) if isinstance(telling, str) and telling else telling
    world.say(about)
    return world.nova.sleep()


def test_a_memory_that_came_up_blurs_and_keeps_its_quote_and_its_history(world):
    keep(world)
    assert "1 memory drifted" in night(world, BLURRED)["summary"]
    [memory] = world.nova.memories()
    assert (memory["text"], memory["first_text"], memory["evidence"][0]["quote"]) == (BLURRED, TOLD, SAID)
    assert [write["after"]["text"] for write in world.nova.log(memory["id"])] == [BLURRED, TOLD]
    assert f"at first: {TOLD}" in world.cli("memories", "--history").stdout
    assert [hit["source"] for hit in world.nova.recall("icy")] == ["turn"]


@pytest.mark.quick
def test_a_memory_that_did_not_come_up_stays(world, model):
    keep(world)
    night(world, BLURRED, "How are volcanoes formed?")
    assert model.sent("drift") == []


@pytest.mark.parametrize(
    ("drift", "level", "nights"),
    [(0, "faint", None), (0.3, "faint", 2), (0.3, "normal", 3), (1, "vivid", 2), (1, "seared", None)],
)
def test_how_soon_it_blurs_follows_the_trait_and_the_level(world, drift, level, nights):
    keep(world, drift=drift, level=level)
    blurred = (number for number in range(1, 5) if "drifted" in night(world, BLURRED)["summary"])
    assert next(blurred, None) == nights


def test_what_the_user_said_of_themselves_never_drifts(world, model):
    keep(world, "I climbed the steep icy northern ridge in heavy red boots.", "")
    night(world, "The user climbed some ridge in heavy red boots.", "the ridge?")
    assert model.sent("drift") == []


@pytest.mark.parametrize(
    ("telling", "fault"),
    [
        (BLURRED.replace(" Tom", ""), "loses a name"),
        (TOLD.replace("red", "green"), "adds something"),
        ("The user's brother Tom climbed a ridge.", "too much"),
        (BLURRED.replace("climbed", "hasn't climbed"), "adds something"),
        (BLURRED.replace("The user's", "My"), "who it is about"),
        (f'"{BLURRED}"', "as a quote"),
    ],
)
def test_a_telling_that_does_more_than_blur_is_refused(world, telling, fault):
    keep(world)
    night(world, telling)
    assert world.memories() == [TOLD]
    assert fault in world.refusals()[0]


@pytest.mark.parametrize(
    "answer", ["", "{}", " ", "Tom climbed. " * 60, stream('{"m1": "The', finish="length"), Status(503)]
)
def test_a_bad_answer_changes_nothing_and_is_tried_again(world, model, answer):
    keep(world)
    slept = night(world, answer)
    assert slept["pending"]
    assert slept["episode"]
    assert world.memories() == [TOLD]
    model.default["drift"] = for_each(BLURRED)
    world.restart()
    world.settle()
    assert world.memories() == [BLURRED]


@pytest.mark.parametrize(
    ("said", "telling"),
    [
        ("Tom quit smoking in the old grey shed.", "Tom is smoking in the old grey shed."),
        ("Tom is afraid of flying in small planes.", "Tom is flying in small planes."),
        ("Tom borrowed the big red tent from Ann.", "Tom borrowed the big tent for Ann."),
    ],
)
def test_a_blur_never_turns_the_meaning(world, said, telling):
    keep(world, said, "", level="faint")
    night(world, telling, said)
    assert len(world.refusals()) == 1
    assert world.memories() == [said]
