"""The owner's corrections, and "forget that" in a conversation."""

import json

import pytest

from tests.mind.test_consolidation import links_all
from tests.recall.test_recall import recalled
from tests.scripted import judges, keeps, proposal

pytestmark = pytest.mark.long

MILL = "I work at the mill."


def test_show_has_the_quotes_the_turns_around_them_and_the_history(world):
    world.tell("hello", MILL, "bye")
    world.cli("memories", "pin", "Nova", "#1")
    story = world.data("memories", "show", 1)
    assert [turn["text"] for turn in story["turns"]] == ["I hear you.", MILL, "I hear you."]
    assert [write["action"] for write in story["history"]] == ["add", "pin"]
    assert "level: normal -> seared" in world.cli("memories", "show", 1).stdout
    assert "no memory 9" in world.cli("memories", "show", 9, status=1).stderr
    world.cli("memories", "show", "Nova", "one", status=2)


def test_an_edit_is_the_owners_works_while_frozen_and_reaches_an_open_conversation(world, model):
    world.tell(MILL)
    world.nova.sleep()
    world.say("hello")
    assert "mill" in model.last_chat[0]["content"]
    world.nova.freeze()
    assert "frozen" in world.cli("memories", "add", "I keep bees", status=1).stderr
    edited = world.data("memories", "edit", 1, "I work at the forge", "--level", "vivid")
    assert (edited["author"], edited["edited"], edited["level"]) == ("owner", True, "vivid")
    assert [source["quote"] for source in edited["evidence"]] == ["I work at the forge", MILL]
    world.nova.unfreeze()
    world.say("Where do I work?")
    assert "forge" in model.last_chat[-1]["content"]
    assert "mill" not in json.dumps(model.last_chat)
    world.assert_sound()


def test_sleep_leaves_an_edited_memory_alone(world, model):
    world.tell("I live in Leeds.", "I moved from Leeds to York.")
    world.nova.edit(1, "I live in Leeds")
    model.default["consolidate"] = links_all
    world.cli("jobs", "run")
    assert world.nova.memory(1)["status"] == "current"
    assert any("owner has edited" in reason for reason in world.refusals())


def test_retiring_keeps_the_sources_the_reply_and_the_diary_out_of_recall_until_undone(world, model):
    model.will("chat", "The mill sounds loud.")
    model.will("sleep", '{"diary": "They told me of the mill, or some such place."}')
    world.tell(MILL)
    world.nova.sleep()
    before = recalled(world, "the mill")
    world.cli("memories", "retire", 1)
    assert world.nova.recall("the mill", all=True) == world.memories() == []
    assert world.nova.search("mill")[0]["text"] == MILL
    world.nova.undo()
    assert recalled(world, "the mill") == before != []


@pytest.mark.parametrize("request_", ["That's outdated, scrub it from your head", "Olvida eso, por favor."])
def test_asking_it_to_forget_in_any_words_retires_the_memory_says_so_and_erases_nothing(
    world, model, request_
):
    world.tell(MILL, "I keep bees.")
    world.nova.sleep()
    model.will("chat", "How is work at the mill?")
    world.say("Good morning")
    model.will("reflect", keeps(request="forget", no_longer_true="mill"))
    model.will("forget", judges("keep", forget="mill"))
    world.say(request_)
    assert [memory["status"] for memory in world.nova.memories(history=True)] == ["current", "retired"]
    assert world.say("Thanks")["notices"][0].startswith(f"Retired #1 {MILL} (`clanka doctor undo ")
    assert world.say("Where do I work?")["notices"] == []
    assert "work at the mill" not in json.dumps(model.last_chat)
    assert MILL in world.turns()
    world.assert_sound()
    world.nova.undo()
    assert len(world.memories()) == 2


def test_what_was_just_said_is_kept_out_of_recall_even_if_no_memory_came_of_it(world, model):
    world.say(MILL)
    model.will("reflect", keeps(request="forget"))
    model.will("forget", judges("forget"))
    world.say("Forget what I just said.")
    assert recalled(world, "mill") == []
    world.nova.undo()
    assert recalled(world, "mill") == [MILL]


