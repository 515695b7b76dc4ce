"""Measuring recall on the owner's own cases."""

from typing import Any

from fastapi import APIRouter, Request
from pydantic import Field

from clankad.api.auth import TheCompanion, TheDaemon, needs
from clankad.api.shapes import Body
from clankad.companion.tuning import evaluate, tune
from clankad.recall.cases import read_cases
from clankad.recall.evaluation import Scores, Tuned

router = APIRouter(prefix="/v1/companions/{id}/recall", tags=["memory"])


class Cases(Body):
    cases: str = Field(description="The text of a cases file.")
    file: str = Field("cases", max_length=4096, description="Its name, for error messages.")


class Trial(Cases):
    changes: dict[str, Any] = Field({}, description="Keys of [recall] to try, for this request only.")


class Tuning(Cases):
    write: bool = Field(False, description="Write the proposed changes to config.toml.")


@router.post("/evaluate", summary="Score recall on a set of cases", **needs("read"))
async def evaluate_recall(companion: TheCompanion, body: Trial, request: Request) -> Scores:
    return await evaluate(companion, read_cases(body.cases, body.file), body.changes, request.is_disconnected)


@router.post("/tune", summary="Search for better recall settings", **needs("admin"))
async def tune_recall(companion: TheCompanion, daemon: TheDaemon, body: Tuning, request: Request) -> Tuned:
    tuned = await tune(companion, read_cases(body.cases, body.file), request.is_disconnected)
    if body.write and tuned.changes:
        daemon.shared.config.update("recall", **tuned.changes)
    return tuned
