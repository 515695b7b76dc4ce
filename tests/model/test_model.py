"""Servers as they really behave."""

import pytest

from tests.scripted import DONE, HANG, Status, frame, keeps, keeps_first, kind_of, proposal, stream, usage

STOP = frame(finish="stop")
BEES = keeps_first("I keep bees.")


@pytest.mark.parametrize(
    ("answer", "reply"),
    [
        ([": PROCESSING\n\n", frame(), ":\n\n", frame("Hi"), frame(""), STOP, usage(9), DONE], "Hi"),
        ([frame("Hi").replace("\n", "\r\n").replace("data: ", "data:"), STOP.strip()], "Hi"),
        (['data: {"choices": [{"delta": {"content": "a\u2028b"}}]}\n\n', STOP], "a\u2028b"),
        (stream("\ud83d", "\udc1d"), "🐝"),
        (Status(200, {"choices": [{"message": {"content": "Hi"}, "finish_reason": "stop"}]}), "Hi"),
        ([frame(reasoning="hmm"), frame(reasoning_content="hmm"), *stream("Hi")], "Hi"),
        (
            stream([{"type": "thinking", "thinking": [{"text": "hmm"}]}], [{"type": "text", "text": "Hi"}]),
            "Hi",
        ),
        (stream("\n<th", "ink>hmm</thi", "nk>\n\nHi"), "Hi"),
        (stream("hmm", "</think>", "Hi"), "Hi"),
        (stream("Hi <think>hmm"), "Hi"),
        (stream("1 <", " 2 <th"), "1 < 2 <th"),
    ],
)
def test_every_dialect_gives_the_reply_and_only_the_reply(world, model, answer, reply):
    model.will("chat", answer)
    shown = []
    with world.nova.line() as line:
        assert line.say("hello", shown.append)["reply"] == reply
    assert all(reply.startswith(text) for text in shown)
    assert world.turns() == ["hello", reply]


@pytest.mark.parametrize("reply", ["<think> is a fine name.", "I like <think> too."])
def test_a_band_called_think_is_not_reasoning(world, model, reply):
    model.will("chat", reply)
    model.will("reflect", keeps(proposal("My band is called <think>.")))
    world.say("My band is called <think>.")
    assert world.turns() == ["My band is called <think>.", reply]
    assert world.memories() == ["My band is called <think>."]


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ([frame("Hal"), 'data: {"error": {"message": "GPU melted"}}\n\n'], "GPU melted"),
        (['data: {"object": "error", "message": "GPU melted"}\n\n'], "GPU melted"),
        (['error: {"message": "GPU melted"}\n\n', DONE], "GPU melted"),
        (Status(200, {"error": "GPU melted"}), "GPU melted"),
        ([frame("Hal"), frame("")], "broke off"),
        (["data: <<<rubbish\n\n"], "not a chat completion"),
        (['data: {"choices": 7}\n\n'], "not a chat completion"),
        (Status(200, "<html>Welcome</html>", {"Content-Type": "text/html"}), "not a chat completion"),
        (stream(" "), "empty"),
        (Status(401, {"error": {"message": "bad key"}}), "--ask-key"),
        (Status(404, {"error": {"message": "model not found"}}), "model not found"),
    ],
)
def test_a_failure_names_its_cause_keeps_the_message_and_is_never_a_reply(world, model, answer, cause):
    model.will("chat", answer)
    response = world.post("messages", text="hello")
    assert response.status_code == 502
    assert cause in response.json()["detail"]
    assert world.turns() == ["hello"]


def test_a_model_that_is_down_is_named(world, model):
    model.stop()
    assert f"Can't reach the model at {model.url}" in world.cli("chat", stdin="hello\n", status=1).stderr
    assert world.turns() == ["hello"]


@pytest.mark.parametrize("answer", [[HANG], [frame("Hal"), HANG], [":\n\n", 0.1] * 600])
@pytest.mark.long
def test_a_silent_model_times_out(world, model, answer):
    world.configure(model={"timeout": 3})  # On a busy machine, less can pass before the request is even sent.
    model.will("chat", answer)
    assert "timed out" in world.post("messages", text="hello").json()["detail"]
    assert model.hung_up.wait(30)


@pytest.mark.parametrize(
    ("answer", "calls"),
    [
        (Status(503, "busy", {"Retry-After": "0"}), 3),
        (Status(429, "slow down", {"retry-after-ms": "1"}), 3),
        (Status(408, "late", {"Retry-After": "Wed, 21 Oct 2015 07:28:00 GMT"}), 3),
        (Status(429, {"error": {"code": "insufficient_quota"}}), 1),
        (Status(500, {"error": {"message": "System message must be at the beginning"}}), 1),
        (Status(400), 1),
        ([frame("Hal"), 'data: {"error": "lost"}\n\n'], 1),
    ],
)
def test_only_passing_failures_are_retried_and_only_so_often(world, model, answer, calls):
    world.configure(model={"retries": 2})
    model.default["chat"] = answer
    assert world.post("messages", text="hello").status_code == 502
    assert len(model.requests) == calls