def test_a_request_that_fits_no_memory_retires_none_says_so_and_keeps_the_news_beside_it(world, model):
    world.tell(MILL)
    model.will("reflect", keeps(proposal("I own a kayak."), request="forget"))
    world.say("Forget about my old boat. I own a kayak.")
    assert world.memories() == ["I own a kayak.", MILL]
    assert "none is retired" in world.say("Thanks")["notices"][0]


@pytest.mark.quick
def test_a_note_on_the_request_does_not_bring_back_what_is_to_be_forgotten(world, model):
    world.tell(MILL)
    model.will("reflect", keeps(proposal("mill", "The user no longer works at the mill."), request="forget"))
    model.will("forget", judges("forget"))
    world.say("Forget that I work at the mill.")
    assert world.memories() == []


def test_saying_that_it_is_wrong_takes_the_memory_back_and_says_so(world, model):
    world.tell(MILL)
    world.nova.sleep()
    model.will("chat", "How is work at the mill?")
    world.say("Good morning")
    model.will("reflect", keeps(tone="filler", was_a_mistake="mill"))
    world.say("Das stimmt nicht.")
    assert world.nova.memory(1)["status"] == "withdrawn"
    assert world.say("Danke")["notices"][0].startswith("Took back #1")


def test_reinterpreting_reads_only_those_memories_again_even_while_frozen(world, model):
    world.tell(MILL, "I keep bees.")
    world.nova.sleep()
    world.nova.freeze()
    model.default["reflect"] = keeps(proposal(MILL, "The user works at the mill."), level="vivid")
    model.will("sleep", '{"diary": "It was a quiet talk."}')
    found = world.data("doctor", "reinterpret", 1, 3)["items"]
    assert [memory["text"] for memory in found] == ["The user works at the mill.", "It was a quiet talk."]
    assert world.nova.memory(2)["level"] == "normal"
    world.nova.pin(2)
    assert "is seared" in world.cli("doctor", "reinterpret", 2, status=1).stderr


def test_ending_a_session_writes_no_diary(world, model):
    first = world.say("hello", conversation="work")["conversation"]
    assert "Open are: work" in world.cli("doctor", "end-session", status=1).stderr
    world.nova.freeze()
    world.cli("doctor", "end-session", "--conversation", "work")
    world.nova.unfreeze()
    assert world.say("hello", conversation="work")["conversation"] != first
    assert model.sent("sleep") == []


def test_editing_one_sentence_of_a_message_leaves_the_other_in_recall(world, model):
    model.will("reflect", keeps(proposal(MILL)))
    rest = "My dentist is called Okafor."
    world.say(f"{MILL} {rest}")
    world.nova.sleep()
    world.nova.edit(world.id_of("mill"), "I work at the forge")
    assert recalled(world, "Who is my dentist?") == [f"[…] {rest}"]
    assert recalled(world, "the mill") == []
    turn = world.say("Who is my dentist?")["turn"]
    assert "Okafor" in model.last_chat[-1]["content"]
    assert "mill" not in json.dumps([model.last_chat, world.nova.why(turn)["recalled"]])


@pytest.mark.quick
def test_undo_takes_back_a_memory_that_was_just_typed_and_not_an_older_edit(world):
    world.nova.remember(MILL)
    world.nova.edit(1, level="vivid")
    world.nova.remember("A slip of the hand")
    world.nova.undo()
    assert [(each["text"], each["level"]) for each in world.nova.memories()] == [(MILL, "vivid")]


def test_undo_does_not_reach_past_a_repeat_or_an_erasure(world):
    for text in ("I am allergic to nuts", "I own a kayak", "I am allergic to nuts"):
        world.nova.remember(text)
    assert world.nova.undo()["action"] == "merge"
    world.confirm(world.nova.delete_memories, [world.nova.remember("My boiler leaks")["id"]])
    assert "gone for good" in world.post("doctor/undo").json()["detail"]
    assert len(world.memories()) == 2
