"""How the memories would stand if some turns had never been learnt from."""

from sqlalchemy import ColumnElement, Connection, func, select

from clankad.memory import remaining_quotes, snapshots
from clankad.memory.snapshots import Snapshot
from clankad.vault.schema import among, evidence, memories, turns


def _on_what_is_left(db: Connection, was: Snapshot, gone: set[int]) -> Snapshot:
    kept = [each for each in was["evidence"] if each["turn"] not in gone]
    will = remaining_quotes.with_only(db, was, kept)
    if will is None or was["kind"] == "episode":
        return snapshots.undone(was)
    settled = any(each["role"] == "ending" and each["turn"] in gone for each in was["evidence"])
    return snapshots.current_again(will) if settled and was["status"] == "resolved" else will


def _enders(db: Connection) -> dict[int, int]:
    """For each memory that another has ended, that other."""
    later = memories.alias()
    replaces = later.c.supersedes_id == memories.c.id, later.c.status != "undone"
    successor = select(func.max(later.c.id)).where(*replaces).scalar_subquery()
    ended = select(memories.c.id, func.coalesce(memories.c.ended_by, successor)).where(
        (memories.c.status == "superseded") | ((memories.c.status == "withdrawn") & (memories.c.ended_by > 0))
    )
    return dict(db.execute(ended).all())


def without(db: Connection, which: ColumnElement[bool]) -> dict[int, Snapshot]:
    """By id, each memory that would change. `which` selects the turns."""
    cited = db.execute(select(evidence.c.memory_id, evidence.c.turn_id).join(turns).where(which)).all()
    gone = {turn for _, turn in cited}
    now = [
        each
        for memory in sorted({memory for memory, _ in cited})
        if snapshots.existing(each := snapshots.of(db, memory))
    ]
    wanted = {was["id"]: _on_what_is_left(db, was, gone) for was in now}
    undone = {memory for memory, will in wanted.items() if not snapshots.existing(will)}
    enders = _enders(db) if undone else {}
    for memory in enders.keys() - undone:
        # It holds again, unless what ended it had been ended in turn by something that stays.
        chain = [enders[memory]]
        while chain[-1] in undone and chain[-1] in enders and len(chain) <= len(undone):
            chain.append(enders[chain[-1]])
        if undone.issuperset(chain):
            wanted[memory] = snapshots.current_again(wanted.get(memory) or snapshots.of(db, memory))
    return wanted


def without_batches(db: Connection, batch_ids: list[int]) -> dict[int, Snapshot]:
    return without(db, among(turns.c.batch_id, batch_ids))
