"""Checks that a vault is consistent, and repairs it. Each check returns its faults, which never quote what was said."""

from collections import Counter
from collections.abc import Iterable, Iterator

from sqlalchemy import Connection, delete, func, insert, select, update

from clankad.memory import keywords, mood, search_blocks, snapshots, write_log
from clankad.memory.mood import Mood
from clankad.memory.snapshots import Snapshot
from clankad.memory.turn_features import features_of
from clankad.memory.write_log import Stamp
from clankad.text.words import terms
from clankad.vault import schema
from clankad.vault.schema import among, evidence, memories, memory_vectors, turn_vectors, turns, writes

_FEATURE_COLUMNS = tuple(features_of("").columns)
MAX_TERM_CHARS = 8000  # Characters. FTS5 cuts a longer one short.


def check_structure(db: Connection) -> list[str]:
    faults = [fault for (fault,) in db.exec_driver_sql("PRAGMA integrity_check(20)") if fault != "ok"]
    for table, row, other, _ in db.exec_driver_sql("PRAGMA foreign_key_check"):
        faults.append(f"Row {row} of {table} points to a missing one of {other}.")
    return faults


def check_quotes(db: Connection) -> list[str]:
    """Check each memory's quotes. A retired memory is not claimed to be true, so retiring or deleting one clears it."""
    claimed = memories.c.status.not_in(("retired", "undone"))
    misquoted = (
        select(evidence.c.memory_id, evidence.c.turn_id)
        .join(memories)
        .outerjoin(turns, turns.c.id == evidence.c.turn_id)
        .where(claimed, func.coalesce(func.instr(turns.c.text, evidence.c.quote), 0) == 0)
    )
    unquoted = select(memories.c.id).where(claimed, memories.c.id.not_in(select(evidence.c.memory_id)))
    rows = db.execute(misquoted)
    faults = [f"Memory {memory} quotes words that are not in turn {turn}." for memory, turn in rows]
    return faults + [f"Memory {memory} has no quote." for memory in db.scalars(unquoted)]


def _checksum(found: Iterable[str]) -> int:
    return sum(hash(term[:MAX_TERM_CHARS]) for term in found)


def _index_checksums(db: Connection, index: keywords.KeywordIndex) -> dict[int, int]:
    """Return a checksum of the terms that the index holds for each row."""
    db.exec_driver_sql(
        f"CREATE VIRTUAL TABLE IF NOT EXISTS temp.{index.table}_seen USING fts5vocab(main, {index.table}, instance)"
    )
    sums = Counter(dict.fromkeys(db.exec_driver_sql(f"SELECT rowid FROM {index.table}").scalars(), 0))
    rows_by_term = f"SELECT term, group_concat(doc) FROM temp.{index.table}_seen GROUP BY term"
    for term, rows in db.exec_driver_sql(rows_by_term):
        value = _checksum([term])
        for row in map(int, rows.split(",")):
            sums[row] += value
    return sums


def _wrong_size_vectors(db: Connection) -> Iterator[tuple[str, int]]:
    size = func.length(select(schema.state.c.embedder_sample).scalar_subquery())
    for table in (turn_vectors, memory_vectors):
        for row in db.scalars(select(table.c.id).where(func.length(table.c.vector).is_distinct_from(size))):
            yield table.name, row


def check_indexes(db: Connection) -> list[str]:
    faults = []
    turn_sums, memory_sums = _index_checksums(db, keywords.TURNS), _index_checksums(db, keywords.MEMORIES)
    for turn_id, text, *stored in db.execute(select(*turns.c[("id", "text", *_FEATURE_COLUMNS)])):
        features = features_of(text)
        has_right_terms = turn_sums.pop(turn_id, None) == _checksum(features.terms)
        if not has_right_terms or stored != list(features.columns.values()):
            faults.append(f"Turn {turn_id} is not indexed as it reads.")
    for memory_id, text in db.execute(select(memories.c.id, memories.c.text)):
        if memory_sums.pop(memory_id, None) != _checksum(terms(text)):
            faults.append(f"Memory {memory_id} is not indexed as it reads.")
    for name, left in (("turn", turn_sums), ("memory", memory_sums)):
        faults += [f"The index has words of {name} {row}, which is gone." for row in left]
    for source in (search_blocks.TURNS, search_blocks.MEMORIES):
        wrong = search_blocks.wrongly_saved(db, source)
        faults += [
            f"Block {each} of the search index of {source.rows.name} is out of date." for each in wrong
        ]
    return faults + [f"Row {row} of {table} has the wrong size." for table, row in _wrong_size_vectors(db)]


