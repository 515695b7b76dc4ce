"""The `clanka doctor` commands, which freeze a companion's memory, read its log and repair it."""

import sys
from collections.abc import Iterator
from itertools import islice

import click

from clanka_client.cli import erasure
from clanka_client.cli.confirm import preview_and_confirm
from clanka_client.cli.connect import open_companion, soul_and_ids
from clanka_client.cli.log_output import change_lines, log_entry_lines, rollback_lines, with_utc_offset
from clanka_client.cli.options import ids_argument, limit_option, preview_options, since_option, soul_argument
from clanka_client.cli.output import counted, json_option, memory_line, print_notice, show, show_list
from clanka_client.cli.progress import wait_for_jobs, wait_for_vectors
from clanka_client.shapes import Checkup, Rollback


class _RollbackWithNotices(Rollback):
    notices: list[str]


@click.group(commands=[erasure.delete, erasure.delete_all])
def doctor() -> None:
    """Freeze, check, roll back or erase a memory. All of it works while frozen."""


@doctor.command()
@soul_argument
@json_option
def freeze(soul: str | None, as_json: bool) -> None:
    """Stop every write, and refuse chat, until unfrozen."""
    show(as_json, open_companion(soul).freeze(), [], "Frozen. `clanka doctor unfreeze` lifts that.")


@doctor.command()
@soul_argument
@json_option
def unfreeze(soul: str | None, as_json: bool) -> None:
    """Allow chat and writes again."""
    show(as_json, open_companion(soul).unfreeze(), [], "Unfrozen.")


@doctor.command()
@soul_argument
@click.option("--wait/--no-wait", help="Wait until it is done.")
@json_option
def reembed(soul: str | None, wait: bool, as_json: bool) -> None:
    """Embed everything again. Recall goes on meanwhile, by keyword where there is no vector yet."""
    companion = open_companion(soul)
    started = companion.reembed()
    print_notice(*started["notices"])
    if wait:
        wait_for_vectors(companion)
        started["unembedded"] = companion.state()["unembedded"]
    left = started["unembedded"]
    outcome = f"{left} texts are left to embed" if left else "Everything is embedded"
    show(as_json, started, [f"{outcome} with {started['model']}."])


@doctor.command()
@soul_argument
@since_option
@click.option("--memory", type=click.IntRange(1), metavar="ID", help="Only this memory's history.")
@limit_option(None, note="by default 100, or all with a filter")
@json_option
def log(soul: str | None, since: str | None, memory: int | None, limit: int | None, as_json: bool) -> None:
    """List writes and refusals, newest first: when, who, what, before and after."""
    writes = open_companion(soul).log(memory, with_utc_offset(since) if since else since)
    entries = list(islice(writes, limit or (None if since or memory else 100)))
    page = {"items": entries, "next": str(entries[-1]["id"]) if next(writes, None) else None}
    lines = (line for write in entries for line in log_entry_lines(write))
    show(as_json, page, lines, "Nothing was written.")
    if page["next"] and not as_json:
        print_notice("There is more. --limit or --since shows it.")


@doctor.command()
@soul_argument
@click.option(
    "--to",
    required=True,
    metavar="WHEN",
    help="A log entry's number, a time as the log shows it, ISO 8601, or 45m, 6h, 2d.",
)
@click.option("--include-seared", is_flag=True, help="Roll seared memories back too.")
@preview_options
def rollback(
    soul: str | None, to: str, include_seared: bool, yes: bool, dry_run: bool, as_json: bool
) -> None:
    """Put memories, threads, cards and mood back as they were. It previews first; `doctor undo` reverses it."""
    companion = open_companion(soul)
    point = to if to.isdecimal() else with_utc_offset(to, to_its_end=True)

    def act(confirm: str | None) -> Rollback:
        nonlocal point
        found = companion.rollback(point, confirm=confirm, include_seared=include_seared)
        point = point if to.isdecimal() else found["to"]  # "45m" must not move while the user reads.
        kept = ", ".join(f"#{each}" for each in found["seared_kept"])
        if confirm or not kept:
            return found
        notice = f"Seared, so they and what they ended stay as they are without --include-seared: {kept}"
        return _RollbackWithNotices(**found, notices=[notice])

    done = preview_and_confirm(act, rollback_lines, "Roll back?", yes, dry_run, as_json)
    changed = counted(len(done["memories"]), "memory", "memories")
    muted = counted(done["muted_turns"], "turn")
    outcome = f"Rolled back, as entry {done['write']}: {changed} changed, {muted} muted. "
    outcome += "`clanka doctor undo` reverses it."
    show(as_json, done, [outcome if done["write"] else "Nothing has changed since then."])


@doctor.command()
@click.argument("arguments", nargs=-1, metavar="[SOUL] [ENTRY]")
@json_option
def undo(arguments: tuple[str, ...], as_json: bool) -> None:
    """Reverse an entry of the log: by default, your last change to the companion's memories."""
    soul, entries = soul_and_ids(arguments, least=0, most=1)
    undone = open_companion(soul).undo(*entries)
    head = f"Undid entry {undone['undid']} ({undone['action']}). This is entry {undone['write']}."
    show(as_json, undone, [head, *change_lines(undone)])
    print_notice(*undone["notices"])


@doctor.command()
@ids_argument
@json_option
def reinterpret(arguments: tuple[str, ...], as_json: bool) -> None:
    """Have the companion read these memories' sources again, and wait until it has."""
    soul, ids = soul_and_ids(arguments)
    companion = open_companion(soul)
    companion.reinterpret(ids)
    wait_for_jobs(companion, "reinterpret", "Reading again")
    show_list(as_json, map(companion.memory, ids), memory_line)


@doctor.command("end-session")
@soul_argument
@click.option("--conversation", metavar="NAME", help="That chat, and not the default one.")
@json_option
def end_session(soul: str | None, conversation: str | None, as_json: bool) -> None:
    """Close a conversation without sleeping on it."""
    ended = open_companion(soul).end_session(conversation)
    show(as_json, ended, [], f"Closed {ended['conversation']}, with no diary and no drift.")


def _checkup_lines(checkup: Checkup) -> Iterator[str]:
    for finding in checkup["items"]:
        verdict = "ok" if finding["ok"] else "warning" if finding["warning"] else "FAILED"
        yield f"{finding['name']:<10} {'repaired' if finding['name'] in checkup['repaired'] else verdict}"
        more = finding["count"] - len(finding["faults"])
        details = [*finding["faults"], f"and {more} more" if more else "", finding["advice"]]
        yield from (f"  {line}" for line in details if line)


@doctor.command()
@soul_argument
@click.option("--repair", is_flag=True, help="Rebuild what is derived, and close file modes.")
@json_option
def check(soul: str | None, repair: bool, as_json: bool) -> None:
    """Check pages, quotes, indexes, the log and the set-up. Exits 1 on a fault, but not on a warning."""
    checkup = open_companion(soul).check(repair=repair)
    show(as_json, checkup, _checkup_lines(checkup))
    sys.exit(not checkup["ok"])


@doctor.command("check-facts")
@soul_argument
@json_option
def check_facts(soul: str | None, as_json: bool) -> None:
    """Check only that each quote is in its turn."""
    checkup = open_companion(soul).check_facts()
    show(as_json, checkup, _checkup_lines(checkup))
    sys.exit(not checkup["ok"])
