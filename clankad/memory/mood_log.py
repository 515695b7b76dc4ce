"""Works out which logged moods were really felt, leaving out those that a repair set or took back."""

from datetime import datetime

from sqlalchemy import ColumnElement, Connection, and_, func, select

from clankad.memory import write_log
from clankad.memory.write_log import Write
from clankad.vault.schema import among, writes

_FELT = and_(writes.c.action == "mood", writes.c.part_of.is_(None))
FeltByEntry = dict[int, bool]  # By a mood's entry in the log, whether it counts.


def _last_kept(db: Connection, rollback: Write) -> int:
    """Return the id of the last entry that a rollback kept. The log has only the time that it rolled back to."""
    to = datetime.fromisoformat((rollback.after or {})["to"])
    later = select(func.min(writes.c.id)).where(writes.c.at > to, writes.c.id < rollback.id)
    # One reflection's entries share a time, so the mood that the rollback left tells on which side its mood fell.
    if tied := write_log.where(db, _FELT, writes.c.at == to, writes.c.id < rollback.id):
        by_then = (writes.c.id < rollback.id) | (writes.c.part_of == rollback.id)
        left = select(writes.c.after).where(writes.c.action == "mood", by_then).order_by(writes.c.id.desc())
        if db.scalar(left.limit(1)) != tied[-1].after:
            return tied[-1].id - 1
    return (db.scalar(later) or rollback.id) - 1


def _swiped(db: Connection) -> dict[int, FeltByEntry]:
    """Return, for each swipe, the moods of the exchange that it abandoned."""
    swipe = writes.alias()
    pairs = select(swipe.c.id, writes.c.id).where(
        swipe.c.action.in_(write_log.CHAT_CHANGES),
        writes.c.turn_id == swipe.c.after["turn"].as_integer(),
        writes.c.id < swipe.c.id,
        _FELT,
    )
    found: dict[int, FeltByEntry] = {}
    for swipe_id, mood_id in db.execute(pairs):
        found.setdefault(swipe_id, {})[mood_id] = False
    return found


def _rolled_back(db: Connection, rollback: Write, before: dict[int, FeltByEntry]) -> FeltByEntry:
    """Return what a rollback changes. It takes back earlier repairs too, and the oldest of those wins."""
    last = _last_kept(db, rollback)
    changes: FeltByEntry = {}
    for repair_id in reversed(before):
        if repair_id > last:
            changes |= before[repair_id]
    felt = select(writes.c.id).where(_FELT, writes.c.id > last, writes.c.id < rollback.id)
    return changes | dict.fromkeys(db.scalars(felt), False)


def _undone(db: Connection, undo: Write, before: dict[int, FeltByEntry]) -> FeltByEntry:
    """Return what an undo changes. It names a repair, a mood that a repair set, or a mood that was felt."""
    named = (undo.after or {})["write"]
    mood = db.execute(select(writes.c.part_of).where(writes.c.id == named, writes.c.action == "mood")).first()
    if mood is None:
        return before.get(named, {})
    return before.get(mood.part_of, {}) if mood.part_of else {named: False}


def felt_moods(db: Connection) -> ColumnElement[bool]:
    """Select the `writes` of the moods that count, found by replaying the rollbacks, undos and swipes in order."""
    swiped = _swiped(db)
    now: FeltByEntry = {}
    before: dict[int, FeltByEntry] = {}  # By repair: what it changed, as it was until then.
    for repair in write_log.where(db, writes.c.action.in_(("rollback", "undo")) | among(writes.c.id, swiped)):
        if repair.action == "rollback":
            changes = _rolled_back(db, repair, before)
        elif repair.action == "undo":
            changes = _undone(db, repair, before)
        else:
            changes = swiped[repair.id]
        flipped = [key for key, counts in changes.items() if counts != now.get(key, True)]
        before[repair.id] = {key: not changes[key] for key in flipped}
        now |= changes
    return _FELT & ~among(writes.c.id, (key for key, counts in now.items() if not counts))
