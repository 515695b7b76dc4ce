"""Describes the routes as OpenAPI, and the WebSocket's frames as JSON Schema."""

from typing import Any

from pydantic import TypeAdapter
from pydantic.json_schema import models_json_schema

from clankad import errors
from clankad.api import chat_socket
from clankad.api.application import build_app
from clankad.api.error_responses import MEDIA_TYPE, OPENAI_ROUTES, AppProblem, Problem

Json = dict[str, Any]
_SCHEMAS = "#/components/schemas/"
_MEANINGS = {
    401: "The token is missing, revoked or wrong.",
    403: "The token lacks the scope or the companion, or the Host or Origin is refused.",
    404: "Something that the request names is not there.",
    409: "It can't be done as things stand.",
    413: "The body is over its limit.",
    422: "The request is malformed. Nothing was changed.",
    423: "The companion is frozen or archived.",
    429: "Too many connections are open.",
    500: "A fault of Clanka's own.",
    502: "The model can't be reached, or gave nothing usable.",
    503: "A database, its key or another file can't be used.",
}


def error_codes(status: int) -> list[str]:
    classes = [each for each in vars(errors).values() if isinstance(each, type)]
    kinds = [each for each in classes if issubclass(each, errors.ClankaError)]
    return list(dict.fromkeys(each.code for each in kinds if each.status == status))


def _statuses(method: str, path: str, operation: Json) -> set[int]:
    """Return a route's error statuses: those that it declares, and those that follow from its shape."""
    found = {int(status) for status in operation["responses"] if int(status) >= 400} | {403, 422, 429, 500}
    if "security" in operation:
        found |= {401, 503}
    if "requestBody" in operation:
        found |= {413}
    if "{" in path:
        found |= {404}
    if path.startswith(("/v1/companions/", "/v1/notebook", *OPENAI_ROUTES)):
        found |= {404, 409}
    writes = method != "get" and {"bearer": ["read"]} not in operation.get("security", [])
    if writes and path.startswith(("/v1/companions/", *OPENAI_ROUTES)):
        found |= {423}
    return found


def _error_response(status: int, for_apps: bool) -> Json:
    media, schema = ("application/json", AppProblem) if for_apps else (MEDIA_TYPE, Problem)
    return {
        "description": f"{_MEANINGS[status]} Codes: {', '.join(error_codes(status))}.",
        "content": {media: {"schema": {"$ref": _SCHEMAS + schema.__name__}}},
    }


def openapi() -> Json:
    spec = build_app().openapi()
    components, error_responses = spec["components"], {}
    for path, operations in spec["paths"].items():
        for_apps = path.startswith(OPENAI_ROUTES)
        for method, operation in operations.items():
            statuses = _statuses(method, path, operation)
            responses = {status: each for status, each in operation["responses"].items() if int(status) < 400}
            for status in sorted(statuses):
                sent = 400 if for_apps and status == 422 else status
                name = f"App{sent}" if for_apps else str(sent)
                error_responses[name] = _error_response(status, for_apps)
                responses[str(sent)] = {"$ref": f"#/components/responses/{name}"}
            operation["responses"] = responses
    _, problems = models_json_schema(
        [(Problem, "serialization"), (AppProblem, "serialization")], ref_template=_SCHEMAS + "{model}"
    )
    for unused in ("HTTPValidationError", "ValidationError"):
        del components["schemas"][unused]
    components["schemas"] |= problems["$defs"]
    components["responses"] = dict(sorted(error_responses.items()))
    components["securitySchemes"] = {"bearer": {"type": "http", "scheme": "bearer"}}
    return spec


def frames_schema() -> Json:
    """Return the JSON Schema of the chat WebSocket's frames."""
    sides, definitions = TypeAdapter.json_schemas(
        [
            ("ClientFrame", "validation", chat_socket.CLIENT_FRAMES),
            ("ServerFrame", "serialization", TypeAdapter(chat_socket.ServerFrame)),
        ]
    )
    named = {name: schema for (name, _), schema in sides.items()}
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "Frames of /v1/companions/{id}/chat",
        "anyOf": [{"$ref": f"#/$defs/{name}"} for name in named],
        "$defs": named | definitions["$defs"],
    }
