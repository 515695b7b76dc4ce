"""These routes serve a coding agent from its notebook: session events, checks, skill scores and reports."""

import asyncio
from dataclasses import dataclass

from fastapi import APIRouter
from pydantic import Field

from clankad.api.auth import TheDaemon
from clankad.api.common_models import Body, Page
from clankad.api.notes import ADMIN, APath, Name, TheNotebook
from clankad.intake.gate import MAX_MESSAGE
from clankad.notebook import (
    advice,
    agent_text,
    code_drift,
    estimates,
    guards,
    recurring_mistakes,
    report,
    skill_scores,
    unused_text,
)
from clankad.notebook.events import SessionEvent, Told
from clankad.notebook.note import Note

router = APIRouter(prefix="/v1/notebook", tags=["notebook"])


class Task(Body):
    text: str = Field(max_length=MAX_MESSAGE)


class SomePaths(Body):
    paths: list[APath] = Field([], max_length=10_000, description="By default, the whole project.")


class NewScore(Body):
    skill: str = Field(max_length=100, pattern=r"\w")
    outcome: skill_scores.SkillOutcome
    step: str = Field("", max_length=100)
    why: str = Field("", max_length=1000)


@dataclass(frozen=True)
class Briefing:
    text: str
    cards: list[str]


@dataclass(frozen=True)
class Advised:
    warnings: list[Note]
    fixes: list[Note]
    notes: list[Note]
    text: str
    notices: list[str]


@dataclass(frozen=True)
class CodeMap:
    text: str


@router.post("/events", summary="Record what happened in a session, and get relevant notes", **ADMIN)
async def handle_event(notebook: TheNotebook, daemon: TheDaemon, event: SessionEvent) -> Told:
    return await daemon.notebooks.handle(notebook, event)


@router.get("/briefing", summary="Show what a session starts with", **ADMIN)
async def show_briefing(notebook: TheNotebook, daemon: TheDaemon, companion: Name | None = None) -> Briefing:
    cards = await daemon.notebooks.cards(companion)
    return Briefing(await asyncio.to_thread(agent_text.briefing, notebook, cards), cards)


@router.post("/check", summary="Check a proposal or an error against the notes", **ADMIN)
async def check_text(notebook: TheNotebook, daemon: TheDaemon, body: Task) -> Advised:
    notices = await daemon.notebooks.wake_embedder(notebook)
    found = await asyncio.to_thread(advice.ask, notebook, body.text)
    return Advised(**vars(found), text=agent_text.of_advice(found), notices=notices + notebook.handicaps)


@router.post("/guard", summary="Run the guards on the project's files", **ADMIN)
def run_guards(notebook: TheNotebook, body: SomePaths) -> guards.Guarded:
    return guards.check(notebook, body.paths)


@router.get("/drift", summary="List where the notes or the map disagree with the code", **ADMIN)
def list_drift(notebook: TheNotebook) -> Page[code_drift.Drift]:
    return Page(items=code_drift.find(notebook))


@router.get("/map", summary="Draw a map of the code, without writing it", **ADMIN)
def draw_map(notebook: TheNotebook) -> CodeMap:
    return CodeMap(code_drift.draw(notebook))


@router.post("/scores", summary="Score one use of a skill", status_code=201, **ADMIN)
def score_skill(notebook: TheNotebook, body: NewScore) -> skill_scores.SkillRecord:
    return skill_scores.score(notebook, body.skill, body.outcome, body.step, body.why)


@router.get("/scores", summary="List how each skill has done since its last patch", **ADMIN)
def list_scores(notebook: TheNotebook) -> Page[skill_scores.SkillRecord]:
    return Page(items=skill_scores.records(notebook))


@router.get("/patterns", summary="List the mistakes that recur", **ADMIN)
async def list_patterns(notebook: TheNotebook, daemon: TheDaemon) -> Page[recurring_mistakes.Pattern]:
    await daemon.shared.embedder.load()
    return Page(items=await asyncio.to_thread(recurring_mistakes.find, notebook))


@router.post("/estimate", summary="Say what similar work took", **ADMIN)
async def estimate_task(notebook: TheNotebook, daemon: TheDaemon, body: Task) -> estimates.Estimate:
    await daemon.shared.embedder.load()
    return await asyncio.to_thread(estimates.of, notebook, body.text)


@router.get("/unused", summary="List always-loaded text that has never mattered", **ADMIN)
def list_unused(notebook: TheNotebook) -> unused_text.Unused:
    return unused_text.find(notebook)


@router.get("/report", summary="Report whether the notebook is helping more over time", **ADMIN)
def show_report(notebook: TheNotebook) -> report.Compounding:
    return report.of(notebook)
