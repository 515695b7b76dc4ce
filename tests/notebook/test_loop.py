"""The commands that tell what the notebook has learnt."""

import pytest

pytestmark = pytest.mark.long


def sessions(project, *prompts):
    for each in prompts:
        project.world.clock.advance(days=1)
        project.session = project.world.clock().isoformat()
        for prompt in each:
            project.event("prompt", prompt)


def test_two_corrections_of_a_step_ask_for_a_patch_and_a_patch_starts_the_count_again(project):
    cli = project.world.cli
    cli("notes", "setup", "--yes")
    project.book.score("clanka-review", "clean")
    assert not project.book.score("/Clanka-Review", "corrected", "Step 2", "missed the auth check")[
        "needs_patch"
    ]
    assert (
        "2 of 3 uses corrected, needs a patch"
        in cli("notes", "score", "clanka-review", "corrected", "--step", "2").stdout
    )
    [skill] = project.world.data("notes", "evolve")["skills"]
    assert skill["steps"] == [{"step": "2", "times": 2, "reasons": ["missed the auth check"]}]
    assert skill["file"] == str(project.root / ".claude/skills/clanka-review/SKILL.md")
    assert project.book.score("clanka-review", "patched")["uses"] == 0
    assert cli("notes", "next", "clanka-verify", "fail").stdout == "clanka-debug\n"


@pytest.mark.quick
def test_a_mistake_recurs_by_being_written_twice_or_met_in_two_sessions(project):
    project.save("Run migrations before the deploy", "lesson")
    project.save("The deploy broke without migrations", "gotcha")
    project.save("Cookies need the secure flag", "lesson")
    project.save("ECONNREFUSED redis", "error")
    sessions(project, ["ECONNREFUSED from redis"], ["redis: ECONNREFUSED again"])
    assert sorted((len(each["notes"]), each["sessions"]) for each in project.book.patterns()) == [
        (1, 2),
        (2, 0),
    ]
    assert "Cookies" not in project.world.cli("notes", "patterns").stdout


@pytest.mark.parametrize("took", ["3h", "3 Hours", "180 min", "2h 60m", "about 3,0 hrs", "2-3 hours"])
def test_an_estimate_is_the_median_of_similar_work(project, took):
    project.save("Add a CSV export of orders", "velocity", f"Estimated: 2h\nTook: {took}")
    project.save("Add a CSV export of users", "velocity", "Took: 1h")
    project.save("CSV export of refunds", "velocity", "Took: 8h")
    project.save("Upgrade the kernel", "velocity", "Took: 90h")
    found = project.book.estimate("CSV export of invoices")
    assert (len(found["similar"]), found["typical"], found["unit"], found["overrun"]) == (3, 3, "hours", 1.5)
    assert project.book.estimate("Paint the logo")["typical"] is None


def test_unused_names_what_no_session_came_near_but_only_after_enough_sessions(project):
    project.write(
        "CLAUDE.md",
        "# Rules\n## Database\nMigrations go through Alembic.\n## Fax\nThe modem needs a reset.\n",
    )
    project.save("Invoices are rendered by WeasyPrint", "fact")
    project.save("The mascot is an otter", "fact")
    sessions(project, ["Write an Alembic migration"], ["How are invoices rendered?"], *[["Tidy up"]] * 2)
    assert "too early" in project.world.cli("notes", "unused").stderr
    sessions(project, ["Tidy up"])
    assert [each["name"] for each in project.book.unused()["idle"]] == [
        "CLAUDE.md: Fax",
        "the-mascot-is-an-otter",
    ]


def test_the_report_compares_the_later_sessions_with_the_earlier(project):
    project.save("Polling for order status", "regret")
    sessions(project, *[["Add a page", "No, not like that"]] * 3)
    assert project.book.report()["verdict"] == "too early"
    sessions(project, *[["Let's poll the order status"]] * 3)
    found = project.book.report()
    assert (found["earlier"], found["later"]) == (
        {"helped": 0, "corrections": 1},
        {"helped": 0, "corrections": 0},
    )
    shown = project.world.cli("notes", "report").stdout.splitlines()
    assert shown[0] == "After 6 sessions: compounding."
    assert shown[-1].split() == ["2026-03", "6", "1", "3", "0", "0", "3", "0", "0"]
    sessions(project, *[["Add a page", "That's wrong", "You forgot the title"]] * 6)
    assert project.book.report()["verdict"] == "slipping"
