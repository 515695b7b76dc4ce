"""Role-play through a chat app, and from an app's exported chats."""

import json

import pytest

from tests.conversation.apps.test_apps import GREETING, App, system, user
from tests.roleplay.playing import page, play, prompt, state

pytestmark = pytest.mark.long
LONG_REPLY = "Mira joins you. The causeway shines wet under a low and yellow moon."


def names(world):
    return [each["name"] for each in world.nova.roleplays()]


def test_each_chat_of_an_app_is_a_roleplay_of_its_own_and_a_branch_stays_in_its_story(world):
    one, other = (App(world, GREETING, model="Nova:Roleplay") for _ in range(2))
    one.say("I take the lantern.", LONG_REPLY)
    one.say("We reach Tidewick.", "Oswin joins you.")
    one.redo("So it goes.")
    other.say("Where is Mira, and my lantern?")
    assert "travels" not in prompt(world)
    second, first = names(world)
    assert second == f"{first} (2)"
    assert state(world, first) == [
        "They are in Tidewick.",
        "Mira travels with the user.",
        "The user carries the lantern.",
    ]
    one.say("I wait.")
    one.say("I wait longer.")
    del one.history[3:]
    one.say("I turn back.")
    assert names(world) == [first, second]
    assert world.memories() == []
    world.assert_sound()


def test_in_a_group_chat_each_line_keeps_its_speaker(world, model):
    app, history = App(world, model="Nova:roleplay"), [system("A tale."), user("We reach Tidewick.")]

    def answer(speaker, reply):
        model.will("chat", reply)
        app.send([*history, system(f"[Write the next reply only as {speaker}.]")], stream=True)
        return {"role": "assistant", "content": f"{speaker}: {reply}"}

    history.append(answer("Dr. Fen", "Mira joins you."))
    swiped_away = answer("Oswin", "Mira dies.")
    assert model.last_chat[-2]["content"] == "Dr. Fen: Mira joins you."
    assert model.last_chat[-1]["content"] == "[Write the next reply only as Oswin.]"
    history += [answer("Oswin", "Oswin: You take the oar."), user("I row.")]
    history[-2]["content"] = "Oswin: You take the oar."
    history.append(answer("Dr. Fen", "Steady."))
    assert [(each["speaker"], each["text"]) for each in world.nova.turns()] == [
        (None, "We reach Tidewick."),
        ("Dr. Fen", "Mira joins you."),
        ("Oswin", "You take the oar."),
        (None, "I row."),
        ("Dr. Fen", "Steady."),
    ]
    [name] = names(world)
    assert swiped_away["content"] not in str(world.turns())
    assert state(world, name) == [
        "They are in Tidewick.",
        "Mira travels with the user.",
        "The user carries the oar.",
    ]
    first_exchange = list(world.nova.exchanges(next(world.nova.chats())["name"]))[-1]
    assert [each["speaker"] for each in first_exchange["earlier_replies"]] == ["Dr. Fen"]
    world.assert_sound()


def tavern_chat(day, *said):
    lines = [{"user_name": "Ada", "character_name": "Nova", "chat_metadata": {}}]
    for minute, text in enumerate(said):
        is_user = minute % 2 == 0
        at = f"2025-05-{day}T18:{minute:02}:00Z"
        lines.append({"name": "Ada" if is_user else "Nova", "is_user": is_user, "mes": text, "send_date": at})
    return "\n".join(map(json.dumps, lines))


def test_imported_chats_are_learnt_as_roleplays_and_go_on_here_or_in_the_app(world, tmp_path):
    said = (
        "I take the lantern.",
        LONG_REPLY,
        "(OOC: I work nights.)",
        "I see. The dungeon can wait.",
        "We reach Tidewick.",
        "Go on.",
    )
    (tmp_path / "Marsh.jsonl").write_text(tavern_chat(12, *said))
    (tmp_path / "Ash.jsonl").write_text(tavern_chat(13, "I take the rope.", "You must climb the tower."))
    world.cli("import", "Nova", tmp_path / "Marsh.jsonl", tmp_path / "Ash.jsonl", "--as-roleplays", "--yes")
    world.settle()
    assert sorted(names(world)) == ["Ash", "Marsh"]
    assert state(world, "Ash") == ["The user carries the rope.", "The user must climb the tower."]
    assert page(world, "Marsh")["recap"].startswith("I take the lantern.")
    assert world.memories() == ["I work nights."]
    world.nova.set_store("sillytavern", own=True)
    assert world.nova.recall("What of the dungeon?") == []
    play(world, "Where were we?", roleplay="Marsh")
    assert "We reach Tidewick." in prompt(world)
    assert "rope" not in prompt(world)
    history = [
        {"role": role, "content": text} for role, text in zip(["user", "assistant"] * 3, said, strict=True)
    ]
    app = App(world, *history, model="Nova:roleplay")
    app.say("We reach Gullrock.")
    assert state(world, "Marsh")[0] == "They are in Gullrock."
    world.assert_sound()


def test_the_roleplay_model_is_never_shown_real_life_in_a_swipe_or_an_unrecorded_request(world):
    world.tell("I live in Leeds.")
    app = App(world, GREETING, **{"X-Clanka-Chat": "one"})
    app.say("I wait in the rain.")
    app.model = "Nova:roleplay"
    app.redo("Mira joins you.")
    assert "Leeds" not in prompt(world)
    assert state(world, names(world)[0]) == ["Mira travels with the user."]
    unknown = [
        user("Where do I live?"),
        {"role": "assistant", "content": "In a"},
        system("[Continue your last message.]"),
    ]
    App(world, model="Nova:roleplay").send(unknown, stream=True)
    assert world.nova.state()["unrecorded"]
    assert "Leeds" not in prompt(world)
