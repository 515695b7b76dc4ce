"""Importing clankbrain's files, in each of its layouts."""

import pytest

pytestmark = pytest.mark.long
FILES = {
    "tasks/lessons.md": """# Lessons
| Date | What went wrong | Rule to prevent it |
|---|---|---|
| (example) | Made up | Never mind |
| 2026-01-02 | The cron ran twice | Take a lock in each job |
""",
    ".claude/memory/lessons.md": """## [2026-01-03] - Pin the base image
**Problem:** It changed
under us.
**Solution/Pattern:** Use a digest.
""",
    ".claude/memory/Decisions.md": """Our log

DATE | decision | WHY | Alternatives Rejected
:-- | --- | --- | --:
14 Feb 2026 | One repository | Less to release | Submodules

03/04/2026 | Trunk only | Small team | -
| | | | |
""",
    ".claude/memory/tasks/regret.md": """| Approach | Why Rejected |
|--|--|
| Piping `a | b` in cron | It hid failures |
<!--
| A made-up row | in a comment |
-->
""",
    "tasks/errors.md": """| Date | Error | Root cause | Fix applied |
|--|--|--|--|
| Starter | `ENOSPC` while building | Old layers | Prune them |
## Another table
| Symptom | Root Cause | Fix | Date |
|--|--|--|--|
| Blank page | Stale bundle | Hash the names | 2026-01-05 |
""",
    "tasks/skill_scores.md": """| Date | Skill | Step | Used For | Correction Needed | Severity | What Failed |
|--|--|--|--|--|--|--|
| 2026-01-02 | ship | Step 3 | release | Y | major | No tag |
| 2026-01-02 | ship | Step 1 | release | N | - | - |
| 2026-01-02 | ship | Step 1 | release | N | - | - |

| Skill | Times Fired |
|--|--|
| ship | 3 |
""",
    "tasks/velocity.md": """| Date | Task | Estimated Sessions | Actual Sessions | Complexity (1-5) |
|--|--|--|--|--|
| 2026-01-02 | Payment retries | 1 | 3 | 4 |
""",
    ".claude/rules/guard-patterns.md": """## NO_DEBUGGER
- **Check**: No debugger statement is left in
- **How to scan**: Grep for `debugger;` in source files
- **Files**: All JS files — exclude *.spec.*
## OWNER_CHECK
- **Check**: Each handler checks the owner
- **How to scan**: Grep for `handler` and see that a check follows
""",
}


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_every_layout_is_imported_once_and_then_does_its_work(project, newline):
    for name, text in FILES.items():
        project.write(name, text.replace("\n", newline))
    done = project.world.data("notes", "import")
    assert done["imported"] == {
        "lesson": 2,
        "decision": 2,
        "regret": 1,
        "error": 2,
        "score": 3,
        "velocity": 1,
        "guard": 2,
    }
    assert "OWNER_CHECK" in done["notices"][0]
    book = project.book
    assert (book.import_from(".")["imported"], book.import_from("tasks/errors.md")["skipped"]) == ({}, 2)
    assert (
        book.note("Pin the base image")["text"]
        == "Problem: It changed\nunder us.\nSolution/pattern: Use a digest."
    )
    assert book.note("One repository")["created"] == "2026-02-14"
    assert "Date: 03/04/2026" in book.note("Trunk only")["text"]
    assert project.titles("regret") == ["Piping `a | b` in cron"]
    assert book.check("Let's switch to submodules")["warnings"][0]["title"] == "One repository"
    assert "Fix: Prune them" in book.check("ENOSPC while building the image")["text"]
    assert [(each["uses"], each["corrected"]) for each in book.scores()] == [(3, 1)]
    assert book.estimate("payment retries")["overrun"] == 3
    for name in ("a.js", "a.spec.js", "a.py"):
        project.write(name, "handler; debugger;")
    assert [each["file"] for each in book.guard()["violations"]] == ["a.js"]


@pytest.mark.quick
def test_a_folder_without_such_files_and_a_table_without_a_title_are_explained(project):
    assert "none of clankbrain's files" in project.world.cli("notes", "import", status=1).stderr
    project.write("lessons.md", "")
    project.write("regret.md", "| Idea | Why |\n|--|--|\n| Polling | Load |\n")
    assert "1 row had nothing under approach" in project.world.cli("notes", "import").stderr


def test_a_score_under_a_heading_takes_the_heading_for_its_skill(project):
    project.write("tasks/skill_scores.md", "## ship\n- **Date**: 2026-01-02\n- **Correction needed**: Y\n")
    assert project.book.import_from(".")["imported"] == {"score": 1}
    assert [(each["skill"], each["corrected"]) for each in project.book.scores()] == [("ship", 1)]
