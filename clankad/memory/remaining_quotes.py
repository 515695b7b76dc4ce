"""What is left of a memory when some of its quotes are erased, taken back or corrected."""

from typing import Any

from sqlalchemy import Connection, select

from clankad.clock import in_offset
from clankad.memory import memories, snapshots
from clankad.memory.memories import TELLING_ROLES, WORDING_ROLES, Memory
from clankad.memory.snapshots import Snapshot
from clankad.memory.transcript import OWNER
from clankad.text.dates import dates_in
from clankad.text.words import one_line, terms, topic
from clankad.vault.schema import turns

Quote = dict[str, Any]


def _reworded_from_a_repeat(db: Connection, memory: Snapshot) -> Snapshot | None:
    """In the words of the repeat that is most like it, and from that day. A bare "yes" can't stand for it."""

    def shared(quote: Quote) -> int:
        return len(set(terms(quote["quote"])).intersection(terms(memory["text"])))

    again = max((each for each in memory["evidence"] if each["role"] == "repeat"), key=shared, default=None)
    if again is None or not shared(again):
        return None
    turn = db.execute(select(turns).where(turns.c.id == again["turn"])).one()
    said = turn.at and in_offset(turn.at, turn.utc_offset)
    others = [each for each in memory["evidence"] if each is not again and each["role"] not in WORDING_ROLES]
    return memory | {
        "text": one_line(again["quote"]),
        "form": "quote",
        "dates": dates_in(again["quote"], said),
        "first_text": None,
        "author": "owner" if turn.speaker == OWNER else "companion",
        "edited": False,
        "evidence": [again | {"role": "statement"}, *others],
        "conversation_id": turn.conversation_id,
        **snapshots.said_at(said),
    }


def with_only(db: Connection, memory: Snapshot, kept: list[Quote]) -> Snapshot | None:
    """The memory resting on these quotes alone, or None if it can't.

    A note may retell its statement and its context in any words, so its wording goes with any one of them.
    """
    lost = [each for each in memory["evidence"] if each not in kept]
    untold = {each["turn"] for each in lost if each["role"] in TELLING_ROLES}
    left = memory | {"evidence": kept, "mentions": max(1, memory["mentions"] - len(untold))}
    if any(each["role"] in WORDING_ROLES for each in lost):
        return _reworded_from_a_repeat(db, left)
    return left


def corrected(memory: Snapshot) -> list[Quote]:
    """Its quotes, once the owner has said that what they tell is wrong. Its context may well be true."""
    return [
        each | {"role": "corrected"} if each["role"] in TELLING_ROLES else each for each in memory["evidence"]
    ]


def retelling(db: Connection, was: Snapshot, now: str = "") -> list[Memory]:
    """The other notes from a memory's words that tell what it has just lost: all of it, or what `now` leaves out."""
    lost = set(topic(was["text"])).difference(topic(now))
    told = {(each["turn"], each["quote"]) for each in was["evidence"] if each["role"] in TELLING_ROLES}
    if not lost or was["kind"] == "episode":
        return []
    found = {each.id: each for turn, _ in told for each in memories.citing(db, turn)}
    return [
        other
        for other in found.values()
        if other.id != was["id"]
        and (other.status, other.author) == ("current", "companion")
        and other.kind != "episode"
        and lost.issubset(topic(other.text))
        and any((each.turn, each.quote) in told for each in other.evidence)
    ]
