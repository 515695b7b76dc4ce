"""Commands that show, mend, export and erase a companion's role-plays."""

import json
from collections.abc import Iterator
from pathlib import Path

import click

from clanka_client.cli.confirm import preview_and_confirm
from clanka_client.cli.connect import companion_and_text, companion_and_two, open_companion, soul_and_ids
from clanka_client.cli.erasure import wait_for_scrub
from clanka_client.cli.options import group_with_default, output_option, preview_options, soul_argument
from clanka_client.cli.output import (
    counted,
    flat,
    json_option,
    memory_line,
    moved_line,
    new_file,
    roleplay_line,
    show,
    show_list,
)
from clanka_client.shapes import Deletion, RoleplayPage
from clanka_common.atomic_files import write_private

name_argument = click.argument("arguments", nargs=-1, required=True, metavar="[SOUL] NAME")


@click.group(cls=group_with_default("list"))
def roleplays() -> None:
    """List the stories that you have played, or show, mend, export or erase one.

    NAME is a role-play's name, or its number from the list. To play, type /roleplay NAME in a chat.
    """


@roleplays.command("list")
@soul_argument
@json_option
def list_roleplays(soul: str | None, as_json: bool) -> None:
    """List the role-plays, the one last played first. The word `list` can be left out."""
    show_list(as_json, open_companion(soul).roleplays(), roleplay_line, "You have played none yet.")


def _page_lines(page: RoleplayPage) -> Iterator[str]:
    yield roleplay_line(page)
    yield f"\nThe story so far\n{page['recap'] or 'Nothing has been kept of it yet.'}"
    sections = [
        ("How things stand", page["state"]),
        *((flat(each["name"]), each["memories"]) for each in page["cast"]),
        ("Scenes", page["scenes"]),
    ]
    for title, memories in sections:
        if memories:
            yield f"\n{title}"
            yield from map(memory_line, memories)


@roleplays.command("show")
@name_argument
@json_option
def show_roleplay(arguments: tuple[str, ...], as_json: bool) -> None:
    """Show the recap, the state and the cast. `clanka memories edit` changes a line, by its number."""
    companion, name = companion_and_text(arguments)
    page = companion.roleplay(companion.find_roleplay(name)["id"])
    show(as_json, page, _page_lines(page))


@roleplays.command()
@click.argument("arguments", nargs=-1, required=True, metavar="[SOUL] NAME NEW_NAME")
@json_option
def rename(arguments: tuple[str, ...], as_json: bool) -> None:
    """Give a role-play another name."""
    companion, old, new = companion_and_two(arguments)
    renamed = companion.change_roleplay(companion.find_roleplay(old)["id"], new)
    show(as_json, renamed, [roleplay_line(renamed)])


@roleplays.command()
@click.argument("arguments", nargs=-1, required=True, metavar="[SOUL] NAME OTHER")
@json_option
def join(arguments: tuple[str, ...], as_json: bool) -> None:
    """Make two role-plays one, which keeps the first name. `clanka doctor undo` takes it back."""
    companion, one, other = companion_and_two(arguments)
    joined = companion.join_roleplays(
        companion.find_roleplay(one)["id"], companion.find_roleplay(other)["id"]
    )
    show(as_json, joined, [roleplay_line(joined)])


@roleplays.command()
@name_argument
@click.option("--stop", is_flag=True, help="Take it out of the world again.")
@json_option
def share(arguments: tuple[str, ...], stop: bool, as_json: bool) -> None:
    """Put a role-play in its soul's world, so that the other companions of that world may recall it."""
    companion, name = companion_and_text(arguments)
    changed = companion.change_roleplay(companion.find_roleplay(name)["id"], in_world=not stop)
    show(as_json, changed, [roleplay_line(changed)])


@roleplays.command()
@click.argument("arguments", nargs=-1, required=True, metavar="[SOUL] TURN [LAST_TURN]")
@click.option("--to", "name", metavar="NAME", help="The role-play to move them to. A new name starts one.")
@click.option("--real", is_flag=True, help="Move them to real life.")
@json_option
def move(arguments: tuple[str, ...], name: str | None, real: bool, as_json: bool) -> None:
    """Move a message of yours with its reply, or all from one to another. `clanka doctor undo` takes it back.

    `clanka memories show` and `clanka search --json` give the numbers of turns. In a chat, /move needs none.
    """
    if bool(name) == real:
        raise click.UsageError("Give either --to NAME or --real.")
    soul, turns = soul_and_ids(arguments, most=2)
    moved = open_companion(soul).move(turns[0], name, until=turns[-1])
    show(as_json, moved, [moved_line(moved)])


@roleplays.command()
@name_argument
@output_option
@json_option
def export(arguments: tuple[str, ...], output: Path | None, as_json: bool) -> None:
    """Write a role-play as a World Info file for SillyTavern. The file is not encrypted."""
    companion, name = companion_and_text(arguments)
    found = companion.find_roleplay(name)["id"]
    book, path = companion.world_info(found), new_file(output, f"{companion.id}-roleplay-{found}.json")
    write_private(path, json.dumps(book, ensure_ascii=False, indent=2))
    entries = len(book["entries"])
    show(
        as_json,
        {"file": str(path), "entries": entries},
        [f"Wrote {counted(entries, 'entry', 'entries')} to {path}."],
    )


def _what_goes(found: Deletion) -> str:
    return f"{counted(found['entries'], 'turn')} and {counted(found['memories'], 'memory', 'memories')}"


@roleplays.command()
@click.argument("soul")
@click.argument("name")
@preview_options
def erase(soul: str, name: str, yes: bool, dry_run: bool, as_json: bool) -> None:
    """Erase a role-play for good, with all that was said in it, in character or out."""
    companion = open_companion(soul)
    found = companion.find_roleplay(name)

    def act(confirm: str | None) -> Deletion:
        return companion.erase_roleplay(found["id"], confirm=confirm)

    def describe(preview: Deletion) -> list[str]:
        return [f"To be erased: {flat(found['name'])}, with {_what_goes(preview)}."]

    done = preview_and_confirm(act, describe, "Erase it for good?", yes, dry_run, as_json)
    wait_for_scrub(companion)
    show(as_json, done, [f"Erased {_what_goes(done)}."])
