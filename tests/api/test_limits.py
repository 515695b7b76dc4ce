"""Input past a stated limit is refused before it is read, and the daemon goes on."""

import json
import socket
from contextlib import ExitStack

import httpx
import pytest
from websockets.exceptions import ConnectionClosedError

from clanka_client import ClankaError
from tests.scripted import HANG, frame
from tests.world import eventually

pytestmark = pytest.mark.long


def begun(world, path, length):
    """A request whose body never comes."""
    url = httpx.URL(world.client.url)
    connection = socket.create_connection((url.host, url.port), timeout=60)
    head = {"Host": url.host, "Content-Type": "application/json", "Content-Length": length}
    lines = [f"POST /v1/{path} HTTP/1.1", *(f"{k}: {v}" for k, v in (head | world.client.headers).items())]
    connection.sendall("\r\n".join([*lines, "", ""]).encode())
    return connection


@pytest.mark.parametrize(
    ("path", "limit"), [("companions/Nova/messages", 2_000_000), ("chat/completions", 32_000_000)]
)
@pytest.mark.quick
def test_a_body_that_states_too_great_a_length_is_refused_unsent(world, path, limit):
    with begun(world, path, limit + 1) as connection:
        assert connection.recv(12) == b"HTTP/1.1 413"


@pytest.mark.quick
def test_a_body_that_states_no_length_is_refused_once_it_is_past_the_limit(world):
    response = world.http.post("/v1/companions/Nova/messages", content=(b" " * 100_000 for _ in range(21)))
    assert (response.status_code, response.json()["code"]) == (413, "too_large")


@pytest.mark.quick
def test_a_frame_past_the_limit_closes_the_socket_and_a_long_message_does_not(world):
    with world.nova.line() as line:
        with pytest.raises(ClankaError, match="at most 100000 characters"):
            line.say("x" * 100_001, print)
        with pytest.raises(ConnectionClosedError) as closed:
            line._socket.send("x" * 2_000_001)
            line._socket.recv(60)
    assert closed.value.rcvd is None or closed.value.rcvd.code == 1009  # A reset may overtake the code.
    assert world.turns() == []


def test_the_seventeenth_waiting_message_is_turned_away(world, model):
    model.will("chat", [frame("Well"), HANG])
    with world.nova.line() as line:
        line._socket.send('{"type": "message", "text": "first"}')
        model.hanging.wait(60)
        for number in range(17):
            line._socket.send(json.dumps({"type": "message", "text": f"message {number}"}))
        errors = (each for each in map(json.loads, line._socket) if each["type"] == "error")
        assert next(errors)["code"] == "busy"
    eventually(lambda: "message 15" in world.turns())
    assert "message 16" not in world.turns()


def test_a_crowd_of_sockets_is_turned_away_and_leaves_requests_alone(world):
    with ExitStack() as held:
        for _ in range(64):
            held.enter_context(world.nova.line())
        with pytest.raises(ClankaError, match="64 such connections"):
            world.nova.line()
        assert world.say("hello")["reply"]


def test_a_crowd_of_requests_is_turned_away_until_it_thins_and_holds_up_no_other_caller(world):
    def status():
        return world.http.get("/v1/health").status_code

    with ExitStack() as held:
        for _ in range(128):
            held.enter_context(begun(world, "companions/Nova/messages", 10))
        eventually(lambda: status() == 429)
        assert httpx.get(f"{world.client.url}/v1/health", trust_env=False).status_code == 200
    eventually(lambda: status() == 200)
