"""Fits a new memory among the old: a repeat is merged, a change supersedes, anything else is added."""

import re
from dataclasses import replace
from datetime import UTC, datetime
from itertools import permutations

from sqlalchemy import Connection, select

from clankad.memory import keywords, memories
from clankad.memory.memories import Evidence, Memory
from clankad.memory.writer import Draft, Writer
from clankad.mind import change, reading
from clankad.mind.grounding import Nearness
from clankad.text.words import words
from clankad.vault.schema import among, turns

NEIGHBOURS = 20
UNSHOWN = "Nothing said shows that the old memory has ended."
SAME_IF_MODEL_AGREES, SAME_REGARDLESS = 0.6, 0.85
_DESCRIBED = re.compile(r"\b(?:an?|the|my|our) (\w+) (\w+)\W*$")
_OPPOSITES = [
    set(pair.split("/")) for pair in "on/off to/from in/out up/down for/against before/after".split()
]


def _same_subject(old: Memory, new: Draft | Memory) -> bool:
    # "Priya" may be "my sister", but neither is the user.
    both = {old.subject, new.subject}
    return len(both) == 1 or ("other" in both and not both & {"user", "companion"})


def _told_apart(before: str, now: str, old: list[str], new: list[str]) -> bool:
    """A red kettle is not a blue one: each has a word of its own, with the same verb or ahead of the same thing."""
    if old[0] == new[0] and set(old) - set(new) and set(new) - set(old):
        return True
    described = [{(thing, how) for how, thing in _DESCRIBED.findall(text.lower())} for text in (before, now)]
    return any(one[0] == other[0] and one != other for one in described[0] for other in described[1])


def are_twins(old: Memory, new: Draft | Memory, proposed: bool, near: Nearness) -> bool:
    before, now = reading.unframed(old.text), reading.unframed(new.text)
    if old.subject != new.subject or reading.stance(before) != reading.stance(now):
        return False
    said = new.said if isinstance(new, Draft) else new.valid_from
    # Undated words may be of any age, so they bring nothing back.
    if old.status != "current" and not (old.valid_until and (said is None or said < old.valid_until)):
        return False  # Said again after it ended: true once more.
    if old.due_at and new.due_at and old.due_at != new.due_at:
        return False  # This Friday's exam is not last Friday's.
    if not reading.particulars(now) <= set(words(before)):
        return False
    if reading.restates(now, before):
        return True
    gone, added = set(words(before)) - set(words(now)), set(words(now)) - set(words(before))
    if any(pair & gone and pair & added for pair in _OPPOSITES):
        return False
    if change.tells_of_change(before) != change.tells_of_change(now):
        return False
    old_topic, new_topic = reading.topic(reading.unpinned(before)), reading.topic(reading.unpinned(now))
    if not (old_topic and new_topic) or len(new_topic) > len(old_topic) + 2:  # The longer one has news in it.
        return False
    if _told_apart(before, now, old_topic, new_topic):
        return False
    nearness = near(before, now)
    if not proposed:
        # Alone, code merges only the old words in the old order: "Tom likes Ann" is not "Ann likes Tom".
        rest = iter(old_topic)
        return all(term in rest for term in new_topic) and (nearness or 0) >= SAME_REGARDLESS
    # The last word is usually the point: "I like cats" is not "I like dogs", however near they are.
    same_point = any(
        reading.alike(a[-1], term) for a, b in permutations((old_topic, new_topic)) for term in b
    )
    return same_point and (nearness is None or nearness >= SAME_IF_MODEL_AGREES)


def _changes(old: Memory, new: Draft | Memory) -> bool:
    if old.is_open and old.due_at and new.due_at and old.due_at != new.due_at:  # Put off to another day.
        return change.is_about(old, new.evidence[0].quote) and not change.adds(new.evidence[0].quote)
    return _same_subject(old, new) and change.ends(old.evidence[0].quote, new.evidence[0].quote)


def _last_said(db: Connection, memory: Draft | Memory) -> tuple[float, int]:
    """A time and a turn. An import comes late but may be old, and an undated one is older than all else."""
    cited = select(turns.c.at, turns.c.id).where(among(turns.c.id, (each.turn for each in memory.evidence)))
    return max((at.timestamp() if at else 0, turn) for at, turn in db.execute(cited))


