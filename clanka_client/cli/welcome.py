"""The first run at a terminal: a companion to talk to, and a model to speak for it."""

import shlex
from pathlib import Path

import click

from clanka_client import shapes
from clanka_client.cli.connect import read_text
from clanka_client.cli.output import complain, say, tell
from clanka_client.client import Client
from clanka_client.errors import ClankaError, DaemonGone

STARTER = "Wren"
CARD_ENDINGS = ".png", ".apng", ".json", ".charx"


def create_from_file(client: Client, name: str, source: Path, user: str | None) -> shapes.Created:
    if source.suffix.lower() in CARD_ENDINGS:
        return client.create_from_card(name, source.read_bytes(), user)
    return client.create(name, read_text(source))


def offer_installed_servers(client: Client) -> None:
    """A server is contacted only after a yes."""
    try:
        servers = client.welcome()["servers"]
    except ClankaError as error:
        if error.code != "not_found":
            raise
        return tell("Clanka was upgraded while it ran. `clanka daemon restart` brings in the new version.")
    for each in servers:
        question = f"{each['title']} is installed. Use one of its models, and not download the built-in one?"
        while click.confirm(question, default=True):
            try:
                chosen = client.use_model(each["server"])
            except DaemonGone:
                raise
            except ClankaError as error:
                complain(error)
                question = f"Try {each['title']} again?"
            else:
                command = f"clanka model use {each['server']} --model NAME"
                return tell(*chosen["notices"], f"Using {chosen['model']}. `{command}` takes another.")
    return None


def _dropped_file(typed: str) -> Path:
    """A terminal quotes or escapes the path of a file that is dropped on it."""
    try:
        path = Path(typed).expanduser()
        path = path if path.is_file() else Path(" ".join(shlex.split(typed))).expanduser()
        if path.is_file():
            return path
    except (ValueError, OSError, RuntimeError):
        pass
    raise ClankaError("That is neither one of the numbers nor the path of a file.")


def ask_for_companion(client: Client) -> shapes.Created:
    personas = {str(number): each for number, each in enumerate(client.welcome()["personas"], 1)}
    say("Welcome to Clanka. Who would you like to talk to?")
    say("\n".join(f"  {number}. {each['summary']}" for number, each in personas.items()))
    while True:
        try:
            chosen = click.prompt("Choose a number, or drop in a character card", default="1").strip()
            persona = personas.get(chosen.rstrip("."))
            source = None if persona else _dropped_file(chosen)
            name = click.prompt(
                "What will you call them?", default=source.stem if source else STARTER, prompt_suffix=" "
            ).strip()
            if source:
                return create_from_file(client, name, source, None)
            return client.create(name, persona=persona and persona["id"])
        except DaemonGone:
            raise
        except ClankaError as error:
            complain(error)
