"""Defines the arguments and options that commands share."""

import os
from collections.abc import Callable
from pathlib import Path

import click

from clanka_client.cli.output import json_option
from clanka_client.errors import ClankaError

Command = Callable[..., None]

soul_argument = click.argument("soul", required=False)
user_option = click.option(
    "--user", metavar="NAME", help="Your name, for a card's {{user}} (default: the user)."
)
since_option = click.option(
    "--since", metavar="WHEN", help='From this day, month, year or time on: 2026-03, "last week", 30d.'
)
roleplay_option = click.option("--roleplay", metavar="NAME", help="In this role-play, not in real life.")
query_argument = click.argument("arguments", nargs=-1, required=True, metavar="[SOUL] QUERY")
id_argument = click.argument("arguments", nargs=-1, required=True, metavar="[SOUL] ID")
ids_argument = click.argument("arguments", nargs=-1, required=True, metavar="[SOUL] ID...")
yes_option = click.option("--yes", "-y", is_flag=True, help="Don't ask.")
dry_run_option = click.option("--dry-run", is_flag=True, help="Only show what it would do.")


def _destination(_context: click.Context, _option: click.Parameter, typed: str | None) -> Path | None:
    if typed == "-":
        raise click.BadParameter("It is written to a file, which gets its name only when whole. Name one.")
    # The path of a drive that isn't mounted must not be taken for a file's name.
    if typed and not Path(typed).is_dir() and (typed.endswith(("/", os.sep)) or not Path(typed).suffix):
        raise ClankaError(f"There is no folder {typed}. If you mean a file, give its name an ending.")
    return Path(typed) if typed else None


output_option = click.option(
    "--output",
    "-o",
    type=click.Path(),
    callback=_destination,
    metavar="PATH",
    help="A new file, or a folder (default: here).",
)


def limit_option(
    default: int | None, most: int | None = None, note: str = ""
) -> Callable[[Command], Command]:
    kind, text = click.IntRange(1, most), f"At most this many ({note})." if note else "At most this many."
    return click.option(
        "--limit", "-n", type=kind, default=default, show_default=True, metavar="N", help=text
    )


def period_options(command: Command) -> Command:
    until = click.option("--until", metavar="WHEN", help="Up to the end of this one.")
    return since_option(until(command))


def preview_options(command: Command) -> Command:
    """Adds --yes, --dry-run and --json."""
    return yes_option(dry_run_option(json_option(command)))


def group_with_default(command: str) -> type[click.Group]:
    """Returns a group class with a default subcommand: with "list", `clanka jobs Nova` is `clanka jobs list Nova`."""

    class Defaulting(click.Group):
        def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
            if not args or args[0] not in (*self.commands, *ctx.help_option_names):
                args = [command, *args]
            return super().parse_args(ctx, args)

    return Defaulting
