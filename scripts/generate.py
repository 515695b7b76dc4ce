"""Writes the files that are derived from the code. A test fails when they are stale."""

import json
from collections.abc import Iterator
from copy import deepcopy
from pathlib import Path
from typing import Any

import click

from clankad.api.openapi_spec import frames_schema, openapi
from scripts.shapes import shapes

ROOT = Path(__file__).parent.parent
SHAPES = ROOT / "clanka_client/shapes.py"
EXAMPLES = ROOT / "scripts/examples.json"
PYTHON_PAGE = ROOT / "docs/python.md"
METHODS_MARK = "<!-- The rest is written by `make generate`. -->\n"
CLI_INTRODUCTION = """\
# Command line

This page lists every command, as `clanka COMMAND --help` shows it. `SOUL` names a companion by its name, its id or
the path of its soul file. Where it is in brackets, you can leave it out if you have one companion.

```sh
clanka memories Nova --json
```

Commands write data to stdout and everything else to stderr. The exit status is 0 for success, 1 for a failure
and 2 for wrong usage. `make generate` writes this page, so don't edit it.
"""


def _helps(command: click.Command, name: str, parent: click.Context | None) -> Iterator[str]:
    context = click.Context(command, parent, name, terminal_width=100, **command.context_settings)
    group = command.commands if isinstance(command, click.Group) else {}
    if parent is None or not group:
        yield f"## {context.command_path}\n\n```text\n{command.get_help(context)}\n```\n"
    for child in sorted(group):
        yield from _helps(group[child], child, context)


def with_examples(bare: dict[str, Any]) -> dict[str, Any]:
    spec, examples = deepcopy(bare), json.loads(EXAMPLES.read_bytes())
    for operation in (each for operations in spec["paths"].values() for each in operations.values()):
        if example := examples.get(operation["operationId"]):
            for parameter in operation.get("parameters", []):
                if parameter["name"] in example["parameters"]:
                    parameter["example"] = example["parameters"][parameter["name"]]
            answer = operation["responses"][str(example["status"])]
            for place, value in (
                (operation.get("requestBody"), example["body"]),
                (answer, example["answer"]),
            ):
                if value is not None:
                    next(iter(place["content"].values()))["example"] = value
    return spec


def _files() -> Iterator[tuple[Path, str]]:
    spec, socket = openapi(), frames_schema()
    yield ROOT / "openapi/openapi.json", json.dumps(with_examples(spec), indent=1) + "\n"
    yield ROOT / "openapi/frames.schema.json", json.dumps(socket, indent=1) + "\n"
    yield SHAPES, shapes(spec, socket, SHAPES)

    # Only now, since they may need a shape that has just been written.
    from clanka_client.cli import clanka
    from scripts.methods import reference

    yield ROOT / "docs/cli.md", "\n".join([CLI_INTRODUCTION, *_helps(clanka, "clanka", None)])
    by_hand = PYTHON_PAGE.read_text(encoding="utf-8").partition(METHODS_MARK)[0]
    yield PYTHON_PAGE, by_hand + METHODS_MARK + reference()


def generated() -> dict[Path, str]:
    return dict(_files())


if __name__ == "__main__":
    for path, text in _files():
        path.write_text(text, encoding="utf-8")
