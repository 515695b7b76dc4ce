"""Commands for backups and encryption keys."""

import re
import sys
from datetime import datetime
from pathlib import Path
from textwrap import wrap
from typing import TYPE_CHECKING

import click

from clanka_client.cli.confirm import ask_secret, require_yes
from clanka_client.cli.connect import connect, open_companion
from clanka_client.cli.options import group_with_default, output_option, soul_argument, yes_option
from clanka_client.cli.output import json_option, local_time, new_file, print_notice, show, show_list
from clanka_client.errors import ClankaError
from clanka_client.shapes import Backup, Restored

if TYPE_CHECKING:
    from clanka_client.client import Client


@click.group(cls=group_with_default("write"))
def backup() -> None:
    """Write a portable backup, or manage the scheduled ones."""


@backup.command()
@soul_argument
@output_option
@json_option
def write(soul: str | None, output: Path | None, as_json: bool) -> None:
    """Write the soul and the memory to one file, under a passphrase. The word `write` can be left out.

    The passphrase is asked for, or read as one line of stdin.
    """
    from clanka_common.atomic_files import write_private

    companion = open_companion(soul)
    path = new_file(output, f"{companion.id}-{datetime.now().astimezone():%Y%m%d-%H%M%S}.clanka")
    write_private(path, companion.portable_backup(ask_secret("Passphrase", new=True)))
    show(as_json, {"path": str(path.absolute()), "size": path.stat().st_size}, [str(path)])
    print_notice("`clanka restore` opens it on any machine. Nothing opens it without the passphrase.")


def _backup_line(each: Backup) -> str:
    return f"{local_time(each['at'])}  {each['reason']:<9}  {each['size'] / 1e6:>7.1f} MB  {each['path']}"


@backup.command("list")
@soul_argument
@json_option
def list_backups(soul: str | None, as_json: bool) -> None:
    """List Clanka's own backups, newest first."""
    found = open_companion(soul).backups()
    show_list(as_json, found, _backup_line, "There is none yet. `clanka backup now` takes one.")


@backup.command()
@soul_argument
@json_option
def now(soul: str | None, as_json: bool) -> None:
    """Take the scheduled backup now."""
    taken = open_companion(soul).back_up()
    show(as_json, taken, [_backup_line(taken)])


def _restore_own(client: "Client", path: Path, yes: bool) -> Restored | None:
    for listed in client.companions():
        companion = client.companion(listed["id"])
        for each in companion.backups():
            if Path(each["path"]).resolve() == path.resolve():
                if not yes:
                    require_yes(
                        f"Replace the memory of {listed['name']} with that of {local_time(each['at'])}?"
                    )
                return companion.restore(each["name"])
    return None


def _restore_portable(client: "Client", path: Path, yes: bool) -> Restored:
    import zipfile

    if re.fullmatch(r"\d{8}T\d{6}Z-.+\.db", path.name):
        raise ClankaError(
            "This is a copy of one of Clanka's own backups. Put it back in backups/<id>/ and restore it there."
        )
    if path.suffix == ".zip" and zipfile.is_zipfile(path):
        raise ClankaError(
            "This is no backup of a companion. For a backup of notes, use `clanka notes restore`."
        )
    passphrase = ask_secret("Passphrase")

    def send(replace: bool) -> Restored:
        with path.open("rb") as file:
            return client.restore(iter(lambda: file.read(1 << 20), b""), passphrase, replace=replace)

    try:
        return send(replace=yes)
    except ClankaError as error:
        if error.code != "would_replace":
            raise
        require_yes(f"{error} Go ahead?")
    return send(replace=True)


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@yes_option
@json_option
def restore(file: Path, yes: bool, as_json: bool) -> None:
    """Restore a portable backup, or one that `clanka backup list` shows.

    If the companion is here already, it asks first, and keeps the memory that it replaces as a backup.
    """
    client = connect()
    restored = _restore_own(client, file, yes) or _restore_portable(client, file, yes)
    show(as_json, restored, [f"Restored {restored['name']} ({restored['id']})."])
    print_notice(*restored["notices"])


@click.group()
def key() -> None:
    """Show, import or change the key to a companion's memory."""


@key.command("show")
@soul_argument
@json_option
def show_key(soul: str | None, as_json: bool) -> None:
    """Print the recovery key."""
    found = open_companion(soul).show_key()
    show(as_json, found, ["-".join(wrap(found["key"], 8))])
    print_notice("Keep it away from this machine. With it and the files, anyone can read this memory.")


@key.command("import")
@soul_argument
@json_option
def import_key(soul: str | None, as_json: bool) -> None:
    """Import a recovery key. It is asked for, or read from stdin. A wrong one changes nothing."""
    companion = open_companion(soul)
    kept = companion.import_key(ask_secret("Recovery key") if sys.stdin.isatty() else sys.stdin.read(1000))
    show(as_json, kept, [f"The key fits, and is kept in the {kept['key_store']}."])
    print_notice(*kept["notices"])


@key.command()
@soul_argument
@json_option
def rotate(soul: str | None, as_json: bool) -> None:
    """Encrypt the memory and Clanka's own backups again, with a new key."""
    kept = open_companion(soul).rotate_key()
    show(as_json, kept, [f"The new key is kept in the {kept['key_store']}."])
    print_notice(*kept["notices"])


COMMANDS = [backup, restore, key]