def yields_to(writer: Writer, old: Memory, other: Memory) -> bool:
    """Ends a memory that has only now been learnt, if the other was said later and shows a change."""
    mine, (last, turn) = _last_said(writer.db, old), _last_said(writer.db, other)
    began_before = bool(other.valid_from and other.valid_from.timestamp() < mine[0])
    if mine > (last, turn) or not (_changes(old, other) or (began_before and _changes(other, old))):
        return False
    return writer.end(
        old,
        "superseded",
        datetime.fromtimestamp(last, UTC) if began_before else other.valid_from,
        by=other.id,
    )


def twin_of(
    db: Connection, draft: Draft, near: Nearness, same_as: int | None, replaces: int | None
) -> int | None:
    """The memory that it repeats. This may wait for the embedder, so it is asked before the write."""
    ids = keywords.MEMORIES.best(db, reading.topic(reading.unframed(draft.text)), NEIGHBOURS)
    for old in memories.by_id(db, {*ids, *filter(None, (same_as, replaces))}).values():
        # What the model calls a change is merged only if it is the very same words.
        comparable = old.id != replaces or reading.restates(
            reading.unframed(draft.text), reading.unframed(old.text)
        )
        if (
            old.kind != "episode"
            and old.status != "undone"
            and comparable
            and are_twins(old, draft, old.id == same_as, near)
        ):
            return old.id
    return None


def keep(writer: Writer, draft: Draft, twin: int | None = None, replaces: int | None = None) -> Memory:
    twin = twin or twin_of(writer.db, draft, lambda *_: None, None, replaces)  # One written just now.
    known = memories.by_id(writer.db, filter(None, (twin, replaces)))
    if old := known.get(twin or 0):
        # The companion repeating itself is no new evidence.
        return (
            old
            if draft.subject == "companion" or (old.level == "seared" and writer.by.actor != "owner")
            else writer.merge(old, draft)
        )
    ended = known.get(replaces or 0)
    if ended is None or ended.status != "current":
        return writer.add(draft)
    if _last_said(writer.db, draft) < _last_said(writer.db, ended):
        # Older words, reflected on late: it is the new memory that is history.
        added = writer.add(draft)
        yields_to(writer, added, ended)
        return memories.require(writer.db, added.id)
    if _changes(ended, draft):
        # What ends a lasting fact that can't itself be changed must be as much in view.
        return writer.add(
            replace(draft, lasting=draft.lasting or (ended.lasting and ended.level == "seared")),
            supersedes=ended,
        )
    writer.refuse({"replaces": ended.id, "text": draft.text}, UNSHOWN)
    return writer.add(draft)


def _in_order(one: Memory, other: Memory) -> list[Memory]:
    """By when they were said, not by when they were learnt."""
    return sorted(
        (one, other), key=lambda each: (each.valid_from.timestamp() if each.valid_from else 0, each.id)
    )


def unite(writer: Writer, one: Memory, other: Memory) -> int:
    """Two memories of one thing. The earlier takes the sources of both, unless the later may not be changed."""
    kept, absorbed = sorted(
        _in_order(one, other), key=lambda each: (each.level != "seared", each.author != "owner")
    )
    if not writer.end(absorbed, "merged", None):
        return one.id
    writer.merge(kept, absorbed)
    return kept.id


def settle(writer: Writer, one: Memory, other: Memory) -> None:
    """Two that the model says conflict. What was said last stands, if its words show a change."""
    older, newer = _in_order(one, other)
    # Said again after the other, the older one is not over.
    said_since = _last_said(writer.db, older) > _last_said(writer.db, newer)
    if _changes(older, newer) and not (said_since and older.mentions > 1):
        writer.end(older, "superseded", newer.valid_from, by=newer.id)
    else:
        writer.refuse({"replaces": older.id, "text": newer.text}, UNSHOWN)


def withdraw(writer: Writer, words_taken_back: Evidence) -> list[Memory]:
    """What came only from those words goes, and what they had ended is true again. Returns what went."""
    gone = []
    for memory in memories.citing(writer.db, words_taken_back.turn):
        if memory.status == "resolved" and memory.evidence[-1] == words_taken_back:
            writer.restore(memory)
        elif memory.status == "current" and memory.mentions == 1 and memory.evidence[0] == words_taken_back:
            writer.end(memory, "withdrawn", None)
            gone.append(memory)
    for ended in memories.by_id(writer.db, filter(None, (memory.supersedes for memory in gone))).values():
        if ended.status in ("superseded", "current"):  # Not one that has been retired since.
            writer.restore(ended)
    return gone
