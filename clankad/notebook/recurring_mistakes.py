"""Mistakes that recur: written down more than once, or met again in several sessions."""

from collections import Counter
from dataclasses import dataclass
from itertools import islice

from clankad.notebook import journal
from clankad.notebook.note import Note, newest_first
from clankad.notebook.notebook import Notebook

ALIKE, MOST_SEEDS, MOST_FOUND = 0.45, 300, 20
_MISTAKES = ("lesson", "error", "regret", "gotcha")


@dataclass(frozen=True)
class Pattern:
    notes: list[Note]
    sessions: int  # In which one of them warned, or gave its fix.


def find(notebook: Notebook) -> list[Pattern]:
    matcher, taken, found = notebook.matcher(10), set[str](), []
    sessions = [{*each.warned, *each.fixed} for each in journal.sessions(notebook)]
    met = Counter(name for each in sessions for name in each)
    mistakes = newest_first([each for each in matcher.notes if each.type in _MISTAKES])
    for seed in sorted(mistakes, key=lambda each: -met[each.id])[:MOST_SEEDS]:
        if seed.id in taken:
            continue
        alike = (each.note for each in matcher.like(seed, ALIKE))
        notes = [
            seed,
            *islice((each for each in alike if each.type in _MISTAKES and each.id not in taken), 9),
        ]
        ids = {each.id for each in notes}
        if len(notes) > 1 or met[seed.id] > 1:
            taken |= ids
            found.append(Pattern(notes, sum(not ids.isdisjoint(each) for each in sessions)))
    return sorted(found, key=lambda each: -len(each.notes) - each.sessions)[:MOST_FOUND]
