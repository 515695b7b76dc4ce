"""What particular model servers refuse, and how each one fails."""

import json

import pytest

from clanka_client import ClankaError
from clankad.model import response_limits, response_parsing
from clankad.model.reasoning_filter import TAGS, ReasoningFilter
from tests.conversation.apps.test_apps import App, user
from tests.scripted import DONE, Status, frame, keeps_first, kind_of, stream

pytestmark = pytest.mark.long
BEES = keeps_first("I keep bees.")
TOOL = {"type": "function", "function": {"name": "clock", "parameters": {"type": "object"}}}


def refusal(message, status=400, **more):
    return Status(status, {"error": {"message": message, **more}})


def reasons_for(tokens):
    def guard(request):
        if request["max_tokens"] < tokens:
            return [frame(reasoning="hmm"), frame(finish="length"), DONE]
        return None

    return guard


def test_a_model_that_writes_nothing_when_told_not_to_reason_may_reason_a_little(world, model):
    model.guard = lambda request: stream("") if request.get("reasoning_effort") == "none" else None
    model.default["reflect"] = BEES
    world.say("I keep bees.")
    world.say("So I do.")
    assert world.memories() == ["I keep bees."]
    assert [each["reasoning_effort"] for each in model.sent("reflect")] == ["none", "low", "low"]


@pytest.mark.parametrize("window", [None, 8192, 32768])
def test_every_request_carries_the_owners_limit_as_far_as_the_window_allows(world, model, window):
    world.configure(model={"max_reply_tokens": 8000, "context_window": window})
    model.guard, model.default["reflect"] = reasons_for(3000), BEES
    assert all(each["ok"] for each in world.client.check_model())
    world.say("I keep bees.")
    App(world).say("So I do.")
    world.nova.sleep()
    assert world.memories(kind="fact") == ["I keep bees."]
    assert model.sent("sleep")
    for request in model.requests:
        assert request["max_tokens"] == 8000 or window == 8192
        assert request["max_tokens"] + len(json.dumps(request["messages"])) // 5 < (window or 10**6)


def test_a_reasoning_model_gets_more_room_unless_the_owner_or_the_app_set_the_limit(world, model):
    model.guard = reasons_for(1300)
    assert world.say("hello")["reply"] == world.say("again")["reply"] == "I hear you."
    assert [each["max_tokens"] for each in model.sent("chat")] == [1024, 9216, 9216]
    body = {"model": "Nova", "messages": [user("hi")], "max_tokens": 300}
    assert "in the app" in world.http.post("/v1/chat/completions", json=body).text
    world.configure(model={"max_reply_tokens": 1100})
    assert "Raise `max_reply_tokens` under [model] above 1100" in world.post("messages", text="hi").text
    world.configure(model={"max_reply_tokens": 8000, "context_window": 1400})
    assert "Give the server a larger one" in world.post("messages", text="hi").text


@pytest.mark.parametrize(("opening", "closing"), TAGS.items())
@pytest.mark.parametrize("template_opens", [False, True])
@pytest.mark.quick
def test_reasoning_is_never_shown_in_any_family_of_tags(opening, closing, template_opens):
    thinking = ReasoningFilter("hello", template_opens=template_opens)
    for character in f"{'' if template_opens else opening}\nPrivate {{}}{closing}Hello [there].":
        thinking.raw += character
        assert "Hello [there].".startswith(thinking.reply(None))
    assert thinking.reply("stop") == "Hello [there]."


@pytest.mark.quick
def test_a_draft_in_reasoning_is_not_taken_for_the_answer(world, model):
    model.will("chat", "[THINK]Private[/THINK]Hello.")
    model.will("reflect", f'<|channel>thought\nmaybe {{"user": {{"facts": []}}}} or not<channel|>{BEES}')
    world.say("I keep bees.")
    assert (world.turns()[1], world.memories()) == ("Hello.", ["I keep bees."])


@pytest.mark.parametrize(
    ("options", "answer"),
    [
        ({"tools": [TOOL], "tool_choice": "auto"}, refusal("small:latest does not support tools")),
        ({"tools": [TOOL]}, refusal("No endpoints found that support tool use.", 404)),
        ({"top_p": 0.5}, refusal("That is not supported with this model.", param="top_p")),
        ({"top_p": 0.5}, refusal("`temperature` and `top_p` cannot both be specified")),
        ({"stop": ["\n"]}, refusal("Unsupported parameter: 'stop'")),
        ({"presence_penalty": 1}, refusal("Argument not supported: presencePenalty")),
        (
            {"frequency_penalty": 1, "presence_penalty": 1},
            Status(400, [{"error": {"message": "No penalty"}}]),
        ),
    ],
)
def test_an_apps_option_that_the_server_refuses_is_left_out(world, model, options, answer):
    model.guard = lambda request: answer if options.keys() & request.keys() else None
    app = App(world)
    for _ in range(2):
        model.requests.clear()
        assert app.send([user("hello")], seed=7, **options) == "I hear you."
    [request] = model.sent("chat")
    assert (request["seed"], request["temperature"]) == (7, 0.7)


def test_one_bad_value_or_a_wrong_guess_turns_no_option_off(world, model):
    app = App(world)
    model.guard = lambda request: refusal("top_p is too large") if request.get("top_p", 0) > 1 else None
    app.send([user("hello")], top_p=5)
    model.will("chat", *[refusal("top_p? seed? No.")] * 3)
    body = {"model": "Nova", "messages": [user("hi")], "top_p": 0.5, "seed": 7}
    assert world.http.post("/v1/chat/completions", json=body).status_code == 502
    app.send([user("again")], top_p=0.5, seed=7)
    assert (model.sent("chat")[-1]["top_p"], model.sent("chat")[-1]["seed"]) == (0.5, 7)


