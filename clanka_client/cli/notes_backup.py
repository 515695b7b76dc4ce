"""Commands that back up and restore the personal and global notes."""

from dataclasses import asdict
from datetime import datetime
from pathlib import Path

import click

from clanka_client.cli.options import output_option
from clanka_client.cli.output import counted, json_option, new_file, print_notice, show
from clanka_client.errors import ClankaError
from clanka_common.home import Home


@click.command()
@output_option
@json_option
def backup(output: Path | None, as_json: bool) -> None:
    """Write your personal and global notes, of all projects, to a zip file. It is not encrypted."""
    from clanka_common import notebook_backups

    if not notebook_backups.has_notes(home := Home.find()):
        raise ClankaError(
            "There are no personal or global notes yet. A project's own notes are in its folder."
        )
    path = new_file(output, f"clanka-notes-{datetime.now().astimezone():%Y%m%d-%H%M%S}.zip")
    count = notebook_backups.write(home, path)
    show(as_json, {"path": str(path.absolute()), "notes": count}, [str(path)])
    print_notice(
        f"It holds {counted(count, 'note')}, not encrypted. `clanka notes restore` brings them back."
    )


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@json_option
def restore(file: Path, as_json: bool) -> None:
    """Bring back the personal and global notes that a backup has and this machine lacks."""
    from clanka_common import notebook_backups

    (home := Home.find()).prepare()
    restored = notebook_backups.restore(home, file)
    show(as_json, asdict(restored), [f"Restored {counted(len(restored.added), 'note')}."])
    print_notice(
        *(f"{path} differs from the backup's, and was left as it is." for path in restored.differing)
    )
    if any(Path(path).is_relative_to(home.notebooks / "personal") for path in restored.added):
        print_notice(
            "A project that you cloned afresh to another path won't find its personal notes. For that one, move them "
            f"from their folder in {home.notebooks / 'personal'} to the one that `clanka notes health` shows."
        )


COMMANDS = [backup, restore]
