"""Fits a new memory among the old: a repeat is merged, a change supersedes, anything else is added."""

import re
from itertools import permutations

from sqlalchemy import Connection

from clankad.memory import keywords, memories
from clankad.memory.memories import Memory
from clankad.memory.writer import Draft, Writer
from clankad.mind import change, reading
from clankad.mind.grounding import Nearness
from clankad.text.words import words

NEIGHBOURS = 20
SAME_IF_MODEL_AGREES, SAME_REGARDLESS = 0.6, 0.85
_FRAME = re.compile(r'^(?:The user said|.{1,80} promised): "(.*)"$')
_OPPOSITES = [
    set(pair.split("/")) for pair in "on/off to/from in/out up/down for/against before/after".split()
]


def _content(text: str) -> str:
    return match[1] if (match := _FRAME.match(text)) else text


def _same_subject(old: Memory, new: Draft | Memory) -> bool:
    # "Priya" may be "my sister", but neither is the user.
    both = {old.subject, new.subject}
    return len(both) == 1 or ("other" in both and not both & {"user", "companion"})


def _repeats(old: Memory, new: Draft, proposed: bool, near: Nearness) -> bool:
    before, now = _content(old.text), _content(new.text)
    if old.subject != new.subject or reading.stance(before) != reading.stance(now):
        return False
    if old.status != "current" and not (new.said and old.valid_until and new.said < old.valid_until):
        return False  # Said again after it ended: true once more.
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
    return _same_subject(old, new) and change.ends(old.evidence[0].quote, new.evidence[0].quote)


def twin_of(
    db: Connection, draft: Draft, near: Nearness, same_as: int | None, replaces: int | None
) -> int | None:
    """The memory that it repeats. This may wait for the embedder, so it is asked before the write."""
    ids = keywords.MEMORIES.best(db, reading.topic(_content(draft.text)), NEIGHBOURS)
    for old in memories.by_id(db, {*ids, *filter(None, (same_as, replaces))}).values():
        # What the model calls a change is merged only if it is the very same words.
        comparable = old.id != replaces or reading.restates(_content(draft.text), _content(old.text))
        if old.kind != "episode" and comparable and _repeats(old, draft, old.id == same_as, near):
            return old.id
    return None


def keep(writer: Writer, draft: Draft, twin: int | None = None, replaces: int | None = None) -> Memory:
    twin = twin or twin_of(writer.db, draft, lambda *_: None, None, replaces)  # One written just now.
    known = memories.by_id(writer.db, filter(None, (twin, replaces)))
    if old := known.get(twin or 0):
        # The companion repeating itself is no new evidence.
        return old if draft.subject == "companion" else writer.merge(old, draft)
    ended = known.get(replaces or 0)
    if ended is None or ended.status != "current":
        return writer.add(draft)
    if draft.said and ended.valid_from and draft.said < ended.valid_from:
        # Older words, reflected on late: it is the new memory that is history.
        added = writer.add(draft)
        if _changes(added, ended):
            writer.supersede(added, ended.valid_from)
        return added
    if _changes(ended, draft):
        return writer.add(draft, supersedes=ended)
    writer.refuse(
        {"replaces": ended.id, "text": draft.text}, "Nothing said shows that the old memory has ended."
    )
    return writer.add(draft)
