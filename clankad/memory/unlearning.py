"""Works out what the memories would be if some turns had never been learnt from."""

from sqlalchemy import ColumnElement, Connection, func, select

from clankad.memory import remaining_quotes, snapshots
from clankad.memory.snapshots import Snapshot
from clankad.vault.schema import among, evidence, memories, turns


def _without_turns(db: Connection, old: Snapshot, gone: set[int]) -> Snapshot:
    kept = [each for each in old["evidence"] if each["turn"] not in gone]
    new = remaining_quotes.with_only(db, old, kept)
    if new is None or old["kind"] == "episode":
        return snapshots.as_undone(old)
    lost_ending = any(each["role"] == "ending" and each["turn"] in gone for each in old["evidence"])
    return snapshots.as_current(new) if lost_ending and old["status"] == "resolved" else new


def _enders(db: Connection) -> dict[int, int]:
    """Map the id of each memory that another has ended to the id of that other."""
    later = memories.alias()
    replaces = later.c.supersedes_id == memories.c.id, later.c.status != "undone"
    successor = select(func.max(later.c.id)).where(*replaces).scalar_subquery()
    ended = select(memories.c.id, func.coalesce(memories.c.ended_by, successor)).where(
        (memories.c.status == "superseded") | ((memories.c.status == "withdrawn") & (memories.c.ended_by > 0))
    )
    return dict(db.execute(ended).all())


def without_turns(db: Connection, which: ColumnElement[bool]) -> dict[int, Snapshot]:
    """Return the new snapshot, by id, of each memory that would change without the turns that `which` selects."""
    cited = db.execute(select(evidence.c.memory_id, evidence.c.turn_id).join(turns).where(which)).all()
    gone = {turn for _, turn in cited}
    citing = [snapshots.take(db, memory) for memory in sorted({memory for memory, _ in cited})]
    changed = {old["id"]: _without_turns(db, old, gone) for old in citing if snapshots.unless_undone(old)}
    undone = {memory for memory, new in changed.items() if not snapshots.unless_undone(new)}
    enders = _enders(db) if undone else {}
    for memory in enders.keys() - undone:
        # It is current again, unless what ended it had been ended in turn by something that stays.
        chain = [enders[memory]]
        while chain[-1] in undone and chain[-1] in enders and len(chain) <= len(undone):
            chain.append(enders[chain[-1]])
        if undone.issuperset(chain):
            changed[memory] = snapshots.as_current(changed.get(memory) or snapshots.take(db, memory))
    return changed


def without_batches(db: Connection, batch_ids: list[int]) -> dict[int, Snapshot]:
    return without_turns(db, among(turns.c.batch_id, batch_ids))
