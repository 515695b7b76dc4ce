"""Records and sums up how each skill has done: whether what it produced needed correcting."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Literal

from clankad.notebook.note import Note, NoteDraft
from clankad.notebook.notebook import Notebook
from clankad.text.words import one_line

SkillOutcome = Literal["clean", "corrected", "patched"]
CORRECTIONS_FOR_PATCH = 2


@dataclass(frozen=True)
class Failing:
    step: str
    times: int
    reasons: list[str]


@dataclass(frozen=True)
class SkillRecord:
    """How a skill has done since it was last patched."""

    skill: str
    uses: int
    corrected: int
    steps: list[Failing]
    needs_patch: bool


def score_draft(skill: str, outcome: SkillOutcome, at: str, more: dict[str, str]) -> NoteDraft:
    lines = {"skill": skill, "outcome": outcome, "at": at, **more}
    text = "\n".join(f"{label.capitalize()}: {one_line(value)}" for label, value in lines.items() if value)
    return NoteDraft(f"{skill}: {outcome}, {at}", "score", [], text)


def record_score(notebook: Notebook, skill: str, outcome: SkillOutcome, step: str, why: str) -> SkillRecord:
    skill = one_line(skill).lower().lstrip("/")
    at = notebook.context.clock().isoformat()
    notebook.add_missing([score_draft(skill, outcome, at, {"step": step, "why": why})])
    return next((each for each in records(notebook) if each.skill == skill), _record(skill, []))


def outcome_of(note: Note) -> str:
    return note.labelled_text("outcome").lower()


def _record(skill: str, scores: list[Note]) -> SkillRecord:
    reasons = defaultdict(list)
    for note in (each for each in scores if outcome_of(each) == "corrected"):
        step = note.labelled_text("step").lower().removeprefix("step").strip() or "?"
        reasons[step].append(note.labelled_text("why"))
    steps = [Failing(step, len(each), list(filter(None, each))[-5:]) for step, each in reasons.items()]
    corrected = sum(each.times for each in steps)
    steps.sort(key=lambda each: -each.times)
    needs_patch = any(each.times >= CORRECTIONS_FOR_PATCH for each in steps)
    return SkillRecord(skill, len(scores), corrected, steps, needs_patch)


def records(notebook: Notebook) -> list[SkillRecord]:
    """Return each skill's record, the most corrected first."""
    since_patch: dict[str, list[Note]] = defaultdict(list)
    for note in sorted(notebook.notes("score"), key=lambda each: each.labelled_text("at")):
        if skill := note.labelled_text("skill").lower():
            since_patch[skill] = [] if outcome_of(note) == "patched" else [*since_patch[skill], note]
    found = [_record(skill, scores) for skill, scores in since_patch.items()]
    return sorted(found, key=lambda each: (-each.corrected, each.skill))
