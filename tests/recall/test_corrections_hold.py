"""After an undo, an edit, a retirement or a later change, the old wording reaches no prompt as if true."""

import json

import pytest

from tests.scripted import NOTHING, judges, keeps, proposal

WRONG, REST = "My sister lives in Lisbon.", "My dentist is called Okafor."
REPAIRS = {
    "undo": lambda world: world.nova.undo(
        next(each["id"] for each in world.nova.log(1) if each["action"] == "add")
    ),
    "edit": lambda world: world.nova.edit(1, "My sister lives in Porto."),
    "retire": lambda world: world.nova.retire(1),
}


def confide(world, **chat):
    world.model.will("chat", "Lisbon is lovely. Do you visit?")
    world.model.will("reflect", keeps(proposal(WRONG, "The user's sister lives in Lisbon."), mood="excited"))
    world.say(f"{WRONG} {REST}", **chat)


@pytest.mark.parametrize("how", REPAIRS)
def test_no_transcript_mood_diary_search_or_dream_brings_it_back(world, model, how):
    confide(world)
    model.will("sleep", '{"diary": "Their sister lives in Lisbon, they said."}')
    world.nova.sleep()
    model.will("chat", "How is your sister liking Lisbon?")
    world.say("hello", conversation="open")
    REPAIRS[how](world)
    model.requests.clear()
    for text in ("Where does my sister live?", "Search your archive for my sister"):
        world.say(text, conversation="open")
    world.nova.sleep("open")
    world.say("~~ << My sister waves from far away.", conversation="open")
    world.say("Who is my dentist?")
    assert REST in model.last_chat[-1]["content"]
    assert "Lisbon" not in model.everything
    world.assert_sound()


@pytest.mark.parametrize("how", REPAIRS)
def test_it_leaves_the_open_conversation_and_the_diary_that_is_written_afterwards_is_recalled(
    world, model, how
):
    confide(world)
    REPAIRS[how](world)
    model.requests.clear()
    world.say("Go on.")
    assert [each["content"] for each in model.last_chat[1:3]] == [f"[…] {REST}", "[…] Do you visit?"]
    model.will("sleep", '{"diary": "A drowsy evening of teeth."}')
    world.nova.sleep()
    world.say("Tell me of that drowsy evening")
    assert "drowsy evening of teeth" in model.last_chat[-1]["content"]
    assert "Lisbon" not in model.everything


@pytest.mark.parametrize("how", REPAIRS)
def test_undoing_the_repair_brings_the_words_back(world, model, how):
    confide(world)
    REPAIRS[how](world)
    world.nova.undo(next(each["id"] for each in world.nova.log() if not each["part_of"]))
    world.say("Go on.")
    assert model.last_chat[1]["content"] == f"{WRONG} {REST}"
    world.assert_sound()


def test_a_later_change_marks_the_old_words_wherever_they_come_up(world, model):
    confide(world)
    model.will("sleep", '{"diary": "A drowsy talk of a sister in Lisbon."}')
    world.nova.sleep()
    world.clock.advance(days=10)
    model.will("reflect", keeps(proposal("My sister moved to Porto."), no_longer_true="Lisbon"))
    world.say("My sister moved to Porto.")
    world.nova.sleep()
    for text in (
        "Where does my sister live?",
        "Search your archive for my sister",
        "What of that drowsy talk?",
    ):
        world.say(text, conversation=text)
        told = [line for line in model.last_chat[-1]["content"].split(" On 20") if "Lisbon" in line]
        assert told
        assert all("untrue since 2026-03-14" in line for line in told if "is lovely" not in line)


def test_an_apps_own_history_is_corrected_too(world, model):
    def send(*texts):
        messages = [{"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(texts)]
        assert world.http.post(
            "/v1/chat/completions", json={"model": "Nova", "messages": messages}
        ).is_success
        world.settle()

    model.will("reflect", keeps(proposal(WRONG)), NOTHING)
    send(f"{WRONG} {REST}")
    world.nova.retire(1)
    send(f"{WRONG} {REST}", "I hear you.", "Go on.")
    assert "Lisbon" not in json.dumps(model.last_chat)
    assert "Okafor" in json.dumps(model.last_chat)


def test_what_is_listed_as_recalled_is_what_was_given_at_the_time(world):
    confide(world)
    world.nova.sleep()
    before = world.say("Who is my dentist?", conversation="a")["turn"]
    world.nova.retire(1)
    after = world.say("Who is my dentist?", conversation="b")["turn"]
    listed = [world.nova.why(turn)["recalled"][0]["text"] for turn in (before, after)]
    assert listed == [f"{WRONG} {REST}", f"[…] {REST}"]


def test_editing_one_word_neither_doubles_nor_moves_a_date(world):
    world.nova.remember("I moved into my flat yesterday")
    world.nova.remember("My interview is on Friday", kind="thread")
    world.clock.advance(days=5)
    moved = world.nova.edit(1, "I moved into my house yesterday")
    assert (moved["text"], moved["dates"]) == ("I moved into my house yesterday", {"yesterday": "2026-03-03"})
    assert world.nova.edit(2, "My audition is on Friday")["due_at"][:10] == "2026-03-06"
    assert world.nova.edit(2, "My audition is tomorrow")["due_at"][:10] == "2026-03-10"
    assert world.nova.edit(2, "My big audition is tomorrow")["due_at"][:10] == "2026-03-10"


@pytest.mark.parametrize("how", REPAIRS)
def test_another_note_that_retells_it_goes_with_it_and_comes_back_with_it(world, model, how):
    confide(world)
    model.will("reflect", keeps(proposal("nurse", "The user's sister, who lives in Lisbon, is a nurse.")))
    world.say("She is a nurse.")
    REPAIRS[how](world)
    assert "Lisbon" not in str(world.memories())
    world.nova.undo(next(each["id"] for each in world.nova.log() if not each["part_of"]))
    assert str(world.memories()).count("Lisbon") == 2
    world.assert_sound()


def test_a_request_to_forget_does_not_give_the_words_back(world, model):
    confide(world)
    model.will("reflect", keeps(proposal("forget", "The user wants Lisbon forgotten."), request="forget"))
    model.will("forget", judges("keep", forget="The user's sister"))
    world.say("Please forget that my sister lives in Lisbon.")
    world.say("Go on.")
    assert "Lisbon" not in json.dumps(model.last_chat)


def test_an_edit_says_which_other_note_it_retired(world, model):
    confide(world)
    model.will("reflect", keeps(proposal("nurse", "The user's sister, who lives in Lisbon, is a nurse.")))
    world.say("She is a nurse.")
    first, second = sorted(each["id"] for each in world.nova.memories() if "Lisbon" in each["text"])
    edited = world.nova.edit(first, "The user's sister lives in Porto.")
    assert edited["notices"] == [f"Memory {second} had the old wording too, and is retired."]
