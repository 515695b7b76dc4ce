"""These routes erase things for good. Without `confirm`, each of them only gives a preview."""

from fastapi import APIRouter
from pydantic import Field

from clankad.api.auth import CompanionDep, CompanionIdDep, DaemonDep, TokensDep, needs
from clankad.api.common_models import Confirmable, Ids
from clankad.doctor import key_management
from clankad.doctor.erasure import requests
from clankad.doctor.erasure.requests import Erasure

router = APIRouter(prefix="/v1/companions/{id}", tags=["erasing"])


class Phrase(Confirmable):
    phrase: str = Field(min_length=1, max_length=1000)


class Deleting(Confirmable):
    ids: Ids


@router.post("/forget", summary="Erase everything that holds a phrase", **needs("doctor"))
async def forget(companion: CompanionDep, body: Phrase) -> Erasure:
    return await requests.forget(companion, body.phrase, body.confirm)


@router.post("/doctor/delete", summary="Erase memories, and the words that they came from", **needs("doctor"))
async def delete_memories(companion: CompanionDep, body: Deleting) -> Erasure:
    return await requests.delete(companion, body.ids, body.confirm)


@router.post("/doctor/delete-all", summary="Erase all but the soul and the key", **needs("doctor"))
async def delete_all(companion: CompanionDep, body: Confirmable | None = None) -> Erasure:
    return await requests.delete_all(companion, body.confirm if body else None)


@router.post("/remove", summary="Remove a companion, with its key and its backups", **needs("admin"))
async def remove_companion(
    companion_id: CompanionIdDep, daemon: DaemonDep, tokens: TokensDep, body: Confirmable | None = None
) -> key_management.Removal:
    removal = await key_management.remove(daemon.registry, companion_id, body.confirm if body else None)
    if removal.done:
        tokens.revoke_all_for(companion_id)
    return removal
