"""Runs other people's clients, which `make test-clients` installs."""

import json
import os
import subprocess
from pathlib import Path

from tests.world import ROOT

SCRIPTS, ENVIRONMENTS = ROOT / "tests" / "clients", ROOT / ".cache" / "clients"
QUIET_HERMES = """# Mine.
model_catalog: {enabled: false}
security: {tirith_enabled: false, allow_lazy_installs: false}
"""


def environment(**more):
    kept = {name: os.environ[name] for name in ("HOME", "PATH", "PYTHON_KEYRING_BACKEND", "HF_HUB_OFFLINE")}
    return kept | {"PYTHONPATH": str(SCRIPTS), "LANG": "C.UTF-8", **more}


def run(client, program, *arguments, stdin="", **env):
    done = subprocess.run(
        [ENVIRONMENTS / client / "bin" / program, *arguments],
        input=stdin,
        env=environment(**env),
        cwd=Path.home(),
        capture_output=True,
        text=True,
        timeout=240,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def by_openai(world, *requests):
    printed = world.data("connect", "librechat", "Nova")
    keys = {"OPENAI_BASE_URL": printed["base_url"], "OPENAI_API_KEY": printed["api_key"]}
    asked = json.dumps([{"model": "Nova"} | request for request in requests])
    return json.loads(run("openai", "python", SCRIPTS / "by_openai.py", stdin=asked, **keys).stdout)


def by_mcp(world, message):
    [server] = world.data("connect", "mcp")["mcpServers"].values()
    return run("mcp", "python", SCRIPTS / "by_mcp.py", json.dumps(server), message).stdout


def hermes_folder(name, settings=""):
    """A profile as its owner might have left it, with Hermes's own downloads off."""
    folder = Path.home() / ".hermes" / "profiles" / name
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "config.yaml").write_text(QUIET_HERMES + settings)
    return folder


def hermes(name, *arguments):
    return run("hermes", "hermes", "-p", name, *arguments)
