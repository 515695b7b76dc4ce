"""History from elsewhere: bringing it in, and searching it."""

from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Query, Request
from pydantic import BaseModel, Field

from clankad.api.auth import TheCompanion, needs
from clankad.api.door import UPLOAD
from clankad.api.shapes import LARGEST_ID, Body, Page, UtcOffset
from clankad.archive.importing import Report, import_upload
from clankad.clock import in_offset
from clankad.intake.gate import MAX_MESSAGE
from clankad.memory import stores
from clankad.memory.log import Stamp
from clankad.memory.transcript import Role, Turn

router = APIRouter(prefix="/v1/companions/{id}/archive", tags=["archive"])
_LINES = {"required": True, "content": {"application/x-ndjson": {"schema": {"type": "string"}}}}


class ArchiveQuery(Body):
    query: str = Field(max_length=MAX_MESSAGE)
    limit: int = Field(10, ge=1, le=200)
    store: str | None = Field(None, max_length=80)
    utc_offset: UtcOffset = None


class StoreChange(Body):
    auto_recall: bool


class Found(BaseModel):
    id: int
    source_id: str | None
    store: str
    conversation: str
    role: Role
    speaker: str | None
    text: str
    at: datetime | None
    relevance: float
    score: float
    factors: dict[str, float]


@router.post(
    "/import", summary="Stream Clanka JSON Lines into a store", **needs("write", requestBody=_LINES, **UPLOAD)
)
async def import_history(
    companion: TheCompanion,
    request: Request,
    store: Annotated[str, Query(pattern=r"^\S(.{0,78}\S)?$")] = "imported",
    batch: Annotated[int | None, Query(ge=1, le=LARGEST_ID, description="Add to this batch.")] = None,
) -> Report:
    return await import_upload(companion, request.stream(), store, batch)


@router.get("/stores", summary="List the stores", **needs("read"))
async def list_stores(companion: TheCompanion) -> Page[stores.Store]:
    return Page(items=await companion.vault.read(stores.listed))


@router.patch("/stores/{name:path}", summary="Let a store's turns come up in chat, or not", **needs("write"))
async def change_store(companion: TheCompanion, name: str, body: StoreChange) -> stores.Store:
    return await companion.vault.write(
        stores.set_auto_recall, name, body.auto_recall, Stamp("owner", companion.shared.clock())
    )


@router.post("/search", summary="Search the turns of every store, or of one", **needs("read", "chat"))
async def search_archive(companion: TheCompanion, body: ArchiveQuery) -> Page[Found]:
    hits = await companion.search_archive(
        body.query, body.limit, body.store, in_offset(companion.shared.clock(), body.utc_offset)
    )
    return Page(
        items=[
            Found(**vars(hit.item), relevance=hit.relevance, score=hit.score, factors=hit.factors)
            for hit in hits
            if isinstance(hit.item, Turn)
        ]
    )
