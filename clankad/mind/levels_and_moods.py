"""Validates and applies the memory levels and the moods that a model proposes."""

from datetime import timedelta

from sqlalchemy import Connection

from clankad.memory import memory_queries, mood
from clankad.memory.memories import BELIEF_KINDS, LEVELS, Level, Memory
from clankad.memory.mood import FEELINGS
from clankad.memory.writer import Draft, Writer
from clankad.text.tokens import pieces

FEELING_LIST = ", ".join(FEELINGS)
STRONG = 0.8
SEARED_APART = timedelta(days=7)
WHY_TOKENS = 40


def feeling_named(word: str) -> str:
    """Return the feeling that the word names. Any other word is "neutral", which changes nothing."""
    return word.strip().lower() if word.strip().lower() in FEELINGS else "neutral"


def valence_of(word: str) -> float | None:
    return FEELINGS[feeling_named(word)][0] or None


def level_named(word: str) -> Level:
    return next((level for level in LEVELS if level == word.strip().lower()), "normal")


def can_be_seared(memory: Draft | Memory) -> bool:
    """Tell whether its kind allows searing. A seared memory never ends, so a plan or a promise can't be one."""
    return memory.kind in BELIEF_KINDS


def allowed_level(db: Connection, draft: Draft) -> Level:
    """Return the level that a draft may have. Seared is permanent, so it needs a strong feeling and is rationed."""
    if draft.level != "seared":
        return draft.level
    if not (can_be_seared(draft) and abs(draft.feeling or 0) >= STRONG and draft.said_at):
        return "vivid"
    return "vivid" if memory_queries.any_seared_since(db, draft.said_at - SEARED_APART) else "seared"


def move_mood(writer: Writer, word: str, why: str) -> None:
    """Move the mood towards a feeling. `why` is a quote, so it can't be made up and a correction reaches it."""
    if (feeling := feeling_named(word)) != "neutral":
        writer.set_mood(mood.current(writer.db).towards(feeling, pieces(why, WHY_TOKENS)[0].strip()))


def settle_mood(writer: Writer) -> mood.Mood:
    now = mood.current(writer.db)
    if now.after_sleep() != now:
        writer.set_mood(now.after_sleep())
    return now.after_sleep()
