"""These routes work on the archive in bulk: they learn from it, delete from it and relabel it."""

from typing import Annotated

from fastapi import APIRouter
from pydantic import Field

from clankad.api.auth import CompanionDep, DaemonDep, needs
from clankad.api.common_models import Confirmable, Id, Ids, RequestBody, RoleplayName, StoreName
from clankad.doctor import relabelling
from clankad.doctor.erasure import archive_requests
from clankad.jobs import learning_requests

router = APIRouter(prefix="/v1/companions/{id}/archive", tags=["archive"])
Label = Annotated[str | None, Field(min_length=1, max_length=400)]


class SomeBatches(RequestBody):
    batches: Ids | None = Field(None, description="By default, all.")


class TheseBatches(Confirmable):
    batches: Ids


class BatchesToLearn(TheseBatches):
    as_roleplays: bool = Field(False, description="Make each of their chats a role-play of its own.")
    roleplay: RoleplayName = Field(
        None, description="Make all of their chats part of the role-play of this name."
    )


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
async def learn(companion: CompanionDep, daemon: DaemonDep, body: BatchesToLearn) -> learning_requests.Lesson:
    return await learning_requests.start(
        daemon.worker, companion, body.batches, body.confirm, body.roleplay or body.as_roleplays
    )


@router.post("/learn/pause", summary="Pause learning", **needs("write"))
async def pause_learning(
    companion: CompanionDep, daemon: DaemonDep, body: SomeBatches | None = None
) -> learning_requests.Switched:
    batches = body.batches if body else None
    return await learning_requests.pause_or_resume(daemon.worker, companion, batches, on=False)


@router.post("/learn/resume", summary="Resume learning", **needs("write"))
async def resume_learning(
    companion: CompanionDep, daemon: DaemonDep, body: SomeBatches | None = None
) -> learning_requests.Switched:
    batches = body.batches if body else None
    return await learning_requests.pause_or_resume(daemon.worker, companion, batches, on=True)


@router.post("/learn/rollback", summary="Take back what was learnt from batches", **needs("doctor"))
async def unlearn(companion: CompanionDep, body: TheseBatches) -> learning_requests.Unlearnt:
    return await learning_requests.unlearn(companion, body.batches, body.confirm)


@router.post(
    "/delete", summary="Erase a batch, a store, a conversation or a chat for good", **needs("doctor")
)
async def delete_entries(companion: CompanionDep, body: WhichEntries) -> archive_requests.Deletion:
    which = archive_requests.Selection(body.batch, body.store, body.conversation, body.chat)
    return await archive_requests.delete(companion, which, body.confirm)


@router.post("/relabel", summary="Rename a store or a project", **needs("doctor"))
async def relabel(companion: CompanionDep, body: NewLabel) -> relabelling.Relabelling:
    return await relabelling.relabel(companion, body.store, body.project, body.to, body.confirm)
