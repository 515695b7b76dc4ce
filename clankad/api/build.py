"""Puts the routes together, and describes them."""

from typing import Any

from fastapi import FastAPI
from pydantic import TypeAdapter
from starlette.types import Lifespan

from clanka_client.version import __version__
from clankad.api import (
    agents,
    apps,
    archive,
    batches,
    chat,
    companions,
    doctor,
    erasing,
    hosts,
    inner,
    jobs,
    memory,
    notes,
    page,
    recall,
    safekeeping,
    sessions,
    souls,
    system,
    turns,
)
from clankad.api.auth import require_scopes
from clankad.api.door import Door
from clankad.api.problems import MEDIA_TYPE, Problem, answer_with_problems

_PROBLEM = {
    "description": "A problem",
    "content": {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}},
}


def build(lifespan: Lifespan[FastAPI] | None = None) -> FastAPI:
    app = FastAPI(
        title="Clanka",
        version=__version__,
        lifespan=lifespan,
        openapi_url=None,  # It is in openapi/.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        responses={"4XX": _PROBLEM, "5XX": _PROBLEM},
        generate_unique_id_function=lambda route: route.name,
    )
    for module in (
        system,
        sessions,
        companions,
        souls,
        chat,
        hosts,
        apps,
        memory,
        inner,
        turns,
        recall,
        archive,
        batches,
        jobs,
        doctor,
        erasing,
        safekeeping,
        notes,
        agents,
        page,
    ):
        app.include_router(module.router)
    answer_with_problems(app)
    app.add_middleware(Door, routes=app.routes)
    require_scopes(app.routes)
    return app


def openapi() -> dict[str, Any]:
    spec = build().openapi()
    spec["components"]["schemas"]["Problem"] = Problem.model_json_schema()
    spec["components"]["securitySchemes"] = {"bearer": {"type": "http", "scheme": "bearer"}}
    return spec


def frames() -> dict[str, Any]:
    """JSON Schema for the chat WebSocket."""
    sides, definitions = TypeAdapter.json_schemas(
        [
            ("ClientFrame", "validation", chat.CLIENT_FRAMES),
            ("ServerFrame", "serialization", TypeAdapter(chat.ServerFrame)),
        ]
    )
    named = {name: schema for (name, _), schema in sides.items()}
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "Frames of /v1/companions/{id}/chat",
        "anyOf": [{"$ref": f"#/$defs/{name}"} for name in named],
        "$defs": named | definitions["$defs"],
    }
