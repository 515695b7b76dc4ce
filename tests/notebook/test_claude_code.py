"""Claude Code itself, with a scripted model. `make test-claude-code` installs it."""

import json
import subprocess
from functools import partial
from pathlib import Path

import pytest

from clanka_client.notebook import agent_setup
from clanka_common.notebook_paths import NotebookPaths
from tests.exports import entries
from tests.outsiders import environment
from tests.scripted_anthropic import ScriptedAnthropic
from tests.world import ROOT

CLAUDE = ROOT / ".cache" / "claude-code" / "node_modules" / ".bin" / "claude"
SAVE = "mcp__clanka-notes__save_note"


@pytest.fixture
def anthropic():
    with ScriptedAnthropic() as server:
        yield server
        server.shutdown()


def claude(project, anthropic, prompt, *options):
    """Returns the events that it prints."""
    env = environment(
        ANTHROPIC_BASE_URL=anthropic.url,
        ANTHROPIC_API_KEY="scripted",
        CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC="1",
        HTTPS_PROXY=anthropic.url,
        NO_PROXY="127.0.0.1",
    )
    command = [
        CLAUDE,
        "-p",
        prompt,
        "--output-format",
        "stream-json",
        "--verbose",
        "--include-hook-events",
        *options,
    ]
    command += ["--mcp-config", ".mcp.json", "--allowedTools", f"Write,Bash(sleep 1),{SAVE}"]
    done = subprocess.run(
        command,
        cwd=project.root,
        env=env,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return list(map(json.loads, done.stdout.splitlines()))


@pytest.mark.claude_code
@pytest.mark.parametrize("platform", ["linux", "win32"])
def test_a_whole_session_with_a_compaction(project, anthropic, monkeypatch, platform):
    monkeypatch.setattr(agent_setup, "hook_for", partial(agent_setup.hook_for, platform=platform))
    project.save("Never cache prices in Redis", "regret", "Stale prices were charged.")
    place, run = NotebookPaths.find(project.root), partial(claude, project, anthropic)
    agent_setup.apply_plan(place, agent_setup.plan(place, agent_setup.AgentSetup(claude=True)))
    anthropic.script += [
        ("Write", {"file_path": str(project.root / f"{name}.py"), "content": ""}) for name in "abc"
    ]
    anthropic.script += [
        (SAVE, {"title": "Carts are lists", "type": "decision", "text": "Order matters."}),
        "Halfway.",
    ]
    run("Let's cache prices in Redis")
    assert "Stale prices were charged" in json.dumps(anthropic.requests[0])
    assert "Carts are lists" in project.titles()

    run("/compact", "--continue")
    run("Go on", "--continue")
    sent = json.dumps(anthropic.requests[-1])
    assert all(text in sent for text in ("In flight before the context was compacted", "a.py, b.py, c.py"))

    anthropic.script += [("Bash", {"command": "sleep 1", "run_in_background": True}), "Started.", "It ended."]
    run("Build it in the background", "--continue")
    assert "task-notification" in json.dumps(anthropic.requests[-1])
    assert "task-notification" not in project.book.briefing()["text"]

    run("/clanka-plan Bill monthly.", "--continue", "--fork-session")
    project.world.client.create("Nova")
    project.world.cli("import", "Nova", Path.home() / ".claude" / "projects")
    assert [text for role, text in entries(project.world, "role", "text") if role == "user"] == [
        "Let's cache prices in Redis",
        "Go on",
        "Build it in the background",
        "/clanka-plan Bill monthly.",
    ]
