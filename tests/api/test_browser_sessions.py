"""Signing a browser in, and the files that it is served."""

import httpx
import pytest
import trustme

from clanka_client import daemon
from tests.world import eventually

pytestmark = pytest.mark.long


@pytest.fixture
def visitor(world):
    with httpx.Client(base_url=world.client.url, trust_env=False) as visitor:
        yield visitor


def spend(visitor, url):
    return visitor.post("/v1/session", json={"code": url.partition("#link=")[2]})


def test_a_link_works_once_and_only_both_halves_of_its_token_let_in(world, visitor):
    link = world.client.sign_in_link()["url"]
    answer = spend(visitor, link)
    assert {"httponly", "samesite=strict"} <= set(answer.headers["set-cookie"].lower().split("; "))
    proof = {"Clanka-Proof": answer.json()["proof"]}
    assert visitor.get("/v1/companions").status_code == 401
    assert visitor.get("/v1/companions", headers=proof).headers["cache-control"] == "no-store"
    assert visitor.get("/v1/companions", headers=proof).status_code == 200
    assert spend(visitor, link).status_code == 401
    world.keep_port()
    world.restart()
    assert visitor.get("/v1/companions", headers=proof).status_code == 200
    visitor.cookies.clear()
    assert visitor.get("/v1/companions", headers=proof).status_code == 401


@pytest.mark.quick
def test_a_link_lapses_after_ten_minutes(world, visitor):
    first, second = world.client.sign_in_link()["url"], world.client.sign_in_link()["url"]
    world.clock.advance(minutes=8)
    assert spend(visitor, first).status_code == 201
    world.clock.advance(minutes=2)
    assert "clanka web" in spend(visitor, second).json()["detail"]


def test_a_narrower_token_gets_no_link_and_not_the_key_of_the_owners_drafts(world, visitor):
    token = world.data("token", "create", "Nova")["token"]
    visitor.headers["Authorization"] = f"Bearer {token}"
    assert visitor.post("/v1/session/link").status_code == 403
    assert visitor.get("/v1/session").status_code == 403
    assert "Only a browser" in world.http.delete("/v1/session").json()["detail"]


@pytest.mark.quick
def test_a_browser_is_signed_out_after_ninety_days(world, visitor):
    visitor.headers["Clanka-Proof"] = spend(visitor, world.client.sign_in_link()["url"]).json()["proof"]
    world.clock.advance(days=89)
    assert visitor.get("/v1/companions").status_code == 200
    world.clock.advance(days=2)
    assert visitor.get("/v1/companions").status_code == 401
    assert world.client.tokens() == []


def test_a_link_for_another_device_sets_a_secure_cookie(world):
    authority = trustme.CA()
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(
        world.home.config.with_name("home.pem")
    )
    world.configure(network={"address": "127.0.0.1", "port": 0, "certificate": "home.pem"})
    world.restart()
    url = daemon.find(world.home).network
    link = world.data("web", "--url", url)["url"]
    assert link.startswith(f"{url}/#link=")
    context = httpx.create_ssl_context()
    authority.configure_trust(context)
    with httpx.Client(base_url=url, verify=context, trust_env=False, headers={"Origin": url}) as phone:
        assert "; Secure" in spend(phone, link).headers["set-cookie"]
    assert "must be like" in world.cli("web", "--url", "home.example", status=2).stderr


def test_the_command_opens_the_users_browser(world, visitor, tmp_path, monkeypatch):
    browser, opened = tmp_path / "browser", tmp_path / "opened"
    browser.write_text(f'#!/bin/sh\nprintf %s "$1" > {opened}\n')
    browser.chmod(0o700)
    monkeypatch.setenv("BROWSER", str(browser))
    world.cli("web")
    assert spend(visitor, eventually(lambda: opened.exists() and opened.read_text())).status_code == 201


@pytest.mark.quick
def test_only_the_pages_own_files_are_served(visitor):
    assert "default-src 'none'" in visitor.get("/").headers["content-security-policy"]
    assert visitor.get("/web/main.js").headers["content-type"].startswith("text/javascript")
    for path in ("%2e%2e/app.py", "..%2fapp.py", "/etc/passwd", "lib", "a%00b", "a" * 5000):
        assert visitor.get(f"/web/{path}").status_code in (401, 404), path
