"""Commands that save and find a project's notes."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, get_args, get_type_hints

import click

from clanka_client.cli.confirm import require_yes
from clanka_client.cli.connect import connect
from clanka_client.cli.options import limit_option, yes_option
from clanka_client.cli.output import counted, day, flat, json_option, print_notice, show, show_list
from clanka_client.shapes import Note

if TYPE_CHECKING:
    from clanka_client.notebook_routes import Notebook

TYPE = click.Choice(get_args(get_type_hints(Note)["type"]), case_sensitive=False)
type_option = click.option("--type", "-t", "kind", type=TYPE, metavar="TYPE", help="Only notes of this type.")
note_argument = click.argument("note", metavar="NOTE")


def open_notebook() -> "Notebook":
    return connect(local=True).notebook()


def note_line(note: Note) -> str:
    ended = f"  (superseded by {note['superseded_by']})" if note["superseded_by"] else ""
    when = day(note["updated"] or note["created"])
    return f"{when}  {note['type']:<10}  {flat(note['title'])}  [{note['id']}]{ended}"


def note_lines(note: Note, width: int = 400) -> Iterator[str]:
    yield note_line(note)
    if note["text"]:
        yield f"{'':24}{flat(note['text'], width)}"


@click.group()
def notes() -> None:
    """Keep a project's notes, for coding agents. NOTE is a note's id or its title."""


@notes.command()
@click.argument("title")
@click.option(
    "--type", "-t", "kind", type=TYPE, default="note", metavar="TYPE", help=f"{', '.join(TYPE.choices)}."
)
@click.option("--tags", "--tag", "-g", multiple=True, metavar="TAGS", help="Separated by commas.")
@click.option(
    "--message",
    "-m",
    "lines",
    multiple=True,
    metavar="TEXT",
    help="Its text; again for another line; - reads stdin.",
)
@click.option("--global", "book", flag_value="global", help="Keep it for all your projects.")
@click.option("--supersedes", multiple=True, metavar="NOTE", help="A note that this one makes untrue.")
@json_option
def save(
    title: str,
    kind: str,
    tags: tuple[str, ...],
    lines: tuple[str, ...],
    book: str | None,
    supersedes: tuple[str, ...],
    as_json: bool,
) -> None:
    """Save a note, in place of any with the same title and type."""
    text = "\n".join(sys.stdin.read() if each == "-" else each for each in lines)
    labels = [each.strip() for each in re.split("[,;]", ",".join(tags)) if each.strip()]
    saved = open_notebook().save(title, kind, labels, text, book=book, supersedes=supersedes)
    show(as_json, saved, [saved["note"]["path"]])
    if saved["replaced"]:
        print_notice(f"It replaces the note of that title, which said: {saved['replaced']}")
    print_notice(*(f"It supersedes {each}." for each in saved["superseded"]))
    if saved["near"]:
        print_notice("It is near to:", *(f"  {note_line(each)}" for each in saved["near"]))
        print_notice(f"If it replaces one: clanka notes supersede NOTE --by {saved['note']['id']}")
    print_notice(*saved["notices"])


@notes.command()
@click.argument("query", nargs=-1, required=True)
@limit_option(5, 1000)
@type_option
@json_option
def recall(query: tuple[str, ...], limit: int, kind: str | None, as_json: bool) -> None:
    """Find notes by keyword and meaning."""
    found = open_notebook().recall(" ".join(query), limit, kind)
    lines = (line for each in found["items"] for line in note_lines(each["note"]))
    show(as_json, found, lines, "No note is relevant to that.")
    print_notice(*found["notices"])


@notes.command("list")
@type_option
@click.option("--tag", "-g", metavar="TAG", help="Only notes with this tag.")
@click.option("--history", is_flag=True, help="Add what was superseded, and the journal.")
@json_option
def list_notes(kind: str | None, tag: str | None, history: bool, as_json: bool) -> None:
    """List the notes, newest first."""
    notebook = open_notebook()
    found = notebook.notes(kind, tag, history=history)
    show_list(as_json, found, note_line, "There is none. `clanka notes save` makes one.")
    print_notice(*notebook.state()["problems"])


@notes.command("show")
@note_argument
@json_option
def show_note(note: str, as_json: bool) -> None:
    """Show one note."""
    found = open_notebook().note(note)
    tags = [f"Tags: {', '.join(found['tags'])}"] if found["tags"] else []
    show(as_json, found, [note_line(found), *tags, found["path"], "", found["text"]])


@notes.command()
@note_argument
@yes_option
@json_option
def rm(note: str, yes: bool, as_json: bool) -> None:
    """Remove a note. Git keeps what was committed or pushed."""
    notebook = open_notebook()
    found = notebook.note(note)
    if not yes:
        print_notice(*note_lines(found))
        require_yes("Remove it?")
    notebook.remove(found["id"])
    show(as_json, {"removed": found["id"]}, [], "Removed.")


@notes.command()
@note_argument
@click.option("--by", required=True, metavar="NOTE", help="The note that holds now.")
@json_option
def supersede(note: str, by: str, as_json: bool) -> None:
    """Mark a note as replaced by another, and keep it only as history."""
    found = open_notebook().supersede(note, by)
    show(as_json, found, [note_line(found)])


@notes.command()
@json_option
def index(as_json: bool) -> None:
    """Rebuild INDEX.md."""
    built = open_notebook().index()
    show(as_json, built, [built["path"]])
    print_notice(*built["notices"])


@notes.command("import")
@click.argument("path", type=click.Path(exists=True, path_type=Path), required=False)
@json_option
def import_notes(path: Path | None, as_json: bool) -> None:
    """Import clankbrain's files, from this project or from PATH. They are left as they are."""
    done = open_notebook().import_from(str(path.absolute()) if path else ".")
    counts = ", ".join(counted(count, kind, f"{kind} notes") for kind, count in done["imported"].items())
    skipped = f" {done['skipped']} were here already." if done["skipped"] else ""
    show(as_json, done, [f"Imported {counts or 'nothing'}.{skipped}"])
    print_notice(*done["notices"])
