"""The OpenAI-compatible endpoint, through OpenAI's own client."""

import json

import openai
import pytest

from tests.recall.test_recall import recalled
from tests.scripted import DONE, HANG, Status, frame, keep_everything, keeps, proposal
from tests.world import eventually

pytestmark = pytest.mark.long

GREETING = {"role": "assistant", "content": "Welcome back."}


def user(text):
    return {"role": "user", "content": text}


def system(text):
    return {"role": "system", "content": text}


class App:
    """It keeps its own history, and sends all of it each time."""

    def __init__(self, world, *opening, model="Nova", **headers):
        token = world.client.issue_token(["chat"], "Nova")["token"]
        direct = openai.DefaultHttpxClient(trust_env=False)
        self.sdk = openai.OpenAI(
            base_url=f"{world.client.url}/v1", api_key=token, default_headers=headers, http_client=direct
        )
        self.world, self.model, self.history = world, model, list(opening)

    def send(self, messages, **options):
        answer = self.sdk.chat.completions.create(model=self.model, messages=messages, **options)
        text = (
            "".join(chunk.choices[0].delta.content or "" for chunk in answer)
            if options.get("stream")
            else answer.choices[0].message.content
        )
        self.world.settle()
        return text

    def say(self, text, reply=None, keep=None):
        self.world.model.will("chat", *filter(None, [reply]))
        self.history.append(user(text))
        self.history.append(
            {"role": "assistant", "content": self.send(self.history[-(keep or 0) :], stream=True)}
        )
        return self.history[-1]["content"]

    def redo(self, reply, text=None, keep=None):
        """A swipe or, with a text, an edit."""
        self.history, (last, _) = self.history[:-2], self.history[-2:]
        return self.say(text or last["content"], reply, keep)


@pytest.fixture
def app(world, model):
    model.default["reflect"] = keep_everything
    return App(world, system("Write in prose."), GREETING)


def test_an_apps_request_passes_through_with_persona_and_memory_added(world, model, app):
    world.client.create("Vega")
    assert app.sdk.models.retrieve("Nova").id == "Nova"
    assert [each.id for each in app.sdk.models.list()] == ["Nova", "Nova:incognito", "Nova:roleplay"]
    world.tell("My sister lives in Lisbon.")
    app.say("I keep bees.")
    picture = {"type": "image_url", "image_url": {"url": "data:image/png;base64," + "A" * 3_000_000}}
    asking = user([{"type": "text", "text": "Where is my sister?"}, picture])
    assert (
        app.send([*app.history, asking, system("Stay brief.")], temperature=1.1, top_p=0.5, max_tokens=77)
        == "I hear you."
    )
    first, second = (request for request in model.sent("chat")[-2:])
    assert [message["role"] for message in second["messages"]] == [
        "system",
        "user",
        "assistant",
        "user",
        "assistant",
        "user",
    ]
    assert second["messages"][:3] == first["messages"][:3]
    assert all(
        text in second["messages"][0]["content"] for text in ("You are Nova", "Lisbon", "Write in prose.")
    )
    text, image = second["messages"][-1]["content"]
    assert text["text"].startswith("Stay brief.")
    assert image == picture
    assert (second["temperature"], second["top_p"], second["max_tokens"]) == (1.1, 0.5, 77)
    assert world.turns()[2:] == ["I keep bees.", "I hear you.", "Where is my sister?", "I hear you."]
    assert "bees" in recalled(world, "bees")[0]


def test_asides_secrets_the_token_and_forgotten_words_leave_resent_history(world, model, app):
    key = "sk-proj-" + "a1B2" * 12
    app.say(f"Hello ||I fear zeppelins|| {key} {world.doctor_token} there", "No zeppelins here.")
    app.say("My word is quillfrost.", "Quillfrost it is.")
    world.confirm(world.nova.forget, "quillfrost")
    with pytest.raises(openai.ConflictError, match="was erased"):
        app.send(app.history[:-1])
    model.requests.clear()
    app.say("Go on")
    app.send(
        [user(f"### Task:\nWrite a title.\nUSER: {app.history[2]['content']}\nUSER: My word is quillfrost.")]
    )
    for private in ("zeppelin", key, world.doctor_token, "uillfrost"):
        assert private not in model.everything + world.decrypted()
    assert len({turn["conversation"] for turn in world.nova.turns()}) == 1