@pytest.mark.parametrize(
    ("option", "complaint"),
    [
        ("max_tokens", "Use 'max_completion_tokens' instead"),
        ("response_format", "response_format is not supported"),
        ("temperature", "Unsupported value: 'temperature'"),
        ("stream_options", "Unknown field stream_options"),
        ("reasoning_effort", "Unrecognized argument reasoning_effort"),
    ],
)
def test_an_option_that_the_server_refuses_is_tried_once(world, model, option, complaint):
    model.guard = lambda request: (
        Status(400, {"error": {"message": complaint}}) if option in request else None
    )
    model.default["reflect"] = BEES
    world.say("I keep bees.")
    world.say("I keep bees.")
    tried = [kind_of(request) for request in model.requests if option in request]
    assert len(tried) == (len(set(tried)) if option == "response_format" else 1)  # Each schema has its try.
    assert {"max_tokens", "max_completion_tokens"} & set(model.requests[-1])
    assert len(world.memories()) == 1


def test_a_template_without_a_system_role_still_gets_the_persona(world, model):
    refusal = Status(500, {"error": {"message": "System role not supported"}})
    model.guard = lambda request: refusal if request["messages"][0]["role"] == "system" else None
    world.say("hello")
    assert [message["role"] for message in model.last_chat] == ["user"]
    assert "You are Nova" in model.last_chat[0]["content"]


@pytest.mark.parametrize(
    "answer",
    [
        BEES,
        f"```json\n{BEES}\n```",
        f"Sure: {BEES} Anything {{else}}?",
        f'<think>{{"memories": []}}?</think>{BEES}',
        [frame(reasoning_content=BEES), STOP],
    ],
)
def test_wrapped_json_gives_the_same_result_in_one_call(world, model, answer):
    model.will("reflect", answer)
    world.say("I keep bees.")
    assert world.memories() == ["I keep bees."]
    assert len(model.sent("reflect")) == 1


@pytest.mark.long
def test_model_use_lists_writes_the_settings_and_saves_the_key_for_that_server_only(world, model):
    world.configure(model=None)
    world.home.config.write_text("# mine\n" + world.home.config.read_text())
    model.pages["/v1/models"] = {"data": [{"id": "nomic-embed"}, {"id": "small"}, {"id": "large"}]}
    done = world.cli("model", "use", model.url.removesuffix("/v1"), "--ask-key", stdin="open-sesame\n")
    assert done.stdout == "  nomic-embed\n* small\n  large\n"
    assert (
        "It has: nomic-embed, small, large"
        in world.cli("model", "use", model.url, "--model", "x", status=1).stderr
    )
    assert world.data("model", "use", model.url, "--model", "large")["model"] == "large"
    settings = world.home.config.read_text()
    assert settings.startswith("# mine")
    assert "open-sesame" not in settings
    world.restart()
    model.will("chat", Status(401, {"error": "open-sesame has expired"}))
    assert "open-sesame" not in world.post("messages", text="hello").text
    assert (model.requests[-1]["model"], model.authorizations[-1]) == ("large", "Bearer open-sesame")
    world.client.use_model(model.url.replace("127.0.0.1", "localhost"))
    world.say("hello")
    assert model.authorizations[-1] is None


def test_the_key_may_come_from_a_variable(world, model, monkeypatch):
    monkeypatch.setenv("MY_MODEL_KEY", "from-the-shell")
    world.configure(model={"api_key_env": "MY_MODEL_KEY"})
    world.say("hello")
    assert set(model.authorizations) == {"Bearer from-the-shell"}


def test_a_server_that_is_down_or_misspelt_changes_no_setting(world, model):
    before = world.home.config.read_text()
    model.stop()
    assert "Can't reach" in world.cli("model", "use", model.url, status=1).stderr
    assert "ollama, lmstudio, llamacpp" in world.cli("model", "use", "olama", status=1).stderr
    assert world.home.config.read_text() == before


def test_model_check_says_what_will_and_will_not_do(world, model):
    assert [check["ok"] for check in world.data("model", "check")["items"]] == [True] * 4
    world.configure(model={"context_window": 2048})
    model.default["reflect"] = "No JSON."
    assert [check["ok"] for check in world.data("model", "check", status=1)["items"]] == [
        True,
        False,
        False,
        True,
    ]
