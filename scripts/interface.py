"""What programs may rely on, one fact a line. A release keeps the list, and a later one may only add to it."""

import asyncio
import inspect
from collections.abc import Iterator
from typing import Any, get_type_hints, is_typeddict

import click

import clanka_client
from clanka_client import mcp_server, shapes
from clanka_client.cli import clanka
from clanka_client.notebook import mcp_server as notes_mcp_server
from clankad.api.openapi_spec import error_codes, frames_schema, openapi
from clankad.settings import Settings
from clankad.soul.parse import SoulConfig

Schema = dict[str, Any]
REQUIRES = " requires "  # Unlike the others, such a fact may go, and may not be added to what was there.
_BOUNDS = "maxLength", "maxItems", "maximum", "minLength", "minItems", "minimum"


def _commands(command: click.Command, name: str) -> Iterator[str]:
    yield name
    places = [each for each in command.params if isinstance(each, click.Argument)]
    yield from (f"{name} takes argument {place}" for place, _ in enumerate(places, 1))
    for each in command.params:
        word = f"argument {places.index(each) + 1}" if isinstance(each, click.Argument) else each.opts[0]
        if isinstance(each, click.Option):
            yield from (f"{name} takes {flag}" for flag in (*each.opts, *each.secondary_opts))
        yield from (f"{name} takes {word} {choice}" for choice in getattr(each.type, "choices", ()))
        yield from [f"{name}{REQUIRES}{word}"] * each.required
    for word, child in getattr(command, "commands", {}).items():
        yield from _commands(child, f"{name} {word}")


def _kinds(schema: Schema) -> list[str]:
    if "anyOf" in schema:
        return [kind for each in schema["anyOf"] for kind in _kinds(each)]
    if "items" in schema:
        return [f"[{kind}]" for kind in _kinds(schema["items"])]
    return list(
        map(str, schema.get("enum") or [schema.get("$ref", schema.get("type", "any")).rpartition("/")[2]])
    )


def _inputs(name: str, schema: Schema, named: Schema | None = None) -> Iterator[str]:
    for field, its in schema.get("properties", {}).items():
        for kind in _kinds(its):
            inner = (named or {}).get(kind.strip("[]"))
            yield from (
                [f"{name}.{field}", *_inputs(f"{name}.{field}", inner, named)]
                if inner
                else [f"{name} takes {field} {kind}"]
            )
        for each in its.get("anyOf", [its]):
            yield from (
                f"{name}{REQUIRES}{field} {bound} {each[bound]:.0f}" for bound in _BOUNDS if bound in each
            )
    yield from (f"{name}{REQUIRES}{field}" for field in schema.get("required", []))


def _routes() -> Iterator[str]:
    spec, socket = openapi(), frames_schema()["$defs"]
    schemas = spec["components"]["schemas"]
    for path, operations in spec["paths"].items():
        for method, operation in operations.items():
            yield (name := f"{method.upper()} {path}")
            yield f"{name} is {operation['operationId']}"
            yield from (f"{name} admits {each['bearer'][0]}" for each in operation.get("security", []))
            for each in operation.get("parameters", []):
                yield from _inputs(
                    name,
                    {
                        "properties": {each["name"]: each["schema"]},
                        "required": [each["name"]] * each["required"],
                    },
                )
            if body := operation.get("requestBody", {}).get("content", {}).get("application/json"):
                yield from _inputs(name, schemas[_kinds(body["schema"])[0]], schemas)
            for status, answer in operation["responses"].items():
                if status.startswith("2"):
                    its = answer.get("content", {}).get("application/json", {}).get("schema")
                    yield f"{name} gives {status} {_kinds(its)[0] if its else 'no JSON'}"
                elif status != "400":
                    yield from (f"error {status} {code}" for code in error_codes(int(status)))
    for frame in (
        "MessageFrame",
        "StopFrame",
        "RegenerateFrame",
        "ContinueFrame",
        "EditFrame",
        "ListenFrame",
    ):
        yield frame
        yield from _inputs(frame, socket[frame])


def _answers() -> Iterator[str]:
    schemas = openapi()["components"]["schemas"] | frames_schema()["$defs"]
    for name in (name for name, shape in vars(shapes).items() if is_typeddict(shape)):
        for field in get_type_hints(getattr(shapes, name)):
            kinds = _kinds(schemas[name]["properties"][field])
            yield from (f"shapes.{name} has {field} {kind}" for kind in kinds if kind != "null")
            yield from [f"shapes.{name} has {field}, never null"] * ("null" not in kinds)


def _python() -> Iterator[str]:
    for owner in clanka_client.__all__:
        yield owner
        for method, member in inspect.getmembers(getattr(clanka_client, owner), inspect.isroutine):
            # Only a Client and a Home are made by their user, and only a Home's finding is documented.
            public = (
                method == "__init__" and owner == "Client"
                if method[0] == "_"
                else owner != "Home" or method in ("at", "find")
            )
            if not (public and inspect.isfunction(getattr(member, "__func__", member))):
                continue
            yield (name := f"{owner}.{method}")
            parameters = [
                each for each in inspect.signature(member).parameters.values() if each.name != "self"
            ]
            for place, each in enumerate(parameters, 1):
                yield f"{name} takes {each.name}"
                if each.kind == each.POSITIONAL_OR_KEYWORD:
                    yield f"{name} takes {each.name} in place {place}"
                if each.default is each.empty and each.kind != each.VAR_KEYWORD:
                    yield f"{name}{REQUIRES}{each.name}"


def _tools() -> Iterator[str]:
    servers = {"mcp": mcp_server.build(None, "", ""), "notes-mcp": notes_mcp_server.build(None)}  # type: ignore[arg-type]
    for server, built in servers.items():
        for tool in asyncio.run(built.list_tools()):
            yield (name := f"{server} {tool.name}")
            yield from _inputs(name, tool.input_schema)


def facts() -> set[str]:
    settings = (
        f"setting {section}.{key}" for section, keys in Settings().model_dump().items() for key in keys
    )
    traits = (f"soul {key}" for key in SoulConfig.model_fields)
    return {*_commands(clanka, "clanka"), *_routes(), *_answers(), *_python(), *_tools(), *settings, *traits}


def _is_stricter(fact: str, released: set[str]) -> bool:
    subject, _, wanted = fact.partition(REQUIRES)
    field, *bound = wanted.split()
    if not (bound and bound[0] in _BOUNDS):
        return subject in released
    start, sign = fact.rpartition(" ")[0] + " ", 1 if bound[0].startswith("max") else -1
    was = [int(each.removeprefix(start)) for each in released if each.startswith(start)]
    known = any(each.startswith(f"{subject} takes {field} ") for each in released)
    return known and all(sign * int(bound[1]) < sign * each for each in was)


def breaks(released: set[str], now: set[str]) -> list[str]:
    gone = [f"gone: {fact}" for fact in released - now if REQUIRES not in fact]
    return sorted(
        gone
        + [f"new: {fact}" for fact in now - released if REQUIRES in fact and _is_stricter(fact, released)]
    )
