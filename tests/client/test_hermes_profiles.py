"""Making Hermes profiles, and souls by interview, on a machine without Hermes."""

import json
import sys
from pathlib import Path

import pytest

from tests.outsiders import hermes_folder
from tests.scripted import Status

pytestmark = pytest.mark.long
PERSONA = (
    "## Who you are\nYou are {}, who keeps a lighthouse and counts ships.\n\n## Values\n- You tell the truth."
)


@pytest.fixture(autouse=True)
def no_hermes(monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent))


@pytest.mark.quick
def test_a_profile_holds_the_persona_and_a_chat_key_and_nothing_more_of_the_soul(world):
    world.edit_soul("## Values", "Pretend you are a mythic beast.\n\n## Values")
    made = world.data("hermes", "profile", "Nova", "Nova")
    folder = Path.home() / ".hermes/profiles/nova"
    assert made["path"] == str(folder)
    assert '"Pretend you are a mythic beast."' in made["notices"][-1]
    files = [path for path in folder.rglob("*") if path.is_file()]
    for private in (world.doctor_token, world.home.owner_token.read_text().strip(), "Everything below is"):
        assert not any(private in path.read_text() for path in files)
    assert {path.stat().st_mode & 0o077 for path in files} == {0}
    assert [each["scopes"] for each in world.client.tokens()] == [["chat"]]


def test_refresh_updates_what_is_clankas_and_keeps_what_is_the_users(world):
    folder = hermes_folder("nova", "memory:\n  nudge_interval: 3  # As I like it.\n")
    assert "memory.nudge_interval" in world.cli("hermes", "profile", "nova").stderr
    config = folder / "config.yaml"
    config.write_text(config.read_text().replace("64000", "128000"))
    world.edit_soul("dry, gentle", "sharp")
    world.client.revoke_token(world.client.tokens()[0]["id"])
    world.restart()
    for _ in range(2):
        world.cli("hermes", "refresh")
    link = json.loads((folder / "clanka.json").read_text())
    for text in ("# Mine.", "3  # As I like it.", "128000", f"{world.client.url}/v1", link["key"]):
        assert text in config.read_text()
    assert [each["id"] for each in world.client.tokens()] == [link["key_id"]]
    assert "sharp humour" in (folder / "SOUL.md").read_text()
    (folder / "SOUL.md").write_text("My own.")
    assert "so it is left" in world.cli("hermes", "refresh", "nova").stderr
    assert (folder / "SOUL.md").read_text() == "My own."


def test_a_profile_with_half_a_model_and_a_fallback_is_completed_and_follows_a_fork(world):
    own = "model: {context_length: 99000}\nagent: {disabled_toolsets: [browser]}\nfallback_providers: [{model: x}]\n"
    config = hermes_folder("nova", own) / "config.yaml"
    assert "has a fallback model" in world.cli("hermes", "profile", "nova").stderr
    assert "[browser, session_search]" in config.read_text()
    world.say("Hello")
    world.edit_soul("dry, gentle", "sharp")
    forked = world.nova.fork_soul()["id"]
    assert "archived or gone" in world.cli("hermes", "refresh", status=1).stderr
    world.cli("hermes", "profile", "nova", "Nova")
    assert forked in config.read_text()
    assert world.client.tokens()[-1]["companion"] == forked


def test_what_cant_be_a_profile_is_refused_and_left_untouched(world):
    for settings, cause in (("memory: {provider: other}", "only one"), ("a: [b\nc: d", "not valid YAML")):
        folder = hermes_folder("nova", settings)
        before = (folder / "config.yaml").read_text()
        assert cause in world.cli("hermes", "profile", "nova", status=1).stderr
        assert [path.read_text() for path in folder.iterdir()] == [before]
    for name in ("../escape", "default"):
        assert "A profile's name" in world.cli("hermes", "profile", name, status=1).stderr
    assert world.client.tokens() == []
    world.cli("hermes", "nightshade")
    assert "Nightshade already" in world.cli("hermes", "profile", "nightshade", status=1).stderr


def test_an_interview_becomes_a_soul_that_the_user_has_agreed_to(world, model):
    model.will("chat", Status(500), PERSONA.format("Vega"), PERSONA.format("Vega the grim"))
    answers = [
        "nova",
        "Vega",
        "A lodger",
        "Keeps a lighthouse",
        "",
        "My garden",
        "The truth",
        "lots",
        "5",
        "1",
    ]
    made = world.data("soul", "interview", stdin="\n".join([*answers, "y", "Grimmer", "", ""]))
    assert all(text in model.last_chat[0]["content"] for text in ("A lodger", "My garden", "Grimmer"))
    soul = Path(made["soul"]).read_text()
    assert all(
        text in soul for text in ("Vega the grim", "contrariness = 0.9", "persistence = 0.1", "doctor_token")
    )
    assert world.data("soul", "lint", "Vega", "--strict")["ok"]
    assert (
        "nothing was created" in world.cli("soul", "interview", "Lyra", stdin="A friend\n", status=1).stderr
    )
    assert len(world.client.companions()) == 2
