"""What the notes have to say to a prompt: warnings, known fixes, and what else bears on it."""

import math
import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice, pairwise

from clankad.notebook import intent
from clankad.notebook.matching import Matcher
from clankad.notebook.note import CAN_WARN, KNOWLEDGE, Note
from clankad.notebook.notebook import PATIENCE, Notebook
from clankad.text.words import is_small_talk, terms

# Nearness shows the topic, but not whether something is being proposed. So the wording moves how near is enough.
WARNS, BY_WORDING, LEAST, MOST = 0.22, 0.16, 0.25, 0.6
USUAL_COUNT, EACH_DOUBLING = 20, 0.02  # Among more notes, the nearest by chance is nearer.
BEARS, FURTHER_WARNING, SYMPTOM_FOUND = 0.4, 0.8, 0.8
MOST_WARNINGS, MOST_FIXES, MOST_NOTES = 3, 2, 3
READ = 20_000  # Characters of each end of a long prompt.
_SYMPTOM = re.compile(
    r"(?ims)^[-* \t]{0,8}symptom\*{0,2}:\*{0,2}[ \t]*(.*?)(?=^[-* \t]{0,8}(?:cause|fix|why|date)\b|\Z)"
)
_FRAME = re.compile(r"\s{2}|\t|`?Traceback \(|```")


@dataclass(frozen=True)
class Advice:
    warnings: list[Note]  # Regrets that it resembles, and decisions that it may go against.
    fixes: list[Note]
    notes: list[Note]


@lru_cache(20_000)
def _telltales(symptom: str) -> list[frozenset[str]]:
    """A message's words, less what changes each time: numbers, and stand-ins such as X or <name>."""
    messages = [symptom, *(each for each in re.findall("`([^`]+)`", symptom) if " " in each)]
    found = [
        frozenset(
            each for each in terms(re.sub(r"<\w+>", " ", message)) if len(each) > 1 and not each.isdigit()
        )
        for message in messages
    ]
    return [each for each in found if len(each) > 2 or sum(map(len, each)) > 9]


@lru_cache(20_000)
def _symptoms(text: str) -> list[str]:
    """Of a pasted trace, the first and last lines that are no frames. The rest is like any other trace."""
    blocks = (
        [line for line in each.splitlines() if line.strip() and not _FRAME.match(line)]
        for each in _SYMPTOM.findall(text)
    )
    return [line for lines in blocks for line in {*lines[:1], *lines[-1:]}]


def known_fixes(notes: list[Note], text: str) -> list[Note]:
    """Errors whose symptom stands in the text, within two lines."""
    lines = [set(terms(line)) for line in _ends(text).splitlines()]
    anywhere, found = set().union(*lines), []
    for note in (each for each in notes if each.type == "error"):
        shares = [
            len(wanted & (one | other)) / len(wanted)
            for symptom in (note.title, *_symptoms(note.text))
            for wanted in _telltales(symptom)
            if len(wanted & anywhere) >= SYMPTOM_FOUND * len(wanted)
            for one, other in pairwise([*lines, set()])
        ]
        if max(shares, default=0) >= SYMPTOM_FOUND:
            found.append((max(shares), note))
    return [note for _, note in sorted(found, key=lambda each: -each[0])[:MOST_FIXES]]


def _ends(text: str) -> str:
    return text if len(text) <= 2 * READ else f"{text[:READ]}\n{text[-READ:]}"


def _enough(prompt: str, count: int) -> float:
    worded = min(max(WARNS - BY_WORDING * intent.proposing(prompt), LEAST), MOST)
    return worded + EACH_DOUBLING * math.log2(max(1, count / USUAL_COUNT))


def advise(matcher: Matcher, prompt: str, told: Collection[str] = ()) -> Advice:
    """Of the notes that the agent has been `told`, only a fix or a near warning is repeated."""
    prompt = _ends(prompt)
    if is_small_talk(prompt):
        return Advice([], [], [])
    fixes = known_fixes(matcher.notes, prompt)
    enough = _enough(prompt, sum(each.type in CAN_WARN for each in matcher.notes))
    near = [
        each
        for each in islice(matcher.search(prompt, min(enough, BEARS)), 50)
        if each.note.type in (*KNOWLEDGE, "preference") and each.note not in fixes
    ]
    against = [each for each in near if each.note.type in CAN_WARN and each.relevance >= enough]
    warnings = [
        each.note
        for each in against[:MOST_WARNINGS]
        if each.relevance >= FURTHER_WARNING * against[0].relevance
        and (each.relevance >= BEARS or each.note.id not in told)
    ]
    bearing = [each.note for each in near if each.relevance >= BEARS and each.note not in warnings]
    return Advice(warnings, fixes, [each for each in bearing[:MOST_NOTES] if each.id not in told])


def ask(notebook: Notebook, text: str) -> Advice:
    """Outside a hook, where there is time to embed what is new."""
    return advise(notebook.matcher(PATIENCE), notebook.around.gate()(text).text)
