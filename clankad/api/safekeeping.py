"""Backups and keys."""

import asyncio
from typing import Annotated
from urllib.parse import unquote

from fastapi import APIRouter, Header, Query, Request
from fastapi.responses import StreamingResponse
from pydantic import Field

from clankad.api.auth import TheCompanion, TheDaemon, TheId, needs
from clankad.api.door import UPLOAD
from clankad.api.shapes import FILE, Body, Page
from clankad.doctor import backing_up, custody, restoring
from clankad.errors import BadInput, Conflict
from clankad.vault import backups

router = APIRouter(prefix="/v1", tags=["backups and keys"])


class Passphrase(Body):
    passphrase: str = Field(min_length=8, max_length=1000, pattern=r"^[^\x00\r\n]*$")


class TypedKey(Body):
    key: str = Field(max_length=1000)


@router.get("/companions/{id}/backups", summary="List Clanka's own backups, newest first", **needs("doctor"))
async def list_backups(companion_id: TheId, daemon: TheDaemon) -> Page[backups.Backup]:
    return Page(items=await asyncio.to_thread(backups.listed, daemon.roster.place(companion_id)))


@router.post(
    "/companions/{id}/backups", summary="Take the scheduled backup now", status_code=201, **needs("doctor")
)
async def take_backup(companion: TheCompanion) -> backups.Backup:
    return await backing_up.take_backup(companion)


@router.post(
    "/companions/{id}/backups/{name}/restore", summary="Replace the memory with that backup", **needs("admin")
)
async def restore_backup(companion_id: TheId, daemon: TheDaemon, name: str) -> restoring.Restored:
    return await restoring.restore_own(daemon.shared, daemon.roster, companion_id, name)


@router.post(
    "/companions/{id}/backup",
    summary="Download the soul and the memory as one file, under a passphrase",
    response_class=StreamingResponse,
    **needs("admin", responses={"200": {"content": FILE["content"]}}),
)
async def write_portable_backup(companion: TheCompanion, body: Passphrase) -> StreamingResponse:
    return StreamingResponse(
        await backing_up.portable(companion, body.passphrase), media_type="application/octet-stream"
    )


@router.post(
    "/restore",
    summary="Restore a portable backup",
    **needs("admin", fails=[Conflict], requestBody=FILE, **UPLOAD),
)
async def restore_portable_backup(
    daemon: TheDaemon,
    request: Request,
    clanka_passphrase: Annotated[
        str, Header(min_length=1, max_length=12_000, description="Percent-encoded.")
    ],
    replace: Annotated[bool, Query(description="Even if that companion is here already.")] = False,
) -> restoring.Restored:
    if "\0" in (passphrase := unquote(clanka_passphrase)):
        raise BadInput("No passphrase has a NUL character in it.")
    return await restoring.restore_portable(
        daemon.shared, daemon.roster, request.stream(), passphrase, replace
    )


@router.post("/companions/{id}/key/show", summary="Give the recovery key", **needs("admin"))
async def show_key(companion: TheCompanion) -> custody.RecoveryKey:
    return await custody.show_key(companion)


@router.post("/companions/{id}/key/import", summary="Put a recovery key back", **needs("admin"))
async def import_key(companion_id: TheId, daemon: TheDaemon, body: TypedKey) -> custody.KeyKept:
    return await custody.import_key(daemon.shared, daemon.roster, companion_id, body.key)


@router.post(
    "/companions/{id}/key/rotate", summary="Move the memory and its backups to a new key", **needs("admin")
)
async def rotate_key(companion: TheCompanion, daemon: TheDaemon) -> custody.KeyKept:
    return await custody.rotate_key(daemon.roster, companion)
