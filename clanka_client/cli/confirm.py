"""Asks the user to confirm a preview, or to type a secret."""

import sys
from collections.abc import Callable, Iterable
from typing import TypeVar, cast

import click

from clanka_client.cli.output import print_notice, show, strip_controls
from clanka_client.errors import ClankaError, DaemonGone
from clanka_client.shapes import Deletion, Erasure, Relabelling, Removal, Rollback, Unlearnt

Preview = TypeVar("Preview", bound=Deletion | Erasure | Relabelling | Removal | Rollback | Unlearnt)
MIN_PASSPHRASE_LENGTH = 8


def require_yes(question: str) -> None:
    click.echo(f"{strip_controls(question)} [y/N] ", err=True, nl=False)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise ClankaError("Nothing was changed. Answer yes, or pass --yes, to go ahead.")


def preview_and_confirm(
    act: Callable[[str | None], Preview],
    describe: Callable[[Preview], Iterable[str]],
    question: str,
    yes: bool,
    dry_run: bool,
    as_json: bool,
) -> Preview:
    """Shows a preview, asks, and then acts on exactly what was shown. A dry run exits after the preview."""
    preview = act(None)
    notices = cast(list[str], preview.get("notices", []))
    if dry_run:
        show(as_json, preview, describe(preview))
        print_notice(*notices)
        sys.exit(0)
    if not yes:  # With --yes, what is being erased stays out of the terminal and its logs.
        click.echo(strip_controls("\n".join(describe(preview))), err=True)
    print_notice(*notices)
    if not yes and preview.get("changes_anything", True):
        require_yes(question)
    try:
        return act(preview["confirm"])
    except DaemonGone:
        raise DaemonGone(
            "The daemon stopped before it answered, so this may not have been done. Run the command again: "
            "it shows what is still there."
        ) from None


def _long_enough(typed: str) -> str:
    if len(typed) < MIN_PASSPHRASE_LENGTH:
        raise click.UsageError(
            f"A passphrase has at least {MIN_PASSPHRASE_LENGTH} characters. Use several words."
        )
    return typed


def ask_secret(name: str, *, new: bool = False) -> str:
    """Reads a secret from a hidden prompt or from stdin. It is never an argument, which the shell would keep."""
    checked = _long_enough if new else str
    if sys.stdin.isatty():
        return str(click.prompt(name, hide_input=True, confirmation_prompt=new, value_proc=checked, err=True))
    if not (line := sys.stdin.readline().lstrip("\ufeff").rstrip("\r\n")):
        raise ClankaError(f"The {name.lower()} is missing. Type it in a terminal, or pipe it in as one line.")
    return line
