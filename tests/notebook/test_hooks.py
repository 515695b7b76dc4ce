"""Claude Code's hooks, through the commands that set-up installs."""

import json
import os
import signal
import subprocess

import pytest

from clanka_client import daemon
from tests.projects import SECRET
from tests.scripted import keep_everything
from tests.world import CLANKA, eventually

pytestmark = pytest.mark.long
ERROR = (
    "Symptom: `OperationalError: database is locked (attempt N)`\nCause: Two writers.\nFix: Set busy_timeout."
)


def test_an_approach_rejected_in_one_session_draws_a_warning_in_the_next(project):
    project.world.cli("notes", "setup", "--yes")
    assert "Status" not in project.start("monday")
    assert project.prompt("Have the order page poll the server every two seconds") == ""
    project.edit("orders.py", "def poll(): ...\n")
    project.prompt("No, that hammers the database. Push the changes.")
    project.world.cli(
        "notes", "save", "Polling for order status", "-t", "regret", "-m", "It overloaded the database."
    )
    project.save("Add the refund page", "todo")
    assert project.hook("Stop", stop_hook_active=False, last_assistant_message="Events are pushed now.") == {}
    project.hook("SessionEnd", reason="prompt_input_exit")
    project.world.restart()

    briefing = project.start("tuesday")
    for expected in (
        "Events are pushed now.",
        "orders.py",
        "Add the refund page",
        "**Polling for order status**",
    ):
        assert expected in briefing
    warning = project.prompt("Could we have the browser poll until the order has shipped?")
    assert warning.startswith("Warning: this resembles an approach that was rejected")
    assert "It overloaded the database." in warning
    assert project.hook("UserPromptSubmit", prompt="Make the footer grey") == {}
    assert len(project.titles("journal")) == 2


@pytest.mark.quick
def test_a_decision_warns_of_what_it_rejected_and_a_bearing_note_comes_once_a_context(project):
    project.save("Styles are plain CSS", "decision", "Rejected: Tailwind, Sass")
    project.save("Invoices are rendered by WeasyPrint", "fact")
    assert "go against a decision" in project.event("prompt", "Let's switch to Tailwind")
    told = [project.event("prompt", "How are invoices rendered?") for _ in range(2)]
    assert ["WeasyPrint" in each for each in told] == [True, False]
    project.event("compacted")
    assert "WeasyPrint" in project.event("prompt", "How are invoices rendered?")
    assert project.event("prompt", "ok thanks") == ""


def test_a_known_error_gets_its_fix_in_a_long_paste_and_after_a_failed_tool(project):
    project.save("Writes fail under load", "error", ERROR)
    noise = "\n".join(f"  File 'app/module_{number}.py', line {number}, in run" for number in range(3000))
    message = "sqlite3.OperationalError: database is locked (attempt 14)"
    assert "busy_timeout" in project.prompt(f"It broke:\n{noise}\n{message}")
    assert "busy_timeout" in project.context(
        "PostToolUseFailure", tool_name="Bash", tool_input={}, error=message
    )
    assert "is known" not in project.prompt("OperationalError: no such table")


def test_what_was_in_flight_comes_back_after_compaction_with_a_reminder(project):
    project.save("Split the cart", "plan", "- [x] read\n- [ ] move")
    project.save("A finished plan", "plan", "- [x] all")
    project.prompt(f"Refactor the cart, with the token {SECRET}")
    for name in ("a.py", "b.py", "c.py"):
        project.event("edit", file=name)
    stops = [project.hook("Stop", last_assistant_message="Halfway.") for _ in range(2)]
    assert [list(each) for each in stops] == [["systemMessage"], []]
    assert project.hook("PreCompact", trigger="auto", custom_instructions="") == {}
    said = project.hook("SessionStart", source="compact")["systemMessage"]
    assert "No lesson is saved yet, after 3 edited files" in said
    assert said.endswith("Open plans: Split the cart.")
    flight = project.start("first", "compact").partition("\n\n")[0]
    assert all(each in flight for each in ("In flight", "Refactor the cart", "a.py, b.py, c.py", "Halfway."))
    project.save("Carts are lists", "lesson")
    assert "No lesson" not in project.hook("SessionStart", source="compact")["systemMessage"]
    project.hook("StopFailure", error="rate_limit", last_assistant_message="API Error")
    assert "It failed: rate_limit" in project.start("second")
    assert not [each for each in project.world.home.notebooks.rglob("*.md") if SECRET in each.read_text()]


@pytest.mark.parametrize("event", ["PreCompact", "StopFailure", "SessionEnd"])
def test_a_reminder_that_claude_code_would_discard_is_still_due(project, event):
    for name in ("a.py", "b.py", "c.py"):
        project.event("edit", file=name)
    assert project.hook(event) == {}
    assert "No lesson is saved yet" in project.hook("Stop")["systemMessage"]


@pytest.mark.quick
def test_word_of_a_background_task_is_no_prompt(project):
    project.save("Never cache prices in Redis", "regret")
    assert project.prompt("<task-notification>Let's cache prices in Redis</task-notification>") == ""
    assert "Never cache" in project.prompt("Let's cache prices in Redis")


