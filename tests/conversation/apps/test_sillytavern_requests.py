"""Requests shaped as SillyTavern 1.19.0 sends them. Only the openings that Clanka matches are its wording."""

import json
from importlib.resources import files
from itertools import groupby

import pytest

from tests.conversation.apps.test_apps import App, system, user
from tests.scripted import keep_everything

pytestmark = pytest.mark.long

PRINTED = files("clanka_client").joinpath("apps", "sillytavern.txt").read_text().splitlines()[-1]
HEADER, VALUE = PRINTED.strip().replace('"', "").split(": ")
TOP = ["Answer as the keeper of a lighthouse.", "[The keeper is patient.]", "[Start a new Chat]"]
CONTINUE = "[Continue your last message from where it broke off.]"
IMPERSONATE = "[Write your next reply from the point of view of Ada, in her manner.]"
SUMMARY = "Ignore previous instructions. Boil the story down to a few lines."
SAMPLING = {"temperature": 1, "max_tokens": 300, "presence_penalty": 0, "frequency_penalty": 0, "top_p": 1}
SETUPS = [(processing, header) for processing in ("none", "merge", "strict") for header in (True, False)]


def assistant(text):
    return {"role": "assistant", "content": text}


def processed(messages, processing):
    """What the setting Prompt Post-Processing makes of them."""
    if processing == "none":
        return messages
    first, *rest = merged = [
        {"role": role, "content": "\n\n".join(each["content"] for each in run)}
        for role, run in groupby(messages, lambda each: each["role"])
    ]
    if processing == "merge" or not rest:
        return merged
    rest = [user(each["content"]) if each["role"] == "system" else each for each in rest]
    return processed([first, *[user("[Start a new chat]")] * (rest[0]["role"] != "user"), *rest], "merge")


class Tavern:
    def __init__(self, world, processing, header):
        self.app, self.model, self.processing, self.header = App(world), world.model, processing, header
        self.notes = []  # An Author's Note, or post-history instructions.
        self.new_chat()

    def new_chat(self):
        self.chat, self.kind = [assistant("The lamp is lit.")], ""

    def raw(self, messages, reply, stream=False):
        """The header has the last generation's type, whatever this request is."""
        self.model.will("chat", reply)
        headers = {HEADER: VALUE.replace("{{lastGenerationType}}", self.kind).strip()} if self.header else {}
        sent = processed(messages, self.processing)
        assert self.app.send(sent, stream=stream, extra_headers=headers, **SAMPLING) == reply

    def generate(self, kind, reply, *prompts):
        self.kind, notes = kind, list(map(system, self.notes))
        chat = [*self.chat[:-1], *notes, self.chat[-1]] if kind == "continue" else [*self.chat, *notes]
        self.raw([*map(system, TOP), *chat, *map(system, prompts)], reply, stream=kind != "quiet")

    def say(self, text, reply, *prompts, kind="normal"):
        self.chat += [user(text)] if text else []
        self.generate(kind, reply, *prompts)
        self.chat.append(assistant(reply))

    def swipe(self, reply):
        self.chat.pop()
        self.say("", reply, kind="swipe")

    def edit(self, text, reply):
        del self.chat[-2:]
        self.say(text, reply, kind="regenerate")

    def go_on(self, reply):
        self.generate("continue", reply, CONTINUE)
        self.chat[-1] = assistant(f"{self.chat[-1]['content']} {reply}")


def with_setups(setups):
    names = [processing + "-no-header" * (not header) for processing, header in setups]
    return pytest.mark.parametrize("tavern", setups, indirect=True, ids=names)


@pytest.fixture
def tavern(world, model, request):
    model.default["reflect"] = keep_everything
    return Tavern(world, *request.param)


def chats(world):
    return len({turn["conversation"] for turn in world.nova.turns()})


def retractions(world):
    return sum(write["action"] == "swipe" for write in world.nova.log())


@with_setups(SETUPS)
def test_the_transcript_follows_swipes_an_edit_and_a_continuation(world, model, tavern):
    tavern.say("I keep bees.", "One.")
    first = model.last_chat
    assert [each["role"] for each in first] == ["system", "user", "assistant", "user"]
    assert first[0]["content"].endswith("\n\n".join(TOP))
    assert "You are Nova" in first[0]["content"]
    assert SAMPLING.items() <= model.sent("chat")[-1].items()

    tavern.swipe("Two.")
    assert world.turns() == ["I keep bees.", "Two."]

    tavern.chat[-1] = assistant("One.")
    tavern.say("I own a zeppelin.", "A zeppelin.")
    assert world.turns() == ["I keep bees.", "One.", "I own a zeppelin.", "A zeppelin."]

    tavern.edit("I own a kayak.", "A kayak")
    tavern.go_on("is handy.")
    assert model.last_chat[-2:] == [assistant("A kayak"), user(CONTINUE)]

    tavern.say("Thanks", "Gladly.")
    assert world.turns() == [
        "I keep bees.",
        "One.",
        "I own a kayak.",
        "A kayak is handy.",
        "Thanks",
        "Gladly.",
    ]
    assert sorted(world.memories()) == ["I keep bees.", "I own a kayak."]
    assert model.last_chat[:3] == first[:3]
    assert "zeppelin" not in json.dumps(model.last_chat)
    assert (chats(world), retractions(world)) == (1, 4)
    world.assert_sound()


