"""`clanka status` says where a reply's time goes."""

import threading

from tests.scripted import stream
from tests.world import eventually


def test_a_wait_for_the_model_is_counted_as_the_models(world, model):
    assert set(world.nova.state()["reply_times"].values()) == {None}
    assert "where a reply's time goes" not in world.cli("status").stdout
    release = threading.Event()
    model.will("chat", [release, *stream("Hello.")])
    saying = threading.Thread(target=world.say, args=["Hi."])
    saying.start()
    eventually(lambda: model.sent("chat"))
    waiting = world.nova.state()["reply_times"]
    assert [name for name, taken in waiting.items() if taken is not None] == ["storing_message", "recalling"]
    release.set()
    saying.join()
    times = world.nova.state()["reply_times"]
    assert None not in times.values()
    assert times["recalling"] == waiting["recalling"]
    assert "the model gets to its first word" in world.cli("status").stdout


def test_a_chat_apps_replies_are_timed_too(world):
    body = {"model": "Nova", "messages": [{"role": "user", "content": "Hi."}]}
    world.http.post("/v1/chat/completions", json=body).raise_for_status()
    assert None not in world.nova.state()["reply_times"].values()
