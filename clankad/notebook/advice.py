"""Finds what the notes say about a prompt: warnings, known fixes and other relevant notes."""

import math
import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice, pairwise

from clankad.notebook import intent
from clankad.notebook.matching import Matcher
from clankad.notebook.note import KNOWLEDGE_TYPES, WARNING_TYPES, Note
from clankad.notebook.notebook import SEARCH_EMBED_SECONDS, Notebook
from clankad.text.words import is_small_talk, terms

# Relevance shows the topic, but not whether something is proposed, so the wording shifts the threshold at which a
# regret or a decision is shown. To be called a warning it needs a margin too, or people would learn to ignore those.
WARNING_MARGIN = 0.1
BASE_THRESHOLD, WORDING_WEIGHT, LOWEST_THRESHOLD, HIGHEST_THRESHOLD = 0.22, 0.16, 0.25, 0.6
USUAL_COUNT, RISE_PER_DOUBLING = 20, 0.02  # Among more notes, the best match by chance scores higher.
RELEVANT = 0.4  # The least relevance for any other note.
FURTHER_CONFLICT = 0.8  # The share of the closest regret's or decision's relevance that another one needs.
SYMPTOM_FOUND = 0.8  # The share of a symptom's words that must be in the text.
MOST_WARNINGS, MOST_FIXES, MOST_NOTES = 3, 2, 3
END_LENGTH = 20_000  # The number of characters that are read at each end of a long prompt.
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
def _symptom_terms(symptom: str) -> list[frozenset[str]]:
    """Return the words of each error message, without those that vary: numbers and placeholders like X or <name>."""
    messages = [symptom, *(each for each in re.findall("`([^`]+)`", symptom) if " " in each)]
    found = []
    for message in messages:
        words = terms(re.sub(r"<\w+>", " ", message))
        found.append(frozenset(each for each in words if len(each) > 1 and not each.isdigit()))
    return [each for each in found if len(each) > 2 or sum(map(len, each)) > 9]


@lru_cache(20_000)
def _symptoms(text: str) -> list[str]:
    """Return each symptom's first and last lines that aren't stack frames. The rest looks like any other trace."""
    found: list[str] = []
    for block in _SYMPTOM.findall(text):
        lines = [line for line in block.splitlines() if line.strip() and not _FRAME.match(line)]
        found += {*lines[:1], *lines[-1:]}
    return found


def known_fixes(notes: list[Note], text: str) -> list[Note]:
    """Return the error notes whose symptom occurs in the text, within two adjacent lines."""
    lines = [set(terms(line)) for line in _keep_ends(text).splitlines()]
    all_terms, found = set().union(*lines), []
    for note in (each for each in notes if each.type == "error"):
        shares = [
            len(wanted & (one | other)) / len(wanted)
            for symptom in (note.title, *_symptoms(note.text))
            for wanted in _symptom_terms(symptom)
            if len(wanted & all_terms) >= SYMPTOM_FOUND * len(wanted)
            for one, other in pairwise([*lines, set()])
        ]
        if max(shares, default=0) >= SYMPTOM_FOUND:
            found.append((max(shares), note))
    return [note for _, note in sorted(found, key=lambda each: -each[0])[:MOST_FIXES]]


def _keep_ends(text: str) -> str:
    return text if len(text) <= 2 * END_LENGTH else f"{text[:END_LENGTH]}\n{text[-END_LENGTH:]}"


def _conflict_threshold(prompt: str, count: int) -> float:
    shifted = BASE_THRESHOLD - WORDING_WEIGHT * intent.proposal_score(prompt)
    clamped = min(max(shifted, LOWEST_THRESHOLD), HIGHEST_THRESHOLD)
    return clamped + RISE_PER_DOUBLING * math.log2(max(1, count / USUAL_COUNT))


def advise(
    matcher: Matcher, prompt: str, already_shown: Collection[str] = (), warned_of: Collection[str] = ()
) -> Advice:
    """Return the advice for a prompt. Of what the agent has been told, only a fix or a close warning is repeated."""
    prompt = _keep_ends(prompt)
    if is_small_talk(prompt):
        return Advice([], [], [])
    fixes = known_fixes(matcher.notes, prompt)
    threshold = _conflict_threshold(prompt, sum(1 for each in matcher.notes if each.type in WARNING_TYPES))
    near = [
        each
        for each in islice(matcher.search(prompt, min(threshold, RELEVANT)), 50)
        if each.note.type in (*KNOWLEDGE_TYPES, "preference") and each.note not in fixes
    ]
    conflicting = [each for each in near if each.note.type in WARNING_TYPES and each.relevance >= threshold]
    closest = [
        each
        for each in conflicting[:MOST_WARNINGS]
        if each.relevance >= FURTHER_CONFLICT * conflicting[0].relevance
    ]
    warnings = [
        each.note
        for each in closest
        if each.relevance >= threshold + WARNING_MARGIN
        and (each.relevance >= RELEVANT or each.note.id not in already_shown or each.note.id not in warned_of)
    ]
    relevant = [
        each.note
        for each in near
        if (each.relevance >= RELEVANT or each in closest) and each.note not in warnings
    ]
    return Advice(warnings, fixes, [each for each in relevant[:MOST_NOTES] if each.id not in already_shown])


def advise_outside_hook(notebook: Notebook, text: str) -> Advice:
    """Return the advice for a text outside a hook, where there is time to embed new notes first."""
    return advise(notebook.matcher(SEARCH_EMBED_SECONDS), notebook.context.gate()(text).text)