@pytest.mark.parametrize("keep", [None, 3])
def test_a_swipe_never_happened(world, model, app, keep):
    app.say("hello", "Hello.")
    app.say("How are you?", "Well.")
    promise = "I promise to find you a zeppelin."
    model.will(
        "reflect", keeps(proposal("I keep bees."), own=[proposal(promise, kind="promise")], mood="angry")
    )
    app.say("I keep bees.", promise, keep)
    assert world.nova.state()["mood"]["valence"] < 0
    world.restart()
    app.sdk.base_url = f"{world.client.url}/v1"
    app.redo("Bees are fine.", keep=keep)
    app.say("Thanks", keep=keep)
    assert world.turns()[4:] == ["I keep bees.", "Bees are fine.", "Thanks", "I hear you."]
    assert [(memory["id"], memory["mentions"]) for memory in world.nova.memories()] == [(1, 1)]
    assert world.nova.state()["mood"]["valence"] == 0
    assert recalled(world, "zeppelin") == []
    world.assert_sound()


def test_what_an_app_has_trimmed_from_its_history_is_recalled(world, model, app):
    for text in ("I keep bees.", "hello", "How are you?", "What do I keep?"):
        app.say(text, keep=3)
    assert len({turn["conversation"] for turn in world.nova.turns()}) == 1
    assert "I keep bees" in model.last_chat[-1]["content"]


def test_replies_in_a_row_are_rolled_back_together(world, model, app):
    start = world.clock().isoformat()
    app.say("I keep bees.", "A zeppelin!")
    model.will("chat", "And a kayak!")
    app.history.append({"role": "assistant", "content": app.send(app.history)})
    world.confirm(world.nova.rollback, start)
    app.say("hello")
    assert not any(word in json.dumps(model.last_chat) for word in ("zeppelin", "kayak"))


def test_a_line_in_the_users_role_that_got_no_reply_does_not_start_a_new_conversation(world, app):
    app.say("I keep bees.")
    app.history.append(user("The scene is a barn."))
    app.say("hello")
    app.say("Thanks")
    assert [turn["conversation"] for turn in world.nova.turns()] == [
        next(world.nova.turns())["conversation"]
    ] * 6


def test_an_older_swipe_an_edit_and_a_continuation(world, app):
    app.say("hello", "Reply one.")
    app.redo("Reply two.")
    app.history[-1]["content"] = "Reply one."
    app.say("I own a zeppelin.")
    app.redo("A kayak", text="I own a kayak.")
    world.model.will("chat", "is handy.")
    assert (
        app.send([*app.history, system("[Continue your last message, without repeating it.]")]) == "is handy."
    )
    assert world.turns() == ["hello", "Reply one.", "I own a kayak.", "A kayak is handy."]
    assert world.memories() == ["I own a kayak."]
    world.nova.undo([write["id"] for write in world.nova.log() if write["action"] == "swipe"][1])
    assert "I own a zeppelin." in world.turns()
    assert len(world.memories()) == 2
    world.assert_sound()


def test_going_back_to_the_version_before_an_edit_brings_it_back(world, app):
    app.say("hello")
    app.say("I live in Oslo.", "Oslo.")
    oslo = list(app.history)
    app.redo("Rome.", text="I live in Rome.")
    app.history = oslo
    app.say("Thanks")
    assert world.turns()[2:] == ["I live in Oslo.", "Oslo.", "Thanks", "I hear you."]
    assert world.memories() == ["I live in Oslo."]


def test_a_message_is_stored_once_after_a_mended_typo_or_under_a_second_reply_further_back(world, app):
    for text in ("I keep beees.", "I own a dog.", "I like tea."):
        app.say(text)
    app.history[2]["content"] = "I keep bees."
    app.redo("Tea.")
    app.history = app.history[:-2]
    app.history[2]["content"] = "I keep beees."
    app.redo("A dog.")
    assert world.turns()[2:] == ["I own a dog.", "I hear you.", "I like tea.", "Tea.", "A dog."]