def test_a_refused_limit_in_a_schema_costs_only_the_limits(world, model):
    complaint = refusal("response_format.json_schema: property 'maxItems' is not supported")
    model.guard = lambda request: complaint if "maxItems" in json.dumps(request) else None
    model.default["reflect"] = BEES
    world.say("I keep bees.")
    world.nova.sleep()
    assert world.memories(kind="fact") == ["I keep bees."]
    assert all("response_format" in each for each in model.requests[1:])


def test_one_schema_that_is_refused_leaves_the_others_on(world, model):
    complaint = refusal("The grammar is too complex")
    model.guard = lambda request: (
        complaint if "response_format" in request and kind_of(request) == "reflect" else None
    )
    world.say("I keep bees.")
    world.nova.sleep()
    assert ["response_format" in each for each in model.sent("reflect")] == [True, False]
    assert model.sent("sleep")


@pytest.mark.parametrize(
    ("listed", "name"),
    [("models/flash", "flash"), ("maker/big", "maker/big:nitro"), ("small:latest", "small")],
)
def test_a_model_is_known_by_any_of_its_names(world, model, listed, name):
    model.pages["/v1/models"] = {"data": [{"id": listed, "context_length": 9000}]}
    assert world.client.use_model(model.url, name)["model"] == name
    world.say("hello")
    assert world.client.status()["model"]["context_window"] == 9000


def test_an_unlisted_model_can_be_forced(world, model):
    assert "--force" in world.cli("model", "use", model.url, "--model", "scripted:70b", status=1).stderr
    assert (
        world.data("model", "use", model.url, "--model", "scripted:70b", "--force")["model"] == "scripted:70b"
    )


@pytest.mark.quick
def test_a_list_of_models_that_wants_the_key_in_another_header(world, model):
    model.wanted_headers = {"x-api-key": "open-sesame", "anthropic-version": "2023-06-01"}
    assert world.client.use_model(model.url, api_key="open-sesame")["models"] == ["scripted"]
    with pytest.raises(ClankaError, match="401"):
        world.client.use_model(model.url, api_key="wrong")


@pytest.mark.parametrize("ids", [("a", "b"), ("", "")])
@pytest.mark.quick
def test_parallel_tool_calls_that_share_an_index_stay_apart(ids):
    calls = [
        {"index": 0, "id": each, "function": {"name": "f", "arguments": f'{{"n": {n}}}'}}
        for n, each in enumerate(ids)
    ]
    joined = response_parsing.assemble_tool_calls(
        [
            piece
            for call in calls
            for piece in response_parsing.parse_event_line(frame(tool_calls=[call])).tool_calls
        ]
    )
    assert [each["function"] for each in joined] == [each["function"] for each in calls]
    assert len({each["id"] for each in joined}) == 2


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (Status(400, [{"error": {"message": "API key expired"}}]), "400: API key expired."),
        (['data: [{"error": {"message": "Overloaded"}}]\n\n'], "failed: Overloaded."),
        (["data: " + "x" * (response_limits.MAX_BODY_LENGTH + 100_000)], "far more than any answer"),
        (
            [frame(tool_calls=[{"index": 0, "function": {"arguments": "x" * 100_000}}])] * 10,
            "far past its limit",
        ),
    ],
    ids=range(4),
)
def test_an_odd_or_endless_answer_is_a_clear_error(world, model, answer, cause):
    model.will("chat", answer)
    assert cause in world.post("messages", text="hello").json()["detail"]


def test_an_endless_error_is_not_read_to_its_end(world, model):
    model.will("chat", Status(500, "x" * 100_000_000))
    assert "answered 500" in world.post("messages", text="hello").json()["detail"]
    assert model.hung_up.wait(30)


def test_a_long_reply_in_tiny_frames_is_shown_in_few_steps(world, model):
    model.will("chat", stream(*"ab" * 5000))
    shown = []
    with world.nova.line() as line:
        assert line.say("hello", shown.append)["reply"] == shown[-1] == "ab" * 5000
    assert len(shown) < 1500


def test_model_check_sends_what_remembering_sends(world, model):
    world.say("I keep bees.")
    [real] = model.sent("reflect")
    model.guard = lambda request: Status(200, {"choices": 7}) if kind_of(request) == "reflect" else None
    assert [each["name"] for each in world.client.check_model() if not each["ok"]] == ["structured_output"]
    checked = model.sent("reflect")[-1]
    assert all(
        checked[option] == real[option] for option in ("reasoning_effort", "temperature", "max_tokens")
    )
    assert checked["messages"][-1]["content"][:2000] == real["messages"][-1]["content"][:2000]


def test_a_reflection_extends_the_chats_prompt_and_only_it_has_the_guide(world, model):
    world.say("I keep bees.")
    world.say("And a cat.")
    first, (system, *said, _) = model.sent("reflect")[0]["messages"], model.last_chat
    assert first[:-1] == [system, *said]
    assert "Taking notes" in first[-1]["content"]
    assert "Taking notes" not in json.dumps(model.sent("chat"))


def test_a_model_that_says_it_is_still_reading_does_not_time_out(world, model):
    world.configure(model={"timeout": 3})
    model.will("chat", [*['data: {"choices": [], "prompt_progress": {}}\n\n', 0.2] * 20, *stream("Hi")])
    assert world.say("hello")["reply"] == "Hi"


def test_a_tool_call_that_the_server_could_not_parse_does_not_turn_tools_off(world, model):
    model.will("chat", refusal("error parsing tool call", 500))
    world.http.post("/v1/chat/completions", json={"model": "Nova", "messages": [user("hi")], "tools": [TOOL]})
    App(world).send([user("again")], tools=[TOOL])
    assert all("tools" in each for each in model.sent("chat"))
