"""The built wheel, installed away from the checkout."""

import os
import subprocess
import sys
import zipfile

import httpx
import pytest

from clanka_client import daemon
from tests.world import ROOT

pytestmark = pytest.mark.wheel


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """Before a test's empty home hides pip's settings."""
    folder = tmp_path_factory.mktemp("wheel")
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "-w", folder, ROOT)
    [wheel] = folder.glob("*.whl")
    run(sys.executable, "-m", "venv", folder / "env")
    run(folder / "env/bin/pip", "install", "-c", ROOT / "requirements.lock", wheel)
    return wheel


def test_the_wheel_holds_every_file_of_the_two_packages(built):
    tracked = run("git", "ls-files", "clankad", "clanka_client", "clanka_common", cwd=ROOT).splitlines()
    assert len(tracked) > 300
    assert set(tracked) - set(zipfile.ZipFile(built).namelist()) == set()


def test_the_installed_command_chats_serves_the_page_sets_a_project_up_and_completes(built, empty, tmp_path):
    scripts = built.parent / "env/bin"
    env = os.environ | {"PYTHONPATH": "", "PATH": f"{scripts}{os.pathsep}{os.environ['PATH']}"}

    def clanka(*arguments, stdin="", **more):
        return run(scripts / "clanka", *arguments, input=stdin, cwd=tmp_path, env=env | more)

    clanka("init", "Nova")
    assert clanka("chat", stdin="I keep bees.\n") == "I hear you.\n"
    assert httpx.get(f"{daemon.find(empty.home).url}/web/main.js", trust_env=False).status_code == 200
    clanka("notes", "setup", "--yes")
    assert "All is well" in clanka("notes", "health")
    completed = clanka(_CLANKA_COMPLETE="bash_complete", COMP_WORDS="clanka notes rec", COMP_CWORD="2")
    assert completed == "plain,recall\n"
