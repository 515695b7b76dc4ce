"""Settling a changed persona, and having the model write one."""

import json
from pathlib import Path

import pytest

from tests.scripted import Status, keep_everything, keeps, proposal, stream

pytestmark = pytest.mark.long

GOOD = "## Who you are\n\nYou are Vega, a lighthouse keeper.\n\n## Values\n\n- You keep the lamp lit."


@pytest.fixture
def changed(world, model):
    model.default["reflect"] = keep_everything
    world.say("I keep bees.")
    world.nova.sleep()
    world.nova.remember("I own a kettle")
    world.edit_soul("a dry, gentle humour", "a filthy temper")
    return world


def test_diff_shows_what_changed_and_comments_spacing_and_line_endings_are_no_change(world):
    world.say("hello")
    world.edit_soul("a dry, gentle humour", "a dry,\n   gentle <!-- softer? --> humour")
    world.soul.write_bytes(world.soul.read_bytes().replace(b"\n", b"\r\n"))
    assert world.data("soul", "diff") == {"changed": False, "diff": []}
    world.edit_soul("a crowd", "a king")
    marked = [line for line in world.cli("soul", "diff").stdout.splitlines()[2:] if line[0] in "+-"]
    assert marked == [
        f"{mark}You would rather know one person well than impress a {who}."
        for mark, who in (("-", "crowd"), ("+", "king"))
    ]
    persona = world.cli("soul", "persona").stdout
    assert persona.startswith("## Who you are")
    assert "softer" not in persona


@pytest.mark.quick
def test_update_reads_memories_again_from_their_sources_under_the_new_persona(changed, model):
    model.will(
        "reflect", keeps(proposal("I keep bees.", "The user keeps bees."), level="seared", mood="angry")
    )
    model.will("sleep", '{"diary": "Bees, of all the wretched things."}')
    own = next(changed.nova.memories())
    assert changed.data("soul", "update") == {"changed": True, "left": 0}
    kettle, bees = changed.nova.memories()
    assert kettle == own
    assert (bees["text"], bees["level"], bees["feeling"]) == ("The user keeps bees.", "vivid", -0.8)
    assert bees["evidence"] == [{"turn": 1, "quote": "I keep bees.", "role": "statement"}]
    assert changed.memories(kind="episode") == ["Bees, of all the wretched things."]
    for request in (model.sent("reflect")[-1], model.sent("sleep")[-1]):
        assert "filthy temper" in request["messages"][0]["content"]
        assert "I keep bees." in request["messages"][-1]["content"]
    assert changed.say("hello")["reply"]


def test_update_invents_nothing_and_leaves_seared_memories_alone(changed, model):
    model.default["reflect"] = keeps(proposal("I keep bees.", "The user keeps 40 bees."), level="faint")
    changed.cli("soul", "update")
    assert [(each["text"], each["level"]) for each in changed.nova.memories()][1] == (
        "I keep bees.",
        "normal",
    )
    changed.nova.remember("I keep bees", level="seared")
    changed.edit_soul("filthy", "sweet")
    changed.cli("soul", "update")
    assert len(model.sent("reflect")) == 2


def test_update_shows_progress_and_resumes_where_it_stopped(changed, model):
    changed.configure(jobs={"retry_seconds": 200})
    model.will("sleep", Status(503))
    assert "tried again" in changed.cli("soul", "update", status=1).stderr
    assert [(job["kind"], job["done"], job["left"]) for job in changed.nova.jobs()] == [("reread", 1, 1)]
    changed.restart()
    changed.settle()
    assert (len(model.sent("reflect")), len(model.sent("sleep"))) == (2, 3)


def test_fork_archives_the_old_companion_read_only_and_starts_a_blank_one(changed, model):
    before = changed.memories()
    forked = changed.data("soul", "fork")
    changed.restart()
    assert changed.memories() == changed.turns() == []
    assert changed.cli("chat", stdin="hello\n").stdout == "I hear you.\n"
    assert "filthy temper" in model.last_chat[0]["content"]
    old = changed.client.companion(forked["archived"])
    assert [memory["text"] for memory in old.memories()] == before
    assert old.search("bees")
    assert "gentle humour" in old.persona()["persona"]
    old.unfreeze()
    for route in ("messages", "memories"):
        refusal = changed.http.post(f"/v1/companions/{old.id}/{route}", json={"text": "hello"})
        assert (refusal.status_code, refusal.json()["code"]) == (423, "archived")
    assert "has not changed" in changed.cli("soul", "fork", status=1).stderr


def test_draft_briefs_the_model_sends_the_warnings_back_and_creates_the_companion(world, model):
    model.will(
        "chat",
        "You are [describe Vega], and you live alone on a rock in the cold sea.",
        f"Here it is:\n```markdown\n{GOOD}\n```",
    )
    drafted = world.data("soul", "draft", "Vega", "--brief", "a lighthouse keeper")
    first, second = (json.dumps(request["messages"]) for request in model.requests)
    assert json.dumps(world.cli("soul", "guide").stdout.strip())[1:-1] in first
    assert "a lighthouse keeper" in first
    assert "Leftover placeholder" in second
    assert "No values" in second
    assert (drafted["rounds"], drafted["findings"]) == (2, [])
    assert Path(drafted["soul"]).read_text().endswith(f"+++\n\n{GOOD}\n")
    world.cli("soul", "lint", "Vega", "--strict")
    assert "already" in world.cli("soul", "draft", "vega", "--brief", "again", status=1).stderr
    assert len(model.requests) == 2


@pytest.mark.parametrize(
    "answer", ["", "I see. Tell me more.", "You are kind. " * 80, stream(GOOD, finish="length")]
)
def test_a_bad_draft_creates_nothing(world, model, answer):
    model.default["chat"] = answer
    world.cli("soul", "draft", "Vega", "--brief", "a keeper", status=1)
    assert len(world.client.companions()) == 1
