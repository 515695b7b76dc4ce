"""Listing and creating companions."""

from dataclasses import replace

from fastapi import APIRouter
from pydantic import Field

from clankad.api.auth import Caller, TheCompanion, TheDaemon, needs
from clankad.api.shapes import Body, Page
from clankad.companion.roster import Created, ListedCompanion
from clankad.companion.status import CompanionState, state_of
from clankad.errors import Conflict
from clankad.soul.parse import MAX_CHARACTERS, Name

router = APIRouter(prefix="/v1", tags=["companions"])


class NewCompanion(Body):
    name: Name
    soul: str | None = Field(
        None, max_length=MAX_CHARACTERS, description="A soul.md, or plain Markdown, to adopt."
    )


@router.get("/companions", summary="List the companions", **needs("read", "chat"))
async def list_companions(daemon: TheDaemon, grant: Caller) -> Page[ListedCompanion]:
    return Page(items=[each for each in daemon.roster.listed() if grant.companion in (None, each.id)])


@router.post(
    "/companions", summary="Create a companion", status_code=201, **needs("create", "admin", fails=[Conflict])
)
async def create_companion(daemon: TheDaemon, grant: Caller, body: NewCompanion) -> Created:
    created = await daemon.roster.create(body.name, body.soul, trusted="admin" in grant.scopes)
    return replace(created, notices=created.notices + await daemon.shared.announce_downloads())


@router.get("/companions/{id}", summary="Show a companion's state", **needs("read"))
async def show_companion(companion: TheCompanion) -> CompanionState:
    return await state_of(companion)
