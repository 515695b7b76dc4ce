"""Guides the first run at a terminal: it asks for a companion to talk to, and for a model."""

import shlex
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

import click

from clanka_client import shapes
from clanka_client.cli.connect import CARD_SUFFIXES, read_text
from clanka_client.cli.output import echo, print_error, print_notice
from clanka_client.client import Client
from clanka_client.errors import ClankaError, DaemonGone

DEFAULT_NAME, MAX_NAME_CHARS = "Wren", 80


def offer_installed_servers(client: Client) -> None:
    """Offers to use each model server that is installed. None is contacted until the user says yes."""
    try:
        servers = client.welcome()["servers"]
    except ClankaError as error:
        if error.code != "not_found":
            raise
        return print_notice(
            "Clanka was upgraded while it ran. `clanka daemon restart` brings in the new version."
        )
    for each in servers:
        question = f"{each['title']} is installed. Use one of its models, and not download the built-in one?"
        while click.confirm(question, default=True):
            try:
                chosen = client.use_model(each["server"])
            except DaemonGone:
                raise
            except ClankaError as error:
                print_error(error)
                question = f"Try {each['title']} again?"
            else:
                command = f"clanka model use {each['server']} --model NAME"
                return print_notice(
                    *chosen["notices"], f"Using {chosen['model']}. `{command}` takes another."
                )
    return None


def _dropped_file(typed: str) -> Path:
    """Returns the path of a file that was dropped on the terminal, which may have quoted or escaped it."""
    spellings = [typed.strip('"'), unquote(typed.removeprefix("file://"))]
    with suppress(ValueError):
        spellings += shlex.split(typed)
    for spelling in spellings:
        with suppress(ValueError, OSError, RuntimeError):
            path = Path(spelling).expanduser()
            if path.suffix.lower() in (*CARD_SUFFIXES, ".md", ".txt") and path.is_file():
                return path
    raise ClankaError(
        "That is neither one of the numbers nor the path of a character card or a Markdown file."
    )


def _ask_name(question: str, default: str) -> str:
    while True:
        typed: str = click.prompt(question, default, show_default=bool(default), prompt_suffix=" ")
        if len(name := typed.strip()) <= MAX_NAME_CHARS:
            return name or default
        print_notice(f"A name can have at most {MAX_NAME_CHARS} characters.")


def _create(client: Client, chosen: str, personas: dict[str, shapes.ReadyPersona]) -> shapes.Created:
    if persona := personas.get(chosen.rstrip(".")):
        return client.create(_ask_name("What will you call them?", DEFAULT_NAME), persona=persona["id"])
    source = _dropped_file(chosen)
    if source.suffix.lower() not in CARD_SUFFIXES:
        return client.create(_ask_name("What will you call them?", DEFAULT_NAME), read_text(source))
    name = _ask_name("What will you call them? Enter keeps the card's name.", "")
    user = _ask_name("What should they call you? Enter skips this.", "")
    return client.create_from_card(name or None, source.read_bytes(), user or None)


def ask_for_companion(client: Client) -> shapes.Created:
    personas = {str(number): each for number, each in enumerate(client.welcome()["personas"], 1)}
    echo("Welcome to Clanka. Who would you like to talk to?")
    echo("\n".join(f"  {number}. {each['summary']}" for number, each in personas.items()))
    while True:
        try:
            chosen = click.prompt("Choose a number, or drop in a character card", default="1").strip()
            return _create(client, chosen, personas)
        except DaemonGone:
            raise
        except ClankaError as error:
            print_error(error)
