"""Holds the daemon's answers to openapi/openapi.json."""

import json
import re
from pathlib import Path

import jsonschema

SPEC = json.loads((Path(__file__).parent.parent / "openapi/openapi.json").read_bytes())
OPERATIONS = {
    operation["operationId"]: operation | {"method": method.upper(), "path": path}
    for path, operations in SPEC["paths"].items()
    for method, operation in operations.items()
}
# A fixed word goes before a parameter in its place.
_PATTERNS = [
    (re.compile(re.sub(r"\{\w+\}", "[^/]+", each["path"])), each)
    for each in sorted(OPERATIONS.values(), key=lambda each: each["path"].count("{"))
]


def operation_of(request):
    path = request.url.raw_path.decode().partition("?")[0]
    found = (
        each for pattern, each in _PATTERNS if each["method"] == request.method and pattern.fullmatch(path)
    )
    return next(found, None)


def validate(value, schema):
    jsonschema.Draft202012Validator(schema | {"components": SPEC["components"]}).validate(value)


def require_documented(response):
    """A hook for every request of every test."""
    if operation := operation_of(response.request):
        assert str(response.status_code) in operation["responses"], (
            f"the spec has no {response.status_code} for {operation['operationId']}"
        )
