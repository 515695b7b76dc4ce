"""Other people's clients, each from its own environment, against one companion."""

import json

import pytest

from tests.outsiders import by_mcp, by_openai, hermes, hermes_folder, run
from tests.scripted import DONE, Status, calls, frame, keep_everything

pytestmark = pytest.mark.clients


def asking(text, **more):
    return {"messages": [{"role": "user", "content": text}], **more}


@pytest.mark.parametrize("client", ["hermes", "mcp", "openai"])
def test_a_client_can_reach_nothing_but_loopback(client):
    # The event alone, so that nothing is sent even if the guard is missing.
    with pytest.raises(AssertionError, match="is not loopback"):
        run(client, "python", "-c", "import sys; sys.audit('socket.getaddrinfo', 'example.invalid')")


@pytest.mark.parametrize("stream", [False, True])
def test_openais_client_gets_replies_tool_calls_and_errors(world, model, stream):
    counted = 'data: {"choices": [], "usage": {"prompt_tokens": 30, "completion_tokens": 2}}\n\n'
    model.will(
        "chat",
        [frame("Hello."), frame(finish="stop"), counted, DONE],
        calls("weather", at="Hull"),
        Status(500),
    )
    options = {"stream": stream} | ({"stream_options": {"include_usage": True}} if stream else {})
    tools = [{"type": "function", "function": {"name": "weather"}}]
    reply, call, failed, malformed, unknown = by_openai(
        world,
        asking("Hi", **options),
        asking("Weather?", tools=tools, **options),
        asking("And now?", **options),
        {"messages": [{"role": "cat"}], **options},
        asking("Hi", model="Vega", **options),
    )
    assert reply == {"text": "Hello.", "calls": [], "tokens": 32}
    assert call["calls"] == [["weather", '{"at": "Hull"}']]
    assert [each["error"] for each in (failed, malformed, unknown)] == [
        "InternalServerError",
        "BadRequestError",
        "PermissionDeniedError",
    ]
    assert malformed["message"].startswith("messages.0.role: ")
    assert world.turns() == ["Hi", "Hello.", "Weather?", "And now?"]


def test_a_fact_told_through_one_door_is_recalled_through_each_of_the_others(world, model):
    model.default["reflect"] = keep_everything
    hermes_folder("nova")
    world.cli("hermes", "profile", "nova")

    def by_socket(text):
        with world.nova.line() as line:
            line.say(text, lambda _: None, conversation="socket")

    doors = {
        "heron": lambda text: world.cli("chat", stdin=text),
        "otter": lambda text: world.say(text, conversation="rest"),
        "gecko": by_socket,
        "llama": lambda text: by_openai(world, asking(text)),
        "bison": lambda text: by_mcp(world, text),
        "quail": lambda text: hermes("nova", "-z", text),
    }
    for animal, door in doors.items():
        door(f"I own a pet {animal}.")
        world.settle()
    for animal, door in doors.items():
        shown = door(f"Which pets do I own, besides the {animal}?")
        shown = shown if animal == "bison" else json.dumps(model.last_chat)
        assert [other for other in doors if f"pet {other}" not in shown] == [], animal
    world.settle()
    assert len(world.turns()) == 4 * len(doors)
    world.assert_sound()
