"""Deletes, relabels and exports parts of the archive, from a command or from the chat."""

from collections.abc import Callable, Iterator
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click

from clanka_client.cli.confirm import preview_and_confirm
from clanka_client.cli.connect import open_companion
from clanka_client.cli.erasure import wait_for_scrub
from clanka_client.cli.options import output_option, preview_options, soul_argument
from clanka_client.cli.output import counted, echo, flat, json_option, new_file, print_notice, show
from clanka_client.shapes import Deletion, Errand, Relabelling

if TYPE_CHECKING:
    from clanka_client.companion import Companion


def _entry_count(found: Deletion | Relabelling) -> str:
    return f"{counted(found['entries'], 'entry', 'entries')} in {counted(found['conversations'], 'conversation')}"


def _deletion_summary(found: Deletion) -> str:
    where = f" ({', '.join(map(flat, found['stores']))})" if found["stores"] else ""
    return f"{_entry_count(found)}{where}, and {counted(found['memories'], 'memory', 'memories')} learnt only from them"


def _relabelling_lines(found: Relabelling) -> list[str]:
    return [f"To be labelled {flat(found['to'])}: {_entry_count(found)}."]


def _deletion_lines(found: Deletion, heading: str = "To be erased") -> Iterator[str]:
    yield f"{heading}: {_deletion_summary(found)}."
    if found["files"]:
        yield f"From {flat(', '.join(found['files']), 500)}."
    yield from (f"  {flat(title, 100)}" for title in found["titles"])
    if found["titles"] and (more := found["conversations"] - len(found["titles"])):
        yield f"  and {more} more"
    if found["kept"]:
        yield f"Kept, since another import has them too: {counted(found['kept'], 'entry', 'entries')}."


@click.command()
@click.argument("soul")
@click.option("--batch", type=click.IntRange(1, 2**62), metavar="N", help="One import.")
@click.option("--store", metavar="NAME", help="A whole store, or only this one's part of the batch.")
@click.option("--conversation", metavar="ID", help="One conversation, by its id or its title.")
@click.option(
    "--chat", metavar="NAME", help="A whole chat, by the name that `clanka chats` shows in brackets."
)
@preview_options
def delete(
    soul: str,
    batch: int | None,
    store: str | None,
    conversation: str | None,
    chat: str | None,
    yes: bool,
    dry_run: bool,
    as_json: bool,
) -> None:
    """Erase a batch, a store, a conversation or a chat for good, with what was learnt only from it."""
    if bool(batch or store or conversation) == bool(chat) or (batch and conversation):
        raise click.UsageError("Give one of --batch, --store, --conversation and --chat.")
    companion = open_companion(soul)

    def act(confirm: str | None) -> Deletion:
        if chat:
            return companion.delete_chat(chat, confirm=confirm)
        return companion.delete_entries(confirm=confirm, batch=batch, store=store, conversation=conversation)

    question = "Erase this for good? It can't be undone."
    done = preview_and_confirm(act, _deletion_lines, question, yes, dry_run, as_json)
    show(as_json, done, [f"Erased {_deletion_summary(done)}."])
    wait_for_scrub(companion)


@click.command()
@click.argument("soul")
@click.option("--store", metavar="NAME", help="The store to rename or, with --project, to look in.")
@click.option("--project", metavar="NAME", help="The project to rename.")
@click.option("--to", required=True, metavar="NAME", help="Its new name.")
@preview_options
def relabel(
    soul: str, store: str | None, project: str | None, to: str, yes: bool, dry_run: bool, as_json: bool
) -> None:
    """Rename a store or a project. Nothing else changes."""
    if not (store or project):
        raise click.UsageError("Give --store or --project.")
    companion = open_companion(soul)

    def act(confirm: str | None) -> Relabelling:
        return companion.relabel(to, confirm=confirm, store=store, project=project)

    done = preview_and_confirm(act, _relabelling_lines, "Relabel them?", yes, dry_run, as_json)
    show(as_json, done, [f"Relabelled {_entry_count(done)}."])


def _export_name(companion: "Companion", what: str, markdown: bool) -> str:
    suffix = "md" if markdown else "jsonl"
    return f"{companion.id}-{what}-{datetime.now().astimezone():%Y%m%d-%H%M%S}.{suffix}"


def _export(companion: "Companion", path: Path, what: str, store: str | None, markdown: bool) -> None:
    if companion.export(path, what, store, markdown=markdown):
        print_notice("The history changed during the export, so it started over.")
    print_notice("The file is not encrypted, and `clanka forget` can't reach it.")


@click.command()
@soul_argument
@click.option(
    "--what",
    type=click.Choice(["archive", "history", "beliefs"], case_sensitive=False),
    default="archive",
    help="Every store (the default); its own conversations; or the cards and all that it has concluded.",
)
@click.option("--store", metavar="NAME", help="Only this store.")
@click.option(
    "--format",
    "kind",
    type=click.Choice(["jsonl", "markdown"], case_sensitive=False),
    help="By default, markdown for a file that ends in .md, else jsonl.",
)
@output_option
@json_option
def export(
    soul: str | None, what: str, store: str | None, kind: str | None, output: Path | None, as_json: bool
) -> None:
    """Write the archive to an unencrypted file, and print its path. `clanka import` reads JSON Lines back."""
    if store and what != "archive":
        raise click.UsageError("--store goes only with --what archive.")
    companion = open_companion(soul)
    markdown = kind == "markdown" if kind else bool(output and output.suffix.lower() == ".md")
    path = new_file(output, _export_name(companion, what, markdown))
    _export(companion, path, what, store, markdown)
    show(as_json, {"path": str(path.absolute()), "size": path.stat().st_size}, [str(path)])


def preview_command(companion: "Companion", errand: Errand) -> Callable[[], None]:
    """Prints a preview of an archive command that was given in chat, and returns a function that runs it."""
    store, batch, to, what = errand["store"], errand["batch"], errand["to"], errand["what"]
    if what:
        path = new_file(None, _export_name(companion, what, False)).absolute()
        echo(f"To be exported: {flat(store or what)}, to {path}.")
        return lambda: _export(companion, path, what, store, False)
    if to:
        relabelling = companion.relabel(to, store=store)
        echo("\n".join(_relabelling_lines(relabelling)))
        return lambda: echo(
            f"Relabelled {_entry_count(companion.relabel(to, confirm=relabelling['confirm'], store=store))}."
        )
    deletion = companion.delete_entries(batch=batch, store=store)
    echo("\n".join(_deletion_lines(deletion, "To be erased for good")))
    return lambda: echo(
        f"Erased {_deletion_summary(companion.delete_entries(confirm=deletion['confirm'], batch=batch, store=store))}."
    )
