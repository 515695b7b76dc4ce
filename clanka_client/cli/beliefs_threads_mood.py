"""Commands that show a companion's beliefs, open threads and mood."""

from itertools import islice

import click

from clanka_client.cli.connect import choose_companion, connect, find_companions, open_companion, soul_and_ids
from clanka_client.cli.options import group_with_default, id_argument, limit_option, soul_argument
from clanka_client.cli.output import (
    as_page,
    json_option,
    local_time,
    memory_line,
    mood_line,
    quote_lines,
    show,
)

CARDS = {
    "self": "Who you are",
    "people": "Your people",
    "projects": "Your projects",
    "decisions": "Your decisions",
    "ways": "Your ways",
    "own": "Its own side",
    None: "On no card",
}


@click.command()
@soul_argument
@click.argument("topic", required=False)
@json_option
def beliefs(soul: str | None, topic: str | None, as_json: bool) -> None:
    """Show what the companion believes about you, card by card, with dates and quotes.

    With a TOPIC, show what it believes about that, and what it once believed.
    """
    client = connect()
    listed = client.companions()
    if soul and not topic and not find_companions(listed, soul):
        soul, topic = None, soul
    found = list(client.companion(choose_companion(listed, soul)["id"]).beliefs(topic))
    lines = []
    for card, title in ({None: ""} if topic else CARDS).items():
        on_card = [memory for memory in found if topic or memory["card"] == card]
        if on_card and title:
            lines.append(title)
        for memory in on_card:
            lines += [memory_line(memory), *quote_lines(memory)]
    empty = "It believes nothing about that." if topic else "It believes nothing yet."
    show(as_json, as_page(found), lines, empty)


@click.command()
@soul_argument
@limit_option(10)
@json_option
def mood(soul: str | None, limit: int, as_json: bool) -> None:
    """Show how the companion feels and why, newest first. Each figure runs from -1 to 1."""
    found = list(islice(open_companion(soul).moods(), limit))
    lines = (f"{local_time(each['at'])}  {mood_line(each)}" for each in found)
    show(as_json, as_page(found), lines, "Nothing has moved it yet.")


@click.group(cls=group_with_default("list"))
def threads() -> None:
    """List open threads and promises, or resolve one."""


@threads.command("list")
@soul_argument
@click.option("--history", is_flag=True, help="Include the resolved, with the words that resolved them.")
@json_option
def list_threads(soul: str | None, history: bool, as_json: bool) -> None:
    """List the open threads and promises, newest first. The word `list` can be left out."""
    found = list(open_companion(soul).threads(history=history))
    lines = []
    for thread in found:
        lines.append(memory_line(thread))
        if thread["status"] == "resolved":
            lines += quote_lines(thread)[-1:]
    show(as_json, as_page(found), lines, "Nothing is open.")


@threads.command()
@id_argument
@click.option("--outcome", metavar="TEXT", help="How it ended, in your own words.")
@json_option
def resolve(arguments: tuple[str, ...], outcome: str | None, as_json: bool) -> None:
    """Close a thread or a promise."""
    soul, [thread] = soul_and_ids(arguments, most=1)
    resolved = open_companion(soul).resolve(thread, outcome)
    show(as_json, resolved, [memory_line(resolved)])


COMMANDS = [beliefs, mood, threads]
