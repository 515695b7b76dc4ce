"""Bringing history in, and searching it."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from clanka_client.cli.connect import (
    open_companion,
    query_argument,
    soul_and_text,
    soul_argument,
    warn_of_embedder,
)
from clanka_client.cli.output import day, flat, json_option, listing, show, tell
from clanka_client.cli.progress import bars, wait_for_vectors

if TYPE_CHECKING:
    from rich.progress import Progress

    from clanka_client.companion import Companion


def _upload(
    companion: "Companion", files: tuple[Path, ...], store: str | None, progress: "Progress"
) -> dict[str, Any]:
    total: dict[str, Any] = {
        "batch": None,
        "imported": 0,
        "skipped": 0,
        "redacted": 0,
        "skipped_because": {},
        "broken": [],
    }
    for path in files:
        with progress.wrap_file(path.open("rb"), path.stat().st_size or 1, description="Importing") as file:
            report = companion.import_lines(iter(lambda: file.read(65_536), b""), store, total["batch"])
        tell(*report["notices"])
        total["batch"] = report["batch"]
        for key in ("imported", "skipped", "redacted"):
            total[key] += report[key]
        for reason, count in report["skipped_because"].items():
            total["skipped_because"][reason] = total["skipped_because"].get(reason, 0) + count
        total["broken"] += [{"file": str(path), **broken} for broken in report["broken"]]
    return total


@click.command("import")
@click.argument("soul")
@click.argument(
    "files", nargs=-1, required=True, type=click.Path(exists=True, dir_okay=False, path_type=Path)
)
@click.option("--store", metavar="NAME", help="The store to put it in (default: imported).")
@click.option("--wait", is_flag=True, help="Wait until it can be searched by meaning too.")
@json_option
def import_files(soul: str, files: tuple[Path, ...], store: str | None, wait: bool, as_json: bool) -> None:
    """Bring in history from Clanka JSON Lines. Importing again adds only what is new.

    A broken line is named and skipped, and the exit status is 1.
    """
    companion = open_companion(soul)
    with bars() as progress:
        total = _upload(companion, files, store, progress)
    tell(*(f"{each['file']}:{each['line']}: {each['reason']}" for each in total["broken"]))
    if total["redacted"]:
        tell(f"Credentials were redacted from {total['redacted']} of the messages.")
    why = ", ".join(f"{count} {reason}" for reason, count in total["skipped_because"].items())
    show(as_json, total, [f"Imported {total['imported']}, skipped {total['skipped']}{why and f' ({why})'}."])
    if wait:
        wait_for_vectors(companion)
    sys.exit(bool(total["broken"]))


@click.command()
@query_argument
@click.option("--store", metavar="NAME", help="Only in this store.")
@click.option("--limit", type=click.IntRange(1, 200), metavar="N", help="At most this many (default 10).")
@json_option
def search(arguments: tuple[str, ...], store: str | None, limit: int | None, as_json: bool) -> None:
    """Search everything that was said or imported, a turn at a time."""
    soul, query = soul_and_text(arguments)
    hits = (companion := open_companion(soul)).search(query, limit, store)
    warn_of_embedder(companion)
    lines = [
        f"{hit['score']:>5.2f}  {day(hit['at'])}  {flat(hit['store'])}  "
        f"{flat(hit['speaker'] or hit['role'])}: {flat(hit['text'])}"
        for hit in hits
    ]
    show(as_json, listing(hits), lines, "Nothing found.")


@click.command()
@soul_argument
@click.option("--auto-recall", "on", metavar="STORE", help="Let this store's turns come up in chat.")
@click.option("--no-auto-recall", "off", metavar="STORE", help="Keep this store for searching only.")
@json_option
def stores(soul: str | None, on: str | None, off: str | None, as_json: bool) -> None:
    """List the stores of the archive, and choose which come up in chat."""
    companion = open_companion(soul)
    for name, wanted in ((on, True), (off, False)):
        if name:
            companion.set_store(name, auto_recall=wanted)
    found = companion.stores()
    lines = [
        f"{flat(each['name']):<24}  {'in chat and search' if each['auto_recall'] else 'in search only'}"
        for each in found
    ]
    show(as_json, listing(found), lines)


COMMANDS = [import_files, search, stores]
