"""These routes take and restore backups, and show, import and rotate a companion's key."""

import asyncio
from typing import Annotated
from urllib.parse import unquote

from fastapi import APIRouter, Header, Query, Request
from fastapi.responses import StreamingResponse
from pydantic import Field

from clankad.api.auth import CompanionDep, CompanionIdDep, DaemonDep, needs
from clankad.api.common_models import BINARY_BODY, Page, RequestBody
from clankad.api.middleware import NO_BODY_LIMIT
from clankad.doctor import create_backup, key_management
from clankad.doctor import restore_backup as restoring
from clankad.errors import BadInput, Conflict
from clankad.vault import backups

router = APIRouter(prefix="/v1", tags=["backups and keys"])


class Passphrase(RequestBody):
    passphrase: str = Field(min_length=8, max_length=1000, pattern=r"^[^\x00\r\n]*$")


class TypedKey(RequestBody):
    key: str = Field(max_length=1000)


@router.get("/companions/{id}/backups", summary="List Clanka's own backups, newest first", **needs("doctor"))
async def list_backups(companion_id: CompanionIdDep, daemon: DaemonDep) -> Page[backups.Backup]:
    return Page(items=await asyncio.to_thread(backups.list_all, daemon.registry.paths(companion_id)))


@router.post(
    "/companions/{id}/backups", summary="Take the scheduled backup now", status_code=201, **needs("doctor")
)
async def take_backup(companion: CompanionDep) -> backups.Backup:
    return await create_backup.take_backup(companion)


@router.post(
    "/companions/{id}/backups/{name}/restore", summary="Replace the memory with that backup", **needs("admin")
)
async def restore_backup(companion_id: CompanionIdDep, daemon: DaemonDep, name: str) -> restoring.Restored:
    return await restoring.restore_own(daemon.shared, daemon.registry, companion_id, name)


@router.post(
    "/companions/{id}/backup",
    summary="Download the soul and the memory as one file, under a passphrase",
    response_class=StreamingResponse,
    **needs("admin", responses={"200": {"content": BINARY_BODY["content"]}}),
)
async def write_portable_backup(companion: CompanionDep, body: Passphrase) -> StreamingResponse:
    chunks = await create_backup.portable_backup(companion, body.passphrase)
    return StreamingResponse(chunks, media_type="application/octet-stream")


@router.post(
    "/restore",
    summary="Restore a portable backup",
    **needs("admin", fails=[Conflict], requestBody=BINARY_BODY, **NO_BODY_LIMIT),
)
async def restore_portable_backup(
    daemon: DaemonDep,
    request: Request,
    clanka_passphrase: Annotated[
        str, Header(min_length=1, max_length=12_000, description="Percent-encoded.")
    ],
    replace: Annotated[bool, Query(description="Even if that companion is here already.")] = False,
) -> restoring.Restored:
    if "\0" in (passphrase := unquote(clanka_passphrase)):
        raise BadInput("No passphrase has a NUL character in it.")
    return await restoring.restore_portable(
        daemon.shared, daemon.registry, request.stream(), passphrase, replace
    )


@router.post("/companions/{id}/key/show", summary="Give the recovery key", **needs("admin"))
async def show_key(companion: CompanionDep) -> key_management.RecoveryKey:
    return await key_management.show_key(companion)


@router.post("/companions/{id}/key/import", summary="Put a recovery key back", **needs("admin"))
async def import_key(
    companion_id: CompanionIdDep, daemon: DaemonDep, body: TypedKey
) -> key_management.KeyKept:
    return await key_management.import_key(daemon.shared, daemon.registry, companion_id, body.key)


@router.post(
    "/companions/{id}/key/rotate", summary="Move the memory and its backups to a new key", **needs("admin")
)
async def rotate_key(companion: CompanionDep, daemon: DaemonDep) -> key_management.KeyKept:
    return await key_management.rotate_key(daemon.registry, companion)
