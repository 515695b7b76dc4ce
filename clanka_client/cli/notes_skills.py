"""The `clanka notes` commands that the skills run: checks, scores and reports."""

from collections.abc import Iterator
from pathlib import Path

import click

from clanka_client.cli.notes import note_line, note_lines, open_notebook
from clanka_client.cli.output import as_page, counted, flat, json_option, print_notice, show
from clanka_client.shapes import Compounding, Pattern, SkillRecord


@click.command()
@json_option
def briefing(as_json: bool) -> None:
    """Show what a session starts with: the status, the todos and the index."""
    found = open_notebook().briefing()
    empty = "There are no notes yet. `clanka notes save` makes one."
    show(as_json, found, filter(None, [found["text"]]), empty)


@click.command()
@click.argument("text", nargs=-1, required=True)
@json_option
def check(text: tuple[str, ...], as_json: bool) -> None:
    """Check a proposal or an error against the notes, as the prompt hook does."""
    found = open_notebook().check(" ".join(text))
    show(as_json, found, filter(None, [found["text"]]), "No note is relevant to that.")
    print_notice(*found["notices"])


@click.command()
@click.argument("paths", nargs=-1, type=click.Path(exists=True, path_type=Path))
@json_option
def guard(paths: tuple[Path, ...], as_json: bool) -> None:
    """Run the guards on the project, or on PATHS. Exits 1 on a violation, or a guard that can't be run."""
    found = open_notebook().guard([str(each.absolute()) for each in paths])
    lines = [
        f"{each['file']}:{each['line']}: {each['title']} [{each['guard']}]: {each['text']}"
        for each in found["violations"]
    ]
    passed = f"{counted(found['guards'], 'guard')} found nothing in {counted(found['files'], 'file')}."
    show(as_json, found, lines + found["broken"], passed)
    print_notice(*found["notices"])
    raise click.exceptions.Exit(not found["ok"])


@click.command()
@json_option
def drift(as_json: bool) -> None:
    """List what the notes mention that no longer exists, and what the map lacks."""
    found = open_notebook().drift()
    lines = []
    for each in found:
        where = f"  (in {each['where']})" if each["name"] != each["where"] else ""
        lines.append(f"{each['kind']:<9} {each['name']}{where}")
    show(as_json, as_page(found), lines, "The notes and the map agree with the code.")


@click.command("map")
@json_option
def draw_map(as_json: bool) -> None:
    """Print a fresh map of the code. MAP.md itself is yours to edit."""
    found = open_notebook().map()
    show(as_json, found, [found["text"].rstrip()])


def _record_lines(record: SkillRecord) -> Iterator[str]:
    advice = ", needs a patch" if record["needs_patch"] else ""
    yield f"{record['skill']}: {record['corrected']} of {counted(record['uses'], 'use')} corrected{advice}"
    for step in record["steps"]:
        yield f"  step {step['step']}, {counted(step['times'], 'time')}: {flat('; '.join(step['reasons']), 1000)}"


def _pattern_lines(patterns: list[Pattern]) -> Iterator[str]:
    for each in patterns:
        yield f"{counted(len(each['notes']), 'note')}, met again in {counted(each['sessions'], 'session')}:"
        yield from (f"  {note_line(note)}" for note in each["notes"])


@click.command()
@click.argument("skill")
@click.argument("outcome", type=click.Choice(["clean", "corrected", "patched"], case_sensitive=False))
@click.option("--step", default="", metavar="STEP", help="The step that failed.")
@click.option("--why", default="", metavar="TEXT", help="What it did, and what was wanted.")
@json_option
def score(skill: str, outcome: str, step: str, why: str, as_json: bool) -> None:
    """Score one use of a skill. `patched` starts its count again."""
    record = open_notebook().score(skill, outcome, step, why)
    show(as_json, record, _record_lines(record))