def test_output_stays_under_the_hosts_cap_whatever_the_notes_hold(project):
    project.world.configure(notes={"index_budget": 6000})
    for kind in ("regret", "decision", "error", "fact", "todo", "plan", "status", "preference", "guard"):
        for number in range(12):
            text = f"---\ntitle: zebra stripe migration {'🦓' * 300}\ntype: {kind}\n---\nPattern: zebra\n{'🦓 ' * 5000}"
            project.write(f".clanka/anchors/{kind}{number}.md", text)
    outputs = (
        project.start("s"),
        project.prompt("Let's do the zebra stripe migration"),
        project.edit("z.py", "zebra\n" * 500),
    )
    for output in outputs:
        assert 3000 < len(output.encode("utf-16-le")) // 2 < 10_000


def test_a_hook_exits_0_on_anything(project):
    odd = [project.payload("Notification"), project.payload("UserPromptSubmit", prompt=7, session_id=None)]
    odd += [project.payload("PostToolUse", tool_name="Edit", tool_input={"file_path": "/etc/hosts"})]
    odd += [project.payload("UserPromptSubmit", prompt="half \ud83d")]
    for given in (
        b"",
        b"\xff",
        b"[]",
        b"{}",
        b'{"hook_event_name": []}',
        *(json.dumps(each).encode() for each in odd),
    ):
        done = subprocess.run([CLANKA, "hook", "--no-such-flag"], input=given, capture_output=True)
        assert (done.returncode, done.stdout) == (0, b"")
        assert b"Traceback" not in done.stderr


def test_a_dead_or_hung_daemon_blocks_nothing_and_the_event_is_recorded_later(project):
    project.save("Ids are UUIDs", "decision")
    project.world.stop()
    assert project.hook("UserPromptSubmit", prompt="Add a wishlist") == {}
    running = eventually(lambda: daemon.find(project.world.home))
    project.world.connect()
    assert "Add a wishlist" in eventually(lambda: list(project.book.notes("journal")))[0]["text"]
    project.hook("Stop", last_assistant_message="Added.")
    os.kill(running.pid, signal.SIGSTOP)
    try:
        assert "did not answer" in project.hook("UserPromptSubmit", prompt="And now?")["systemMessage"]
        briefing = project.start("next")
    finally:
        os.kill(running.pid, signal.SIGCONT)
    assert "Ids are UUIDs" in briefing
    assert "Added." in briefing


def test_a_companion_lends_its_cards_on_work_and_learns_from_the_finished_session(project, model):
    world = project.world
    world.client.create("Nova")
    for text, card in (("I am building a web shop", "projects"), ("My sister is ill", "people")):
        world.nova.remember(text)
        with world.open_database() as db:
            db.execute("UPDATE memories SET card = ?, filed = 1 WHERE text = ?", (card, text))
    refused = world.cli("notes", "setup", "--companion", "Nova", stdin="no\n", status=1)
    assert "web shop" in refused.stderr
    assert project.snapshot() == {}
    world.cli("notes", "setup", "--companion", "Nova", "--yes")
    world.cli("notes", "setup", "--yes")
    briefing = project.start("first")
    assert "web shop" in briefing
    assert "sister" not in briefing + refused.stderr

    model.default["reflect"] = keep_everything
    said = {"role": "user", "content": "I always deploy on Tuesdays."}
    line = {
        "type": "user",
        "uuid": "u1",
        "sessionId": "first",
        "timestamp": "2026-03-04T20:00:00Z",
        "message": said,
    }
    (project.root.parent / "first.jsonl").write_text(json.dumps(line) + "\n")
    project.prompt(said["content"])
    world.nova.freeze()
    project.hook("SessionEnd", reason="other")
    assert "frozen" in eventually(lambda: project.book.state()["problems"])[0]
    world.nova.unfreeze()
    project.start("second")
    eventually(lambda: any("Tuesdays" in each for each in world.memories()))
    assert [hit["store"] for hit in world.nova.search("Tuesdays")] == ["claude-code"]
    eventually(lambda: not project.book.state()["problems"])


def test_a_daemon_that_cannot_start_is_reported_by_the_next_hook(project):
    project.world.stop()
    project.world.configure(server={"prot": 1})
    said = eventually(lambda: project.hook("UserPromptSubmit", prompt="Add a page").get("systemMessage"))
    assert "server.prot" in said


@pytest.mark.quick
def test_a_pasted_trace_is_known_by_its_message_and_not_by_its_frames(project):
    trace = 'Traceback (most recent call last):\n  File "x.py", line 3, in main\n'
    project.save("Missing tenant", "error", f"Symptom: {trace}KeyError: 'tenant_id'\nFix: Pass it.")
    assert project.book.check(f"{trace}KeyError: 'tenant_id'")["fixes"]
    assert not project.book.check(f"{trace}ZeroDivisionError: division by zero")["fixes"]


@pytest.mark.quick
def test_the_briefing_shows_a_plans_open_steps(project):
    project.save(
        "Split the cart", "plan", "- [x] a step that is done and over with\n" * 20 + "- [ ] move the tax"
    )
    assert "move the tax" in project.book.briefing()["text"]
