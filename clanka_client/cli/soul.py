"""Commands that write a soul, check it, and accept a change to it."""

import sys
from pathlib import Path

import click

from clanka_client.cli.connect import choose_companion, connect, open_companion, read_text
from clanka_client.cli.options import soul_argument, user_option
from clanka_client.cli.output import counted, json_option, print_notice, show
from clanka_client.cli.progress import wait_for_jobs


@click.group()
def soul() -> None:
    """Write or check a soul, or accept a change to it."""


@soul.command()
@soul_argument
@click.option("--strict", is_flag=True, help="Fail on warnings too.")
@json_option
def lint(soul: str | None, strict: bool, as_json: bool) -> None:
    """Check a soul, and count the tokens that it costs per turn.

    SOUL may be any file. Exits 1 on an error.
    """
    client = connect()
    listed = client.companions()
    path = Path(soul if soul and Path(soul).is_file() else choose_companion(listed, soul)["soul"])
    owner = next((each["id"] for each in listed if Path(each["soul"]).resolve() == path.resolve()), None)
    result = client.lint(read_text(path), owner)
    findings = result["findings"]
    ok = not any(strict or found["severity"] == "error" for found in findings)
    lines = [f"{path}:{found['line']}: {found['severity']}: {found['message']}" for found in findings]
    cost = f"The persona costs about {result['tokens']} tokens per turn."
    lines.append(cost if findings else f"No problems. {cost}")
    show(as_json, {"ok": ok, **result}, lines)
    sys.exit(not ok)


@soul.command("continue")
@soul_argument
@json_option
def continue_soul(soul: str | None, as_json: bool) -> None:
    """Accept a changed persona, keeping the memories as they are."""
    result = open_companion(soul).continue_soul()
    done = "The new persona is in force; the memories are unchanged."
    show(as_json, result, [], done if result["changed"] else "There is no change to settle.")


@soul.command()
@soul_argument
@click.option("--wait/--no-wait", default=True, help="Wait until it is done (the default).")
@json_option
def update(soul: str | None, wait: bool, as_json: bool) -> None:
    """Accept a changed persona, and have the companion read its memories again from their sources.

    Quotes, seared memories and your own stay as they are. You can chat meanwhile, and it resumes after a restart.
    """
    companion = open_companion(soul)
    result = companion.update_soul()
    total = result["left"]
    if total and wait:
        wait_for_jobs(companion, "reread", "Reading again")
        result["left"] = 0
    reading = f"{'Read' if wait else 'Reading'} {counted(total, 'memory', 'memories')} again."
    done = reading if total else "No memory needs reading again."
    show(as_json, result, [], f"The new persona is in force. {done}" if result["changed"] else done)


@soul.command()
@soul_argument
@json_option
def fork(soul: str | None, as_json: bool) -> None:
    """Archive the companion as it was, read-only, and start a blank one with the changed persona."""
    forked = open_companion(soul).fork_soul()
    print_notice(
        f"{forked['name']} starts blank as {forked['id']}. The old one can still be read, as {forked['archived']}."
    )
    print_notice(*forked["notices"])
    show(as_json, forked, [forked["soul"]])


@soul.command()
@soul_argument
@json_option
def diff(soul: str | None, as_json: bool) -> None:
    """Show how the persona has changed since it was last accepted, one sentence to a line."""
    found = open_companion(soul).persona()
    change = {"changed": found["changed"], "diff": found["diff"]}
    show(as_json, change, found["diff"], "The persona has not changed.")


@soul.command()
@soul_argument
@json_option
def persona(soul: str | None, as_json: bool) -> None:
    """Print the persona alone, as the model reads it."""
    text = open_companion(soul).persona()["persona"]
    show(as_json, {"persona": text}, [text])


@soul.command()
@json_option
def guide(as_json: bool) -> None:
    """Print a guide to writing a persona, which you can also give to a model."""
    found = connect().guide()
    show(as_json, found, [found["text"]])


@soul.command()
@click.argument("name")
@click.option("--brief", required=True, metavar="TEXT", help="Who it should be, in a sentence or a few.")
@json_option
def draft(name: str, brief: str, as_json: bool) -> None:
    """Have the model write a soul, create its companion, and print the soul's path."""
    from rich.console import Console

    from clanka_client.cli.model_download import wait_for_download

    client = connect()
    client.load_model()
    wait_for_download(client)
    with Console(stderr=True).status("Writing"):
        drafted = client.draft(name, brief)
    advice = "Read the soul, and edit it before your first chat."
    print_notice(f"Created {drafted['name']} ({drafted['id']}). {advice}", *drafted["notices"])
    for each in drafted["findings"]:
        print_notice(f"{drafted['soul']}:{each['line']}: {each['severity']}: {each['message']}")
    show(as_json, drafted, [drafted["soul"]])


@soul.command()
@click.argument("soul")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@user_option
@json_option
def lore(soul: str, file: Path, user: str | None, as_json: bool) -> None:
    """Add the lore of a World Info file, or of a card's lorebook. An entry comes up when its keys are mentioned."""
    added = open_companion(soul).add_lore(file.read_bytes(), user)
    show(as_json, added, [f"Entries added to {added['path']}: {added['added']}"])
    print_notice(*added["notices"])
