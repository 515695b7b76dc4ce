"""Estimates how long a task will take from the notes of what similar work took."""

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
    overrun: float | None  # The median of the time taken divided by the time estimated.


def _duration(text: str) -> tuple[float, str] | None:
    """Parse "2", "1,5 days" or "1h 30min" into an amount and a unit. A bare number counts sessions."""
    parts = []
    for number, word in _AMOUNT.findall(re.sub(r"\d+\s*[-–]\s*(?=\d)", "", text[:100].lower())):
        letter = word[:1] or "s"
        if letter in _UNITS and not word.startswith("mo"):
            unit, factor = _UNITS[letter]
            parts.append((float(number.replace(",", ".")) * factor, unit))
    return (sum(amount for amount, unit in parts if unit == parts[0][1]), parts[0][1]) if parts else None


def estimate(notebook: Notebook, task: str) -> Estimate:
    similar = [each.note for each in notebook.recall(task, MOST, "velocity") if each.relevance >= SIMILAR]
    pairs = [
        (_duration(each.labelled_text("took", "actual")), _duration(each.labelled_text("estimated")))
        for each in similar
    ]
    if not (took := [each for each, _ in pairs if each]):
        return Estimate(similar, None, None, None)
    unit = mode(each[1] for each in took)
    ratios = [
        real[0] / guess[0] for real, guess in pairs if real and guess and guess[0] and real[1] == guess[1]
    ]
    typical = round(median(amount for amount, other_unit in took if other_unit == unit), 2)
    return Estimate(similar, typical, unit, round(median(ratios), 2) if ratios else None)