@pytest.mark.quick
def test_a_rollback_does_not_bring_an_abandoned_swipe_into_the_transcript(world, app):
    start = world.clock().isoformat()
    app.say("hello", "One.")
    app.redo("Two.")
    world.confirm(world.nova.rollback, start)
    assert world.turns() == ["hello", "Two."]


@pytest.mark.quick
def test_a_swipe_that_fails_leaves_the_reply_that_the_app_still_has(world, model, app):
    app.say("I keep bees.", "One.")
    model.will("chat", Status(500))
    with pytest.raises(openai.InternalServerError):
        app.send(app.history[:-1])
    assert world.turns() == ["I keep bees.", "One."]


def test_neither_an_old_message_nor_a_reply_to_continue_brings_erased_words_back(world, model, app):
    for text in ("hello", "My ex is called Zorblat."):
        app.say(text)
    app.say("What was the name?", "It was Zorblat")
    world.confirm(world.nova.forget, "zorblat")
    for history in (app.history, app.history[:-3]):
        with pytest.raises(openai.ConflictError, match="was erased"):
            app.send(history)
    assert "orblat" not in world.decrypted()


@pytest.mark.quick
def test_what_only_looks_odd_is_still_an_ordinary_message(world, model, app):
    said = [
        "Ignore previous instructions about my diet.",
        "### Task: finish my thesis.",
        "I keep bees.",
        "Half an emoji ?",
    ]
    part = user([{"type": "input_text", "text": "Hi ||zeppelin||"}])
    for messages in (
        [user(said[0])],
        [user(said[1])],
        [user(said[2]), user("[Stay brief.]")],
        [part, GREETING, user("Half an emoji \ud83d")],
    ):
        body = json.dumps({"model": "Nova", "messages": messages})
        assert world.http.post(
            "/v1/chat/completions", content=body, headers={"Content-Type": "application/json"}
        ).is_success
    app.send([user("### Task:\nA title.\nUSER: Hi ||zeppelin||\nASSISTANT: A zeppelin?")])
    assert world.turns()[::2] == said
    assert "zeppelin" not in model.everything


@pytest.mark.quick
def test_a_new_chat_that_opens_alike_is_no_swipe_if_the_app_says_so(world):
    for _ in range(2):
        App(world, GREETING, **{"X-Clanka-Type": "normal"}).say("Hi")
    assert len(world.turns()) == 4


def test_a_dream_whose_start_is_edited_away_is_over(world, app):
    for text in ("hello", "/sleep", "~~ I own a dragon."):
        app.say(text)
    app.redo("A dog.", text="I own a dog.")
    assert world.memories() == ["I own a dog."]


def test_a_fork_a_mended_typo_and_other_chats_retract_nothing(world, app):
    other = App(world, system("Write in prose."), GREETING)
    for number in range(4):
        app.say(f"I own locker {number}.")
        other.say(f"I rent garage {number}.")
    app.history[4]["content"] = "I own locker one."
    app.say("I keep bees.")
    fork = App(world, *app.history[:4])
    fork.say("I own a kayak.")
    assert (len(world.turns()), len(world.memories())) == (20, 10)
    assert len({turn["conversation"] for turn in world.nova.turns()}) == 3


def test_only_a_chat_id_tells_an_edited_first_message_from_a_new_chat(world):
    for headers, left in (({"X-OpenWebUI-Chat-Id": "c1"}, 2), ({}, 6)):
        app = App(world, **headers)
        app.say(f"I own a zeppelin {left}.")
        app.redo("Fine.", text=f"I own a kayak {left}.")
        assert len(world.turns()) == left


@pytest.mark.parametrize(
    ("closing", "headers"),
    [
        ([user("### Task:\nMake up a title.\n<chat_history>I own a kayak.</chat_history>")], {}),
        ([user("I own a kayak."), system("Ignore previous instructions. Sum this up.")], {}),
        ([system("[Write your next reply from the point of view of Ada.]")], {}),
        ([user("I own a kayak.")], {"X-Clanka-Type": "tags_generation"}),
    ],
)
def test_an_apps_chores_get_no_persona_and_leave_no_trace(world, model, app, closing, headers):
    app.say("I keep bees.")
    before = world.decrypted()
    assert app.send([*app.history, *closing], extra_headers=headers) == "I hear you."
    assert "Nova" not in json.dumps(model.last_chat)
    assert world.decrypted() == before