@click.command()
@json_option
def evolve(as_json: bool) -> None:
    """Show which steps of which skills fail, and which lessons recur often enough for a skill."""
    from clanka_client.notebook import skills

    notebook = open_notebook()
    records, recurring = notebook.scores(), [each for each in notebook.patterns() if len(each["notes"]) > 1]
    lines: list[str] = []
    listed = []
    for record in records:
        file = skills.find_file(notebook.place.project, record["skill"])
        listed.append({**record, "file": str(file) if file else None})
        lines += _record_lines(record)
        if file and record["needs_patch"]:
            lines.append(f"  {file}")
    empty = "No skill has been scored, and no lesson recurs."
    show(as_json, {"skills": listed, "recurring": recurring}, [*lines, *_pattern_lines(recurring)], empty)


@click.command("next")
@click.argument("skill")
@click.argument("result", type=click.Choice(["pass", "fail"], case_sensitive=False))
@json_option
def next_skill(skill: str, result: str, as_json: bool) -> None:
    """Name the skill that follows SKILL."""
    from clanka_client.notebook import skills
    from clanka_common.notebook_paths import NotebookPaths

    found = skills.next_after(NotebookPaths.find(Path.cwd()).project, skill, result)
    show(as_json, {"skill": found}, filter(None, [found]), "None follows.")


@click.command()
@json_option
def patterns(as_json: bool) -> None:
    """List the mistakes that recur."""
    found = open_notebook().patterns()
    show(as_json, as_page(found), _pattern_lines(found), "No mistake has recurred.")


@click.command()
@click.argument("task", nargs=-1, required=True)
@json_option
def estimate(task: tuple[str, ...], as_json: bool) -> None:
    """Say how long similar work took."""
    found = open_notebook().estimate(" ".join(task))
    overrun = f", which was {found['overrun']:g} times the estimate" if found["overrun"] else ""
    typical = [f"Similar work took {found['typical']:g} {found['unit']}{overrun}."] if found["unit"] else []
    lines = [*typical, *(line for each in found["similar"] for line in note_lines(each))]
    empty = 'Nothing similar is recorded. Record work with: clanka notes save TASK -t velocity -m "Took: 3h"'
    show(as_json, found, lines, empty)


@click.command()
@json_option
def unused(as_json: bool) -> None:
    """List always-loaded text that was relevant to no recent session."""
    found = open_notebook().unused()
    lines = [f"{each['characters']:>6} characters  {each['name']}" for each in found["idle"] or []]
    sessions = counted(found["sessions"], "session")
    if found["idle"] is None:
        empty = f"It is too early to tell after {sessions}."
    else:
        empty = f"All of it has mattered in {sessions}."
    show(as_json, found, lines, empty)
    if lines:
        print_notice(
            f"That is over {sessions}. A rule may hold without being mentioned, so read before you cut."
        )


def _report_lines(found: Compounding) -> Iterator[str]:
    yield f"After {counted(found['sessions'], 'session')}: {found['verdict']}."
    if (earlier := found["earlier"]) and (later := found["later"]):
        yield "In a session, on average, in the first half and since:"
        yield f"  help from the notes  {earlier['helped']:g}, then {later['helped']:g}"
        yield f"  your corrections     {earlier['corrections']:g}, then {later['corrections']:g}"
    for index, month in enumerate(found["months"]):
        if index == 0:
            yield "\n" + "  ".join(f"{name.replace('_', ' '):>7}" for name in month)
        yield "  ".join(f"{value!s:>{max(7, len(name))}}" for name, value in month.items())


@click.command()
@json_option
def report(as_json: bool) -> None:
    """Say whether the notes are helping more over time."""
    found = open_notebook().report()
    show(as_json, found, _report_lines(found))


COMMANDS = [
    briefing,
    check,
    guard,
    drift,
    draw_map,
    score,
    evolve,
    next_skill,
    patterns,
    estimate,
    unused,
    report,
]
