"""These routes check, draft and edit souls, and settle what happens after a persona has changed."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, Query, Request
from pydantic import BaseModel, Field, StringConstraints

from clankad.api.auth import CompanionDep, CompanionIdDep, DaemonDep, needs
from clankad.api.common_models import BINARY_BODY, RequestBody
from clankad.api.disconnects import unless_disconnected
from clankad.api.middleware import LARGE_BODY_LIMIT
from clankad.companion import card_import
from clankad.companion.registry import Created
from clankad.errors import Conflict, ModelError
from clankad.mind import persona_change, soul_drafting
from clankad.soul import editing
from clankad.soul.lint import Lint, lint
from clankad.soul.parse import MAX_CHARACTERS, Name
from clankad.soul.write import guide

router = APIRouter(prefix="/v1", tags=["souls"])


class SoulText(RequestBody):
    text: str = Field(max_length=MAX_CHARACTERS)
    companion: str | None = Field(None, max_length=200, description="The id that the soul must have.")


class NewSoul(RequestBody):
    text: str = Field(max_length=MAX_CHARACTERS)
    revision: str = Field(max_length=100, description="That of the file as it was read.")


class Brief(RequestBody):
    name: Name
    brief: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=4000)]


class Guide(BaseModel):
    text: str


class Continued(BaseModel):
    changed: bool


@router.post("/souls/lint", summary="Check the text of a soul", **needs("read", "create"))
async def lint_soul(body: SoulText) -> Lint:
    return await asyncio.to_thread(lint, body.text, body.companion)


@router.get("/souls/guide", summary="Give the guide to writing a persona", **needs("read", "create"))
async def show_guide() -> Guide:
    return Guide(text=guide())


@router.post(
    "/souls/draft",
    summary="Have the model write a soul, and create its companion",
    status_code=201,
    **needs("create", "admin", fails=[Conflict, ModelError]),
)
async def draft_soul(request: Request, daemon: DaemonDep, body: Brief) -> soul_drafting.Drafted:
    work = soul_drafting.draft(daemon.shared, daemon.registry, body.name, body.brief)
    return await unless_disconnected(request, work)


@router.post(
    "/souls/sketch",
    summary="Have the model write a persona, and create nothing",
    **needs("create", "admin", fails=[Conflict, ModelError]),
)
async def sketch_soul(request: Request, daemon: DaemonDep, body: Brief) -> soul_drafting.Sketch:
    work = soul_drafting.sketch(daemon.shared, daemon.registry, body.name, body.brief)
    return await unless_disconnected(request, work)


@router.get("/companions/{id}/soul", summary="Show the persona, and how it has changed", **needs("read"))
async def show_persona(companion: CompanionDep) -> persona_change.Persona:
    return await persona_change.show(companion)


@router.get("/companions/{id}/soul/file", summary="Give its soul.md, with the doctor token", **needs("admin"))
async def show_soul_file(companion_id: CompanionIdDep, daemon: DaemonDep) -> editing.SoulFile:
    return await asyncio.to_thread(editing.read, daemon.registry.paths(companion_id).soul)


@router.put("/companions/{id}/soul/file", summary="Replace its soul.md", **needs("admin"))
async def replace_soul_file(
    companion_id: CompanionIdDep, daemon: DaemonDep, body: NewSoul
) -> editing.SoulFile:
    return await daemon.registry.rewrite_soul(companion_id, body.text, body.revision)


@router.post(
    "/companions/{id}/soul/continue", summary="Keep the memories under a changed persona", **needs("write")
)
async def continue_soul(companion: CompanionDep) -> Continued:
    return Continued(changed=await persona_change.keep_memories(companion))


@router.post(
    "/companions/{id}/soul/update",
    summary="Read the memories again under a changed persona",
    **needs("write"),
)
async def update_soul(companion: CompanionDep, daemon: DaemonDep) -> persona_change.Updating:
    updating = await persona_change.update(companion)
    daemon.worker.start_now()
    return updating


@router.post(
    "/companions/{id}/soul/fork",
    summary="Archive it, and start a blank companion with the changed persona",
    status_code=201,
    **needs("admin"),
)
async def fork_soul(companion: CompanionDep, daemon: DaemonDep) -> persona_change.Forked:
    return await persona_change.fork(daemon.registry, companion)


UsersName = Annotated[str, Query(min_length=1, max_length=80, description="What stands for {{user}}.")]


@router.post(
    "/souls/card",
    summary="Create a companion from a character card",
    status_code=201,
    **needs("create", "admin", fails=[Conflict], requestBody=BINARY_BODY, **LARGE_BODY_LIMIT),
)
async def adopt_card(
    daemon: DaemonDep,
    request: Request,
    name: Annotated[Name | None, Query(description="By default, the card's own.")] = None,
    user: UsersName = "the user",
) -> Created:
    return await card_import.create_from_card(daemon.registry, await request.body(), name, user)


@router.post(
    "/companions/{id}/lore",
    summary="Add the lore of a World Info file or a card",
    **needs("write", requestBody=BINARY_BODY, **LARGE_BODY_LIMIT),
)
async def add_lore(
    companion: CompanionDep, request: Request, user: UsersName = "the user"
) -> card_import.LoreAdded:
    return await asyncio.to_thread(card_import.add_lore, companion, await request.body(), user)
