"""Writes the files that are derived from the code. A test fails when they are stale."""

import json
from collections.abc import Iterator
from pathlib import Path

import click

from clanka_client.cli import clanka
from clankad.api.build import frames, openapi

ROOT = Path(__file__).parent.parent
CLI_INTRODUCTION = """\
# Command line

Written from `--help` by `make generate`. Data goes to stdout and the rest to stderr. The exit status is 0 for
success, 1 for a failure and 2 for wrong usage.
"""


def _helps(command: click.Command, name: str, parent: click.Context | None) -> Iterator[str]:
    context = click.Context(command, parent, name, terminal_width=100, **command.context_settings)
    group = command.commands if isinstance(command, click.Group) else {}
    if parent is None or not group:
        yield f"## {context.command_path}\n\n```text\n{command.get_help(context)}\n```\n"
    for child in sorted(group):
        yield from _helps(group[child], child, context)


def generated() -> dict[Path, str]:
    return {
        ROOT / "openapi/openapi.json": json.dumps(openapi(), indent=1) + "\n",
        ROOT / "openapi/frames.schema.json": json.dumps(frames(), indent=1) + "\n",
        ROOT / "docs/cli.md": "\n".join([CLI_INTRODUCTION, *_helps(clanka, "clanka", None)]),
    }


if __name__ == "__main__":
    for path, text in generated().items():
        path.write_text(text, encoding="utf-8")
