"""Wiring a project to its notebook, and undoing that."""

import json
import os
import re
import shlex
import subprocess

import pytest
from mcp import Client, StdioServerParameters
from ruamel.yaml import YAML

from clanka_client.cli import clanka
from clanka_client.notebook import agent_setup, skills
from clanka_common.notebook_paths import NotebookPaths

pytestmark = pytest.mark.long
THEIRS = {
    "permissions": {"allow": ["Bash(make:*)"]},
    "hooks": {"Stop": [{"hooks": [{"type": "command", "command": "say done"}]}]},
}


def setup(project, *arguments, **options):
    return project.world.cli("notes", "setup", *arguments, **options)


def outside_the_notebook(project):
    return {name: held for name, held in project.snapshot().items() if not name.startswith(".clanka")}


@pytest.mark.parametrize("choice", [[], ["--lite"], ["--agent", "other"]])
def test_set_up_asks_keeps_what_is_the_users_is_safe_to_repeat_and_is_undone(project, choice):
    settings = project.write(".claude/settings.local.json", json.dumps(THEIRS, indent=4) + "\n")
    project.write(".mcp.json", json.dumps({"mcpServers": {"db": {"command": "db"}}}, indent=2) + "\n")
    project.write("CLAUDE.md", "# Mine\r\n\r\nBe brief.")
    project.write(".claude/skills/review/SKILL.md", "Mine.")
    note = project.save("Ids are UUIDs", "decision")
    before = project.snapshot()
    assert '+    "clanka-notes": {' in setup(project, *choice, stdin="n\n", status=1).stderr
    assert project.snapshot() == before
    setup(project, *choice, stdin="y\n")
    assert ("clanka hook" in settings.read_text()) == (choice == [])
    assert "say done" in settings.read_text()
    assert ("@.clanka/INDEX.md" in (project.root / "CLAUDE.md").read_text()) == (choice == ["--lite"])
    assert (project.root / "AGENTS.md").exists() == ("other" in choice)
    assert "nothing to change" in setup(project).stderr
    assert project.world.data("notes", "health")["ok"]
    setup(project, "--remove", "--yes")
    assert outside_the_notebook(project) == {
        name: held for name, held in before.items() if ".clanka" not in name
    }
    assert project.book.note(note["id"]) == note


def test_an_update_mends_the_wiring_and_leaves_an_edited_skill_and_the_map(project):
    setup(project, "--yes")
    edited = project.root / ".claude/skills/clanka-plan/SKILL.md"
    edited.write_text(edited.read_text().replace("on_pass: clanka-search-first", "On-Pass: '/ship'"))
    project.write(".clanka/MAP.md", "Mine.")
    whole = project.snapshot()
    settings = project.root / ".claude/settings.local.json"
    settings.write_text(settings.read_text().replace("/clanka hook", "/old/clanka hook"))
    (project.root / ".claude/skills/clanka-debug/SKILL.md").unlink()
    assert len(project.world.data("notes", "health", status=1)["problems"]) == 2
    assert "has been edited" in setup(project, "--yes").stderr
    assert project.snapshot() == whole
    assert project.world.cli("notes", "next", "plan", "pass").stdout == "ship\n"
    project.write(".claude/settings.json", '{"disableAllHooks": true}')
    assert "disableAllHooks" in project.world.cli("notes", "health", status=1).stdout
    setup(project, "--remove", "--yes")
    assert list((project.root / ".claude/skills").iterdir()) == [edited.parent]


@pytest.mark.parametrize("text", ['{"hooks": {},}', "[]", '{"hooks": {"Stop": "say"}}'])
def test_settings_that_cannot_be_read_are_named_and_nothing_is_written(project, text):
    project.write(".claude/settings.local.json", text)
    before = project.snapshot()
    assert "settings.local.json" in setup(project, "--yes", status=1).stderr
    assert project.snapshot() == before


def test_set_up_follows_no_link_out_of_the_project(project, tmp_path):
    (tmp_path / "theirs.md").write_text("Theirs")
    (project.root / "AGENTS.md").symlink_to(tmp_path / "theirs.md")
    assert "outside the project" in setup(project, "--agent", "other", "--yes", status=1).stderr
    assert (tmp_path / "theirs.md").read_text() == "Theirs"


@pytest.mark.quick
def test_every_skill_has_sound_front_matter_and_names_only_commands_and_skills_that_exist():
    shipped, commands = skills.shipped(), clanka.commands["notes"].commands
    fronts = [YAML(typ="safe").load(text.split("---\n")[1]) for text in shipped.values()]
    names = [each["name"] for each in fronts]
    assert names == [path.split("/")[2] for path in shipped]
    assert all(each["description"] for each in fronts)
    text = "".join(shipped.values())
    assert set(re.findall(r"clanka-[a-z-]+", text)) == {*names, "clanka-notes"}
    for _, _, name, *arguments in map(shlex.split, re.findall(r"`(clanka notes [^`]+)`", text)):
        options = {option for each in commands[name].params for option in each.opts}
        assert {each for each in arguments if re.match(r"--?\w", each)} <= options


async def test_an_mcp_host_saves_checks_and_guards_by_what_set_up_wrote(project):
    setup(project, "--agent", "other", "--yes")
    served = json.loads((project.root / ".mcp.json").read_text())["mcpServers"]["clanka-notes"]
    async with Client(StdioServerParameters(**served, cwd=project.root)) as host:

        async def call(tool, **arguments):
            return (await host.call_tool(tool, arguments)).content[0].text

        await call("save_note", title="Polling for order status", type="regret", text="Too much load.")
        assert "Too much load." in await call("check_approach", text="Let's poll the order status")
        assert "polling-for-order-status" in await call("recall_notes", query="polling")
        assert "Too much load." in await call("show_note", id="polling-for-order-status")
        assert "Polling" in await call("briefing")
        assert json.loads(await call("check_guards"))["ok"]
        assert "type:" in await call("save_note", title="x", type="nonsense", text="")


@pytest.mark.quick
def test_on_windows_a_hook_needs_no_shell_and_is_known_as_ours(project):
    project.save("Ids are UUIDs", "decision")
    hook = agent_setup.hook_for(place := NotebookPaths.find(project.root), "nova-1", "win32")
    env = {name: value for name, value in os.environ.items() if name != "CLANKA_HOME"}
    given = json.dumps(project.payload("SessionStart", source="startup"))
    done = subprocess.run(
        [hook["command"], *hook["args"]], input=given, env=env, capture_output=True, text=True
    )
    assert "Ids are UUIDs" in done.stdout and "daemon" not in done.stdout
    project.write(agent_setup.SETTINGS_FILE, json.dumps({"hooks": {"Stop": [{"hooks": [hook]}]}}))
    assert agent_setup.current(place) == agent_setup.AgentSetup(claude=True, companion="nova-1")