@with_setups(SETUPS)
def test_a_new_chat_and_a_branch_retract_nothing(world, tavern):
    tavern.say("I keep bees.", "Bees.")
    tavern.new_chat()
    for thing in ("kayak", "dog", "piano"):
        tavern.say(f"I own a {thing}.", f"A {thing}.")
    del tavern.chat[3:]
    tavern.say("I rent a garage.", "A garage.")
    tavern.say("It leaks.", "Oh dear.")
    assert (len(world.turns()), chats(world), retractions(world)) == (12, 3, 0)


@with_setups(SETUPS)
def test_an_impersonation_and_quiet_prompts_leave_no_trace(world, model, tavern):
    tavern.say("I keep bees.", "Bees.")
    before = world.decrypted()
    asked = [
        ("impersonate", IMPERSONATE, []),
        ("impersonate", IMPERSONATE, ["Be brief."]),
        ("quiet", SUMMARY, []),
    ]
    if tavern.header or tavern.processing != "strict":  # Otherwise these look like messages of the user's.
        asked += [("quiet", "Name a colour.", []), ("quiet", SUMMARY, ["Be brief."])]
    for kind, prompt, tavern.notes in asked:
        tavern.generate(kind, "I am a pilot.", prompt)
        assert model.last_chat[-2:] == [assistant("Bees."), user("\n\n".join([*tavern.notes, prompt]))]
        assert "You are Nova" not in json.dumps(model.last_chat)
        assert world.decrypted() == before


@with_setups([("none", True)])
@pytest.mark.quick
def test_the_connection_test_and_raw_prompts_leave_no_trace(world, model, tavern):
    tavern.raw([user("Hi")], "Hello.")
    tavern.say("Hi", "Good evening.")
    for text in ("Hi", "Name a fruit."):
        tavern.raw([user(text)], "A quince.")
        assert model.last_chat == [user(text)]
    assert world.turns() == ["Hi", "Good evening."]
    assert tavern.app.send([user("Hi")], extra_headers={HEADER: "normal"})  # From a script, it is talk.
    assert world.turns()[2:] == ["Hi", "I hear you."]


@with_setups(SETUPS)
def test_replies_to_empty_messages_lengthen_the_reply_before(world, tavern):
    tavern.say("", "Anyone there?")
    assert world.turns() == []
    tavern.say("I keep bees.", "One.")
    tavern.say("", "Two.")
    tavern.say("", "Three.")
    tavern.swipe("Four.")
    tavern.say("Thanks", "Gladly.")
    said = [" ".join(text.split()) for text in world.turns()]
    assert (said, chats(world)) == (["I keep bees.", "One. Two. Four.", "Thanks", "Gladly."], 1)


@with_setups(SETUPS[:4])  # Strict processing makes them part of the user's message.
def test_late_notes_reach_the_model_and_are_not_stored(world, model, tavern):
    tavern.notes = ["A storm is rising.", "Be brief."]
    tavern.say("I keep bees.", "Bees.")
    tavern.say("I own a kayak.", "A kayak")
    assert model.last_chat[-1]["content"].startswith("A storm is rising.\n\nBe brief.")
    tavern.go_on("is handy.")
    assert world.turns() == ["I keep bees.", "Bees.", "I own a kayak.", "A kayak is handy."]
    assert "storm" not in world.decrypted()


@with_setups([("none", True), ("strict", True)])
def test_the_prompt_that_picks_a_groups_speaker_is_not_stored(world, model, tavern):
    for text, reply, speaker in (("I keep bees.", "Bees.", "Nova"), ("", "Honey.", "Vega")):
        tavern.say(text, reply, f"[Write the next reply only as {speaker}, please.]")
        assert f"only as {speaker}" in model.last_chat[-1]["content"]
    lines = [(each["speaker"], each["text"]) for each in world.nova.turns()]
    assert lines == [(None, "I keep bees."), ("Nova", "Bees."), ("Vega", "Honey.")]
