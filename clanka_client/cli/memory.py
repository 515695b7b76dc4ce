"""Commands that show and correct a companion's memories."""

from collections.abc import Iterator
from itertools import islice

import click

from clanka_client.cli import erasure
from clanka_client.cli.confirm import require_yes
from clanka_client.cli.connect import (
    companion_and_text,
    is_id,
    known_roleplay,
    open_companion,
    soul_and_ids,
    warn_of_embedder,
)
from clanka_client.cli.log_output import log_entry_lines
from clanka_client.cli.options import (
    group_with_default,
    id_argument,
    limit_option,
    period_options,
    preview_options,
    query_argument,
    roleplay_option,
    soul_argument,
)
from clanka_client.cli.output import (
    as_page,
    counted,
    day,
    flat,
    json_option,
    memory_line,
    print_notice,
    quote_lines,
    recalled_line,
    show,
    show_list,
    speaker_of,
)
from clanka_client.shapes import Recalled, Story

KINDS = ["fact", "preference", "promise", "thread"]
STORY_KINDS = "event location present possession quest character bond secret place".split()
level_option = click.option(
    "--level",
    type=click.Choice(["faint", "normal", "vivid", "seared"], case_sensitive=False),
    help="How firmly it is held.",
)


@click.group(cls=group_with_default("list"), commands=[erasure.delete])
def memories() -> None:
    """List, show, add, edit, pin, retire, delete or upgrade memories."""


@memories.command("list")
@soul_argument
@click.option(
    "--kind",
    type=click.Choice([*KINDS, "episode", "diary", "self", "shared"], case_sensitive=False),
    callback=lambda _context, _option, kind: "episode" if kind == "diary" else kind,
    help="Only these. An episode is a page of the diary. `self` and `shared` are the companion's own side.",
)
@level_option
@click.option("--search", "query", metavar="WORDS", help="Only those with all these words.")
@period_options
@roleplay_option
@click.option("--history", is_flag=True, help="Include what has ended, and first wordings.")
@click.option("--quotes", is_flag=True, help="Show the words that each came from.")
@limit_option(None)
@json_option
def list_memories(
    soul: str | None, history: bool, quotes: bool, limit: int | None, as_json: bool, **filters: str | None
) -> None:
    """List what a companion has kept, newest first. The word `list` can be left out."""
    sort = "date" if filters["kind"] == "episode" else None
    companion = open_companion(soul)
    filters["roleplay"] = known_roleplay(companion, filters["roleplay"])
    found = companion.memories(history=history, diary=None, sort=sort, **filters)
    kept = list(islice(found, limit))
    lines = []
    for memory in kept:
        lines.append(memory_line(memory))
        if history and memory["first_text"]:
            lines.append(f"{'':31}at first: {flat(memory['first_text'], 4000)}")
        if quotes:
            lines += quote_lines(memory)
    show(as_json, as_page(kept), lines, "No memory fits." if any(filters.values()) else "Nothing kept yet.")


def _story_lines(story: Story) -> Iterator[str]:
    yield memory_line(story)
    yield "\nQuotes"
    yield from (f"  {line.lstrip()}" for line in quote_lines(story))
    yield "\nAround them"
    cited = {source["turn"] for source in story["evidence"]}
    for turn in story["turns"]:
        who = speaker_of(turn)
        mark = ">" if turn["id"] in cited else " "
        yield f"{mark}{turn['id']:>6}  {day(turn['at'])}  {who}: {flat(turn['text'], 1000)}"
    yield "\nHistory"
    yield from (line for write in story["history"] for line in log_entry_lines(write))


@memories.command("show")
@id_argument
@json_option
def show_memory(arguments: tuple[str, ...], as_json: bool) -> None:
    """Show a memory with its quotes, the turns around them, and its history."""
    soul, [memory_id] = soul_and_ids(arguments, most=1)
    story = open_companion(soul).memory(memory_id)
    show(as_json, story, _story_lines(story))