def _replayed(db: Connection) -> tuple[dict[int, Snapshot | None], Mood]:
    """Return the memories and the mood according to the log. Each entry holds the full state, so the last decides."""
    last = select(func.max(writes.c.id)).where(writes.c.memory_id.is_not(None)).group_by(writes.c.memory_id)
    logged_moods = select(writes.c.after).where(writes.c.action == "mood")
    logged_mood = db.scalar(logged_moods.order_by(writes.c.id.desc()).limit(1))
    found = db.execute(select(writes.c.memory_id, writes.c.after).where(writes.c.id.in_(last)))
    return dict(found.all()), Mood(**(logged_mood or {}))


def _differing_from_log(db: Connection, logged: dict[int, Snapshot | None]) -> list[int]:
    stored = set(db.scalars(select(memories.c.id)))
    return [
        each
        for each in sorted({*stored, *logged})
        if logged.get(each) != (snapshots.take(db, each) if each in stored else None)
    ]


def _log_gaps(db: Connection) -> list[tuple[int, Snapshot | None]]:
    """Find the entries whose `before` is not the previous entry's `after`. Return each id with that `after`."""
    previous: dict[int, Snapshot | None] = {}
    found = []
    entries = select(*writes.c["id", "memory_id", "before", "after"]).where(writes.c.memory_id.is_not(None))
    for entry in db.execute(entries.order_by(writes.c.id)):
        if entry.before != previous.get(entry.memory_id):
            found.append((entry.id, previous.get(entry.memory_id)))
        previous[entry.memory_id] = entry.after
    return found


def check_log(db: Connection) -> list[str]:
    logged, logged_mood = _replayed(db)
    faults = [f"Memory {each} is not as the log leaves it." for each in _differing_from_log(db, logged)]
    faults += [f"A change before entry {entry} was not logged." for entry, _ in _log_gaps(db)]
    if mood.current(db) != logged_mood:
        faults.append("The mood is not as the log leaves it.")
    return faults


def _restore_from_log(db: Connection, by: Stamp) -> None:
    # Each entry absorbs the unlogged change before it, so that the change can be seen and undone.
    for entry, before in _log_gaps(db):
        db.execute(update(writes).where(writes.c.id == entry).values(before=before))
    logged, logged_mood = _replayed(db)
    for memory_id in _differing_from_log(db, logged):
        if (wanted := logged.get(memory_id)) is None:  # It is the log that has lost something.
            write_log.record(db, by, "add", memory_id=memory_id, after=snapshots.take(db, memory_id))
            continue
        cited = {source["turn"] for source in wanted["evidence"]}
        if set(db.scalars(select(turns.c.id).where(among(turns.c.id, cited)))) == cited:
            snapshots.put(db, wanted)
    if mood.current(db) != logged_mood:
        db.execute(insert(schema.moods).values(at=by.at, **vars(logged_mood)))


def rebuild(db: Connection, by: Stamp) -> None:
    """Rebuild the indexes from the rows, and the memories from the log. No turn's text changes."""
    db.exec_driver_sql("REINDEX")
    for index in (keywords.TURNS, keywords.MEMORIES):
        index.clear(db)
    _restore_from_log(db, by)
    for turn_id, text, *stored in db.execute(select(*turns.c[("id", "text", *_FEATURE_COLUMNS)])).all():
        features = features_of(text)
        keywords.TURNS.add(db, turn_id, features.terms)
        if stored != list(features.columns.values()):
            db.execute(update(turns).where(turns.c.id == turn_id).values(features.columns))
    for memory_id, text in db.execute(select(memories.c.id, memories.c.text)).all():
        keywords.MEMORIES.replace(db, memory_id, terms(text))
    wrong_size = list(_wrong_size_vectors(db))
    for table, parent in ((turn_vectors, turns), (memory_vectors, memories)):
        wrong = among(table.c.id, (row for name, row in wrong_size if name == table.name))
        db.execute(delete(table).where(wrong | table.c.id.not_in(select(parent.c.id))))
    search_blocks.discard_saved(db)
    write_log.record(db, by, "repair")
