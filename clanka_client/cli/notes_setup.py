"""Commands that connect a project's coding agent to its notebook."""

import difflib
import shutil
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from clanka_client.cli.confirm import require_yes
from clanka_client.cli.connect import choose_companion
from clanka_client.cli.notes import open_notebook
from clanka_client.cli.options import preview_options
from clanka_client.cli.output import counted, json_option, local_time, print_notice, show, strip_controls
from clanka_client.errors import ClankaError

if TYPE_CHECKING:
    from clanka_client.notebook.agent_setup import AgentSetup, Plan
    from clanka_client.notebook_routes import Notebook

_NOT_ON_PATH = (
    "`clanka` is not on the PATH, so the skills can't run it. Add its folder, or install it with pipx or uv."
)


def _diff(planned: "Plan", project: Path) -> Iterator[str]:
    for path, (before, after) in planned.changes.items():
        name = path.relative_to(project).as_posix() if path.is_relative_to(project) else str(path)
        if path.name == "SKILL.md" and not (before and after):  # A whole skill would make the diff too long.
            yield f"{'+++' if after else '---'} {name} ({counted(len((after or before).splitlines()), 'line')})"
        else:
            yield from difflib.unified_diff(before.splitlines(), after.splitlines(), name, name, lineterm="")


def _wanted_setup(
    notebook: "Notebook", agent: str | None, lite: bool | None, companion: str | None, no_companion: bool
) -> "AgentSetup":
    """Applies the options to the project's current set-up. What they don't mention stays as it is."""
    from clanka_client.notebook import agent_setup

    current = agent_setup.current(notebook.place)
    only_updates_other = current.other and lite is None and not companion
    claude = current.claude or agent == "claude" or (agent is None and not only_updates_other)
    other = current.other or agent == "other"
    wanted = replace(current, claude=claude, other=other, lite=current.lite if lite is None else lite)
    if companion and (wanted.lite or not claude or no_companion):
        raise click.UsageError("--companion needs Claude Code's hooks.")
    if companion:
        return replace(wanted, companion=choose_companion(notebook.client.companions(), companion)["id"])
    return replace(wanted, companion=None) if no_companion else wanted


def _sharing_notices(notebook: "Notebook", companion: str) -> list[str]:
    cards = notebook.briefing(companion)["cards"]
    return [
        "These lines of the companion's cards, and any that join them, will go to the agent's provider:",
        *(f"  {each}" for each in cards or ["(none yet)"]),
        "Each finished session will go into the companion's archive, and its model will go through your messages.",
    ]


@click.command()
@click.option(
    "--agent",
    type=click.Choice(["claude", "other"], case_sensitive=False),
    help="`other` gets MCP and AGENTS.md (default: claude).",
)
@click.option("--lite/--full", default=None, help="Without hooks, or with them.")
@click.option(
    "--companion", metavar="SOUL", help="Bring its cards on work along, and let it learn from the sessions."
)
@click.option("--no-companion", is_flag=True, help="Stop doing that.")
@click.option("--remove", is_flag=True, help="Undo the set-up. The notes stay.")
@preview_options
def setup(
    agent: str | None,
    lite: bool | None,
    companion: str | None,
    no_companion: bool,
    remove: bool,
    yes: bool,
    dry_run: bool,
    as_json: bool,
) -> None:
    """Add hooks, MCP tools and skills to this project, or bring them up to date."""
    from clanka_client.notebook import agent_setup
    from clanka_common.notebook_paths import MAP_FILE

    if remove and (agent or companion or lite is not None):
        raise click.UsageError("--remove undoes all of it, and takes no other choice.")
    notebook = open_notebook()
    paths = notebook.place
    wanted = (
        agent_setup.AgentSetup() if remove else _wanted_setup(notebook, agent, lite, companion, no_companion)
    )
    planned = agent_setup.plan(paths, wanted)
    if not (remove or (paths.folder / MAP_FILE).exists() or (paths.folder / MAP_FILE).is_symlink()):
        planned.changes[paths.folder / MAP_FILE] = "", notebook.map()["text"]
    if wanted.companion and planned.changes:
        planned.notices += _sharing_notices(notebook, wanted.companion)
    if planned.changes:
        click.echo(strip_controls("\n".join(_diff(planned, paths.project))), err=as_json or not dry_run)
    print_notice(*planned.notices)
    if not dry_run:
        if planned.changes and not yes:
            require_yes(f"Make these changes in {paths.project}?")
        if not remove:
            print_notice(*notebook.index()["notices"])
            if not shutil.which("clanka"):
                print_notice(_NOT_ON_PATH)
        agent_setup.apply_plan(paths, planned)
    ending = "Nothing is changed yet." if dry_run else "Done. It takes effect in the agent's next session."
    done = {"files": list(map(str, planned.changes)), "done": not dry_run, "notices": planned.notices}
    show(as_json, done, [], ending if planned.changes else "There is nothing to change.")


def _faults(notebook: "Notebook") -> Iterator[str]:
    from clanka_client.notebook import agent_setup

    current = agent_setup.current(notebook.place)
    if not (current.claude or current.other):
        yield "This project is not set up. `clanka notes setup` does it."
        return
    for path in agent_setup.plan(notebook.place, current).changes:
        yield f"{path} is missing or out of date. `clanka notes setup` fixes it."
    if current.claude and not current.lite:
        yield from agent_setup.disabled_hook_warnings(notebook.place)
    if not shutil.which("clanka"):
        yield _NOT_ON_PATH
    if current.companion:
        try:
            notebook.briefing(current.companion)
        except ClankaError as error:
            yield f"The companion {current.companion} can't be reached. {error}"


@click.command()
@json_option
def health(as_json: bool) -> None:
    """Check the set-up and the notes. Exits 1 on a fault."""
    notebook = open_notebook()
    state, embedder = notebook.state(), notebook.client.status()["embedder"]["detail"]
    faults = [*_faults(notebook), *state["problems"]]
    counts = ", ".join(f"{kind} {count}" for kind, count in sorted(state["counts"].items()))
    lines = [
        *(f"{book.capitalize()} notes: {path}" for book, path in state["folders"].items()),
        f"Notes: {counts or 'none'}",
        embedder,
        f"Last heard from a hook: {local_time(state['last_session']) if state['last_session'] else 'never'}",
        *([f"Fault: {each}" for each in faults] or ["All is well."]),
    ]
    show(as_json, {**state, "ok": not faults, "problems": faults}, lines)
    raise click.exceptions.Exit(bool(faults))


@click.command()
def mcp() -> None:
    """Serve this project's notebook to an MCP host, on stdin and stdout."""
    from clanka_client.client import Client
    from clanka_client.notebook.mcp_server import build

    build(Client.local).run()


@click.command()
@click.option(
    "--companion", metavar="SOUL", help="Its id or name: its cards come along, and it gets the transcript."
)
def hook(companion: str | None) -> None:
    """Answer a Claude Code hook, whose event is on stdin. It always exits 0."""
    from clanka_client.notebook.hook import run

    run(["--companion", companion] if companion else [])


COMMANDS = [setup, health, mcp]
