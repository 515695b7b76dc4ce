"""Commands that have a companion learn from imported history."""

import shlex
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

import click

from clanka_client.cli.confirm import preview_and_confirm, require_yes
from clanka_client.cli.connect import open_companion, soul_and_ids
from clanka_client.cli.options import Command, preview_options
from clanka_client.cli.output import counted, flat, json_option, print_notice, show
from clanka_client.errors import ClankaError
from clanka_client.shapes import Lesson, Unlearnt

if TYPE_CHECKING:
    from clanka_client.companion import Companion

batches_argument = click.argument("arguments", nargs=-1, metavar="[SOUL] BATCH...")
any_batches_argument = click.argument("arguments", nargs=-1, metavar="[SOUL] [BATCH]...")


def roleplay_options(command: Command) -> Command:
    each = click.option(
        "--as-roleplays", is_flag=True, help="Learn each chat as a role-play of its own, not as real life."
    )
    one = click.option(
        "--roleplay", metavar="NAME", help="Learn all the chats as the one role-play of this name."
    )
    return each(one(command))


def start_learning(
    companion: "Companion",
    batches: list[int],
    yes: bool,
    dry_run: bool,
    as_roleplays: bool,
    roleplay: str | None,
) -> Lesson:
    learn = partial(companion.learn, batches, as_roleplays=as_roleplays, roleplay=roleplay)
    lesson = learn()
    print_notice(
        f"Learning goes through {counted(lesson['messages'], 'message')} of yours, and takes about "
        f"{counted(lesson['calls'], 'model call')}."
    )
    if dry_run or not lesson["messages"]:
        return lesson
    if not yes:
        try:
            require_yes("Start?")
        except ClankaError:
            flags = ["--roleplay", roleplay] if roleplay else ["--as-roleplays"] if as_roleplays else []
            command = shlex.join(["clanka", "learn", "start", companion.id, *map(str, batches), *flags])
            raise ClankaError(
                f"It learns nothing yet. `{command}` asks again, and with --yes starts without asking."
            ) from None
    lesson = learn(confirm=lesson["confirm"])
    print_notice(
        "It learns in the background. `clanka jobs` shows how far it is, and `clanka learn pause` stops it."
    )
    return lesson


@click.group()
def learn() -> None:
    """Have a companion learn from imported history. `clanka archive batches` lists what there is."""


@learn.command()
@batches_argument
@roleplay_options
@preview_options
def start(
    arguments: tuple[str, ...],
    as_roleplays: bool,
    roleplay: str | None,
    yes: bool,
    dry_run: bool,
    as_json: bool,
) -> None:
    """Show how many model calls learning takes, ask, and start it in the background."""
    soul, batches = soul_and_ids(arguments)
    show(as_json, start_learning(open_companion(soul), batches, yes, dry_run, as_roleplays, roleplay), [])


@learn.command()
@any_batches_argument
@json_option
def pause(arguments: tuple[str, ...], as_json: bool) -> None:
    """Stop learning for now, from these batches or from all."""
    soul, batches = soul_and_ids(arguments, least=0)
    paused = open_companion(soul).pause_learning(batches)
    show(as_json, paused, (f"Paused batch {each}." for each in paused["batches"]), "It was learning nothing.")


@learn.command()
@any_batches_argument
@json_option
def resume(arguments: tuple[str, ...], as_json: bool) -> None:
    """Resume learning from where it was paused."""
    soul, batches = soul_and_ids(arguments, least=0)
    resumed = open_companion(soul).resume_learning(batches)
    show(as_json, resumed, (f"Resumed batch {each}." for each in resumed["batches"]), "Nothing was paused.")


def _unlearning_lines(preview: Unlearnt) -> Iterator[str]:
    for change in preview["memories"]:
        effect = "stays, without it" if change["after"] else "goes"
        yield f"#{change['id']:<6} {effect:<18} {flat((change['before'] or {}).get('text', ''), 200)}"
    yield f"{counted(len(preview['memories']), 'memory', 'memories')} would change. The entries stay."


@learn.command()
@batches_argument
@preview_options
def rollback(arguments: tuple[str, ...], yes: bool, dry_run: bool, as_json: bool) -> None:
    """Take back what was learnt from these batches. `clanka doctor undo` reverses that."""
    soul, batches = soul_and_ids(arguments)
    companion = open_companion(soul)

    def act(confirm: str | None) -> Unlearnt:
        return companion.unlearn(batches, confirm=confirm)

    done = preview_and_confirm(act, _unlearning_lines, "Take it back?", yes, dry_run, as_json)
    show(as_json, done, [f"Changed {counted(len(done['memories']), 'memory', 'memories')}."])
