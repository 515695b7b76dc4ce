"""Commands that sync notes through a git remote: your own, or a team's."""

from typing import TYPE_CHECKING

import click

from clanka_client.cli.notes import open_notebook
from clanka_client.cli.output import json_option, print_notice, show
from clanka_client.shapes import Exchanged

if TYPE_CHECKING:
    from clanka_client.notebook.git_sync import Channel


def _open(kind: str) -> "Channel":
    from clanka_client.notebook.git_sync import Channel
    from clanka_common.home import Home

    return Channel(open_notebook(), Home.find(), kind)


def _report(done: Exchanged, as_json: bool, incoming: str, outgoing: str) -> None:
    kinds = {incoming: done["incoming"], outgoing: done["outgoing"], "conflict": done["conflicts"]}
    lines = (f"{verb:<9} {each}" for verb, names in kinds.items() for each in names)
    show(as_json, done, lines, "Both sides agree.")
    print_notice(*done["notices"])


def _group(kind: str, purpose: str) -> click.Group:
    group = click.Group(kind, help=purpose)

    @group.command()
    @click.argument("remote")
    @click.option(
        "--name", metavar="NAME", help="The project's name in the remote (default: that of its origin)."
    )
    @json_option
    def setup(remote: str, name: str | None, as_json: bool) -> None:
        """Choose the git remote. Nothing is sent yet."""
        channel = _open(kind)
        channel.set_up(remote, name)
        chosen = {"remote": channel.remote, "branch": channel.branch, "name": channel.name}
        show(as_json, chosen, ["{remote}, branch {branch}, under the name {name}".format_map(chosen)])
        print_notice(
            f"`clanka notes {kind} status` shows what would go, and `clanka notes {kind} push` sends it."
        )

    @group.command()
    @json_option
    def status(as_json: bool) -> None:
        """Show what a push would send and receive."""
        _report(_open(kind).status(), as_json, "to pull", "to push")

    @group.command()
    @json_option
    def pull(as_json: bool) -> None:
        """Fetch the notes that have changed in the remote. A conflict keeps both versions."""
        _report(_open(kind).pull(), as_json, "pulled", "to push")

    @group.command()
    @json_option
    def push(as_json: bool) -> None:
        """Pull, then send what has changed here."""
        _report(_open(kind).push(), as_json, "pulled", "pushed")

    return group


COMMANDS = [
    _group("sync", "Keep all your notes, personal ones too, in step between your machines."),
    _group("team", "Share errors, decisions, regrets, guards, flows and gotchas with a team."),
]
