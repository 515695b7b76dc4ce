"""These routes list, add and edit a companion's memories."""

from typing import Annotated, Literal

from fastapi import APIRouter, Query
from pydantic import Field, StringConstraints, model_validator

from clankad.api.auth import CompanionDep, DaemonDep, needs
from clankad.api.common_models import (
    Confirmable,
    Page,
    Paging,
    PathId,
    PersonName,
    RequestBody,
    RoleplayName,
    TimeBound,
    UtcOffset,
)
from clankad.clock import at_utc_offset
from clankad.conversation.roleplaying import start_or_find
from clankad.errors import BadInput, HistoryChanged
from clankad.jobs import upgrade_requests
from clankad.memory import memory_list, roleplays
from clankad.memory.entities import MAX_ENTITIES
from clankad.memory.memories import BELIEF_KINDS, OPEN_KINDS, OWN_KINDS, Kind, Level, Memory, NoteKind
from clankad.mind import corrections
from clankad.mind.owner_memories import Remembered, remember, remember_in_story
from clankad.text.past_times import parse_period

router = APIRouter(prefix="/v1/companions/{id}", tags=["memory"])
MemoryText = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=2000)]


class NewMemory(RequestBody):
    text: MemoryText
    kind: Literal["fact", "preference", "promise", "thread"] = "fact"
    lasting: bool | None = Field(None, description="Keep it always in view. By default the wording decides.")
    level: Level = "normal"
    about: list[PersonName] = Field(
        [], max_length=MAX_ENTITIES, description="Whom or what it is about, by name."
    )
    happened: str | None = Field(
        None,
        min_length=1,
        max_length=100,
        description="Such as 2019, 2025-07, a day or words. By default the wording decides.",
    )
    yearly: bool | None = Field(
        None, description="Its day comes round each year. By default the wording decides."
    )
    roleplay: RoleplayName = None
    story_kind: NoteKind | None = Field(
        None, description="What it is in that role-play. By default, an event."
    )


class Edit(RequestBody):
    text: MemoryText | None = None
    level: Level | None = None

    @model_validator(mode="after")
    def _changes_something(self) -> "Edit":
        if not (self.text or self.level):
            raise ValueError("give a text, a level or both")
        return self


@router.get("/memories", summary="List memories, newest first", **needs("read", fails=[HistoryChanged]))
async def list_memories(
    companion: CompanionDep,
    paging: Paging,
    kind: Annotated[Kind | None, Query(description="Episodes are listed only when asked for.")] = None,
    history: Annotated[bool, Query(description="Include what has ended.")] = False,
    level: Level | None = None,
    query: Annotated[str, Query(max_length=1000, description="Only those with all these words.")] = "",
    since: TimeBound = None,
    until: TimeBound = None,
    utc_offset: UtcOffset = None,
    diary: Annotated[bool, Query(description="Without a `kind`, list episodes too.")] = False,
    sort: Annotated[
        Literal["added", "date"], Query(description="By when each was added, or by its `valid_from`.")
    ] = "added",
    roleplay: RoleplayName = None,
) -> Page[Memory]:
    kinds = [kind] if kind else [*BELIEF_KINDS, *OPEN_KINDS, *OWN_KINDS]
    if diary and not kind:
        kinds.append("episode")
    period = parse_period(since, until, at_utc_offset(companion.shared.clock(), utc_offset))
    scope = await companion.vault.read(roleplays.scope_named, roleplay)
    wanted = memory_list.Filter(kinds, history, level, *period, query, scope)
    page = memory_list.page_by_date if sort == "date" else memory_list.page
    return paging.page(await companion.vault.read(page, wanted, paging.after, paging.fetch_limit))


@router.post("/memories", summary="Add a memory in the owner's own words", status_code=201, **needs("write"))
async def add_memory(companion: CompanionDep, memory: NewMemory) -> Remembered:
    if memory.roleplay:
        if memory.happened or memory.yearly or memory.lasting or memory.level != "normal":
            raise BadInput("A note on a role-play has no date or level, and is not always in view.")
        kind = memory.story_kind or ("quest" if memory.kind in OPEN_KINDS else "event")
        return await remember_in_story(
            companion,
            lambda db: start_or_find(db, companion, memory.roleplay),
            memory.text,
            kind,
            memory.about,
        )
    if memory.story_kind:
        raise BadInput("Name the role-play that this is part of.")
    return await remember(
        companion,
        memory.text,
        memory.kind,
        memory.lasting,
        memory.level,
        memory.about,
        memory.happened,
        memory.yearly,
    )


@router.post("/memories/upgrade", summary="Read the past again with today's extractor", **needs("doctor"))
async def upgrade_memories(
    companion: CompanionDep, daemon: DaemonDep, body: Confirmable | None = None
) -> upgrade_requests.Upgrade:
    return await upgrade_requests.start(daemon.worker, companion, body.confirm if body else None)


@router.get("/memories/{memory}", summary="Show a memory with its sources and its history", **needs("read"))
async def show_memory(companion: CompanionDep, memory: PathId) -> corrections.Story:
    return await companion.vault.read(corrections.story, memory)


@router.patch("/memories/{memory}", summary="Reword a memory, or set its level", **needs("doctor"))
async def edit_memory(companion: CompanionDep, memory: PathId, body: Edit) -> Remembered:
    return await corrections.edit(companion, memory, body.text, body.level)


@router.post("/memories/{memory}/pin", summary="Make a memory seared", **needs("doctor"))
async def pin_memory(companion: CompanionDep, memory: PathId) -> Memory:
    return await corrections.pin_memory(companion, memory)


@router.post(
    "/memories/{memory}/retire", summary="Keep a memory and its sources out of recall", **needs("doctor")
)
async def retire_memory(companion: CompanionDep, memory: PathId) -> Memory:
    return await corrections.retire(companion, memory)
