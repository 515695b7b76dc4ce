"""Puts the routes together."""

from fastapi import FastAPI
from starlette.types import Lifespan

from clanka_client.version import __version__
from clankad.api import (
    agents,
    apps,
    archive,
    batches,
    chat,
    chat_socket,
    chats,
    companions,
    doctor,
    erasing,
    hosts,
    inner,
    jobs,
    memory,
    notes,
    page,
    pictures,
    recall,
    reminders,
    retrying,
    safekeeping,
    sessions,
    souls,
    system,
    turns,
)
from clankad.api.auth import require_scopes
from clankad.api.door import Door
from clankad.api.problems import answer_with_problems


def build(lifespan: Lifespan[FastAPI] | None = None) -> FastAPI:
    app = FastAPI(
        title="Clanka",
        version=__version__,
        lifespan=lifespan,
        openapi_url=None,  # It is in openapi/.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        generate_unique_id_function=lambda route: route.name,
    )
    for module in (
        system,
        sessions,
        companions,
        souls,
        chat,
        chat_socket,
        retrying,
        chats,
        reminders,
        pictures,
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
