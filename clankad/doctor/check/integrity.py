"""Whether a vault agrees with itself. Each check gives its faults, which never quote what was said."""

from collections import Counter
from collections.abc import Iterable, Iterator

from sqlalchemy import Connection, delete, func, insert, select, update

from clankad.memory import keywords, mood, snapshots, write_log
from clankad.memory.mood import Mood
from clankad.memory.snapshots import Snapshot
from clankad.memory.turn_features import features_of
from clankad.memory.write_log import Stamp
from clankad.text.words import terms
from clankad.vault.schema import (
    among,
    evidence,
    memories,
    memory_vectors,
    moods,
    state,
    turn_vectors,
    turns,
    writes,
)

_SHAPE = tuple(features_of("").columns)
LONGEST_TERM = 8000  # Characters. FTS5 cuts a longer one short.


def structure(db: Connection) -> list[str]:
    faults = [fault for (fault,) in db.exec_driver_sql("PRAGMA integrity_check(20)") if fault != "ok"]
    dangling = db.exec_driver_sql("PRAGMA foreign_key_check")
    return faults + [
        f"Row {row} of {table} points to a missing one of {other}." for table, row, other, _ in dangling
    ]


def facts(db: Connection) -> list[str]:
    """A retired memory is no longer claimed to be true, so retiring or deleting one settles its fault."""
    claimed = memories.c.status.not_in(("retired", "undone"))
    unsaid = (
        select(evidence.c.memory_id, evidence.c.turn_id)
        .join(memories)
        .outerjoin(turns, turns.c.id == evidence.c.turn_id)
        .where(claimed, func.coalesce(func.instr(turns.c.text, evidence.c.quote), 0) == 0)
    )
    unquoted = select(memories.c.id).where(claimed, memories.c.id.not_in(select(evidence.c.memory_id)))
    return [
        f"Memory {memory} quotes words that are not in turn {turn}." for memory, turn in db.execute(unsaid)
    ] + [f"Memory {memory} has no quote." for memory in db.scalars(unquoted)]


def _sum(found: Iterable[str]) -> int:
    return sum(hash(term[:LONGEST_TERM]) for term in found)


def _indexed(db: Connection, index: keywords.KeywordIndex) -> dict[int, int]:
    db.exec_driver_sql(
        f"CREATE VIRTUAL TABLE IF NOT EXISTS temp.{index.table}_seen USING fts5vocab(main, {index.table}, instance)"
    )
    sums = Counter(dict.fromkeys(db.exec_driver_sql(f"SELECT rowid FROM {index.table}").scalars(), 0))
    for term, rows in db.exec_driver_sql(
        f"SELECT term, group_concat(doc) FROM temp.{index.table}_seen GROUP BY term"
    ):
        value = _sum([term])
        for row in map(int, rows.split(",")):
            sums[row] += value
    return sums


def _misshapen(db: Connection) -> Iterator[tuple[str, int]]:
    size = func.length(select(state.c.embedder_sample).scalar_subquery())
    for table in (turn_vectors, memory_vectors):
        yield from (
            (table.name, row)
            for row in db.scalars(
                select(table.c.id).where(func.length(table.c.vector).is_distinct_from(size))
            )
        )


def indexes(db: Connection) -> list[str]:
    faults, of_turns, of_memories = [], _indexed(db, keywords.TURNS), _indexed(db, keywords.MEMORIES)
    for turn_id, text, *stored in db.execute(select(*turns.c[("id", "text", *_SHAPE)])):
        shape = features_of(text)
        if of_turns.pop(turn_id, None) != _sum(shape.terms) or stored != list(shape.columns.values()):
            faults.append(f"Turn {turn_id} is not indexed as it reads.")
    for memory_id, text in db.execute(select(memories.c.id, memories.c.text)):
        if of_memories.pop(memory_id, None) != _sum(terms(text)):
            faults.append(f"Memory {memory_id} is not indexed as it reads.")
    for name, left in (("turn", of_turns), ("memory", of_memories)):
        faults += [f"The index has words of {name} {row}, which is gone." for row in left]
    return faults + [f"Row {row} of {table} has the wrong size." for table, row in _misshapen(db)]


