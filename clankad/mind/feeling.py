"""What code allows of the levels and the moods that a model proposes."""

import re
from datetime import timedelta

from sqlalchemy import Connection

from clankad.memory import memories as stored
from clankad.memory import mood
from clankad.memory.memories import BELIEF_KINDS, LEVELS, Level, Memory
from clankad.memory.mood import FEELINGS
from clankad.memory.writer import Draft, Writer
from clankad.mind import change, reading
from clankad.text.tokens import clip
from clankad.text.words import one_line, sentences, words
from clankad.vault.schema import memories

WORDS = ", ".join(FEELINGS)
STRONG = 0.8
SEARED_APART = timedelta(days=7)
WHY_TOKENS = 40


def named(word: str) -> str:
    """Any other word moves nothing."""
    return word.strip().lower() if word.strip().lower() in FEELINGS else "neutral"


def valence_of(word: str) -> float | None:
    return FEELINGS[named(word)][0] or None


def level_named(word: str) -> Level:
    return next((level for level in LEVELS if level == word.strip().lower()), "normal")


def can_be_seared(memory: Draft | Memory) -> bool:
    """A seared memory can never be superseded, so it must not be something that changes, like an address."""
    return memory.kind in BELIEF_KINDS and not change.may_change(memory.evidence[0].quote)


def allowed_level(db: Connection, draft: Draft) -> Level:
    """Seared is for good, so it takes a strong feeling, and is rare however often a model asks."""
    if draft.level != "seared":
        return draft.level
    if not (can_be_seared(draft) and abs(draft.feeling or 0) >= STRONG and draft.said):
        return "vivid"
    lately = memories.c.valid_from > draft.said - SEARED_APART
    return (
        "vivid"
        if stored.where(db, memories.c.level == "seared", stored.exists, lately, limit=1)
        else "seared"
    )


def reason(why: str, said: str) -> str:
    """The reason rides in later prompts, so one that strays from what was said gives way to the words themselves."""
    why = one_line(why)
    about, told = set(reading.topic(why)), set(reading.topic(said))
    faithful = 2 * len(about & told) >= len(about) > 0 and reading.stance(why)[0] == reading.stance(said)[0]
    if (
        faithful
        and reading.particulars(why) | reading.openers(why) <= set(words(said))
        and not re.search(r"\b(?:I|[Mm]y)\b", why)
    ):
        return clip(why, WHY_TOKENS)
    closest = max(sentences(said) or [""], key=lambda each: len(about.intersection(reading.topic(each))))
    return f'The user said: "{clip(one_line(closest), WHY_TOKENS)}"'


def move(writer: Writer, word: str, why: str) -> None:
    if (feeling := named(word)) != "neutral":
        writer.set_mood(mood.current(writer.db).towards(feeling, why))


def settle(writer: Writer) -> mood.Mood:
    now = mood.current(writer.db)
    if now.settled() != now:
        writer.set_mood(now.settled())
    return now.settled()
