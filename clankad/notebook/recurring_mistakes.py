"""Finds mistakes that recur: those written down more than once, or met again in several sessions."""

from collections import Counter
from dataclasses import dataclass
from itertools import islice

from clankad.notebook import journal
from clankad.notebook.note import Note, newest_first
from clankad.notebook.notebook import Notebook

SIMILAR, MOST_SEEDS, MOST_FOUND = 0.45, 300, 20
_MISTAKES = ("lesson", "error", "regret", "gotcha")


@dataclass(frozen=True)
class Pattern:
    notes: list[Note]
    sessions: int  # The number of sessions in which one of them warned, or gave its fix.


def find(notebook: Notebook) -> list[Pattern]:
    matcher, grouped, found = notebook.matcher(10), set[str](), []
    sessions = [{*each.warned, *each.fixed} for each in journal.sessions(notebook)]
    times_met = Counter(name for each in sessions for name in each)
    mistakes = newest_first([each for each in matcher.notes if each.type in _MISTAKES])
    for seed in sorted(mistakes, key=lambda each: -times_met[each.id])[:MOST_SEEDS]:
        if seed.id in grouped:
            continue
        similar = (each.note for each in matcher.similar_to(seed, SIMILAR))
        unused = (each for each in similar if each.type in _MISTAKES and each.id not in grouped)
        notes = [seed, *islice(unused, 9)]
        ids = {each.id for each in notes}
        if len(notes) > 1 or times_met[seed.id] > 1:
            grouped |= ids
            found.append(Pattern(notes, sum(1 for each in sessions if ids & each)))
    return sorted(found, key=lambda each: -len(each.notes) - each.sessions)[:MOST_FOUND]
