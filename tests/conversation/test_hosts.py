"""Hosts that call their own model: the two halves of a turn, and MCP through the official client."""

import os

import mcp
import pytest

from clanka_client.errors import ClankaError
from tests.scripted import keep_everything

pytestmark = pytest.mark.long


@pytest.mark.quick
def test_the_two_halves_go_through_the_one_pipeline(world, model):
    model.default["reflect"] = keep_everything
    begun = world.nova.begin_turn("I keep bees. ||I fear quillfrost||")
    assert [message["role"] for message in begun["messages"]] == ["system", "user"]
    assert "quillfrost" in begun["messages"][-1]["content"]
    world.nova.finish_turn(begun["turn"], "Bees, and no quillfrost.")
    world.settle()
    assert world.turns() == ["I keep bees.", "Bees, and no […]."]
    assert len(world.memories()) == 1
    assert model.sent("chat") == []
    with pytest.raises(ClankaError, match="has one already"):
        world.nova.finish_turn(begun["turn"], "Again")
    assert world.post("turns/begin", text=world.doctor_token).json()["code"] == "frozen"


def test_a_reply_that_comes_after_sleep_or_for_another_companion_does_no_harm(world):
    turn = world.nova.begin_turn("zz good night")["turn"]
    with pytest.raises(ClankaError, match="No such turn"):
        world.client.companion(world.client.create("Vega")["id"]).finish_turn(turn, "Mine")
    world.nova.sleep()
    world.nova.finish_turn(turn, "Good night.")
    world.settle()
    assert len(world.memories(kind="episode")) == 1


@pytest.mark.parametrize("said", ["I keep bees.", "Hello ||I am a pilot.||"])
def test_a_quote_that_was_not_said_is_not_kept(world, said):
    world.nova.begin_turn(said)
    assert "Not kept" in world.post("quotes", quote="I am a pilot.").json()["detail"]
    assert world.memories() == []
    assert "pilot" not in repr(list(world.nova.log()))


async def test_mcp_with_the_settings_that_connect_prints(world, model):
    world.tell("My sister lives in Lisbon.")
    [printed] = world.data("connect", "mcp")["mcpServers"].values()
    printed["env"]["HOME"] = os.environ["HOME"]
    async with mcp.Client(mcp.StdioServerParameters(**printed)) as host:

        async def call(tool, **arguments):
            result = await host.call_tool(tool, arguments)
            assert not result.is_error, result.content
            return result.structured_content

        tools = {tool.name for tool in (await host.list_tools()).tools}
        assert tools == {
            "begin_turn",
            "end_turn",
            "recall",
            "people",
            "timeline",
            "search_archive",
            "remember",
            "sleep",
        }
        assert "You are Nova" in (await host.get_prompt("persona")).messages[0].content.text
        begun = await call("begin_turn", message="I keep bees. Where does my sister live?")
        assert "Lisbon" in begun["persona"]
        assert "I keep bees" in (await call("remember", quote="I keep bees"))["result"][0]
        refused = await host.call_tool("remember", {"quote": "I am a pilot"})
        assert refused.is_error
        assert "Not kept" in refused.content[0].text
        await call("end_turn", turn=begun["turn"], reply="In Lisbon.")
        world.settle()
        world.restart()
        assert "persona" not in await call("begin_turn", message="Thanks")
        assert "Lisbon" in (await call("recall", query="my sister"))["result"][0]["text"]
        assert (await call("search_archive", query="bees"))["result"][0]["role"] == "user"
        assert [each["relation"] for each in (await call("people"))["result"]] == ["sister"]
        moved = world.nova.remember("My aunt Olga moved.", happened="2019")
        assert [each["text"] for each in (await call("people", name="aunt"))["result"]] == [moved["text"]]
        assert [each["when"] for each in (await call("timeline", until="2020"))["result"]] == ["2019"]
        world.nova.undo()
        await call("sleep")
    world.settle()
    assert [memory["mentions"] for memory in world.nova.memories()] == [1, 1]
    world.say("What do I keep?", conversation="terminal")
    assert "bees" in repr(model.last_chat)
    world.assert_sound()


@pytest.mark.quick
def test_a_hosts_note_is_held_to_the_checks_of_the_companions_own(world):
    world.nova.finish_turn(world.nova.begin_turn("My dad sailed.")["turn"], "Did he?")
    world.nova.begin_turn("He was called Raj.")
    refused = world.post("quotes", quote="He was called Raj.", note="The user's dad was called Rajiv.")
    assert refused.json()["detail"] == "Not kept. Nobody said: rajiv."
    [kept] = world.post("quotes", quote="called Raj", note="The user's dad was called Raj.").json()["items"]
    assert [each["quote"] for each in kept["evidence"]] == ["He was called Raj.", "My dad sailed."]
