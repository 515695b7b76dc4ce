"""Reports whether the notebook is paying off: whether later sessions reuse more and need fewer corrections."""

from dataclasses import dataclass
from typing import Literal

from clankad.notebook import journal, skill_scores
from clankad.notebook.journal import Session
from clankad.notebook.note import KNOWLEDGE_TYPES
from clankad.notebook.notebook import Notebook

LEAST_SESSIONS, MONTHS = 6, 12


@dataclass(frozen=True)
class Month:
    month: str
    sessions: int
    notes: int
    warnings: int
    fixes: int
    violations: int
    corrections: int
    skill_uses: int
    skills_corrected: int


@dataclass(frozen=True)
class HalfOfSessions:
    """The averages per session over the earlier or the later half of the sessions."""

    helped: float  # Known fixes and broken guards. A warning may have been needless.
    corrections: float


@dataclass(frozen=True)
class Compounding:
    verdict: Literal["too early", "compounding", "flat", "slipping"]
    sessions: int
    earlier: HalfOfSessions | None
    later: HalfOfSessions | None
    months: list[Month]


def _averages(sessions: list[Session]) -> HalfOfSessions:
    helped = sum(len(each.fixed) + each.violations for each in sessions)
    corrections = sum(each.corrections for each in sessions)
    return HalfOfSessions(round(helped / len(sessions), 2), round(corrections / len(sessions), 2))


def _months(notebook: Notebook, sessions: list[Session]) -> list[Month]:
    saved = [
        f"{each.created:%Y-%m}" for each in notebook.notes(*KNOWLEDGE_TYPES, history=True) if each.created
    ]
    scores = notebook.notes("score")
    scored = [(f"{each.created:%Y-%m}", skill_scores.outcome_of(each)) for each in scores if each.created]
    found = []
    for month in sorted({*saved, *dict(scored), *(f"{each.began:%Y-%m}" for each in sessions)})[-MONTHS:]:
        in_month = [each for each in sessions if f"{each.began:%Y-%m}" == month]
        corrected = scored.count((month, "corrected"))
        found.append(
            Month(
                month,
                sessions=len(in_month),
                notes=saved.count(month),
                warnings=sum(len(each.warned) for each in in_month),
                fixes=sum(len(each.fixed) for each in in_month),
                violations=sum(each.violations for each in in_month),
                corrections=sum(each.corrections for each in in_month),
                skill_uses=corrected + scored.count((month, "clean")),
                skills_corrected=corrected,
            )
        )
    return found


def build(notebook: Notebook) -> Compounding:
    sessions = journal.sessions(notebook)
    count, months = len(sessions), _months(notebook, sessions)
    if count < LEAST_SESSIONS:
        return Compounding("too early", count, None, None, months)
    earlier, later = _averages(sessions[: count // 2]), _averages(sessions[count // 2 :])
    if later.corrections > earlier.corrections:
        return Compounding("slipping", count, earlier, later, months)
    better = later.helped > earlier.helped or later.corrections < earlier.corrections
    return Compounding("compounding" if better else "flat", count, earlier, later, months)
