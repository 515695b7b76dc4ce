"""Keys for apps, pages of other origins, and a daemon on another machine."""

import httpx
import pytest
import trustme

from clanka_client import daemon
from clanka_client.client import Client
from clanka_client.errors import ClankaError

pytestmark = pytest.mark.long


def test_a_chat_key_talks_and_recalls_with_one_companion_until_it_is_revoked(world):
    world.client.create("Vega")
    issued = world.data("token", "create", "Nova", "--name", "phone")
    assert "phone" in world.cli("token", "list").stdout
    assert (
        issued["token"]
        not in (world.home.keys / "tokens.json").read_text() + world.cli("token", "list").stdout
    )
    app = Client(world.client.url, issued["token"])
    nova = app.companion("Nova")
    nova.say("I keep bees.")
    assert nova.recall("bees")
    assert [each["name"] for each in app.companions()] == ["Nova"]
    for refused in (
        lambda: list(nova.turns()),
        nova.freeze,
        lambda: nova.forget("bees"),
        nova.show_key,
        lambda: app.companion("Vega").say("hi"),
        app.tokens,
    ):
        with pytest.raises(ClankaError) as error:
            refused()
        assert error.value.code == "forbidden"
    world.cli("token", "revoke", issued["id"])
    with pytest.raises(ClankaError, match="was revoked"):
        nova.say("hello")


@pytest.mark.quick
def test_a_page_is_let_in_only_by_the_setting(world):
    asking = {
        "Origin": "http://localhost:3000",
        "Access-Control-Request-Method": "POST",
        "Access-Control-Request-Headers": "authorization",
    }
    assert world.http.options("/v1/companions", headers=asking).status_code == 403
    world.configure(server={"origins": ["http://LOCALHOST:3000/"]})
    assert world.http.options("/v1/companions", headers=asking).status_code == 200
    answer = world.http.get("/v1/companions", headers={"Origin": asking["Origin"]})
    assert answer.headers["Access-Control-Allow-Origin"] == asking["Origin"]
    assert world.http.get("/v1/companions", headers={"Origin": "http://localhost:3001"}).status_code == 403
    world.configure(server={"origins": ["*"]})
    assert "one page's origin" in world.client.status()["problems"][0]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"address": "0.0.0.0"}, "need a `certificate`"),
        ({"address": "127.0.0.1", "certificate": "gone.pem"}, "can't be used"),
    ],
)
def test_it_does_not_start_open_to_the_network_without_tls(empty, settings, cause):
    empty.configure(network={"port": 0} | settings)
    assert cause in empty.cli("daemon", "start", status=1).stderr


def test_the_command_line_of_another_machine_talks_over_tls(world, tmp_path, monkeypatch):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(
        world.home.config.with_name("home.pem")
    )
    world.configure(network={"address": "127.0.0.1", "port": 0, "certificate": "home.pem"})
    assert "network.address: takes effect" in world.client.status()["problems"][0]
    world.restart()
    token = world.data("token", "create", "--scope", "chat", "--scope", "read")["token"]
    monkeypatch.setenv("CLANKA_HOME", str(tmp_path / "laptop"))
    monkeypatch.setenv("CLANKA_URL", f"{daemon.find(world.home).network}/v1/")
    assert "Set CLANKA_TOKEN" in world.cli("list", status=1).stderr
    monkeypatch.setenv("CLANKA_TOKEN", token)
    assert "Set CLANKA_CA" in world.cli("list", status=1).stderr
    monkeypatch.setenv("CLANKA_CA", str(tmp_path / "ca.pem"))
    assert world.cli("chat", stdin="hello\n").stdout == "I hear you.\n"
    assert "Run it there" in world.cli("daemon", "stop", status=1).stderr
    assert world.turns() == ["hello", "I hear you."]
    assert not (tmp_path / "laptop").exists()


@pytest.mark.quick
def test_a_container_may_use_plain_http_and_its_own_name_for_the_host(world):
    world.configure(network={"address": "127.0.0.1", "port": 0, "allow_plain_http": True})
    world.restart()

    def status(url, host, **headers):
        return httpx.get(
            f"{url}/v1/companions", headers={"Host": host, **headers}, trust_env=False
        ).status_code

    network, signed = daemon.find(world.home).network, world.client.headers
    assert (
        status(network, "host.docker.internal:7438", **signed) == status(network, "10.0.0.2", **signed) == 200
    )
    assert status(network, "host.docker.internal:7438") == 401
    notes = httpx.get(f"{network}/v1/notebook?project={world.home.data}", headers=signed, trust_env=False)
    assert "only from the machine" in notes.json()["detail"]
    assert (
        status(network, "other.example", **signed)
        == status(world.client.url, "host.docker.internal", **signed)
        == 403
    )
