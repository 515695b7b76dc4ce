"""These routes serve a coding agent from its notebook: session events, checks, skill scores and reports."""

import asyncio
from dataclasses import dataclass

from fastapi import APIRouter
from pydantic import Field

from clankad.api.auth import DaemonDep
from clankad.api.common_models import Page, RequestBody
from clankad.api.notes import NEEDS_ADMIN, Name, NotebookDep, PathText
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


class Task(RequestBody):
    text: str = Field(max_length=MAX_MESSAGE)


class SomePaths(RequestBody):
    paths: list[PathText] = Field([], max_length=10_000, description="By default, the whole project.")


class NewScore(RequestBody):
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


@router.post("/events", summary="Record what happened in a session, and get relevant notes", **NEEDS_ADMIN)
async def handle_event(notebook: NotebookDep, daemon: DaemonDep, event: SessionEvent) -> Told:
    return await daemon.notebooks.handle_event(notebook, event)


@router.get("/briefing", summary="Show what a session starts with", **NEEDS_ADMIN)
async def show_briefing(notebook: NotebookDep, daemon: DaemonDep, companion: Name | None = None) -> Briefing:
    cards = await daemon.notebooks.cards(companion)
    return Briefing(await asyncio.to_thread(agent_text.briefing, notebook, cards), cards)


@router.post("/check", summary="Check a proposal or an error against the notes", **NEEDS_ADMIN)
async def check_text(notebook: NotebookDep, daemon: DaemonDep, body: Task) -> Advised:
    notices = await daemon.notebooks.start_embedding(notebook)
    found = await asyncio.to_thread(advice.advise_outside_hook, notebook, body.text)
    text = agent_text.format_advice(found)
    return Advised(**vars(found), text=text, notices=notices + notebook.search_notices)


@router.post("/guard", summary="Run the guards on the project's files", **NEEDS_ADMIN)
def run_guards(notebook: NotebookDep, body: SomePaths) -> guards.Guarded:
    return guards.check(notebook, body.paths)


@router.get("/drift", summary="List where the notes or the map disagree with the code", **NEEDS_ADMIN)
def list_drift(notebook: NotebookDep) -> Page[code_drift.Drift]:
    return Page(items=code_drift.find(notebook))


@router.get("/map", summary="Draw a map of the code, without writing it", **NEEDS_ADMIN)
def draw_map(notebook: NotebookDep) -> CodeMap:
    return CodeMap(code_drift.generate_map(notebook))


@router.post("/scores", summary="Score one use of a skill", status_code=201, **NEEDS_ADMIN)
def score_skill(notebook: NotebookDep, body: NewScore) -> skill_scores.SkillRecord:
    return skill_scores.record_score(notebook, body.skill, body.outcome, body.step, body.why)


@router.get("/scores", summary="List how each skill has done since its last patch", **NEEDS_ADMIN)
def list_scores(notebook: NotebookDep) -> Page[skill_scores.SkillRecord]:
    return Page(items=skill_scores.records(notebook))


@router.get("/patterns", summary="List the mistakes that recur", **NEEDS_ADMIN)
async def list_patterns(notebook: NotebookDep, daemon: DaemonDep) -> Page[recurring_mistakes.Pattern]:
    await daemon.shared.embedder.load()
    return Page(items=await asyncio.to_thread(recurring_mistakes.find, notebook))


@router.post("/estimate", summary="Say what similar work took", **NEEDS_ADMIN)
async def estimate_task(notebook: NotebookDep, daemon: DaemonDep, body: Task) -> estimates.Estimate:
    await daemon.shared.embedder.load()
    return await asyncio.to_thread(estimates.estimate, notebook, body.text)


@router.get("/unused", summary="List always-loaded text that has never mattered", **NEEDS_ADMIN)
def list_unused(notebook: NotebookDep) -> unused_text.Unused:
    return unused_text.find(notebook)


@router.get("/report", summary="Report whether the notebook is helping more over time", **NEEDS_ADMIN)
def show_report(notebook: NotebookDep) -> report.Compounding:
    return report.build(notebook)
