"""Commands that create and list companions, and talk to them."""

import shlex
import sys
from pathlib import Path

import click

from clanka_client.cli.connect import choose_companion, connect, is_card, open_companion, read_text
from clanka_client.cli.options import soul_argument, user_option
from clanka_client.cli.output import as_page, chat_line, json_option, print_notice, show, show_list


@click.command()
@click.argument("name")
@click.option(
    "--from",
    "source",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Adopt a copy of this soul.md, a persona in plain Markdown, or a character card (a picture, .json or .charx).",
)
@user_option
@json_option
def init(name: str, source: Path | None, user: str | None, as_json: bool) -> None:
    """Create a companion, and print the path of its soul."""
    if source and is_card(source):
        created = connect().create_from_card(name, source.read_bytes(), user)
    else:
        text = read_text(source) if source else None
        created = connect().create(name, text)
    advice = f"Edit the soul if you like, then run `clanka chat {shlex.quote(created['name'])}`."
    print_notice(f"Created {created['name']} ({created['id']}). {advice}", *created["notices"])
    show(as_json, {key: created[key] for key in ("id", "name", "soul")}, [created["soul"]])


@click.command("list")
@json_option
def list_companions(as_json: bool) -> None:
    """List the companions."""
    listed = connect().companions()
    lines = [
        f"{each['name']:<16}  {each['id']:<20}  {each['soul']}{'  (archived)' if each['archived'] else ''}"
        for each in listed
    ]
    show(as_json, as_page(listed), lines, "No companions yet. `clanka init NAME` makes one.")
    print_notice(*(problem for each in listed for problem in each["problems"]))


@click.command()
@soul_argument
@click.option(
    "--budget",
    type=click.IntRange(0, 10_000_000),
    metavar="N",
    help="Most tokens of memory context per turn (default 6000; lowered to fit the window).",
)
@click.option("--conversation", metavar="NAME", help="Talk in a separate chat of this name.")
@click.option("--roleplay", metavar="NAME", help="Start or resume the role-play of this name.")
def chat(soul: str | None, budget: int | None, conversation: str | None, roleplay: str | None) -> None:
    """Talk to a companion. If there is none yet, this creates one, and at a terminal asks who it should be.

    Piped input is one message a line. /help lists what you can type.
    """
    from clanka_client.cli import welcome
    from clanka_client.cli.chat import Chat
    from clanka_client.cli.screen import Pipe, Terminal

    client = connect()
    listed, is_terminal = client.companions(), sys.stdin.isatty() and sys.stdout.isatty()
    if is_terminal:
        welcome.offer_installed_servers(client)
    if not listed and soul is None:
        created = welcome.ask_for_companion(client) if is_terminal else client.create(welcome.DEFAULT_NAME)
        print_notice(
            f"Meet {created['name']}, your first companion. The soul is yours to rewrite: {created['soul']}"
        )
        print_notice(*created["notices"])
        listed, soul = client.companions(), created["id"]
    chosen = choose_companion(listed, soul)
    screen = Terminal(chosen["name"]) if is_terminal else Pipe()
    sys.exit(Chat(client.companion(chosen["id"]), screen, conversation, budget).run(roleplay))


@click.command()
@soul_argument
@json_option
def chats(soul: str | None, as_json: bool) -> None:
    """List a companion's chats. `clanka chat --conversation` takes the name in brackets."""
    show_list(as_json, open_companion(soul).chats(), chat_line, "There is no chat yet.")


COMMANDS = [init, list_companions, chat, chats]
