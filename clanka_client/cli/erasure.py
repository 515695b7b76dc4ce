"""Commands that erase for good. Each names its companion, shows what will be erased, and asks."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

import click

from clanka_client.cli.confirm import ask_secret, preview_and_confirm
from clanka_client.cli.connect import open_companion, soul_and_ids
from clanka_client.cli.options import ids_argument, preview_options
from clanka_client.cli.output import counted, day, flat, print_notice, show
from clanka_client.cli.progress import wait_for_jobs
from clanka_client.errors import ClankaError, DaemonGone
from clanka_client.shapes import Erasure, Removal

if TYPE_CHECKING:
    from clanka_client.companion import Companion


def _counts(erasure: Erasure) -> str:
    counts = [
        (erasure["turns"], "turn", None),
        (erasure["memories"], "memory", "memories"),
        (erasure["episodes"], "episode", None),
        (erasure["fragments"], "dream fragment", None),
        (erasure["log_entries"], "log entry", "log entries"),
    ]
    return ", ".join(counted(*each) for each in counts if each[0]) or "no turn and no memory"


def _preview_lines(preview: Erasure) -> Iterator[str]:
    matches = preview["matches"]
    assert matches is not None  # Every preview has them.
    for turn in matches["turns"]:
        who = "you" if turn["role"] == "user" else "it"
        yield f"turn {turn['id']:<6} {day(turn['at'])}  {who}: {flat(turn['text'], 2000)}"
        if turn["left"]:
            yield f"{'':12}leaving: {flat(turn['left'], 2000)}"
    memories = sorted(matches["memories"], key=lambda each: (each["collateral"], each["level"] == "seared"))
    for memory in memories:
        text = flat(memory["text"], 2000)
        if memory["level"] == "seared":
            text += "  (SEARED)"
        if memory["rewritten"]:
            text += "  (will be written anew)"
        elif memory["collateral"]:
            text += "  (only shares a turn)"
        yield f"#{memory['id']:<10} {memory['kind']:<10}  {text}"
    yield from (f"#{each:<10} stays, less a source or some of its history" for each in matches["trimmed"])
    yield from (f"a name, a title or the reason for a mood: {flat(text)}" for text in matches["other"])
    yield from (
        ("a chapter of a role-play" if period.startswith("chapter") else f"the diary's summary of {period}")
        + ", which will be written anew"
        for period in matches["summaries"]
    )
    yield from (f"a reminder: {flat(text)}" for text in matches["reminders"])
    yield from (f"the picture of turn {turn}" for turn in matches["pictures"])
    nothing = "Nothing in its memory holds that. Going on still erases it from backups, and keeps it out of imports."
    yield f"To be erased: {_counts(preview)}." if preview["found"] else nothing


def _erase(
    companion: "Companion", act: Callable[[str | None], Erasure], yes: bool, dry_run: bool, as_json: bool
) -> None:
    question = "Erase this for good? It can't be undone."
    done = preview_and_confirm(act, _preview_lines, question, yes, dry_run, as_json)
    nothing = "Nothing in its memory held that. Backups and imports are kept free of it."
    show(as_json, done, [f"Erased {_counts(done)}." if done["found"] else nothing])
    wait_for_scrub(companion)


def wait_for_scrub(companion: "Companion") -> None:
    """Waits for the job that removes erased text from the database file and the backups."""
    try:
        wait_for_jobs(companion, "scrub", "Scrubbing")
    except DaemonGone:
        raise
    except ClankaError as error:
        print_notice(f"The scrub is not finished. {error}")


@click.command()
@click.argument("soul")
@click.argument("phrase", required=False)
@click.option(
    "--person", metavar="NAME", help="Erase all of one person instead, as `clanka people` lists them."
)
@preview_options
def forget(
    soul: str, phrase: str | None, person: str | None, yes: bool, dry_run: bool, as_json: bool
) -> None:
    """Erase for good every turn, memory and derived text that contains a phrase, or that is about one person.

    Whole words match, in any letter case. With - as the PHRASE or the NAME it is asked for, and stays out of your
    shell's history.
    """
    if (phrase is None) == (person is None):
        raise click.UsageError(
            "Give either a PHRASE or --person NAME. This command takes the companion first, even if there is only one."
        )
    companion = open_companion(soul)
    if person is not None:
        found = companion.find_person(ask_secret("Name") if person == "-" else person)
        _erase(
            companion,
            lambda confirm: companion.forget_person(found["id"], confirm=confirm),
            yes,
            dry_run,
            as_json,
        )
    else:
        words = ask_secret("Phrase") if phrase == "-" else phrase or ""
        _erase(companion, lambda confirm: companion.forget(words, confirm=confirm), yes, dry_run, as_json)


@click.command()
@ids_argument
@preview_options
def delete(arguments: tuple[str, ...], yes: bool, dry_run: bool, as_json: bool) -> None:
    """Erase memories for good, with the words that they came from and the replies that repeat them."""
    soul, ids = soul_and_ids(arguments)
    companion = open_companion(soul)
    _erase(companion, lambda confirm: companion.delete_memories(ids, confirm=confirm), yes, dry_run, as_json)


@click.command("delete-all")
@click.argument("soul")
@preview_options
def delete_all(soul: str, yes: bool, dry_run: bool, as_json: bool) -> None:
    """Erase for good every turn, memory, import and backup. The soul, the avatar and the key stay."""
    companion = open_companion(soul)
    _erase(companion, lambda confirm: companion.delete_all(confirm=confirm), yes, dry_run, as_json)


def _removal_lines(preview: Removal) -> Iterator[str]:
    yield from preview["files"]
    if preview["key_store"] == "keychain":
        yield "its key, in the keychain"
    counts = ", ".join(f"{name}: {count}" for name, count in (preview["counts"] or {}).items())
    yield f"It holds {counts}." if counts else "It can't be opened, so what it holds is unknown."


@click.command()
@click.argument("soul")
@preview_options
def remove(soul: str, yes: bool, dry_run: bool, as_json: bool) -> None:
    """Remove a companion for good: its soul, memory, backups and key."""
    companion = open_companion(soul)
    question = f"Remove {companion.id} for good?"
    done = preview_and_confirm(
        lambda confirm: companion.remove(confirm=confirm), _removal_lines, question, yes, dry_run, as_json
    )
    show(as_json, done, [f"Removed {done['id']}."])


COMMANDS = [forget, remove]
