"""These routes list, create and show companions."""

import asyncio
from dataclasses import replace

from fastapi import APIRouter
from pydantic import BaseModel, Field, model_validator

from clankad.api.auth import CompanionDep, DaemonDep, GrantDep, needs
from clankad.api.common_models import Page, RequestBody
from clankad.companion.registry import Created, ListedCompanion
from clankad.companion.status import CompanionState, companion_state
from clankad.errors import Conflict
from clankad.model.installed import InstalledServer, installed_servers
from clankad.soul import personas
from clankad.soul.parse import MAX_CHARACTERS, Name

router = APIRouter(prefix="/v1", tags=["companions"])


class NewCompanion(RequestBody):
    name: Name
    soul: str | None = Field(
        None, max_length=MAX_CHARACTERS, description="A soul.md, or plain Markdown, to adopt."
    )
    persona: personas.PersonaId | None = Field(None, description="A ready-made persona, in place of a soul.")

    @model_validator(mode="after")
    def _one_source(self) -> "NewCompanion":
        if self.soul is not None and self.persona:
            raise ValueError("give a soul or a ready-made persona, not both")
        return self


class Welcome(BaseModel):
    personas: list[personas.ReadyPersona]
    servers: list[InstalledServer] = Field(
        description="Installed on the daemon's machine, and worth offering since no model has been chosen."
    )


@router.get("/welcome", summary="Show what a first run can offer", **needs("read", "chat", "create", "admin"))
async def show_welcome(daemon: DaemonDep, grant: GrantDep) -> Welcome:
    undecided = "admin" in grant.scopes and daemon.shared.model_queue.model.is_undecided
    servers = await asyncio.to_thread(installed_servers) if undecided else []
    return Welcome(personas=personas.READY_PERSONAS, servers=servers)


@router.get("/companions", summary="List the companions", **needs("read", "chat"))
async def list_companions(daemon: DaemonDep, grant: GrantDep) -> Page[ListedCompanion]:
    return Page(items=[each for each in daemon.registry.listed() if grant.companion in (None, each.id)])


@router.post(
    "/companions", summary="Create a companion", status_code=201, **needs("create", "admin", fails=[Conflict])
)
async def create_companion(daemon: DaemonDep, grant: GrantDep, body: NewCompanion) -> Created:
    soul = personas.text_of(body.persona, body.name) if body.persona else body.soul
    created = await daemon.registry.create(body.name, soul, trusted="admin" in grant.scopes)
    return replace(created, notices=created.notices + await daemon.shared.announce_downloads())


@router.get("/companions/{id}", summary="Show a companion's state", **needs("read"))
async def show_companion(companion: CompanionDep) -> CompanionState:
    return await companion_state(companion)
