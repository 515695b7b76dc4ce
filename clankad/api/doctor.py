from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel

from clankad.api.auth import TheCompanion, needs
from clankad.api.shapes import LARGEST_ID, Page, Paging
from clankad.doctor.freeze import set_frozen
from clankad.doctor.reembed import Reembedding, reembed
from clankad.memory import log

router = APIRouter(prefix="/v1/companions/{id}/doctor", tags=["doctor"])


class Freeze(BaseModel):
    frozen: bool


@router.post("/freeze", summary="Stop every write", **needs("doctor"))
async def freeze(companion: TheCompanion) -> Freeze:
    await set_frozen(companion, True)
    return Freeze(frozen=True)


@router.post("/unfreeze", summary="Allow writes again", **needs("doctor"))
async def unfreeze(companion: TheCompanion) -> Freeze:
    await set_frozen(companion, False)
    return Freeze(frozen=False)


@router.post("/reembed", summary="Embed everything again, in the background", **needs("doctor"))
async def embed_again(companion: TheCompanion) -> Reembedding:
    return await reembed(companion)


@router.get("/log", summary="List writes and refusals, newest first", **needs("doctor"))
async def write_log(
    companion: TheCompanion,
    paging: Paging,
    memory: Annotated[int | None, Query(ge=1, le=LARGEST_ID, description="Only its history.")] = None,
) -> Page[log.Write]:
    return paging.page(await companion.vault.read(log.page, paging.after, paging.fetch, memory))
