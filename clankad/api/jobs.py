"""These routes list, start and retry a companion's background jobs."""

from typing import Literal

from fastapi import APIRouter

from clankad.api.auth import CompanionDep, DaemonDep, needs
from clankad.api.common_models import Page, Paging, RequestBody
from clankad.jobs import job_list
from clankad.jobs.job_list import ListedJob, Queued

router = APIRouter(prefix="/v1/companions/{id}/jobs", tags=["jobs"])


class NewJob(RequestBody):
    kind: Literal["consolidate"] = "consolidate"


@router.get("", summary="List the jobs that are waiting or have failed", **needs("read"))
async def list_jobs(companion: CompanionDep, paging: Paging) -> Page[ListedJob]:
    return paging.page(await companion.vault.read(job_list.page, paging.after, paging.fetch_limit))


@router.post("", summary="Consolidate now, without waiting for the night", **needs("write"))
async def run_job(companion: CompanionDep, daemon: DaemonDep, body: NewJob | None = None) -> Queued:
    return await job_list.consolidate_now(daemon.worker, companion)


@router.post("/retry", summary="Try the failed jobs again now", **needs("write"))
async def retry_jobs(companion: CompanionDep, daemon: DaemonDep) -> Queued:
    return await job_list.retry(daemon.worker, companion)
