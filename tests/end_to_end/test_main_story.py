"""The main job, through the real command and a real daemon process."""

import json
import os
import signal
import stat
import subprocess
import sys
from pathlib import Path

import pytest

from clanka_client import daemon
from tests.scripted import HANG, Status, frame, keep_everything, keeps, proposal
from tests.world import CLANKA, eventually

pytestmark = pytest.mark.long
WEDDING = "My sister Priya is getting married in Lisbon next June."


def test_a_companion_remembers_after_sleep_and_a_restart(empty, model, monkeypatch, tmp_path):
    empty.stop()
    usual = tmp_path / "user/.config/clanka"
    usual.mkdir(parents=True)
    (usual / "config.toml").write_text(empty.home.config.read_text())
    monkeypatch.delenv("CLANKA_HOME")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(usual.parent))
    empty.home = empty.home.find()
    model.will(
        "reflect", keeps(proposal(WEDDING, "The user's sister Priya is getting married in Lisbon next June."))
    )
    model.will("chat", "How lovely!", "In Lisbon.")

    created = empty.data("init", "Nova")
    soul = Path(created["soul"])
    assert soul == usual / "souls" / f"{created['id']}.md"
    soul.write_text(soul.read_text().replace("dry, gentle humour", "taste for terrible puns"))
    assert "No problems" in empty.cli("soul", "lint", soul, "--strict").stdout
    first = empty.cli("chat", soul, stdin=f"{WEDDING}\n/sleep\n")
    assert first.stdout == "How lovely!\nDiary: We talked, and I was glad.\n"
    empty.cli("daemon", "stop")

    second = empty.cli("chat", stdin="Where is Priya's wedding again?\n/why\n/memories\n")
    system, question = model.last_chat
    assert "terrible puns" in system["content"]
    assert "Priya is getting married in Lisbon" in question["content"]
    assert second.stdout.startswith("In Lisbon.\nRecalled for that reply:")
    assert second.stdout.count("The user's sister Priya") == 2


def test_chat_with_no_companion_makes_a_starter_and_later_needs_a_name(empty):
    first = empty.cli("chat", stdin="hello\n")
    assert "Meet Wren" in first.stderr
    assert first.stdout == "I hear you.\n"
    assert empty.data("soul", "lint", "--strict")["findings"] == []
    empty.cli("init", "Nova")
    assert "Nova" in empty.cli("chat", status=2).stderr
    assert empty.cli("chat", "nOVA", stdin="hello\n").stdout == "I hear you.\n"


def test_a_daemon_killed_mid_reply_loses_nothing_acknowledged(empty, model):
    empty.cli("init", "Nova")
    model.default["reflect"] = Status(503)
    model.will("chat", "Bees!", [frame("Half a"), HANG])
    chat = subprocess.Popen(
        [CLANKA, "chat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    )
    chat.stdin.write("I keep bees.\nI also play the oboe.\n")
    chat.stdin.flush()
    assert model.hanging.wait(30)
    os.kill(daemon.find(empty.home).pid, signal.SIGKILL)
    out, err = chat.communicate(timeout=30)
    assert (chat.returncode, out) == (1, "Bees!\n")
    assert "connection to the daemon was lost" in err

    model.default["reflect"] = keep_everything
    empty.cli("chat", stdin="/sleep\n")
    empty.connect()
    empty.settle()
    assert empty.turns() == ["I keep bees.", "Bees!", "I also play the oboe."]
    assert sorted(empty.memories()) == [
        "I also play the oboe.",
        "I keep bees.",
    ]


def test_nothing_said_and_no_key_is_on_disk_in_the_clear(empty, model, tmp_path):
    empty.cli("init", "Nova")
    model.default["reflect"] = Status(500, {"error": "choked on quillfrost"})
    model.will("chat", "Quillfrost, noted.", Status(400, {"error": "bad prompt: quillfrost"}))
    empty.cli("chat", stdin="My locker word is quillfrost.\nquillfrost again\n/sleep\n", status=1)
    empty.cli("recall", "quillfrost")
    assert "quillfrost" in empty.decrypted()
    assert "failed" in (empty.home.logs / "clankad.log").read_text()
    key, token = empty.key_file.read_bytes().strip(), empty.home.owner_token.read_bytes().strip()
    for path in [empty.home.config_root, *tmp_path.rglob("*")]:
        if path.is_relative_to(empty.home.config_root):
            assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0, path
        if path.is_file():
            content = path.read_bytes()
            assert b"quillfrost" not in content.lower(), path
            assert path.parent == empty.home.keys or not (key in content or token in content), path


def test_one_daemon_serves_a_home_however_many_start_it(empty):
    assert empty.data("daemon", "status", status=1) == {"running": False}
    starters = [
        subprocess.Popen([CLANKA, "daemon", "start", "--json"], stdout=subprocess.PIPE) for _ in range(3)
    ]
    assert len({json.loads(starter.communicate()[0])["pid"] for starter in starters}) == 1
    second = subprocess.run([Path(sys.executable).with_name("clankad")], capture_output=True, text=True)
    assert second.returncode == 1
    assert "already running" in second.stderr
    os.kill(empty.data("daemon", "status")["pid"], signal.SIGTERM)
    eventually(lambda: not daemon.is_locked(empty.home))


def test_a_daemon_that_cannot_start_says_why(empty, model):
    empty.configure(server={"port": model.port})
    assert f"Can't listen on port {model.port}" in empty.cli("list", status=1).stderr
    empty.configure(server={"port": "many"})
    assert (
        f"{empty.home.config}: server.port: Input should be a valid integer"
        in empty.cli("list", status=1).stderr
    )
