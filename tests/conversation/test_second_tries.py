"""Regenerating, choosing, continuing, editing and taking back."""

import threading

import pytest

from clanka_client.errors import ClankaError
from tests.scripted import DONE, HANG, Status, frame, keep_everything, keeps, proposal, stream
from tests.world import eventually


def newest(world):
    return next(world.nova.exchanges())


def on_show(world):
    pairs = [(each["message"], each["reply"]) for each in world.nova.exchanges()][::-1]
    return [turn["text"] for pair in pairs for turn in pair if turn]


def entries(world):
    """Those that are no step of another."""
    return [each["action"] for each in world.nova.log() if not each["part_of"] and each["actor"] == "owner"]


def favourite(film):
    return keeps(own=[proposal(f"My favourite film is {film}.", kind="self")], mood="glad")


def test_only_the_chosen_try_is_remembered_recalled_or_sent(world, model):
    model.will("chat", "My favourite film is Alien.", "My favourite film is Brazil.")
    model.will("reflect", favourite("Alien"), favourite("Brazil"), favourite("Alien"))
    turn = world.say("Which film do you love?")["message_turn"]
    first = model.last_chat
    again = world.post(f"turns/{turn}/regenerate").json()
    world.settle()
    assert (again["reply"], again["message_turn"]) == ("My favourite film is Brazil.", turn)
    assert model.last_chat == first  # So the server's cache holds, and nothing of the first try is in it.
    assert world.memories() == ["My favourite film is Brazil."]
    tries = newest(world)["alternatives"]
    assert [each["text"][21:] for each in tries] == ["Alien.", "Brazil."]
    assert [each["memory"]["text"] for each in newest(world)["kept"]] == world.memories()

    assert world.nova.choose(turn, tries[0]["id"])["reply"]["id"] == tries[0]["id"]
    world.settle()
    assert world.memories() == ["My favourite film is Alien."]
    world.say("And the film Brazil?")
    assert "is Brazil" not in str(
        [model.last_chat, world.nova.recall("favourite film Brazil"), world.turns()]
    )
    assert entries(world) == ["choose", "regenerate"]
    world.assert_sound()


def test_a_hint_goes_with_that_request_alone(world, model):
    turn = world.say("Tell me about bees.")["message_turn"]
    first = model.last_chat
    world.nova.regenerate(turn, "as a limerick")
    assert model.last_chat[:-1] == first[:-1]
    assert model.last_chat[-1]["content"].startswith(first[-1]["content"])
    world.say("Thanks.")
    assert model.everything.count("limerick") == 1
    assert "limerick" not in world.decrypted()


def test_undoing_a_regeneration_brings_back_the_reply_and_what_was_kept_of_it(world, model):
    model.will("chat", "My favourite film is Alien.", "My favourite film is Brazil.")
    model.will("reflect", favourite("Alien"), favourite("Brazil"))
    world.nova.regenerate(world.say("Which film do you love?")["message_turn"])
    world.settle()
    undone = world.nova.undo()
    assert (on_show(world)[1:], world.memories()) == (["My favourite film is Alien."],) * 2
    world.nova.undo(undone["write"])
    assert (on_show(world)[1:], world.memories()) == (["My favourite film is Brazil."],) * 2
    world.assert_sound()


def test_a_try_that_fails_or_is_stopped_at_once_leaves_the_earlier_reply(world, model):
    model.will("chat", "First.", Status(500), [HANG])
    turn = world.say("Hello there.")["message_turn"]
    assert world.post(f"turns/{turn}/regenerate").status_code == 502
    assert on_show(world) == ["Hello there.", "First."]
    with world.nova.line() as line:
        assert line.regenerate(turn, print, model.hanging.is_set)["stopped"]
    assert on_show(world) == ["Hello there.", "First."]
    assert len(newest(world)["alternatives"]) == 1


@pytest.mark.parametrize(
    "rest", ["a time, there was a bee.", "...a time, there was a bee.", "Once upon a time, there was a bee."]
)
def test_a_reply_that_was_cut_off_can_go_on(world, model, rest):
    model.will("chat", stream("Once upon", finish="length"), rest)
    cut = world.say("Tell me a story.")
    assert cut["cut_off"] and newest(world)["reply"]["cut_off"]
    assert world.nova.continue_reply(cut["message_turn"])["reply"] == "Once upon a time, there was a bee."
    assert [each["role"] for each in model.last_chat] == ["system", "user", "assistant", "user"]
    assert model.last_chat[2]["content"] == "Once upon"
    assert on_show(world) == ["Tell me a story.", "Once upon a time, there was a bee."]


