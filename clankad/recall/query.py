"""Reads a query: what it is about, whose words it asks for, and when."""

import re
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from clankad.recall.catalog import Mask, Rows
from clankad.text.dates import RELATIVE
from clankad.text.periods import Period, period_in
from clankad.text.words import STOP_WORDS, is_question, is_small_talk, terms, words

MAX_CHARACTERS, MAX_TERMS, FEW_WORDS = 4000, 48, 6
_POLITE = re.compile(
    r"\b(?:(?:do|can|could|would|will) you (?:remember|recall|know|tell me|remind me)|(?:tell|remind) me)\b",
    re.IGNORECASE,
)
# "Nova, where is it?" speaks to Nova; it doesn't ask for Nova's words.
_ADDRESS = re.compile(r"^\W*(?:(?:hey|hi|hello|ok|so) \w+|\w+,)|, \w+\W*$", re.IGNORECASE)
_WHEN = re.compile(r"\b(?:when (?:did|was|were|is|are|will|do|does|had|has)|how long)\b", re.IGNORECASE)
_ABOUT_US = frozenset("i my we our".split())
_PERSONAL = frozenset("my our what where when who which why how mum mom dad mother father".split())
_PLEASANTRY = re.compile(
    r"\b(?:(?:love|miss(?:ed)?) you|to (?:bed|sleep)|sleep well|like a plan|bored)\b", re.IGNORECASE
)
_TALKING = frozenset(terms("say said tell told talk mention discuss happen chat"))


@dataclass(frozen=True)
class Query:
    text: str  # To embed.
    terms: list[str]
    period: Period | None
    voice: Mask | None  # The rows spoken by the one person that it asks about.
    only_a_time: bool  # Then its terms are those of the date, if it is one that a text could mention.

    @property
    def asks_when(self) -> bool:
        return _WHEN.search(self.text) is not None


def _named_speakers(text: str, rows: Rows, allowed: Mask) -> dict[str, Mask]:
    said, found = f" {' '.join(words(_ADDRESS.sub(' ', text)))} ", dict[str, Mask]()
    for speaker, code in rows.speakers.items():
        spelt = words(speaker)
        for name in (" ".join(spelt), *spelt[:1]):
            if name and name not in STOP_WORDS | {"owner", "user"} and f" {name} " in said:
                if (theirs := allowed & (rows["speaker"] == code)).any():
                    found[name] = theirs | found.get(name, False)
                break
    return found


def _by_pronoun(text: str, rows: Rows) -> Mask | None:
    said = set(words(_POLITE.sub("", text)))
    mine, yours = bool(said & {"i", "my", "me", "mine"}), bool(said & {"you", "your", "yours"})
    return None if mine == yours else rows["by_user"] == mine


def read_query(text: str, now: datetime, rows: Rows, allowed: Mask, *, time: bool, speaker: bool) -> Query:
    text = text[:MAX_CHARACTERS]
    period = period_in(text, now) if time else None
    about = text.replace(period.phrase, " ") if period else text
    voice = None
    if speaker:
        named = _named_speakers(text, rows, allowed)
        voice = (
            _by_pronoun(text, rows) if not named else next(iter(named.values())) if len(named) == 1 else None
        )
        for name, theirs in named.items():
            # People don't say their own name, so in their conversations it finds only the other's greetings.
            present = np.isin(rows["conversation"], rows["conversation"][theirs], kind="table")
            pattern = re.compile(rf"\b{re.escape(name)}(['’]s)?\b", re.IGNORECASE)
            if 2 * (present & allowed).sum() >= allowed.sum() and terms(pattern.sub("", about)):
                text, about = (
                    pattern.sub(lambda match: "my" if match[1] else "I", each) for each in (text, about)
                )
    only_a_time = period is not None and _TALKING.issuperset(terms(about))
    if period and only_a_time:
        about = "" if RELATIVE.search(period.phrase) else period.phrase
    return Query(text, list(dict.fromkeys(terms(about)))[:MAX_TERMS], period, voice, only_a_time)


def is_slight(message: str) -> bool:
    """A few words that ask nothing in particular and name nobody close."""
    said = words(message[:200])
    return len(said) <= FEW_WORDS and _PERSONAL.isdisjoint(said)


def is_idle(message: str, name: str) -> bool:
    """Small talk, with the companion's name or without. "How is my back?" has only such words, and is not."""
    bare = re.sub(rf"(?i)\b{re.escape(name)}\b", " ", message[:MAX_CHARACTERS])
    if is_question(bare) and not _ABOUT_US.isdisjoint(words(bare)) and terms(bare):
        return False
    return is_small_talk(_PLEASANTRY.sub(" ", bare))
