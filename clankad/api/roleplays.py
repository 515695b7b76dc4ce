"""These routes list a companion's role-plays, and let the owner mend, export or erase one."""

from dataclasses import replace

from fastapi import APIRouter
from pydantic import Field
from sqlalchemy import Connection

from clankad.api.auth import CompanionDep, needs
from clankad.api.common_models import Confirmable, Id, Page, Paging, PathId, RequestBody, RoleplayName
from clankad.conversation import move_requests
from clankad.doctor.erasure import archive_requests
from clankad.errors import Conflict
from clankad.memory import roleplay_views, roleplays
from clankad.memory.roleplay_views import ListedRoleplay, RoleplayPage
from clankad.memory.write_log import Stamp
from clankad.mind.world_info import WorldInfo, world_info

router = APIRouter(prefix="/v1/companions/{id}", tags=["role-play"])
NO_WORLD = 'Its soul is granted no world. Add a line like world = "Eldoria" to its front matter first.'


class RoleplayChange(RequestBody):
    name: RoleplayName = None
    in_world: bool | None = Field(
        None, description="Whether the other companions of its soul's world may recall it."
    )


class Joining(RequestBody):
    other: Id = Field(description="The role-play that becomes part of this one.")


class Move(RequestBody):
    roleplay: RoleplayName = Field(description="Where to. Null is real life.")
    until: Id | None = Field(None, description="The last message to move. By default, only this one.")


@router.get("/roleplays", summary="List the role-plays, the one last played first", **needs("read"))
async def list_roleplays(companion: CompanionDep, paging: Paging) -> Page[ListedRoleplay]:
    def read(db: Connection) -> Page[ListedRoleplay]:
        page = paging.page_of_list(roleplays.list_all(db))
        return Page(items=[roleplay_views.listed(db, each) for each in page.items], next=page.next)

    return await companion.vault.read(read)


@router.get("/roleplays/{roleplay}", summary="Show a role-play's recap, cast and state", **needs("read"))
async def show_roleplay(companion: CompanionDep, roleplay: PathId) -> RoleplayPage:
    def read(db: Connection) -> RoleplayPage:
        found = roleplays.require(db, roleplay)
        return roleplay_views.page(db, found, companion.people.current(db, found.id))

    return await companion.vault.read(read)


@router.patch(
    "/roleplays/{roleplay}", summary="Rename a role-play, or share it with a world", **needs("doctor")
)
async def change_roleplay(companion: CompanionDep, roleplay: PathId, body: RoleplayChange) -> ListedRoleplay:
    if body.in_world and not companion.world:
        raise Conflict(NO_WORLD)

    def write(db: Connection) -> ListedRoleplay:
        wanted = roleplays.require(db, roleplay)
        wanted = replace(wanted, name=companion.redact(body.name or wanted.name))
        if body.in_world is not None:
            wanted = replace(wanted, world=companion.world if body.in_world else None)
        roleplays.change(db, wanted, Stamp("owner", companion.shared.clock()))
        return roleplay_views.listed(db, roleplays.require(db, roleplay))

    return await companion.vault.write(write)


@router.post("/roleplays/{roleplay}/join", summary="Make two role-plays one", **needs("doctor"))
async def join_roleplays(companion: CompanionDep, roleplay: PathId, body: Joining) -> ListedRoleplay:
    def write(db: Connection) -> ListedRoleplay:
        roleplays.join(db, roleplay, body.other, Stamp("owner", companion.shared.clock()))
        return roleplay_views.listed(db, roleplays.require(db, roleplay))

    return await companion.write_and_cancel_jobs(write)


@router.get(
    "/roleplays/{roleplay}/world-info", summary="Export a role-play as a World Info file", **needs("read")
)
async def export_roleplay(companion: CompanionDep, roleplay: PathId) -> WorldInfo:
    def read(db: Connection) -> WorldInfo:
        found = roleplays.require(db, roleplay)
        return world_info(db, found, companion.people.current(db, found.id))

    return await companion.vault.read(read)


@router.post(
    "/roleplays/{roleplay}/erase",
    summary="Erase a role-play for good. Without `confirm`, only preview that",
    **needs("doctor"),
)
async def erase_roleplay(
    companion: CompanionDep, roleplay: PathId, body: Confirmable | None = None
) -> archive_requests.Deletion:
    which = archive_requests.Selection(None, None, None, roleplay=roleplay)
    return await archive_requests.delete(companion, which, body.confirm if body else None)


@router.post("/turns/{turn}/move", summary="Move exchanges to a role-play, or to real life", **needs("write"))
async def move_turns(companion: CompanionDep, turn: PathId, body: Move) -> move_requests.Moved:
    return await move_requests.move_stretch(companion, turn, body.until or turn, body.roleplay)
