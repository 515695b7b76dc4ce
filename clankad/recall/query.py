"""Parses a query into its topic, the speaker whose words it asks for, and a period of time."""

import re
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from clankad.recall.catalog import Mask, Rows
from clankad.text.dates import MONTHS, RELATIVE
from clankad.text.periods import Period, period_in
from clankad.text.words import STOP_WORDS, is_question, is_small_talk, terms, words

MAX_CHARACTERS, MAX_TERMS, FEW_WORDS = 4000, 48, 6
SAMPLED_ROWS = 20_000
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
SPEECH_TERMS = frozenset(terms("say said tell told talk mention discuss happen chat"))


@dataclass(frozen=True)
class Query:
    text: str  # To embed.
    terms: list[str]
    period: Period | None
    speaker_rows: Mask | None  # The rows spoken by the one person that it asks about.
    is_time_only: bool  # It asks only about a time. Its terms are then the date's, unless that is relative.

    @property
    def asks_when(self) -> bool:
        return _WHEN.search(self.text) is not None


def _named_speakers(text: str, rows: Rows, allowed: Mask) -> dict[str, Mask]:
    """Returns the speakers that the text names, each with a mask of their rows."""
    padded = f" {' '.join(words(_ADDRESS.sub(' ', text)))} "
    found: dict[str, Mask] = {}
    for speaker, code in rows.speakers.items():
        name_words = words(speaker)
        for name in (" ".join(name_words), *name_words[:1]):
            if name and name not in STOP_WORDS | {"owner", "user"} and f" {name} " in padded:
                if (their_rows := allowed & (rows["speaker"] == code)).any():
                    found[name] = their_rows | found.get(name, False)
                break
    return found


def _is_in_most_conversations(rows: Rows, allowed: Mask, their_rows: Mask) -> bool:
    """Whether half the rows are in conversations where this speaker is present. Of very many, it takes a sample."""
    sample = slice(None, None, len(rows) // SAMPLED_ROWS + 1)
    theirs, sampled = rows["conversation"].compress(their_rows), rows["conversation"][sample][allowed[sample]]
    return bool(2 * np.count_nonzero(np.isin(sampled, theirs, kind="table")) >= len(sampled))


def _by_pronoun(text: str, rows: Rows) -> Mask | None:
    text_words = set(words(_POLITE.sub("", text)))
    mine = bool(text_words & {"i", "my", "me", "mine"})
    yours = bool(text_words & {"you", "your", "yours"})
    return None if mine == yours else rows["by_user"] == mine


def _first_person(name: re.Match[str]) -> str:
    return "my" if name[1] else "I"


def _is_a_date(phrase: str) -> bool:
    """Tell whether a time is named as another text would name it. "Last summer" has moved since that was written."""
    phrase_words = words(phrase)
    is_relative = RELATIVE.search(phrase) or not {"last", "this", "next"}.isdisjoint(phrase_words)
    return not is_relative and any(word in MONTHS or word[0].isdigit() for word in phrase_words)


def read_query(text: str, now: datetime, rows: Rows, allowed: Mask, *, time: bool, speaker: bool) -> Query:
    text = text[:MAX_CHARACTERS]
    period = period_in(text, now) if time else None
    topic = text.replace(period.phrase, " ") if period else text
    voice = None
    if speaker:
        named = _named_speakers(text, rows, allowed)
        if not named:
            voice = _by_pronoun(text, rows)
        elif len(named) == 1:
            [voice] = named.values()
        for name, their_rows in named.items():
            # People don't say their own name, so in their conversations it finds only the other's greetings.
            pattern = re.compile(rf"\b{re.escape(name)}(['’]s)?\b", re.IGNORECASE)
            if _is_in_most_conversations(rows, allowed, their_rows) and terms(pattern.sub("", topic)):
                text, topic = pattern.sub(_first_person, text), pattern.sub(_first_person, topic)
    only_a_time = period is not None and SPEECH_TERMS.issuperset(terms(topic))
    if period and only_a_time:
        topic = period.phrase if _is_a_date(period.phrase) else ""
    return Query(text, list(dict.fromkeys(terms(topic)))[:MAX_TERMS], period, voice, only_a_time)


def is_short_and_vague(message: str) -> bool:
    """Whether a message is only a few words, which ask nothing in particular and name nobody close."""
    text_words = words(message[:200])
    return len(text_words) <= FEW_WORDS and _PERSONAL.isdisjoint(text_words)


def is_only_small_talk(message: str, name: str) -> bool:
    """Whether a message is small talk, ignoring the companion's name. A question like "How is my back?" is not."""
    bare = re.sub(rf"(?i)\b{re.escape(name)}\b", " ", message[:MAX_CHARACTERS])
    if is_question(bare) and not _ABOUT_US.isdisjoint(words(bare)) and terms(bare):
        return False
    return is_small_talk(_PLEASANTRY.sub(" ", bare))
