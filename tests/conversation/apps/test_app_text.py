"""What chat apps add to a request: documents, instructions and prefills. None of it is the user's."""

import json

import pytest

from clankad.conversation.apps import added_text
from tests.conversation.apps.test_apps import GREETING, App, system, user
from tests.scripted import keep_everything

pytestmark = pytest.mark.long
PICTURE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
FILES = '<attached_files>\n<file type="file" url="f-1" name="diabetes.pdf"/>\n</attached_files>\n\n'
DOCUMENTS = (
    "### Task:\nRespond to the user query.\n<context>\n<source>I have diabetes.</source>\n</context>\n\n"
)
INTERPRETER = "\n\n#### Code Interpreter\n\nYou may run code on diabetes."
UPLOAD = 'Attached document(s):\n```md# "letter.txt"\n{}\n\n```\n'
CODE = "Look:\n\n```\nprint(1)\n```\n\nIs it right?"


def assistant(text):
    return {"role": "assistant", "content": text}


def parts(*texts):
    return [{"type": "text", "text": text} for text in texts]


@pytest.mark.parametrize(
    "content",
    [
        f"{FILES}I keep bees.",
        f"{DOCUMENTS}{FILES}I keep bees.{INTERPRETER}",
        parts(DOCUMENTS + FILES + INTERPRETER, f"{DOCUMENTS}I keep bees.{INTERPRETER}"),
        UPLOAD.format("I have diabetes.") + "I keep bees.",
    ],
    ids=range(4),
)
def test_it_reaches_the_model_now_and_later_and_is_never_stored(world, model, content):
    model.default["reflect"], app = keep_everything, App(world)
    app.send([user(content)])
    assert "diabetes" in model.last_chat[-1]["content"]
    app.send([user(content), assistant("I hear you."), user("ok")])
    assert "diabetes" in model.last_chat[1]["content"]
    assert (world.turns()[::2], world.memories()) == (["I keep bees.", "ok"], ["I keep bees."])
    assert "diabetes" not in world.decrypted()


@pytest.mark.parametrize("document", ["Plain.", CODE, "```py\nCut short"])
@pytest.mark.parametrize("typed", ["Why?", CODE, ""])
@pytest.mark.quick
def test_code_blocks_on_either_side_dont_move_the_end_of_a_document(document, typed):
    assert added_text.split(UPLOAD.format(document) + typed).incoming_text == typed


@pytest.mark.quick
def test_a_message_of_only_a_file_is_stored_as_that(world):
    App(world).send([user(FILES)])
    assert world.turns()[0] == "[a file]"


@pytest.mark.quick
def test_the_pictures_of_a_tool_are_no_message_of_the_users(world, model):
    call = {"id": "c", "type": "function", "function": {"name": "draw", "arguments": "{}"}}
    note = user([*parts(f"{added_text.OPEN_WEBUI_TOOL_IMAGES} Look."), PICTURE])
    history = [user("Draw a bee."), assistant("") | {"tool_calls": [call]}]
    history += [{"role": "tool", "tool_call_id": "c", "content": "Drawn."}, note]
    App(world).send(history)
    assert model.last_chat[-1]["content"][-1] == PICTURE
    App(world).send([*history, assistant("I hear you."), user("Thanks")])
    assert world.turns() == ["Draw a bee.", "I hear you.", "Thanks", "I hear you."]
    assert len({turn["conversation"] for turn in world.nova.turns()}) == 1


@pytest.mark.parametrize("headers", [{}, {"X-Clanka-Type": "sillytavern normal"}])
def test_with_a_prefill_every_exchange_is_stored_without_it(world, model, headers):
    app, prefill = App(world, **headers), assistant("Well,")
    history = [system("Write."), GREETING, user("I keep ferrets.")]
    model.will("chat", "One.", "Two.", "Three.", "Four.")
    app.send([*history, prefill], stream=True)
    assert "Well," in json.dumps(model.last_chat)
    history += [assistant("One."), user("And a cat.")]
    for _ in range(2):  # The second is a swipe.
        app.send([*history, prefill], stream=True)
    app.send([*history, assistant("Three."), system("[Continue your last message.]"), prefill], stream=True)
    assert world.turns() == ["I keep ferrets.", "One.", "And a cat.", "Three. Four."]
    assert world.nova.state()["unrecorded"] == []


def test_status_shows_what_was_not_recorded_unless_the_user_chose_that(world):
    App(world, model="Nova:incognito").say("A secret.")
    assert "Not recorded" not in world.cli("status").stdout
    app = App(world)
    app.send([user("A secret."), assistant("I hear")])
    app.send([user("Elsewhere."), assistant("I hear"), system("[Continue your last message.]")])
    app.send([user("hello")], extra_headers={"X-Clanka-Type": "{{TASK}}"})
    app.send([user("### Task:\nGive a title.")])
    assert world.turns() == []
    shown = world.cli("status").stdout
    assert "Not recorded: 2 requests" in shown
    assert all(why in shown for why in ("continued a reply", "X-Clanka-Type", "such as a title"))
