"""The Python client's types are true. The world's client also checks each answer that a test gets."""

import inspect
import json
import re
import subprocess
import sys
from typing import get_origin

import httpx
import pytest

from clanka_client import Client, shapes
from clanka_client.archive_routes import ArchiveRoutes
from clanka_client.chat_routes import ChatRoutes
from clanka_client.companion import Companion
from clanka_client.connection import Connection
from clanka_client.daemon_routes import DaemonRoutes
from clanka_client.doctor_routes import DoctorRoutes
from clanka_client.line import Line
from clanka_client.notebook_routes import Notebook
from scripts.methods import public_methods
from tests.shaped import CheckedClient, answering, declared, item_of, misfits
from tests.world import ROOT

PATHS = json.loads((ROOT / "openapi/openapi.json").read_bytes())["paths"]
OWNERS = [Connection, DaemonRoutes, Client], [DoctorRoutes, ArchiveRoutes, ChatRoutes, Companion], [Notebook]
METHODS = [method for owners in OWNERS for method in answering(*owners).values()]


def answered_by(client, answer):
    """Gives the list that its requests will be put in."""
    requests = []
    transport = httpx.MockTransport(lambda sent: requests.append(sent) or httpx.Response(200, json=answer))
    client._http = httpx.Client(base_url=client.url, transport=transport)
    return requests


@pytest.mark.parametrize("method", METHODS, ids=lambda method: method.__qualname__)
def test_a_method_declares_the_shape_of_the_route_that_it_calls(method):
    client = Client("http://mock", "token")
    requests = answered_by(client, {"items": [], "next": None})
    _, *parameters = inspect.signature(method).parameters.values()
    owners = {"DaemonRoutes": client, "Notebook": client.notebook()}
    owner = owners.get(method.__qualname__.partition(".")[0], client.companion("Nova"))
    list(method(owner, **{each.name: "1" for each in parameters if each.default is each.empty}))

    [request] = requests
    verb = request.method.lower()
    [responses] = [
        operations[verb]["responses"]
        for path, operations in PATHS.items()
        if verb in operations and re.fullmatch(re.sub(r"\{\w+\}", "(Nova|1)", path), request.url.path)
    ]
    [success] = [response for status, response in responses.items() if status.startswith("2")]
    schema = success["content"]["application/json"]["schema"]["$ref"].rpartition("/")[2]
    paged = re.fullmatch("Page_(.+)_", schema)
    assert item_of(declared(method)) is getattr(shapes, paged[1] if paged else schema)
    assert bool(get_origin(declared(method))) == bool(paged)


def test_only_the_escape_hatches_give_untyped_answers():
    untyped = [
        name
        for owner in (
            Connection,
            DaemonRoutes,
            Client,
            Companion,
            ChatRoutes,
            DoctorRoutes,
            ArchiveRoutes,
            Line,
            Notebook,
        )
        for name, method in public_methods(owner).items()
        if re.search(r"\b(Any|Answer)\b", str(declared(method)))
    ]
    assert untyped == ["call", "items"]


@pytest.mark.parametrize(
    "answer",
    [
        {"tokens": 1},
        {"tokens": 1, "findings": [], "more": 1},
        {"tokens": None, "findings": []},
        {"tokens": 1, "findings": [{"severity": "grave", "line": 1, "message": ""}]},
    ],
)
def test_the_worlds_client_notices_an_answer_that_does_not_fit(answer):
    client = CheckedClient("http://mock", "token")
    answered_by(client, answer)
    with pytest.raises(AssertionError, match=r"DaemonRoutes\.lint"):
        client.lint("")


def test_the_sockets_frames_fit_their_shapes(world):
    with world.nova.line() as line:
        line._socket.send("nonsense")
        line._socket.send('{"type": "message", "text": "Hello"}')
        frames = [json.loads(line._socket.recv(60))]
        while frames[-1]["type"] != "done":
            frames.append(json.loads(line._socket.recv(60)))
    assert {frame["type"] for frame in frames} == {"error", "delta", "done"}
    assert misfits(frames, list[shapes.ServerFrame]) == []


def test_the_shapes_and_the_errors_need_only_the_standard_library():
    source = "from clanka_client import ClankaError, shapes; print(shapes.Reply.__name__)"
    done = subprocess.run([sys.executable, "-S", "-c", source], cwd=ROOT, capture_output=True, text=True)
    assert done.stdout == "Reply\n", done.stderr


def test_help_does_not_import_httpx():
    command = [sys.executable, "-X", "importtime", "-m", "clanka_client", "--help"]
    imported = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True).stderr
    assert "click" in imported
    assert "httpx" not in imported