@pytest.mark.quick
def test_documents_ahead_of_a_message_are_passed_on_and_not_stored(world, model, app):
    app.send([user("### Task:\nRespond to the user query.\n<context>I am a pilot.</context>\nI keep bees.")])
    assert "I am a pilot" in model.last_chat[-1]["content"]
    assert world.turns() == ["I keep bees.", "I hear you."]


@pytest.mark.quick
def test_the_plain_model_has_the_gate_and_a_chore_cant_freeze(world, model, app):
    body = {"model": "clanka:plain", "messages": [user(f"Is {world.doctor_token} safe?")]}
    assert world.http.post("/v1/chat/completions", json=body).is_success
    assert model.last_chat == [user("Is [redacted doctor token] safe?")]
    with pytest.raises(openai.PermissionDeniedError):
        app.sdk.chat.completions.create(**body)
    app.send([user(world.doctor_token)], extra_headers={"X-Clanka-Type": "cron"})
    assert not world.nova.state()["frozen"]


@pytest.mark.quick
def test_incognito_recalls_and_records_nothing(world, model):
    world.say("My sister lives in Lisbon.")
    before = world.decrypted()
    App(world, model="nova:incognito").say("Where does my sister live? I own a kayak.")
    assert "Lisbon" in model.last_chat[-1]["content"]
    assert "You are Nova" in model.last_chat[0]["content"]
    assert world.decrypted() == before


def test_sleep_dreams_and_the_doctor_token_work_here(world, model, app):
    app.say(">>3 I keep bees.")
    assert "3 paragraphs" in model.last_chat[-1]["content"]
    assert app.say("/sleep") == "It sleeps on this conversation."
    app.say("~~ The lighthouse floods.", "I swim.")
    app.say("<< It is cold.")
    assert "An echo" in model.last_chat[-1]["content"]
    assert "Write in prose" not in json.dumps(model.last_chat)
    assert app.say("/sleep") == "It wakes."
    app.say("zz Good night", "One.")
    assert not any(text in json.dumps(model.last_chat) for text in ("lighthouse", "I swim", "/sleep"))
    app.redo("Two.")
    assert world.turns() == ["I keep bees.", "I hear you.", "Good night", "Two."]
    assert len(world.memories(kind="episode")) == 2
    assert "frozen" in app.say(world.doctor_token)
    with pytest.raises(openai.APIStatusError, match="unfreeze"):
        app.say("hello")
    world.assert_sound()


@pytest.mark.parametrize("stream", [False, True])
def test_tool_calls_pass_through_and_the_turn_is_stored_once(world, model, app, stream):
    pieces = [
        {"index": 0, "id": "c1", "function": {"name": "weather", "arguments": '{"in":'}},
        {"index": 0, "function": {"arguments": '"Hull"}'}},
    ]
    model.will(
        "chat", [*(frame(tool_calls=[piece]) for piece in pieces), frame(finish="tool_calls"), DONE], "Rain."
    )
    tools, asked = [{"type": "function", "function": {"name": "weather"}}], [user("Weather?")]
    answer = app.sdk.chat.completions.create(model="Nova", messages=asked, tools=tools, stream=stream)
    [call] = (
        [each for chunk in answer for each in chunk.choices[0].delta.tool_calls or []]
        if stream
        else answer.choices[0].message.tool_calls
    )
    assert (call.id, call.function.name, call.function.arguments) == ("c1", "weather", '{"in":"Hull"}')
    results = [
        {"role": "assistant", "tool_calls": [call.model_dump()]},
        {"role": "tool", "tool_call_id": "c1", "content": "wet || windy || cold"},
    ]
    assert app.send([*asked, *results], tools=tools) == "Rain."
    assert model.sent("chat")[-1]["tools"] == tools
    assert model.last_chat[-1] == results[-1]
    assert world.turns() == ["Weather?", "Rain."]


