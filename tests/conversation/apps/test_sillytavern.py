"""SillyTavern itself, in headless Chromium. `make test-sillytavern` installs it."""

import json
import os
import shutil
import subprocess

import pytest

from tests.outsiders import free_port, running
from tests.scripted import keep_everything
from tests.world import ROOT

MODULES = ROOT / ".cache" / "sillytavern" / "node_modules"
OFFLINE = """browserLaunch: {enabled: false}
extensions: {autoUpdate: false, models: {autoDownload: false}}
enableDownloadableTokenizers: false
enableServerPluginsAutoUpdate: false
"""


@pytest.fixture
def tavern(world, tmp_path):
    """Its URL. It is set up as `clanka connect` says."""
    printed, user = world.data("connect", "sillytavern"), tmp_path / "tavern" / "default-user"
    settings = json.loads((MODULES / "sillytavern/default/content/settings.json").read_text())
    settings |= {"firstRun": False, "main_api": "openai"}
    settings["power_user"]["auto_connect"] = True
    settings["oai_settings"] |= {
        "chat_completion_source": "custom",
        "custom_url": printed["base_url"],
        "custom_model": printed["model"],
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


@pytest.mark.sillytavern
def test_only_the_talk_that_stands_in_the_app_is_stored(world, model, tavern):
    model.default["reflect"] = keep_everything
    model.will("chat", "Connected.", "First swipe.", "Second swipe.", "A zeppelin.", "A kayak.")
    model.will("chat", "How handy.", "I am a pilot.", "You told me.")
    driver = ["node", ROOT / "tests" / "sillytavern.cjs", tavern, shutil.which("chromium")]
    subprocess.run(driver, env=os.environ | {"NODE_PATH": str(MODULES)}, check=True)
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