@memories.command()
@click.argument("arguments", nargs=-1, required=True, metavar="[SOUL] TEXT")
@click.option("--kind", type=click.Choice(KINDS, case_sensitive=False), help="By default, a fact.")
@level_option
@click.option("--about", multiple=True, metavar="NAME", help="Whom or what it is about. Repeat it for more.")
@click.option("--happened", metavar="WHEN", help='Such as 2019, 2025-07, 2025-07-14 or "last summer".')
@click.option(
    "--yearly/--once", default=None, help="Whether its day comes round each year, as a birthday does."
)
@roleplay_option
@click.option(
    "--story-kind",
    type=click.Choice(STORY_KINDS, case_sensitive=False),
    help="What it is there. By default, an event.",
)
@json_option
def add(
    arguments: tuple[str, ...],
    kind: str | None,
    level: str | None,
    about: tuple[str, ...],
    happened: str | None,
    yearly: bool | None,
    roleplay: str | None,
    story_kind: str | None,
    as_json: bool,
) -> None:
    """Add a memory in your own words."""
    companion, text = companion_and_text(arguments)
    added = companion.remember(
        text,
        kind=kind,
        level=level,
        about=about,
        happened=happened,
        yearly=yearly,
        roleplay=roleplay,
        story_kind=story_kind,
    )
    show(as_json, added, [memory_line(added)])
    print_notice(*added["notices"])


@memories.command()
@click.argument("arguments", nargs=-1, required=True, metavar="[SOUL] ID [TEXT]")
@level_option
@json_option
def edit(arguments: tuple[str, ...], level: str | None, as_json: bool) -> None:
    """Reword a memory, or set its level. Your wording is marked as yours, and sleep leaves it alone."""
    text = None if is_id(arguments[-1]) else arguments[-1]
    soul, [memory_id] = soul_and_ids(arguments if text is None else arguments[:-1], most=1)
    if not (text or level):
        raise click.UsageError("Give the new text, in quotes, or --level.")
    edited = open_companion(soul).edit(memory_id, text, level=level)
    show(as_json, edited, [memory_line(edited)])
    print_notice(*edited["notices"])


@memories.command()
@id_argument
@json_option
def pin(arguments: tuple[str, ...], as_json: bool) -> None:
    """Make a memory seared: it never fades, and no model may change it. `edit --level normal` unpins."""
    soul, [memory_id] = soul_and_ids(arguments, most=1)
    pinned = open_companion(soul).pin(memory_id)
    show(as_json, pinned, [memory_line(pinned)])


@memories.command()
@id_argument
@json_option
def retire(arguments: tuple[str, ...], as_json: bool) -> None:
    """Keep a memory and its sources out of recall. `clanka doctor undo` brings it back."""
    soul, [memory_id] = soul_and_ids(arguments, most=1)
    retired = open_companion(soul).retire(memory_id)
    show(as_json, retired, [memory_line(retired)])


@memories.command()
@soul_argument
@preview_options
def upgrade(soul: str | None, yes: bool, dry_run: bool, as_json: bool) -> None:
    """Have the companion read its past again, to turn old quotes into notes and to find what it missed.

    It shows how many model calls that takes, asks, and works in the background whenever you aren't talking.
    Memories that you wrote or pinned stay as they are.
    """
    companion = open_companion(soul)
    plan = companion.upgrade()
    print_notice(
        f"It reads {counted(plan['messages'], 'message')} of yours again, which takes about "
        f"{counted(plan['calls'], 'model call')}."
    )
    if plan["messages"] and not dry_run:
        if not yes:
            require_yes("Start?")
        plan = companion.upgrade(confirm=plan["confirm"])
        print_notice(
            f"`clanka jobs` shows how far it is. `clanka doctor undo {companion.id} {plan['write']}` stops it "
            "and takes all of it back."
        )
    show(as_json, plan, [])


def _explained(hit: Recalled) -> str:
    parts = ", ".join(f"{name} {value:.2f}" for name, value in hit["parts"].items() if abs(value) >= 0.005)
    factors = "".join(
        f" × {name} {value:.2f}" for name, value in hit["factors"].items() if abs(value - 1) >= 0.005
    )
    missed = f"missed: {hit['missed']}; " if hit["missed"] else ""
    if not hit["parts"]:
        return f"{recalled_line(hit)}\n{'':7}{missed}listed with the person, the time or the story that was asked about"
    return f"{recalled_line(hit)}\n{'':7}{missed}relevance {hit['relevance']:.2f} ({parts}){factors}"


@click.command()
@query_argument
@limit_option(None, 1000, "by default, as in a chat")
@click.option("--all", "near_misses", is_flag=True, help="Also show what just missed, and why.")
@roleplay_option
@json_option
def recall(
    arguments: tuple[str, ...], limit: int | None, near_misses: bool, roleplay: str | None, as_json: bool
) -> None:
    """Show what a message would recall, and how each score is made up. It changes nothing."""
    companion, query = companion_and_text(arguments)
    hits = companion.recall(query, limit, all=near_misses, roleplay=known_roleplay(companion, roleplay))
    warn_of_embedder(companion)
    show_list(as_json, hits, _explained, "Nothing comes to mind.")


COMMANDS = [memories, recall]