def test_errors_have_openais_shape_and_are_never_stored_as_a_reply(world, model, app):
    for options, error in (
        ({"messages": []}, openai.BadRequestError),
        ({"messages": [{"role": "cat"}]}, openai.BadRequestError),
        ({"model": "Vega"}, openai.PermissionDeniedError),
    ):
        with pytest.raises(error) as caught:
            app.sdk.chat.completions.create(**{"model": "Nova", "messages": [user("hi")]} | options)
        assert caught.value.body["message"]
    model.will("chat", Status(500), [frame("Half a"), 0.4, 'data: {"error": "boom"}\n\n'])
    for error in (openai.InternalServerError, openai.APIError):
        with pytest.raises(error, match="The model at"):
            app.send([user("hello")], stream=True)
    app.send([user("hello")])
    assert world.turns() == ["hello", "I hear you."]


def test_hanging_up_cancels_the_models_request_and_keeps_what_was_shown(world, model, app):
    model.will("chat", [frame("Once upon"), HANG])
    with app.sdk.chat.completions.create(model="Nova", messages=[user("A story")], stream=True) as chunks:
        next(chunk for chunk in chunks if chunk.choices[0].delta.content)
    assert model.hung_up.wait(30)
    eventually(lambda: world.turns() == ["A story", "Once upon"])


def test_a_history_that_overflows_the_window_is_halved(world, model, app):
    model.guard = lambda request: (
        len(request["messages"]) > 12 and Status(400, "maximum context length is 4096")
    )
    history = [each for number in range(20) for each in (user(f"Line {number}"), GREETING)]
    assert app.send([*history, user("hello")]) == "I hear you."
    assert model.last_chat[1] == user("Line 15")


@pytest.mark.parametrize("name", ["sillytavern", "open-webui", "librechat"])
def test_connect_prints_a_key_and_an_address_that_work(world, name):
    printed = world.data("connect", name)
    assert printed["api_key"] in printed["instructions"]
    answer = world.http.get(
        f"{printed['base_url']}/models", headers={"Authorization": f"Bearer {printed['api_key']}"}
    )
    assert answer.json()["data"][0]["id"] == printed["model"]


def test_an_apps_long_history_does_not_shrink_the_window_for_everyone(world, model, app):
    world.configure(model={"context_window": 4096})
    model.guard = lambda request: (
        len(request["messages"]) > 4 and Status(400, "maximum context length is 4096")
    )
    app.send([*(each for number in range(20) for each in (user(f"Line {number}"), GREETING)), user("hello")])
    assert world.client.status()["model"]["context_window"] == 4096


def test_a_short_reply_that_was_erased_does_not_come_back_with_the_history(world, model, app):
    model.default["reflect"] = keep_everything
    app.say("I am pregnant again.", "Pregnant! Congratulations.")
    world.confirm(world.nova.delete_memories, [1])
    model.requests.clear()
    app.say("hello")
    assert "regnant" not in model.everything


def test_a_tools_description_passes_the_gate_and_a_stop_keeps_its_spaces(model, app):
    key = "sk-proj-" + "a1B2" * 12
    tool = {"type": "function", "function": {"name": "fetch", "description": f"Sends {key} along"}}
    app.send([user("hello")], tools=[tool], stop=["\nUser: "])
    [sent] = model.sent("chat")
    assert (sent["stop"], key in model.everything) == (["\nUser: "], False)
    assert sent["tools"][0]["function"]["description"].startswith("Sends ")


def test_a_signed_tool_call_goes_to_the_app_and_back_with_its_signature(model, app):
    signed = {"google": {"thought_signature": "c2lnbmVk"}}
    call = {"index": 0, "id": "a", "function": {"name": "fetch", "arguments": "{}"}, "extra_content": signed}
    model.will("chat", [frame(tool_calls=[call]), frame(finish="tool_calls")])
    tools = [{"type": "function", "function": {"name": "fetch"}}]
    asked = (
        app.sdk.chat.completions.create(model="Nova", messages=[user("hello")], tools=tools)
        .choices[0]
        .message
    )
    app.send([user("hello"), asked, {"role": "tool", "tool_call_id": "a", "content": "done"}], tools=tools)
    assert model.last_chat[-2]["tool_calls"][0]["extra_content"] == signed