@pytest.mark.long
def test_a_message_without_a_reply_is_stored_once_even_across_a_restart(world, model):
    model.default["reflect"] = keep_everything
    model.will("chat", Status(500), Status(500))
    world.post("messages", text="I keep bees.")
    world.restart()
    world.post("messages", text="I keep bees.")
    world.restart()
    world.nova.regenerate(newest(world)["message"]["id"])
    world.settle()
    assert (world.turns(), world.memories()) == (["I keep bees.", "I hear you."], ["I keep bees."])


def test_editing_the_newest_message_replaces_all_that_came_of_it(world, model):
    world.tell("I keep bees.", "My daughter is called Mria.")
    edited = world.nova.edit_message(newest(world)["message"]["id"], "My daughter is called Maria.")
    world.settle()
    world.nova.sleep()
    world.say("What is my daughter called?")
    assert edited["notices"] == []
    assert "Mria" not in str([model.last_chat, world.turns(), world.nova.recall("daughter Mria")])
    assert world.memories() == ["My daughter is called Maria.", "I keep bees."]
    assert entries(world) == ["edit-message"]
    world.nova.undo()
    world.settle()
    assert world.memories() == ["My daughter is called Mria.", "I keep bees."]
    assert "Maria" not in str(world.turns())
    world.assert_sound()


def test_an_edit_that_is_refused_changes_nothing(world):
    turn = world.say("I keep bees.")["message_turn"]
    for text in ("   ", "~~ A meadow."):
        assert world.post(f"turns/{turn}/edit", text=text).status_code in (409, 422)
    assert (world.turns(), entries(world)) == (["I keep bees.", "I hear you."], [])


def test_editing_an_earlier_message_starts_a_branch_that_is_still_remembered(world, model):
    world.tell("I keep bees.", "I play the oboe.", "I own a kayak.")
    oboe = list(world.nova.exchanges())[1]["message"]["id"]
    [notice] = world.nova.edit_message(oboe, "Good evening.")["notices"]
    assert "still remembered" in notice
    assert on_show(world)[::2] == ["I keep bees.", "Good evening."]
    assert [each["content"] for each in model.last_chat[1:-1]] == ["I keep bees.", "I hear you."]
    assert {"I play the oboe.", "I own a kayak."} < set(world.memories())
    assert world.nova.search("kayak")[0]["text"] == "I own a kayak."
    assert world.post(f"turns/{oboe}/regenerate").status_code == 409
    world.nova.undo()
    assert on_show(world)[::2] == ["I keep bees.", "I play the oboe.", "I own a kayak."]
    world.assert_sound()


def test_a_reply_can_be_reworded_and_an_earlier_one_branches(world, model):
    first, second = (world.say(text)["message_turn"] for text in ("Hello there.", "How are you?"))
    edited = world.nova.edit_reply(second, "Well, thanks. sk-ant-api03-" + "a1B2" * 20)
    assert edited["reply"]["text"].startswith("Well, thanks. [redacted")
    assert (len(edited["alternatives"]), edited["notices"]) == (2, [])
    assert world.nova.edit_reply(first, "Good day.")["notices"]
    world.say("Go on.")
    assert [each["content"] for each in model.last_chat[1:-1]] == ["Hello there.", "Good day."]


def test_taking_back_an_exchange_rewrites_the_diary_and_what_it_ended_holds_again(world, model):
    world.tell("I live in Leeds.")
    model.will("reflect", keeps(proposal("I moved to Hull."), no_longer_true="Leeds"))
    model.will("sleep", '{"diary": "They moved to Hull."}')
    turn = world.say("I moved to Hull.")["message_turn"]
    world.nova.sleep()
    entry = world.nova.take_back(turn)["write"]
    world.settle()
    assert world.memories() == ["I live in Leeds."]
    assert [each["text"] for each in world.nova.memories("episode")] == ["We talked, and I was glad."]
    world.nova.undo(entry)
    world.settle()
    assert world.memories() == ["I moved to Hull."]
    assert [each["text"] for each in world.nova.memories("episode")] == ["They moved to Hull."]
    world.assert_sound()


def test_a_fact_holds_again_when_an_edit_is_undone_and_the_first_wording_is_taken_back(world, model):
    world.tell("I live in Leeds.")
    model.will(
        "reflect", *(keeps(proposal(f"I moved to {x}."), no_longer_true="Leeds") for x in ("Hull", "York"))
    )
    turn = world.say("I moved to Hull.")["message_turn"]
    world.nova.edit_message(turn, "I moved to York.")
    world.settle()
    world.nova.undo()
    assert world.memories() == ["I moved to Hull."]
    world.nova.take_back(turn)
    assert world.memories() == ["I live in Leeds."]


def test_what_was_said_again_later_outlives_the_first_saying(world, model):
    world.tell("I keep bees.")
    model.will("reflect", keeps(proposal("I do keep bees."), said_again="bees"))
    world.say("I do keep bees.")
    world.nova.take_back(list(world.nova.exchanges())[1]["message"]["id"])
    assert world.memories() == ["I do keep bees."]


