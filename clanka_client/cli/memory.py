"""Looking into a companion's memory, and the doctor."""

from itertools import islice
from typing import Any

import click

from clanka_client.cli.connect import (
    open_companion,
    query_argument,
    soul_and_query,
    soul_argument,
    warn_of_embedder,
)
from clanka_client.cli.output import (
    flat,
    json_option,
    listing,
    local_time,
    memory_line,
    mood_line,
    quote_lines,
    recalled_line,
    show,
    tell,
)
from clanka_client.cli.progress import wait_for_vectors

KINDS = ["fact", "preference", "promise", "thread", "episode"]


@click.command()
@soul_argument
@click.option(
    "--kind", type=click.Choice(KINDS, case_sensitive=False), help="Only these. The diary is `episode`."
)
@click.option("--history", is_flag=True, help="Include what has ended, and first wordings.")
@click.option("--quotes", is_flag=True, help="Show the words that each came from.")
@json_option
def memories(soul: str | None, kind: str | None, history: bool, quotes: bool, as_json: bool) -> None:
    """List what a companion has kept, newest first."""
    kept = list(open_companion(soul).memories(kind, history=history))
    lines = []
    for memory in kept:
        lines.append(memory_line(memory))
        if history and memory["first_text"]:
            lines.append(f"{'':31}at first: {flat(memory['first_text'], 4000)}")
        lines += quote_lines(memory) * quotes
    show(as_json, listing(kept), lines, "Nothing kept yet.")


def _explained(hit: dict[str, Any]) -> str:
    parts = ", ".join(f"{name} {value:.2f}" for name, value in hit["parts"].items() if abs(value) >= 0.005)
    factors = "".join(
        f" × {name} {value:.2f}" for name, value in hit["factors"].items() if abs(value - 1) >= 0.005
    )
    missed = f"missed: {hit['missed']}; " if hit["missed"] else ""
    return f"{recalled_line(hit)}\n{'':7}{missed}relevance {hit['relevance']:.2f} ({parts}){factors}"


@click.command()
@query_argument
@click.option("--limit", type=click.IntRange(1, 1000), metavar="N", help="At most this many.")
@click.option("--all", "near_misses", is_flag=True, help="Also show what just missed, and why.")
@json_option
def recall(arguments: tuple[str, ...], limit: int | None, near_misses: bool, as_json: bool) -> None:
    """Show what a message would bring to mind, and how each score is made. It changes nothing."""
    soul, query = soul_and_query(arguments)
    hits = (companion := open_companion(soul)).recall(query, limit, near_misses=near_misses)
    warn_of_embedder(companion)
    show(as_json, listing(hits), map(_explained, hits), "Nothing comes to mind.")


@click.group()
def doctor() -> None:
    """Freeze a memory, see what was written to it, or embed it again."""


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
@click.option("--wait", is_flag=True, help="Wait until it is done.")
@json_option
def reembed(soul: str | None, wait: bool, as_json: bool) -> None:
    """Embed everything again. Recall goes on meanwhile, by keyword where there is no vector yet."""
    companion = open_companion(soul)
    started = companion.reembed()
    tell(*started["notices"])
    if wait:
        wait_for_vectors(companion)
        started["unembedded"] = companion.state()["unembedded"]
    left = (
        f"{started['unembedded']} texts are left to embed"
        if started["unembedded"]
        else "Everything is embedded"
    )
    show(as_json, started, [f"{left} with {started['model']}."])


def _write_line(write: dict[str, Any]) -> str:
    after = write["after"] or {}
    what = flat(after.get("text") or after.get("note") or after.get("quote") or "", 200)
    what = mood_line(after) if write["action"] == "mood" else what
    which = f"#{write['memory_id']} " if write["memory_id"] else ""
    why = f"  ({write['reason']})" if write["reason"] else ""
    when = local_time(write["at"])
    return (
        f"{write['id']:>5}  {when}  {write['actor']:<13}  {write['action']:<9}  {which}{what}{why}".rstrip()
    )


@doctor.command()
@soul_argument
@click.option(
    "--limit", type=click.IntRange(1), default=100, show_default=True, metavar="N", help="At most this many."
)
@click.option("--memory", type=click.IntRange(1), metavar="ID", help="Only this memory's history.")
@json_option
def log(soul: str | None, limit: int, memory: int | None, as_json: bool) -> None:
    """List writes and refusals, newest first."""
    writes = list(islice(open_companion(soul).log(memory), limit + 1))
    page = {"items": writes[:limit], "next": str(writes[-2]["id"]) if len(writes) > limit else None}
    show(as_json, page, map(_write_line, writes[:limit]), "Nothing has been written yet.")


COMMANDS = [memories, recall, doctor]
