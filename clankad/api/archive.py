"""These routes import history into the archive, and search, list and export it."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Header, Query, Request
from pydantic import BaseModel, Field

from clankad.api import common_models
from clankad.api.auth import CompanionDep, needs
from clankad.api.common_models import MAX_ID, Order, Page, Paging, RequestBody, StoreName
from clankad.api.middleware import NO_BODY_LIMIT
from clankad.archive import exporting, unpacking
from clankad.archive.import_intake import ImportReport
from clankad.archive.importing import Upload, import_upload
from clankad.archive.store_counts import count_stores
from clankad.clock import at_utc_offset
from clankad.intake.gate import MAX_MESSAGE
from clankad.memory import archive_inventory, roleplays, stores
from clankad.memory.write_log import Stamp
from clankad.recall import owner_search
from clankad.text.past_times import parse_period

router = APIRouter(prefix="/v1/companions/{id}/archive", tags=["archive"])
_OWN_HELP = (
    "Whether this is the companion's own past. If so it comes up in chat, with the replies as its own."
)


class ArchiveQuery(RequestBody):
    query: str = Field(max_length=MAX_MESSAGE)
    limit: int = Field(10, ge=1, le=200)
    store: StoreName | None = None
    since: common_models.TimeBound = None
    until: common_models.TimeBound = None
    context: int = Field(0, ge=0, le=20, description="How many turns to give on either side of each.")
    roleplay: common_models.RoleplayName = None
    utc_offset: common_models.UtcOffset = None


class StoreChange(RequestBody):
    auto_recall: bool | None = None
    own: bool | None = Field(None, description=_OWN_HELP)


class ExportPage(BaseModel):
    items: list[dict[str, Any]] = Field(description="Records of Clanka JSON Lines, or each one's `markdown`.")
    next: str | None = Field(description="Pass it as `after` for the next page.")


@router.post(
    "/import",
    summary="Stream a file or a zip into the archive",
    **needs("write", requestBody=common_models.BINARY_BODY, **NO_BODY_LIMIT),
)
async def import_file(
    companion: CompanionDep,
    request: Request,
    name: Annotated[
        str, Query(max_length=1000, description="The file's, which may title a note or a chat.")
    ] = "",
    store: Annotated[StoreName | None, Query(description="By default, one named after the format.")] = None,
    batch: Annotated[int | None, Query(ge=1, le=MAX_ID, description="Add to this batch.")] = None,
    me: Annotated[str | None, Query(max_length=200, description="The user's name in transcripts.")] = None,
    own: Annotated[bool | None, Query(description=_OWN_HELP)] = None,
    dry_run: bool = False,
    content_length: Annotated[int, Header(include_in_schema=False)] = 0,
) -> ImportReport:
    unpacking.require_small_enough(content_length)
    return await import_upload(companion, Upload(request.stream(), name, store, batch, me, dry_run, own))


@router.get("/stores", summary="List the stores, with their counts", **needs("read"))
async def list_stores(companion: CompanionDep) -> Page[archive_inventory.ListedStore]:
    return Page(items=await count_stores(companion))


@router.patch(
    "/stores/{name:path}",
    summary="Say whether a store comes up in chat, and whose past it is",
    **needs("write"),
)
async def change_store(companion: CompanionDep, name: str, body: StoreChange) -> stores.Store:
    return await companion.vault.write(
        stores.change, name, Stamp("owner", companion.shared.clock()), body.auto_recall, body.own
    )


@router.get("/batches", summary="List the imports", **needs("read"))
async def list_batches(companion: CompanionDep, paging: Paging) -> Page[archive_inventory.Batch]:
    rows = await companion.vault.read(archive_inventory.page_of_batches, paging.after, paging.fetch_limit)
    return paging.page(rows)


@router.get("/conversations", summary="List the conversations of every store, or of one", **needs("read"))
async def list_conversations(
    companion: CompanionDep, paging: Paging, store: StoreName | None = None, order: Order = "oldest"
) -> Page[archive_inventory.ListedConversation]:
    rows = await companion.vault.read(
        archive_inventory.page_of_conversations, store, paging.after, paging.fetch_limit, order == "newest"
    )
    return paging.page(rows)


@router.post("/search", summary="Search the turns of every store, or of one", **needs("read", "chat"))
async def search_archive(companion: CompanionDep, body: ArchiveQuery) -> Page[owner_search.FoundTurn]:
    now = at_utc_offset(companion.shared.clock(), body.utc_offset)
    since, until = parse_period(body.since, body.until, now)
    found = await companion.search(
        lambda db, search: owner_search.find(
            db,
            search.in_scope(roleplays.scope_named(db, body.roleplay)),
            body.query,
            body.limit,
            body.store,
            (since, until),
            body.context,
        ),
        now,
    )
    return Page(items=found)


@router.get(
    "/export", summary="Export the archive, the history or the beliefs, a page at a time", **needs("read")
)
async def export_archive(
    companion: CompanionDep,
    what: exporting.ExportKind = "archive",
    store: StoreName | None = None,
    format: Literal["jsonl", "markdown"] = "jsonl",
    after: Annotated[str | None, Query(max_length=1000, description="The `next` of the page before.")] = None,
    limit: Annotated[int, Query(ge=1, le=1000)] = 200,
) -> ExportPage:
    wanted = exporting.ExportOptions(what, store, format == "markdown")
    items, next_cursor = await companion.vault.read(exporting.export_page, companion, wanted, after, limit)
    return ExportPage(items=items, next=next_cursor)
