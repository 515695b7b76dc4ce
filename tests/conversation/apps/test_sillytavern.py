"""SillyTavern itself, in headless Chromium. `make test-sillytavern` installs it."""

import json
import os
import shutil
import subprocess

import pytest

from tests.outsiders import free_port, running
from tests.roleplay.playing import script, state
from tests.scripted import keep_everything
from tests.world import ROOT

MODULES = ROOT / ".cache" / "sillytavern" / "node_modules"
OFFLINE = """browserLaunch: {enabled: false}
extensions: {autoUpdate: false, models: {autoDownload: false}}
enableDownloadableTokenizers: false
enableServerPluginsAutoUpdate: false
"""


@pytest.fixture
def tavern(world, tmp_path, request):
    """Its URL. It is set up as `clanka connect` says."""
    printed, user = world.data("connect", "sillytavern"), tmp_path / "tavern" / "default-user"
    settings = json.loads((MODULES / "sillytavern/default/content/settings.json").read_text())
    settings |= {"firstRun": False, "main_api": "openai"}
    settings["power_user"]["auto_connect"] = True
    settings["oai_settings"] |= {
        "chat_completion_source": "custom",
        "custom_url": printed["base_url"],
        "custom_model": printed["model"] + getattr(request, "param", ""),
        "custom_include_headers": printed["instructions"].splitlines()[-1].strip(),
    }
    user.mkdir(parents=True)
    (user / "settings.json").write_text(json.dumps(settings))
    (user / "secrets.json").write_text(json.dumps({"api_key_custom": printed["api_key"]}))
    (tmp_path / "tavern.yaml").write_text(OFFLINE)
    port = free_port()
    options = ["--port", str(port), "--dataRoot", user.parent, "--configPath", tmp_path / "tavern.yaml"]
    with running(
        ["node", "server.js", *options], url := f"http://127.0.0.1:{port}", cwd=MODULES / "sillytavern"
    ):
        yield url


def drive(script_name, url):
    driver = ["node", ROOT / "tests" / script_name, url, shutil.which("chromium")]
    subprocess.run(driver, env=os.environ | {"NODE_PATH": str(MODULES)}, check=True)


@pytest.mark.sillytavern
def test_only_the_talk_that_stands_in_the_app_is_stored(world, model, tavern):
    model.default["reflect"] = keep_everything
    model.will("chat", "Connected.", "First swipe.", "Second swipe.", "A zeppelin.", "A kayak.")
    model.will("chat", "How handy.", "I am a pilot.", "You told me.")
    drive("sillytavern.cjs", tavern)
    world.settle()
    assert world.turns() == [
        "I keep bees.",
        "Second swipe.",
        "I own a kayak.",
        "A kayak. How handy.",
        "What do I own?",
        "You told me.",
    ]
    assert [message["role"] for message in model.last_chat] == ["system", "user", "assistant", "user"]
    assert "kayak" in json.dumps(model.last_chat)
    assert "zeppelin" not in json.dumps(model.last_chat)
    world.assert_sound()


@pytest.mark.sillytavern
@pytest.mark.parametrize("tavern", [":roleplay"], indirect=True)
def test_a_story_is_played_with_a_card_a_swipe_and_in_a_group(world, model, tavern):
    script(model)
    model.will("chat", "Mira joins you.", "Mira dies.", "You must find the heron.")
    model.will(
        "chat", "Tansy joins you.", "You take the net.", "You take the oar.", "Steady.", "Pull harder."
    )
    drive("sillytavern_roleplay.cjs", tavern)
    world.settle()
    group, alone = (each["name"] for each in world.nova.roleplays())
    assert state(world, alone) == [
        "They are in Tidewick.",
        "Mira travels with the user.",
        "The user carries the lantern.",
        "The user must find the heron.",
    ]
    assert state(world, group) == [
        "They are in Gullrock.",
        "Tansy travels with the user.",
        "The user carries the oar.",
    ]
    assert [(each["speaker"], each["text"]) for each in world.nova.turns() if each["roleplay"] == group] == [
        (None, "We reach Gullrock."),
        ("Fen", "Tansy joins you."),
        ("Oswin", "You take the oar."),
        (None, "I row."),
        ("Fen", "Steady."),
        ("Oswin", "Pull harder."),
    ]
    assert "Oswin keeps a ferry." in model.last_chat[0]["content"]
    assert "lantern" not in json.dumps(model.last_chat)
    assert world.memories() == []
    world.assert_sound()
