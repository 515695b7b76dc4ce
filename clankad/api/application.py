"""Builds the FastAPI app from all the routes."""

from fastapi import FastAPI
from fastapi.routing import APIRoute
from starlette.types import Lifespan

from clanka_common.version import __version__
from clankad.api import (
    archive,
    archive_bulk,
    backups_and_keys,
    beliefs_threads_mood,
    browser_sessions,
    chat,
    chat_socket,
    chats,
    coding_agents,
    companions,
    doctor,
    erasure,
    host_routes,
    jobs,
    memory,
    notes,
    openai_endpoint,
    people,
    pictures,
    recall,
    reminders,
    retry_and_edit,
    roleplays,
    souls,
    system,
    timeline,
    turns,
    web_page,
)
from clankad.api.auth import require_declared_scopes
from clankad.api.error_responses import add_error_handlers
from clankad.api.middleware import RequestGuard


def build_app(lifespan: Lifespan[FastAPI] | None = None) -> FastAPI:
    app = FastAPI(
        title="Clanka",
        version=__version__,
        lifespan=lifespan,
        openapi_url=None,  # It is in openapi/.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    for module in (
        system,
        browser_sessions,
        companions,
        souls,
        chat,
        chat_socket,
        retry_and_edit,
        chats,
        reminders,
        pictures,
        host_routes,
        openai_endpoint,
        memory,
        people,
        timeline,
        roleplays,
        beliefs_threads_mood,
        turns,
        recall,
        archive,
        archive_bulk,
        jobs,
        doctor,
        erasure,
        backups_and_keys,
        notes,
        coding_agents,
        web_page,
    ):
        # `include_router` would analyse every route again, which adds half a second to each start.
        app.router.routes += module.router.routes
    for route in app.routes:
        if isinstance(route, APIRoute):
            route.operation_id = route.name  # In the OpenAPI document, each has the name of its function.
    add_error_handlers(app)
    app.add_middleware(RequestGuard, routes=app.routes)
    require_declared_scopes(app.routes)
    return app
