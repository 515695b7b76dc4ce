"""Commands that list, set, move and cancel reminders."""

import click

from clanka_client.cli.connect import companion_and_text, open_companion, soul_and_ids
from clanka_client.cli.options import group_with_default, id_argument, soul_argument
from clanka_client.cli.output import json_option, reminder_line, show, show_list

REPEATS = "daily", "weekdays", "weekly", "monthly", "yearly"
at_option = click.option(
    "--at",
    required=True,
    metavar="WHEN",
    help='Such as 5pm, "Friday 9am", "2027-03-04 17:00" or "in 20 minutes".',
)


@click.group(cls=group_with_default("list"))
def reminders() -> None:
    """List, set, move or cancel reminders."""


@reminders.command("list")
@soul_argument
@json_option
def list_reminders(soul: str | None, as_json: bool) -> None:
    """List the reminders, the soonest first. The word `list` can be left out."""
    show_list(as_json, open_companion(soul).reminders(), reminder_line, "No reminder is set.")


@reminders.command()
@click.argument("arguments", nargs=-1, required=True, metavar="[SOUL] TEXT")
@at_option
@click.option(
    "--repeat", type=click.Choice(REPEATS, case_sensitive=False), help="By default, it is given once."
)
@json_option
def add(arguments: tuple[str, ...], at: str, repeat: str | None, as_json: bool) -> None:
    """Set a reminder. You can also just ask for one in a chat."""
    companion, text = companion_and_text(arguments)
    added = companion.remind(text, at, repeat)
    show(as_json, added, [reminder_line(added)])


@reminders.command()
@id_argument
@at_option
@click.option(
    "--repeat", type=click.Choice(("once", *REPEATS), case_sensitive=False), help="By default, as it was."
)
@json_option
def move(arguments: tuple[str, ...], at: str, repeat: str | None, as_json: bool) -> None:
    """Give a reminder another time."""
    soul, [reminder] = soul_and_ids(arguments, most=1)
    moved = open_companion(soul).move_reminder(reminder, at, repeat)
    show(as_json, moved, [reminder_line(moved)])


@reminders.command()
@id_argument
@json_option
def cancel(arguments: tuple[str, ...], as_json: bool) -> None:
    """Cancel a reminder, with all of its repeats."""
    soul, [reminder] = soul_and_ids(arguments, most=1)
    cancelled = open_companion(soul).cancel_reminder(reminder)
    show(as_json, cancelled, [f"Cancelled: {cancelled['text']}"])
