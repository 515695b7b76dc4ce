"""Runs other people's programs, which the make targets for their tests install."""

import json
import os
import socket
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx

from tests.world import ROOT, eventually

SCRIPTS, ENVIRONMENTS = ROOT / "tests" / "other_clients", ROOT / ".cache" / "clients"
QUIET_HERMES = """# Mine.
model_catalog: {enabled: false}
security: {tirith_enabled: false, allow_lazy_installs: false}
"""


def environment(**more):
    kept = {name: os.environ[name] for name in ("HOME", "PATH", "PYTHON_KEYRING_BACKEND", "HF_HUB_OFFLINE")}
    return kept | {"PYTHONPATH": str(SCRIPTS), "LANG": "C.UTF-8", **more}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


def _is_up(url):
    with suppress(httpx.TransportError):
        return httpx.get(url, trust_env=False).is_success
    return False


@contextmanager
def running(command, url, **options):
    """Somebody else's server, once it answers."""
    with subprocess.Popen(command, **options) as server:
        try:
            eventually(lambda: server.poll() is not None or _is_up(url), 300)
            yield
        finally:
            server.terminate()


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
