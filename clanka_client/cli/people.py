"""Commands that show the people in a companion's memory, correct who is who, and show the timeline."""

from collections.abc import Iterator

import click

from clanka_client.cli.connect import companion_and_text, companion_and_two, is_id, open_companion
from clanka_client.cli.options import group_with_default, period_options, soul_argument
from clanka_client.cli.output import flat, json_option, memory_line, quote_lines, show, show_list
from clanka_client.shapes import Happening, Person, PersonPage

TYPES = "person", "pet", "place", "project"
quotes_option = click.option("--quotes", is_flag=True, help="Show the words that each memory came from.")


def _person_line(person: Person | PersonPage) -> str:
    from clanka_client.people_routes import described

    return f"{person['id']:>6}  {person['type']:<8}  {flat(described(person))}"


@click.group(cls=group_with_default("list"))
def people() -> None:
    """List the people in your life, show one, or correct who is who.

    PERSON is a name, a relation such as "sister", or a number from the list.
    """


@people.command("list")
@soul_argument
@json_option
def list_people(soul: str | None, as_json: bool) -> None:
    """List the people, pets, places and projects that it knows of. The word `list` can be left out."""
    show_list(as_json, open_companion(soul).people(), _person_line, "It knows of nobody yet.")


def _page_lines(page: PersonPage, quotes: bool) -> Iterator[str]:
    yield _person_line(page)
    for title, found in (("Now", page["memories"]), ("Earlier", page["history"])):
        if found:
            yield f"\n{title}"
        for memory in found:
            yield memory_line(memory)
            yield from quote_lines(memory) if quotes else ()


@people.command("show")
@click.argument("arguments", nargs=-1, required=True, metavar="[SOUL] PERSON")
@quotes_option
@json_option
def show_person(arguments: tuple[str, ...], quotes: bool, as_json: bool) -> None:
    """Show what is true of someone now, and what was earlier."""
    companion, name = companion_and_text(arguments)
    page = companion.person(companion.find_person(name)["id"])
    show(as_json, page, _page_lines(page, quotes))


@people.command()
@click.argument("arguments", nargs=-1, required=True, metavar="[SOUL] PERSON NAME")
@json_option
def rename(arguments: tuple[str, ...], as_json: bool) -> None:
    """Give someone a name. It still knows them by the others."""
    companion, old, new = companion_and_two(arguments)
    renamed = companion.rename_person(companion.find_person(old)["id"], new)
    show(as_json, renamed, [_person_line(renamed)])


@people.command("type")
@click.argument("arguments", nargs=-1, required=True, metavar="[SOUL] NAME")
@click.argument("new_type", type=click.Choice(TYPES, case_sensitive=False))
@json_option
def set_type(arguments: tuple[str, ...], new_type: str, as_json: bool) -> None:
    """Say that a name is of a person, a pet, a place or a project."""
    companion, name = companion_and_text(arguments)
    changed = companion.rename_person(companion.find_person(name)["id"], type=new_type)
    show(as_json, changed, [_person_line(changed)])


@people.command()
@click.argument("arguments", nargs=-1, required=True, metavar="[SOUL] PERSON OTHER")
@json_option
def merge(arguments: tuple[str, ...], as_json: bool) -> None:
    """Say that two people are one, who keeps the first name. `clanka doctor undo` takes it back."""
    companion, one, other = companion_and_two(arguments)
    merged = companion.merge_people(companion.find_person(one)["id"], companion.find_person(other)["id"])
    show(as_json, merged, [_person_line(merged)])


@people.command()
@click.argument("arguments", nargs=-1, required=True, metavar="[SOUL] PERSON")
@click.option(
    "--memory",
    "-m",
    "ids",
    multiple=True,
    required=True,
    metavar="ID",
    help="A memory that is about someone else. Repeat it for more.",
)
@click.option("--name", help="That other person's name.")
@json_option
def split(arguments: tuple[str, ...], ids: tuple[str, ...], name: str | None, as_json: bool) -> None:
    """Say that some of a person's memories are about someone else. `clanka doctor undo` takes it back."""
    if not all(map(is_id, ids)):
        raise click.UsageError("Give each memory by its number, as `clanka people show` lists it.")
    companion, person = companion_and_text(arguments)
    added = companion.split_person(
        companion.find_person(person)["id"], [int(each.removeprefix("#")) for each in ids], name
    )
    show(as_json, added, [_person_line(added)])


def _happening_line(memory: Happening) -> str:
    notes = [
        "diary" if memory["kind"] == "episode" else "" if memory["happened"] else "said that day",
        "every year" if memory["yearly"] else "",
        "no longer so" if memory["status"] == "superseded" else "",
    ]
    text = flat(memory["text"], 4000) + "".join(f"  ({note})" for note in notes if note)
    return f"{memory['id']:>5}  {memory['when'].replace('/', ' to '):<24}  {text}"


@click.command()
@soul_argument
@period_options
@click.option("--diary", is_flag=True, help="Show the diary's entries too.")
@click.option("--summaries", is_flag=True, help="Show only the diary's summaries of months and years.")
@quotes_option
@json_option
def timeline(
    soul: str | None,
    since: str | None,
    until: str | None,
    diary: bool,
    summaries: bool,
    quotes: bool,
    as_json: bool,
) -> None:
    """List what has happened and what is planned, earliest first."""
    companion = open_companion(soul)
    if summaries:
        if since or until:
            raise click.UsageError("--summaries lists them all, so it takes no --since or --until.")
        empty = "No month has a summary yet. The first is written in the night after a month ends."
        show_list(
            as_json,
            companion.summaries(),
            lambda each: f"{each['period']:<7}  {flat(each['text'], 4000)}",
            empty,
        )
        return

    def lines(memory: Happening) -> str:
        return "\n".join([_happening_line(memory), *(quote_lines(memory) if quotes else ())])

    empty = "It knows of nothing in that time." if since or until else "No memory has a time yet."
    show_list(as_json, companion.timeline(since, until, diary=diary), lines, empty)


COMMANDS = [people, timeline]
