"""Works out what is left of a memory when some of its quotes are erased, taken back or corrected."""

from typing import Any

from sqlalchemy import Connection, select

from clankad.clock import at_utc_offset
from clankad.memory import entities, memories, snapshots
from clankad.memory.memories import STATING_ROLES, WORDING_ROLES, Memory
from clankad.memory.snapshots import Snapshot
from clankad.memory.transcript import OWNER
from clankad.text.dates import dates_in
from clankad.text.day_spans import DaySpan
from clankad.text.periods import find_period
from clankad.text.words import one_line, terms, topic_terms
from clankad.vault.schema import turns

Quote = dict[str, Any]


def _reworded_from_a_repeat(db: Connection, memory: Snapshot) -> Snapshot | None:
    """Return the memory in the words and with the date of its most similar repeat. A bare "yes" is not enough."""

    def shared_terms(quote: Quote) -> int:
        return len(set(terms(quote["quote"])).intersection(terms(memory["text"])))

    repeats = [each for each in memory["evidence"] if each["role"] == "repeat"]
    repeat = max(repeats, key=shared_terms, default=None)
    if repeat is None or not shared_terms(repeat):
        return None
    turn = db.execute(select(turns).where(turns.c.id == repeat["turn"])).one()
    said_at = at_utc_offset(turn.at, turn.utc_offset) if turn.at else None
    others = [each for each in memory["evidence"] if each is not repeat and each["role"] not in WORDING_ROLES]
    named = entities.from_stored(memory["entities"])
    still_named = entities.without_words(named, lambda words: not entities.occurs_in(words, repeat["quote"]))
    counts_from = None if memory["story_kind"] else said_at  # A story has no dates.
    period = find_period(repeat["quote"], counts_from, ahead=bool(memory["due_at"])) if counts_from else None
    return memory | {
        "entities": entities.to_stored(still_named),
        "yearly": memory["yearly"] and bool(period),
        **snapshots.happened_fields(DaySpan.of_period(period) if period else None),
        "text": one_line(repeat["quote"]),
        "form": "quote",
        "dates": dates_in(repeat["quote"], counts_from),
        "first_text": None,
        "author": "owner" if turn.speaker == OWNER else "companion",
        "edited": False,
        "evidence": [repeat | {"role": "statement"}, *others],
        "conversation_id": turn.conversation_id,
        **snapshots.time_fields(said_at),
    }


def with_only(
    db: Connection, memory: Snapshot, kept: list[Quote], *, must_reword: bool = False
) -> Snapshot | None:
    """Return the memory with only the `kept` quotes, or None if they can't support it.

    A note may retell its statement and its context in any words, so losing any one of them loses its wording.
    With `must_reword`, the wording is lost even if every quote is kept.
    """
    lost = [each for each in memory["evidence"] if each not in kept]
    lost_mentions = {each["turn"] for each in lost if each["role"] in STATING_ROLES}
    left = memory | {"evidence": kept, "mentions": max(1, memory["mentions"] - len(lost_mentions))}
    if must_reword or any(each["role"] in WORDING_ROLES for each in lost):
        return _reworded_from_a_repeat(db, left)
    return left


def marked_corrected(memory: Snapshot) -> list[Quote]:
    """Return a memory's quotes with its statements and repeats marked as wrong. Its context may well be true."""
    return [
        each | {"role": "corrected"} if each["role"] in STATING_ROLES else each for each in memory["evidence"]
    ]


def notes_repeating(db: Connection, memory: Snapshot, now: str = "") -> list[Memory]:
    """Return the other notes from the same quotes that say what a memory has lost: all of it, or what `now` omits."""
    lost = set(topic_terms(memory["text"])).difference(topic_terms(now))
    sources = {(each["turn"], each["quote"]) for each in memory["evidence"] if each["role"] in STATING_ROLES}
    if not lost or memory["kind"] == "episode":
        return []
    found = {each.id: each for turn, _ in sources for each in memories.citing(db, turn)}
    return [
        other
        for other in found.values()
        if other.id != memory["id"]
        and (other.status, other.author) == ("current", "companion")
        and other.kind != "episode"
        and lost.issubset(topic_terms(other.text))
        and any((each.turn, each.quote) in sources for each in other.evidence)
    ]
