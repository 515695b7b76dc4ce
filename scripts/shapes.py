"""Turns the daemon's schemas into the text of clanka_client/shapes.py."""

import json
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

from datamodel_code_generator import DataModelType, InputFileType, PythonVersion, generate

from clankad.api.error_responses import OPENAI_ROUTES

Schema = dict[str, Any]
HEADER = '"""What the daemon answers, as plain dicts. Times are ISO 8601. Written by `make generate`: don\'t edit."""'
LEAST_INHERITED = 4  # Fewer keys in common may be chance.
_REFERENCE = re.compile(r'(?<="\$ref": ")#/[^"]*/([^"/]+)')


def _reached(roots: object, schemas: dict[str, Schema]) -> dict[str, Schema]:
    found: dict[str, Schema] = {}
    waiting = _REFERENCE.findall(json.dumps(roots))
    while waiting:
        if (name := waiting.pop()) not in found:
            found[name] = schemas[name]
            waiting += _REFERENCE.findall(json.dumps(schemas[name]))
    return found


def _as_sent(schema: Any) -> Any:
    """The daemon sends every field, with a default or not, and a time or a path is a string."""
    if isinstance(schema, list):
        return list(map(_as_sent, schema))
    if not isinstance(schema, dict):
        return schema
    sent = {
        key: _as_sent(value) for key, value in schema.items() if key not in ("title", "default", "format")
    }
    if "properties" in schema:
        sent["properties"] = {key: _as_sent(value) for key, value in schema["properties"].items()}
        sent["required"] = list(schema["properties"])
    return sent


def _inheriting(schema: Schema, shapes: dict[str, Schema]) -> Schema:
    """A shape that starts with all the keys of another is written as an extension of it."""
    fields = list(schema.get("properties", {}).items())
    starts = {name: list(other.get("properties", {}).items()) for name, other in shapes.items()}
    for size in reversed(range(LEAST_INHERITED, len(fields))):
        if base := next((name for name, start in starts.items() if start == fields[:size]), None):
            own = dict(fields[size:])
            return schema | {"allOf": [{"$ref": f"#/$defs/{base}"}], "properties": own, "required": list(own)}
    return schema


def _ruff(text: str, path: Path, *arguments: str) -> str:
    command = [sys.executable, "-m", "ruff", *arguments, "--quiet", "--stdin-filename", str(path)]
    return subprocess.run(command, input=text, stdout=subprocess.PIPE, encoding="utf-8", check=True).stdout


def shapes(spec: Schema, frames: Schema, path: Path) -> str:
    answers = [
        answer
        for path, operations in spec["paths"].items()
        if not path.startswith(OPENAI_ROUTES)  # They are for OpenAI's own client.
        for operation in operations.values()
        for status, answer in operation["responses"].items()
        if status.startswith("2")
    ]
    reached = _reached(answers, spec["components"]["schemas"])
    reached |= _reached({"$ref": "#/$defs/ServerFrame"}, frames["$defs"])
    # The client unwraps pages.
    named = {name: _as_sent(schema) for name, schema in reached.items() if not name.startswith("Page_")}
    if namesakes := [name for name in named if not name.isalnum()]:
        raise SystemExit(f"Pydantic had to tell these apart from namesakes. Rename them: {namesakes}")
    named = json.loads(_REFERENCE.sub(lambda found: f"#/$defs/{found[1]}", json.dumps(named)))
    text = generate(
        json.dumps({"$defs": {name: _inheriting(named[name], named) for name in sorted(named)}}),
        input_file_type=InputFileType.JsonSchema,
        output_model_type=DataModelType.TypingTypedDict,
        target_python_version=PythonVersion.PY_311,
        custom_file_header=HEADER,
        skip_root_model=True,
        disable_future_imports=True,
        use_closed_typed_dict=False,  # It needs typing_extensions.
        use_schema_description=True,
        use_inline_field_description=True,
        use_single_line_docstring=True,
        field_constraints=True,
        formatters=[],
    )
    return _ruff(_ruff(str(text), path, "check", "--fix-only"), path, "format")
