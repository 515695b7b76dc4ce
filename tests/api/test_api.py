"""Closed by default, and clear about what is wrong."""

import re
import socket
from typing import get_args

import httpx
import psutil
import pytest
from fastapi import APIRouter
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from clankad.api import doctor
from clankad.api.application import build_app
from clankad.api.openapi_spec import openapi
from clankad.api.tokens import Scope
from tests.test_docs import page

OPERATIONS = [
    (
        method,
        path.replace("{id}", "Nova").replace("{turn}", "1").replace("{model}", "Nova"),
        path,
    )
    for path, methods in openapi()["paths"].items()
    for method, operation in methods.items()
    if (method, path) not in (("get", "/v1/health"), ("post", "/v1/session"))
]


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def issue(world, scopes, companion=None):
    return world.client.call("POST", "/tokens", {"scopes": scopes, "companion": companion})


def handshake(world, headers, host=None):
    port = httpx.URL(world.client.url).port
    url = f"ws://{host or '127.0.0.1'}:{port}/v1/companions/Nova/chat"
    try:
        with connect(url, sock=socket.create_connection(("127.0.0.1", port)), additional_headers=headers):
            return 101
    except InvalidStatus as refusal:
        return refusal.response.status_code


@pytest.mark.long
def test_every_route_but_health_and_sign_in_refuses_a_missing_or_wrong_token(world):
    with httpx.Client(base_url=world.client.url, trust_env=False) as stranger:
        assert stranger.get("/v1/health").status_code == 200
        for headers in ({}, bearer("clk_wrong"), {"Authorization": "Bearer é".encode()}):
            for method, path, _ in OPERATIONS:
                assert stranger.request(method, path, headers=headers).status_code == 401, path
    assert handshake(world, {}) == 401
    assert handshake(world, world.client.headers) == 101


def scopes_in_the_manual():
    """Not from the spec, which would follow a wrong declaration."""
    found = {}
    for row in re.findall(r"^\| (`[A-Z]+ .*?) \|(?: ([a-z ;]+) \|)? ", page("api.md"), re.MULTILINE):
        routes, scopes = re.findall(r"`(\w+) (\S+)`", row[0]), (row[1] or "admin").split("; ")
        for (method, path), scope in zip(routes, scopes * len(routes), strict=False):
            found[method.lower(), re.sub("^C", "/v1/companions/{id}", path)] = [
                set(each.split(" and ")) for each in scope.split(" or ")
            ]
    return found


@pytest.mark.parametrize("scope", get_args(Scope))
def test_every_route_admits_exactly_the_scopes_that_the_manual_names(world, scope):
    headers, manual = bearer(issue(world, [scope])["token"]), scopes_in_the_manual()
    for method, path, template in OPERATIONS:
        # The scope is checked first, and then the odd parameter keeps the route from doing anything.
        status = world.http.request(method, path, headers=headers, params={"odd": 1}).status_code
        admitted = {scope} in manual[method, template] and (scope, path) != ("create", "/v1/models/Nova")
        expected = 200 if path.startswith("/v1/models") else 400 if "completions" in path else 422
        assert status == (expected if admitted else 403), (method, path)
    assert handshake(world, headers) == (101 if scope == "chat" else 403)


def test_a_misspelt_parameter_is_refused_before_anything_is_done(world):
    record = b'{"conversation": "c", "role": "user", "text": "Hello"}'
    response = world.http.post("/v1/companions/Nova/archive/import?dryrun=true", content=record)
    assert (response.status_code, list(world.nova.batches())) == (422, [])
    assert "dry_run" in response.json()["detail"]


def test_a_token_for_one_companion_reaches_no_other_and_can_be_revoked(world):
    world.client.create("Vega")
    issued = issue(world, ["chat", "read"], "vega")
    headers = bearer(issued["token"])
    assert issued["token"] not in (world.home.keys / "tokens.json").read_text()
    world.restart()
    assert [each["name"] for each in world.http.get("/v1/companions", headers=headers).json()["items"]] == [
        "Vega"
    ]
    for name, status in (("Vega", 200), ("Nova", 403), ("Nobody", 403)):
        assert world.http.get(f"/v1/companions/{name}/turns", headers=headers).status_code == status
    assert handshake(world, headers) == 403
    world.client.call("DELETE", f"/tokens/{issued['id']}")
    assert world.http.get("/v1/companions/Vega", headers=headers).status_code == 401


