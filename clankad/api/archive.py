"""History from elsewhere: bringing it in, and searching it."""

from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Query, Request
from pydantic import BaseModel, Field

from clankad.api.auth import TheCompanion, needs
from clankad.api.shapes import LARGEST_ID, Body, Page
from clankad.archive.importing import Report, import_upload
from clankad.intake.gate import MAX_MESSAGE
from clankad.memory.transcript import Role, Turn

router = APIRouter(prefix="/v1/companions/{id}/archive", tags=["archive"])
_UPLOAD = {"required": True, "content": {"application/x-ndjson": {"schema": {"type": "string"}}}}


class ArchiveQuery(Body):
    query: str = Field(max_length=MAX_MESSAGE)
    limit: int = Field(10, ge=1, le=200)
    store: str | None = Field(None, max_length=80)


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
    "/import", summary="Stream Clanka JSON Lines into a store", **needs("write", requestBody=_UPLOAD)
)
async def import_history(
    companion: TheCompanion,
    request: Request,
    store: Annotated[str, Query(pattern=r"^\S(.{0,78}\S)?$")] = "imported",
    batch: Annotated[int | None, Query(ge=1, le=LARGEST_ID, description="Add to this batch.")] = None,
) -> Report:
    return await import_upload(companion, request.stream(), store, batch)


@router.post("/search", summary="Search the turns of every store, or of one", **needs("read"))
async def search_archive(companion: TheCompanion, body: ArchiveQuery) -> Page[Found]:
    hits = await companion.search_archive(body.query, body.limit, body.store)
    return Page(
        items=[
            Found(**vars(hit.item), relevance=hit.relevance, score=hit.score, factors=hit.factors)
            for hit in hits
            if isinstance(hit.item, Turn)
        ]
    )
