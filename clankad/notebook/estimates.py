"""What similar work took."""

import re
from dataclasses import dataclass
from statistics import median, mode

from clankad.notebook.note import Note
from clankad.notebook.notebook import Notebook

SIMILAR, MOST = 0.25, 5
_AMOUNT = re.compile(r"(\d{1,6}(?:[.,]\d{1,3})?)\s*([a-z]*)")
# A day of work has no fixed number of hours, nor has a session.
_UNITS = {"m": ("hours", 1 / 60), "h": ("hours", 1), "d": ("days", 1), "w": ("days", 5), "s": ("sessions", 1)}


@dataclass(frozen=True)
class Estimate:
    similar: list[Note]
    typical: float | None  # The median of those in the commonest unit.
    unit: str | None
    overrun: float | None  # What they took, over what was estimated.


def _amount(text: str) -> tuple[float, str] | None:
    """ "2", "1,5 days", "1h 30min". A bare number counts sessions."""
    parts = [
        (float(number.replace(",", ".")) * known[1], known[0])
        for number, unit in _AMOUNT.findall(re.sub(r"\d+\s*[-–]\s*(?=\d)", "", text[:100].lower()))
        if not unit.startswith("mo") and (known := _UNITS.get(unit[:1] or "s"))
    ]
    return (sum(amount for amount, unit in parts if unit == parts[0][1]), parts[0][1]) if parts else None


def of(notebook: Notebook, task: str) -> Estimate:
    similar = [each.note for each in notebook.recall(task, MOST, "velocity") if each.relevance >= SIMILAR]
    pairs = [(_amount(each.said("took", "actual")), _amount(each.said("estimated"))) for each in similar]
    if not (took := [each for each, _ in pairs if each]):
        return Estimate(similar, None, None, None)
    unit = mode(each[1] for each in took)
    ratios = [
        real[0] / guess[0] for real, guess in pairs if real and guess and guess[0] and real[1] == guess[1]
    ]
    typical = round(median(amount for amount, its in took if its == unit), 2)
    return Estimate(similar, typical, unit, round(median(ratios), 2) if ratios else None)
