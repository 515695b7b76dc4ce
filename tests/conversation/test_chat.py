import asyncio
import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from websockets.asyncio.client import connect

from tests.scripted import DONE, HANG, Status, frame, keep_everything, stream
from tests.world import eventually


@pytest.fixture
async def socket(world):
    url = world.client.url.replace("http", "ws") + "/v1/companions/Nova/chat"
    async with connect(url, additional_headers=world.client.headers, proxy=None) as socket:
        yield socket


async def receive(socket):
    return json.loads(await asyncio.wait_for(socket.recv(), 30))


async def exchange(socket, text):
    await socket.send(json.dumps({"type": "message", "text": text}))
    frames = [await receive(socket)]
    while frames[-1]["type"] not in ("done", "error"):
        frames.append(await receive(socket))
    return frames


async def test_a_reply_streams_and_is_stored_with_its_job_before_done(world, model, socket):
    go_on = threading.Event()
    model.will("chat", [frame("Good "), go_on, frame("evening."), frame(finish="stop"), DONE])
    model.default["reflect"] = [HANG]
    await socket.send('{"type": "message", "text": "I keep bees."}')
    assert await receive(socket) == {"type": "delta", "text": "Good"}
    assert world.turns() == ["I keep bees."]
    go_on.set()
    assert await receive(socket) == {"type": "delta", "text": " evening."}
    assert (await receive(socket))["type"] == "done"
    assert world.turns() == ["I keep bees.", "Good evening."]
    assert world.nova.state()["pending_jobs"] == 1


async def test_hanging_up_cancels_the_models_request_and_keeps_what_was_shown(world, model, socket):
    model.will("chat", [frame("Once upon"), HANG])
    await socket.send('{"type": "message", "text": "a story"}')
    await receive(socket)
    await socket.close()
    assert await asyncio.to_thread(model.hung_up.wait, 30)
    eventually(lambda: world.turns() == ["a story", "Once upon"])
    assert [turn["stopped"] for turn in world.nova.turns()] == [False, True]


async def test_stop_ends_only_the_reply_under_way(model, socket):
    model.will("chat", [frame("Once upon"), HANG], "Second.")
    for text in ("a story", "and then"):
        await socket.send(json.dumps({"type": "message", "text": text}))
    await receive(socket)
    await socket.send('{"type": "stop"}')
    assert (await receive(socket))["stopped"]
    while (last := await receive(socket))["type"] == "delta":
        pass
    assert (last["reply"], last["stopped"]) == ("Second.", False)


async def test_a_bad_frame_gets_an_error_and_the_socket_stays_open(socket):
    for bad in (
        "{",
        "[]",
        b"\xff",
        '{"type": "dance"}',
        '{"type": "message"}',
        '{"type": "message", "text": " "}',
    ):
        await socket.send(bad)
        assert (await receive(socket))["code"] == "bad_input"
    await socket.send('{"type": "stop"}')
    assert (await exchange(socket, "hello"))[-1]["reply"] == "I hear you."


async def test_reasoning_that_is_only_closed_is_taken_back_once_and_then_never_shown(world, model, socket):
    slowly = [frame("The user greets me."), 0.6, frame("</think>Hello."), frame(finish="stop")]
    model.will("chat", slowly, slowly)
    assert [each["type"] for each in await exchange(socket, "hi")][-3:] == ["reset", "delta", "done"]
    assert [each.get("text") for each in await exchange(socket, "hi")] == ["Hello.", None]
    assert world.turns() == ["hi", "Hello."] * 2


def test_an_aside_reaches_the_model_once_and_is_never_kept(world, model):
    model.default["reflect"] = keep_everything
    model.will("chat", "Nice bees. I know nothing of a zeppelin for Marguerite!")
    reply = world.say("I keep bees. ||I bought a zeppelin\nfor Marguerite|| They swarm. ||it cost 9000||")
    sent = model.last_chat[-1]["content"]
    assert "out of your earshot" in sent
    assert "zeppelin\nfor Marguerite" in sent
    assert "9000" in sent
    assert "zeppelin" in reply["reply"]
    world.say("And you?")
    world.nova.sleep()
    assert world.turns()[:2] == ["I keep bees. They swarm.", "Nice bees. I know nothing of […]!"]
    later = json.dumps(model.requests[1:]) + world.decrypted()
    assert not any(word in later.lower() for word in ("zeppelin", "marguerit", "cost"))


def test_a_message_that_is_all_aside_is_answered_and_stores_no_words(world, model):
    world.say("||psst, zeppelin||")
    world.say("hello")
    assert world.turns()[0] == ""
    assert all(message["content"] for message in model.last_chat)
    assert world.nova.sleep()["episode"]