def test_undoing_an_edit_that_was_edited_again_is_refused(world):
    turn = world.nova.edit_message(world.say("One.")["message_turn"], "Two.")["message_turn"]
    first = next(each["id"] for each in world.nova.log() if each["action"] == "edit-message")
    world.nova.edit_message(turn, "Three.")
    with pytest.raises(ClankaError, match="Undo the later change first"):
        world.nova.undo(first)
    assert on_show(world)[0] == "Three."


def test_a_rollback_past_a_regeneration_shows_the_earlier_reply(world, model):
    model.will("chat", "First.", "Second.")
    turn = world.say("Hello there.")["message_turn"]
    point = world.clock().isoformat()
    world.nova.regenerate(turn)
    world.confirm(world.nova.rollback, point)
    assert world.turns() == ["Hello there.", "First."]
    assert [each["text"] for each in newest(world)["alternatives"]] == ["First."]


def test_an_undo_during_a_regeneration_leaves_one_reply(world, model):
    rest = threading.Event()
    model.will("chat", "First.", [frame("Second."), rest, frame(finish="stop"), DONE])
    turn = world.say("Hello there.")["message_turn"]
    (asking := threading.Thread(target=world.nova.regenerate, args=[turn])).start()
    eventually(lambda: len(model.sent("chat")) == 2)
    world.nova.undo()
    rest.set()
    asking.join()
    assert world.turns() == ["Hello there.", "Second."]


def test_what_cannot_be_changed_is_refused_with_its_cause(world):
    old, new = world.say("One."), world.say("Two.")
    for route, body, status, cause in [
        (f"{old['message_turn']}/regenerate", {}, 409, "Only the newest"),
        (f"{new['turn']}/regenerate", {}, 422, "Name a message of yours"),
        ("999/edit", {"text": "Hi"}, 404, "no such turn"),
        (f"{new['message_turn']}/choose", {"reply": old["turn"]}, 404, "not one of"),
    ]:
        answer = world.post(f"turns/{route}", **body)
        assert (answer.status_code, cause in answer.text) == (status, True), answer.text
    world.nova.freeze()
    for route, body in {
        "regenerate": {},
        "take-back": {},
        "edit": {"text": "Hi"},
        "edit-reply": {"text": "Hi"},
    }.items():
        assert world.post(f"turns/{new['message_turn']}/{route}", **body).status_code == 423
    assert len(world.turns()) == 4


def test_undoing_a_branch_leaves_what_followed_it_on_an_old_one(world, model):
    first = world.say("One.")["message_turn"]
    world.say("Two.")
    world.nova.edit_message(first, "Uno.")
    world.say("Dos.")
    world.nova.undo()
    assert on_show(world)[::2] == ["One.", "Two."]


def test_a_reply_follows_its_message_even_if_it_was_written_after_a_later_one(world, model):
    model.will("chat", "To one.", "To two.", "Again to one.")
    first, second = (world.say(text)["message_turn"] for text in ("One.", "Two."))
    entry = world.nova.take_back(second)["write"]
    world.nova.regenerate(first)
    world.nova.undo(entry)
    world.say("Three.")
    assert [each["content"] for each in model.last_chat[1:-1]] == ["One.", "Again to one.", "Two.", "To two."]


def test_a_token_that_may_only_chat_cannot_read_an_exchange_by_choosing(world):
    said = world.say("I keep bees.")
    token = {"Authorization": f"Bearer {world.client.issue_token(['chat'])['token']}"}
    route = f"/v1/companions/Nova/turns/{said['message_turn']}"
    assert world.http.post(f"{route}/choose", json={"reply": said["turn"]}, headers=token).status_code == 403
    assert world.http.post(f"{route}/regenerate", headers=token).status_code == 200


def test_forgetting_reaches_a_try_that_was_not_chosen(world, model):
    model.will("chat", "Zanzibar, surely.", "No idea.")
    world.nova.regenerate(world.say("Where should I go?")["message_turn"])
    world.confirm(world.nova.forget, "zanzibar")
    assert "anzibar" not in world.decrypted()


@pytest.mark.long
def test_the_terminal_retries_edits_and_takes_back(world, model):
    model.will("chat", "One.", "Two.", "Three.", "Four.")
    lines = "Hello\n/retry Be Brief\n/tries 1\n/tries\nMy cat is Tbby.\n/edit My cat is Tabby.\n/reword Fine name."
    said = world.cli("chat", stdin=lines).stdout
    assert "*  1  One.\n   2  Two." in said
    assert "Be Brief" in model.everything
    assert world.turns() == ["Hello", "One.", "My cat is Tabby.", "Fine name."]
    assert "clanka doctor undo" in world.cli("chat", stdin="/undo").stderr
    assert world.turns() == ["Hello", "One."]
    assert "said nothing in this chat" in world.cli("chat", stdin="/new\n/retry", status=1).stderr