def _replayed(db: Connection) -> tuple[dict[int, Snapshot | None], Mood]:
    """Each entry holds the whole of what it leaves, so the last one on each thing decides."""
    last = select(func.max(writes.c.id)).where(writes.c.memory_id.is_not(None)).group_by(writes.c.memory_id)
    felt = db.scalar(
        select(writes.c.after).where(writes.c.action == "mood").order_by(writes.c.id.desc()).limit(1)
    )
    found = db.execute(select(writes.c.memory_id, writes.c.after).where(writes.c.id.in_(last)))
    return dict(found.all()), Mood(**(felt or {}))


def _astray(db: Connection, logged: dict[int, Snapshot | None]) -> list[int]:
    there = set(db.scalars(select(memories.c.id)))
    return [
        each
        for each in sorted({*there, *logged})
        if logged.get(each) != (snapshots.of(db, each) if each in there else None)
    ]


def _jumps(db: Connection) -> list[tuple[int, Snapshot | None]]:
    """The entries that don't start from what the one before left, with what that was."""
    left: dict[int, Snapshot | None] = {}
    found = []
    entries = select(*writes.c["id", "memory_id", "before", "after"]).where(writes.c.memory_id.is_not(None))
    for entry in db.execute(entries.order_by(writes.c.id)):
        found += [(entry.id, left.get(entry.memory_id))] * (entry.before != left.get(entry.memory_id))
        left[entry.memory_id] = entry.after
    return found


def replay(db: Connection) -> list[str]:
    logged, felt = _replayed(db)
    faults = [f"Memory {each} is not as the log leaves it." for each in _astray(db, logged)]
    faults += [f"A change before entry {entry} was not logged." for entry, _ in _jumps(db)]
    return faults + ["The mood is not as the log leaves it."] * (mood.current(db) != felt)


def _follow_log(db: Connection, by: Stamp) -> None:
    for entry, before in _jumps(db):  # The entry takes in the change, which can then be seen and undone.
        db.execute(update(writes).where(writes.c.id == entry).values(before=before))
    logged, felt = _replayed(db)
    for memory_id in _astray(db, logged):
        if (wanted := logged.get(memory_id)) is None:  # It is the log that has lost something.
            write_log.record(db, by, "add", memory_id=memory_id, after=snapshots.of(db, memory_id))
            continue
        cited = {source["turn"] for source in wanted["evidence"]}
        if set(db.scalars(select(turns.c.id).where(among(turns.c.id, cited)))) == cited:
            snapshots.put(db, wanted)
    if mood.current(db) != felt:
        db.execute(insert(moods).values(at=by.at, **vars(felt)))


def rebuild(db: Connection, by: Stamp) -> None:
    """All that is derived: the indexes from the rows, and the memories from the log. It changes no turn's words."""
    db.exec_driver_sql("REINDEX")
    for index in (keywords.TURNS, keywords.MEMORIES):
        index.clear(db)
    _follow_log(db, by)
    for turn_id, text, *stored in db.execute(select(*turns.c[("id", "text", *_SHAPE)])).all():
        shape = features_of(text)
        keywords.TURNS.add(db, turn_id, shape.terms)
        if stored != list(shape.columns.values()):
            db.execute(update(turns).where(turns.c.id == turn_id).values(shape.columns))
    for memory_id, text in db.execute(select(memories.c.id, memories.c.text)).all():
        keywords.MEMORIES.replace(db, memory_id, terms(text))
    misshapen = list(_misshapen(db))
    for table, of in ((turn_vectors, turns), (memory_vectors, memories)):
        wrong = among(table.c.id, (row for name, row in misshapen if name == table.name))
        db.execute(delete(table).where(wrong | table.c.id.not_in(select(of.c.id))))
    write_log.record(db, by, "repair")
