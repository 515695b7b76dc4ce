"""What is done to the archive in bulk: learning from it, deleting, relabelling."""

from typing import Annotated

from fastapi import APIRouter
from pydantic import Field

from clankad.api.auth import TheCompanion, TheDaemon, needs
from clankad.api.shapes import Body, Confirmable, Id, Ids, StoreName
from clankad.doctor import relabelling
from clankad.doctor.erasure import bulk
from clankad.jobs import lessons

router = APIRouter(prefix="/v1/companions/{id}/archive", tags=["archive"])
Label = Annotated[str | None, Field(min_length=1, max_length=400)]


class SomeBatches(Body):
    batches: Ids | None = Field(None, description="By default, all.")


class TheseBatches(Confirmable):
    batches: Ids


class WhichEntries(Confirmable):
    batch: Id | None = None
    store: StoreName | None = None
    conversation: Label = Field(None, description="Its id or its title.")
    chat: Label = Field(None, description="A chat's name. All of its conversations go.")


class NewLabel(Confirmable):
    store: StoreName | None = None
    project: Label = None
    to: StoreName


@router.post("/learn", summary="Have the companion go through imported batches", **needs("write"))
async def learn(companion: TheCompanion, daemon: TheDaemon, body: TheseBatches) -> lessons.Lesson:
    return await lessons.start(daemon.worker, companion, body.batches, body.confirm)


@router.post("/learn/pause", summary="Pause learning", **needs("write"))
async def pause_learning(
    companion: TheCompanion, daemon: TheDaemon, body: SomeBatches | None = None
) -> lessons.Switched:
    return await lessons.switch(daemon.worker, companion, body.batches if body else None, on=False)


@router.post("/learn/resume", summary="Resume learning", **needs("write"))
async def resume_learning(
    companion: TheCompanion, daemon: TheDaemon, body: SomeBatches | None = None
) -> lessons.Switched:
    return await lessons.switch(daemon.worker, companion, body.batches if body else None, on=True)


@router.post("/learn/rollback", summary="Take back what was learnt from batches", **needs("doctor"))
async def unlearn(companion: TheCompanion, body: TheseBatches) -> lessons.Unlearnt:
    return await lessons.take_back(companion, body.batches, body.confirm)


@router.post(
    "/delete", summary="Erase a batch, a store, a conversation or a chat for good", **needs("doctor")
)
async def delete_entries(companion: TheCompanion, body: WhichEntries) -> bulk.Deletion:
    return await bulk.delete(
        companion, bulk.Which(body.batch, body.store, body.conversation, body.chat), body.confirm
    )


@router.post("/relabel", summary="Rename a store or a project", **needs("doctor"))
async def relabel(companion: TheCompanion, body: NewLabel) -> relabelling.Relabelling:
    return await relabelling.relabel(companion, body.store, body.project, body.to, body.confirm)
