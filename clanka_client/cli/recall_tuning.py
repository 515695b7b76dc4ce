"""Commands that measure and tune recall on the user's own test cases."""

import sys
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from clanka_client.cli.connect import open_companion, read_text
from clanka_client.cli.output import flat, json_option, print_notice, show
from clanka_client.shapes import CaseOutcome, Scores

cases_argument = click.argument("cases", type=click.Path(exists=True, dir_okay=False, path_type=Path))


def _changes(_context: click.Context, _option: click.Parameter, pairs: tuple[str, ...]) -> dict[str, Any]:
    changes = {}
    for pair in pairs:
        key, _, value = pair.partition("=")
        try:
            changes[key.strip()] = tomllib.loads(f"value = {value}")["value"]
        except (ValueError, RecursionError):
            raise click.BadParameter(
                "write KEY=VALUE, the value as in config.toml, like fts_weight=0.5"
            ) from None
    return changes


def _verdict(case: CaseOutcome) -> str:
    rank = f" at {case['rank']}" if case["rank"] else ""
    return f"{'hit' if case['passed'] else 'MISS'}{rank}".ljust(10)


def _summary(scores: Scores) -> str:
    mrr = "" if scores["mrr"] is None else f", mean reciprocal rank {scores['mrr']:.2f}"
    return f"hit rate {scores['hit_rate']:.0%}{mrr}"


def _lines(runs: list[Scores]) -> Iterator[str]:
    for outcomes in zip(*(run["cases"] for run in runs), strict=True):
        last = outcomes[-1]
        why = "".join(
            f"  ({label}: {', '.join(last[label])})" for label in ("missing", "unwanted") if last[label]
        )
        yield f"{' -> '.join(map(_verdict, outcomes))} {flat(last['query'], 100)}{why}"
    yield " -> ".join(map(_summary, runs))


@click.command("eval")
@click.argument("soul")
@cases_argument
@click.option(
    "--set",
    "changes",
    multiple=True,
    metavar="KEY=VALUE",
    callback=_changes,
    help="Compare with this [recall] setting.",
)
@json_option
def evaluate(soul: str, cases: Path, changes: dict[str, Any], as_json: bool) -> None:
    """Score recall on a file of cases. Exits 1 on a miss (with --set, under the changed settings)."""
    companion, text = open_companion(soul), read_text(cases)
    runs = [companion.evaluate(text, str(cases), each) for each in ([{}, changes] if changes else [{}])]
    print_notice(*runs[-1]["notices"])
    show(as_json, {**runs[-1], "before": runs[0]} if changes else runs[-1], _lines(runs))
    sys.exit(runs[-1]["hit_rate"] < 1)


@click.command()
@click.argument("soul")
@cases_argument
@click.option("--write", is_flag=True, help="Write the better settings to config.toml.")
@json_option
def tune(soul: str, cases: Path, write: bool, as_json: bool) -> None:
    """Search for recall settings that do better on a file of cases."""
    tuned = open_companion(soul).tune(read_text(cases), str(cases), write=write)
    lines = [
        f"Now:             {_summary(tuned['current'])}",
        f"Cross-validated: {_summary(tuned['cross_validated'])}",
    ]
    show(as_json, tuned, lines + [f"{key} = {value}" for key, value in tuned["changes"].items()])
    if not tuned["changes"]:
        print_notice("No change does better on cases that it was not chosen on.")
    elif write:
        print_notice("Written to config.toml.")
    else:
        print_notice("Nothing was written. --write puts these under [recall].")


COMMANDS = [evaluate, tune]