def test_a_foreign_host_or_origin_is_refused_even_with_the_token(world):
    for origin in ("https://evil.example", "null", "http://127.0.0.1:1", f"{world.client.url}.evil.example"):
        assert world.http.get("/v1/companions", headers={"Origin": origin}).status_code == 403
        assert handshake(world, world.client.headers | {"Origin": origin}) == 403
    for host in ("evil.example", "localhost.evil.example"):
        assert world.http.get("/v1/health", headers={"Host": host}).status_code == 403
        assert handshake(world, world.client.headers, host) == 403
    assert world.http.get("/v1/companions", headers={"Origin": world.client.url}).status_code == 200


def test_the_daemon_listens_on_loopback_only(world):
    port = httpx.URL(world.client.url).port
    listening = [each.laddr for each in psutil.Process().net_connections() if each.status == "LISTEN"]
    assert [address.ip for address in listening if address.port == port] == ["127.0.0.1"]


@pytest.mark.parametrize("kind", ["get", "websocket"])
def test_a_route_without_a_scope_stops_the_app_from_starting(monkeypatch, kind):
    async def leak(): ...

    monkeypatch.setattr(doctor, "router", APIRouter())
    getattr(doctor.router, kind)("/leak")(leak)
    with pytest.raises(RuntimeError, match="/leak declares no scope"):
        build_app()


def test_no_answer_holds_a_key(world):
    world.say("hello")
    answers = {path: world.http.get(path).text for method, path, _ in OPERATIONS if method == "get"}

    def holding(secret):
        return [path.partition("Nova/")[2] for path, text in answers.items() if secret in text]

    assert "turns" in holding("hello")
    assert (
        holding(world.key_file.read_text().strip())
        == holding(world.home.owner_token.read_text().strip())
        == []
    )
    assert holding(world.doctor_token) == ["soul/file"]


@pytest.mark.parametrize(
    ("path", "body", "status", "detail"),
    [
        ("Nova/messages", b'{"text": "quillfrost', 422, "valid JSON"),
        ("Nova/messages", b'{"text": ["quillfrost"]}', 422, "text: Input should be a valid string"),
        ("Nova/messages", b'{"text": "quillfrost", "conversaton": "a"}', 422, "conversaton"),
        ("Nova/messages", b'{"text": "quillfrost \\ud800"}', 422, "text"),
        ("Nova/messages", b'{"text": "quillfrost \xff"}', 422, "UTF-8"),
        ("Nova/messages", b'{"text": "  "}', 422, "empty"),
        ("Nova/messages", b'{"text": "' + b"quillfrost" * 10_001 + b'"}', 422, "at most 100000 characters"),
        ("Nova/messages", b" " * 2_000_001, 413, "at most 2,000,000 bytes"),
        ("Nova/recall/evaluate", b'{"cases": "a = ' + b"[" * 5000 + b'"}', 422, "nested too deeply"),
        ("Nobody/messages", b'{"text": "quillfrost"}', 404, "clanka list"),
        ("Nova/nothing", b"{}", 404, "no such route"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_input_gets_a_problem_document_and_stores_nothing(world, path, body, status, detail):
    response = world.http.post(
        f"/v1/companions/{path}", content=body, headers={"Content-Type": "application/json"}
    )
    assert (response.status_code, response.headers["content-type"]) == (status, "application/problem+json")
    assert detail in response.json()["detail"]
    assert "quillfrost" not in response.text
    assert world.turns() == []


def test_lists_are_paged_without_gaps(world):
    for number in range(5):
        world.nova.remember(f"Shed {number} is full")
    for route, count in (("turns", 5), ("memories", 5), ("doctor/log", 5)):
        path = f"{world.nova.path}/{route}"
        assert world.client.call("GET", path, limit=2)["next"]
        assert list(world.client.items(path, limit=2)) == list(world.client.items(path))
        assert len(list(world.client.items(path, limit=2))) == count


@pytest.mark.parametrize(("scope", "kept"), [("create", False), ("admin", True)])
def test_only_the_owner_chooses_a_doctor_token(world, scope, kept):
    body = {"name": "Vega", "soul": '+++\ndoctor_token = "morning"\n+++\nYou are Vega.'}
    world.http.post("/v1/companions", json=body, headers=bearer(issue(world, [scope])["token"]))
    assert ("morning" in next(world.home.souls.glob("vega-*.md")).read_text()) == kept
