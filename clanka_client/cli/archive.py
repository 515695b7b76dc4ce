"""Commands that search the archive and list what it holds."""

from collections.abc import Iterator

import click

from clanka_client.cli import archive_bulk
from clanka_client.cli.connect import companion_and_text, known_roleplay, open_companion, warn_of_embedder
from clanka_client.cli.options import (
    limit_option,
    period_options,
    query_argument,
    roleplay_option,
    soul_argument,
)
from clanka_client.cli.output import counted, day, flat, json_option, local_time, show_list, speaker_of
from clanka_client.shapes import Batch, FoundTurn, ListedConversation, ListedStore, Neighbour


def _turn_text(turn: FoundTurn | Neighbour) -> str:
    return f"{speaker_of(turn)}: {flat(turn['text'])}"


def _hit_lines(hit: FoundTurn, context: bool) -> Iterator[str]:
    if context:
        yield f"\n{flat(hit['title'] or '', 100)} [{flat(hit['conversation'])}]".replace("\n [", "\n[")
    yield from (f"{'':7}{day(turn['at'])}  {_turn_text(turn)}" for turn in hit["before"])
    yield f"{hit['score']:>5.2f}  {day(hit['at'])}  {flat(hit['store'])}  {_turn_text(hit)}"
    yield from (f"{'':7}{day(turn['at'])}  {_turn_text(turn)}" for turn in hit["after"])


@click.command()
@query_argument
@click.option("--store", metavar="NAME", help="Only in this store.")
@period_options
@click.option(
    "--context", "-C", type=click.IntRange(0, 20), default=0, metavar="N", help="Add N turns on either side."
)
@roleplay_option
@limit_option(10, 200)
@json_option
def search(
    arguments: tuple[str, ...],
    store: str | None,
    since: str | None,
    until: str | None,
    context: int,
    roleplay: str | None,
    limit: int | None,
    as_json: bool,
) -> None:
    """Search what was said or imported, outside role-plays. --since and --until leave out turns that have no date."""
    companion, query = companion_and_text(arguments)
    hits = companion.search(
        query,
        limit,
        store,
        since=since,
        until=until,
        context=context,
        roleplay=known_roleplay(companion, roleplay),
    )
    warn_of_embedder(companion)
    show_list(as_json, hits, lambda hit: "\n".join(_hit_lines(hit, context > 0)), "Nothing found.")


def store_line(store: ListedStore) -> str:
    count, embedded, undated = store["count"], store["embedded"], store["undated"]
    if count is None:
        return f"{flat(store['name']):<16}  unknown: {store['reason']}"
    if store.get("being_deleted"):
        left = counted(count, "entry", "entries")
        return f"{flat(store['name']):<16}  {left} for now; not searched until a deletion from it is done"
    dates = [f"{day(store['first'])} to {day(store['last'])}"] if store["first"] else []
    if undated:
        dates.append(f"{undated} undated")
    indexed = "all indexed" if embedded == count else f"all by keyword, {embedded} by meaning"
    details = [counted(count, "entry", "entries"), *dates, indexed]
    contents = ", ".join(details) if count else "empty and healthy"
    used = "in chat and search" if store["auto_recall"] else "in search only"
    return f"{flat(store['name']):<16}  {contents}; {'its own past, ' if store.get('own') else ''}{used}"


@click.command()
@soul_argument
@click.option("--auto-recall", "on", metavar="STORE", help="Let this store's turns come up in chat.")
@click.option("--no-auto-recall", "off", metavar="STORE", help="Keep this store for searching only.")
@click.option(
    "--own", metavar="STORE", help="This store is the companion's own past: recall it in its own voice."
)
@click.option("--not-own", metavar="STORE", help="This store's replies are somebody else's.")
@json_option
def stores(
    soul: str | None, on: str | None, off: str | None, own: str | None, not_own: str | None, as_json: bool
) -> None:
    """List the stores of the archive, and choose which come up in chat."""
    companion = open_companion(soul)
    for name, wanted in ((own, True), (not_own, False)):
        if name:
            companion.set_store(name, own=wanted)
    for name, wanted in ((on, True), (off, False)):
        if name:
            companion.set_store(name, auto_recall=wanted)
    show_list(as_json, companion.stores(), store_line)


@click.group(commands=[archive_bulk.delete, archive_bulk.relabel])
def archive() -> None:
    """List, delete or relabel parts of the archive."""


def _batch_line(batch: Batch) -> str:
    files = f" from {flat(', '.join(batch['files']), 100)}" if batch["files"] else ""
    learning = f"held up. {flat(batch['learning_error'])}" if batch["learning_error"] else batch["learning"]
    return (
        f"{batch['id']:>4}  {local_time(batch['at'])}  {counted(batch['count'], 'entry', 'entries')} in "
        f"{flat(', '.join(batch['stores']))}{files}; {'undone' if batch['undone'] else f'learning: {learning}'}"
    )


@archive.command()
@soul_argument
@json_option
def batches(soul: str | None, as_json: bool) -> None:
    """List the imports, and how far learning has got with each."""
    show_list(as_json, open_companion(soul).batches(), _batch_line, "Nothing has been imported.")


def _conversation_line(each: ListedConversation) -> str:
    name = flat(" / ".join(filter(None, (each["store"], each["project"], each["title"]))))
    return f"{day(each['first'])}  {each['count']:>5}  {name}  [{flat(each['conversation'])}]"


@archive.command()
@soul_argument
@click.option("--store", metavar="NAME", help="Only those of this store.")
@json_option
def conversations(soul: str | None, store: str | None, as_json: bool) -> None:
    """List the conversations, with each one's id in brackets."""
    show_list(as_json, open_companion(soul).conversations(store), _conversation_line, "There is none.")


COMMANDS = [search, stores, archive, archive_bulk.export]
