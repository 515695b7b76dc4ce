"""Commands that make and refresh profiles for Hermes Agent."""

from dataclasses import asdict
from typing import TYPE_CHECKING

import click

from clanka_client.cli.connect import choose_companion, connect
from clanka_client.cli.options import soul_argument
from clanka_client.cli.output import as_page, json_option, print_error, print_notice, show
from clanka_client.errors import ClankaError

if TYPE_CHECKING:
    from clanka_client.hermes.profile import Profile


@click.group()
def hermes() -> None:
    """Make profiles for Hermes Agent."""


def _report(made: "Profile", as_json: bool) -> None:
    print_notice(*made.notices, f"Start it with `hermes -p {made.name}`.")
    show(as_json, asdict(made), [made.path])


@hermes.command()
@click.argument("name")
@soul_argument
@json_option
def profile(name: str, soul: str | None, as_json: bool) -> None:
    """Make a Hermes profile for a companion, and print its path. Settings of your own are kept."""
    from clanka_client.hermes.profile import make

    client = connect()
    _report(make(client, name, choose_companion(client.companions(), soul)["id"]), as_json)


@hermes.command()
@click.argument("name", default="nightshade")
@json_option
def nightshade(name: str, as_json: bool) -> None:
    """Make Nightshade, a profile that interviews you and creates a companion."""
    from clanka_client.hermes.profile import make

    _report(make(connect(), name, None), as_json)


@hermes.command()
@click.argument("name", required=False)
@json_option
def refresh(name: str | None, as_json: bool) -> None:
    """Update a profile's persona, plugin, token and address. Without NAME, update all that Clanka made."""
    from clanka_client.hermes import profile

    client, done = connect(), []
    names = [name] if name else profile.list_names()
    for each in names:
        try:
            done.append(profile.refresh(client, each))
            print_notice(*(f"{each}: {notice}" for notice in done[-1].notices))
        except ClankaError as error:  # One whose companion is gone must not hold up the others.
            print_error(ClankaError(f"{each}: {error}"))
    lines = [each.path for each in done]
    show(as_json, as_page(map(asdict, done)), lines, None if names else "Clanka has made no profile yet.")
    raise click.exceptions.Exit(len(done) < len(names))