def test_a_length_marker_asks_for_paragraphs_and_is_not_stored(world, model):
    world.say(">>8 Tell me about the sea")
    assert "about 8 paragraphs" in model.last_chat[-1]["content"]
    assert model.sent("chat")[-1]["max_tokens"] == 1600
    assert world.turns()[0] == "Tell me about the sea"


@pytest.mark.long
def test_secrets_and_the_doctor_token_reach_neither_storage_nor_a_model(world, model):
    key, token = "sk-" + "a1B2" * 8, world.doctor_token
    world.edit_soul("## Values", f"Never say {token}.\n\n## Values")
    model.default["reflect"] = keep_everything
    model.will("chat", f"Try ghp_{'x9Y8' * 9}")
    reply = world.say(f"My password is hunter2, my key is {key} and I type `{token}`. ||pin: 48213||")
    note = world.nova.remember(f"I use {key} and {token}")
    world.nova.sleep()
    assert reply["notices"] == [
        "Redacted before anything was stored or sent: password, API key, doctor token."
    ]
    assert note["notices"]
    assert not world.nova.state()["frozen"]
    for secret in ("hunter2", key, token, "pin: 48213", "x9Y8"):
        assert secret not in model.everything
        assert secret not in world.decrypted().replace(f"Never say {token}", "")


def test_the_user_is_told_of_a_redaction_even_when_the_model_is_down(world, model):
    model.stop()
    assert "password" in world.post("messages", text="my password is hunter2").json()["notices"][0]


def test_a_freeze_refuses_every_write_survives_a_restart_and_allows_reading(world, model):
    world.nova.remember("I play the oboe")
    world.say("hello")
    world.nova.freeze()
    world.restart()
    for route, body in (("messages", {"text": "hi"}), ("memories", {"text": "I sing"}), ("sleep", {})):
        assert world.post(route, **body).status_code == 423
    assert len(world.turns()) == 3
    assert world.nova.recall("oboe")


def test_a_freeze_stops_a_reflection_that_is_under_way(world, model):
    go_on = threading.Event()
    model.will("reflect", lambda request: [go_on, *stream(keep_everything(request))])
    world.post("messages", text="I keep bees.")
    eventually(lambda: model.sent("reflect"))
    world.nova.freeze()
    go_on.set()
    world.restart()
    assert (world.memories(), world.nova.state()["pending_jobs"]) == ([], 1)
    model.default["reflect"] = keep_everything
    world.nova.unfreeze()
    eventually(world.memories)


def test_chats_are_separate_conversations_and_sleep_ends_only_one(world, model):
    assert world.say("about work", conversation="work")["conversation"] == "work"
    first = world.say("about home")["conversation"]
    assert "about work" not in json.dumps(model.last_chat[:-1])
    world.nova.sleep()
    assert world.nova.state()["open_conversations"] == ["work"]
    second = world.say("hello", conversation=first)["conversation"]
    assert second != first
    assert world.say("hello")["conversation"] == second


def test_messages_sent_at_once_are_answered_one_at_a_time(world, model):
    model.default["chat"] = lambda request: "re " + request["messages"][-1]["content"].split()[-1]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(world.nova.say, [f"m{number}" for number in range(8)]))
    turns = world.turns()
    assert len(turns) == 16
    assert [f"re {message}" for message in turns[::2]] == turns[1::2]


def test_companions_never_see_each_others_memory(world, model):
    world.nova.remember("My locker word is quillfrost")
    vega = world.client.companion(world.client.create("Vega")["id"])
    vega.say("What is my locker word?")
    assert "quillfrost" not in model.everything
    assert vega.recall("quillfrost") == []


def test_a_message_that_is_tried_again_after_a_failure_is_stored_once(world, model):
    model.will("chat", Status(400))
    assert world.post("messages", text="I keep bees.").status_code == 502
    world.clock.advance(minutes=25)
    world.say("I keep bees.")
    assert "21:30" in model.last_chat[-1]["content"]
    world.say("I keep bees.")
    assert world.turns() == ["I keep bees.", "I hear you."] * 2
    assert (
        world.nova.begin_turn("Advice? ||one||")["turn"] != world.nova.begin_turn("Advice? ||two||")["turn"]
    )


def test_a_credential_is_refused_as_the_name_of_a_chat(world):
    key = "sk-proj-" + "a1B2" * 12
    assert world.post("messages", text="hello", conversation=key).status_code == 422
    assert key not in world.decrypted()
