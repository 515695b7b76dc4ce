"""Deletes an erasure's rows in one transaction, and queues the scrub of their traces in the file and in backups."""

from collections.abc import Sequence

from sqlalchemy import ColumnElement, Connection, case, delete, func, null, select, update

from clankad.doctor.erasure.plan import Plan
from clankad.memory import (
    chats,
    job_queue,
    keywords,
    pending_deletions,
    scopes,
    snapshots,
    summaries,
    tombstones,
    vault_state,
    write_log,
)
from clankad.memory.stores import NOTES_STORE
from clankad.memory.tombstones import Tombstone
from clankad.memory.turn_features import features_of
from clankad.memory.write_log import Stamp
from clankad.vault import schema
from clankad.vault.schema import among, conversations, jobs, memories, moods, recalls, stores, turns, writes

# The search blocks are emptied by their triggers.
_KEPT_BY_ERASE_ALL = (schema.state, schema.avatar, schema.tombstones, schema.search_blocks, stores)


def blank_log_entries(db: Connection, *which: ColumnElement[bool]) -> None:
    """Empty those log entries. Each keeps its id and its time, so that it is still a point to roll back to."""
    nothing = dict.fromkeys(("memory_id", "turn_id", "before", "after", "reason"))
    db.execute(update(writes).where(*which).values(action="erased", **nothing))


def _erase_memories(db: Connection, plan: Plan) -> None:
    for memory_id in plan.trimmed:
        remainder = plan.remainder_of(db, snapshots.take(db, memory_id))
        assert remainder
        snapshots.put(db, remainder)
    for write in write_log.where(db, among(writes.c.memory_id, plan.trimmed)):
        before, after = plan.remainder_of(db, write.before), plan.remainder_of(db, write.after)
        this_entry = writes.c.id == write.id
        if before or after:
            db.execute(update(writes).where(this_entry).values(before=before, after=after))
        else:
            blank_log_entries(db, this_entry)
    blank_log_entries(db, among(writes.c.memory_id, plan.erased))
    links = schema.evidence.c.memory_id, recalls.c.memory_id, schema.cues.c.memory_id
    for column in (*links, schema.memory_vectors.c.id, memories.c.id):
        db.execute(delete(column.table).where(among(column, plan.erased)))
    keywords.MEMORIES.remove(db, *plan.erased)


def _erase_turns(db: Connection, plan: Plan) -> None:
    changed = plan.targets.turns
    gone = [turn_id for turn_id, remainder in changed.items() if remainder is None]
    keywords.TURNS.remove(db, *changed)
    for turn_id, remainder in changed.items():
        if remainder is not None:
            features = features_of(remainder)
            db.execute(update(turns).where(turns.c.id == turn_id).values(text=remainder, **features.columns))
            keywords.TURNS.add(db, turn_id, features.terms)
    db.execute(delete(schema.turn_vectors).where(among(schema.turn_vectors.c.id, changed)))
    # Without an id of its own, an imported turn is known by a plain hash of its text.
    hashed_by_text = among(turns.c.id, changed), turns.c.source_id.is_(None)
    db.execute(update(turns).where(*hashed_by_text).values(identity=None))
    db.execute(update(jobs).where(among(jobs.c.turn_id, changed)).values(progress=None))
    for column in (turns.c.parent_id, moods.c.turn_id):
        db.execute(update(column.table).where(among(column, gone)).values({column.name: None}))
    links = jobs.c.turn_id, recalls.c.for_turn_id, recalls.c.turn_id, schema.cues.c.for_turn_id
    for column in (*links, schema.shared_turns.c.turn_id, turns.c.id):
        db.execute(delete(column.table).where(among(column, gone)))


def _replace_labels(db: Connection, plan: Plan) -> None:
    """Replace each name or title that holds an erased phrase with a placeholder, in the rows and in the log."""
    forgotten = plan.targets.forgotten
    for table, name, value in plan.labels:
        # An import must find its placeholder again. A chat's must differ each time, since its name can be reused.
        label = forgotten.safe_label(value)
        unique = f"{label}-{write_log.newest_id(db)}"
        renaming = case((table.c.chat.is_(None), label), else_=unique) if table is conversations else label
        db.execute(update(table).where(table.c[name] == value).values({name: renaming}))
    for write in plan.label_entries:
        sides = {"before": write.before, "after": write.after}
        for values in filter(None, sides.values()):
            values |= {
                name: forgotten.safe_label(values[name])
                for name in ("name", "project", "world")
                if name in values
            }
        db.execute(update(writes).where(writes.c.id == write.id).values(sides))


def _erase_copies(db: Connection, plan: Plan) -> None:
    """Erase the words from every place other than the turns and the memories."""
    db.execute(delete(schema.reminders).where(among(schema.reminders.c.id, plan.reminders)))
    db.execute(delete(schema.pictures).where(among(schema.pictures.c.turn_id, plan.pictures)))
    db.execute(delete(schema.fragments).where(among(schema.fragments.c.id, plan.fragments)))
    blank_log_entries(db, among(writes.c.id, [*plan.fragment_entries, *plan.refusals]))
    if plan.mood_reasons:
        db.execute(update(moods).where(among(moods.c.why, plan.mood_reasons)).values(why=""))
        for side in (writes.c.before, writes.c.after):
            blanked = update(writes).values({side.name: func.json_set(side, "$.why", "")})
            has_reason = among(side["why"].as_string(), plan.mood_reasons)
            db.execute(blanked.where(among(writes.c.id, plan.mood_entries), has_reason))
    _replace_labels(db, plan)
    db.execute(update(schema.personas).where(among(schema.personas.c.id, plan.personas)).values(text=""))
    ended = conversations.c.ended_at.is_not(None), conversations.c.standing.is_not(None)
    db.execute(update(conversations).where(*ended).values(standing=null()))
    chats.remove_from_system_messages(db, {*plan.erased, *plan.trimmed})
    chats.remove_from_system_messages(db, plan.fragments, dreams=True)
    job_queue.restart_diaries(db)
    for job in job_queue.where(db, jobs.c.error.is_not(None)):  # A server's error may quote the prompt.
        if plan.targets.forgotten.occurs_in(job.error):
            db.execute(update(jobs).where(jobs.c.id == job.id).values(error=None, retry_at=None))


def diaries_to_rewrite(db: Connection, plan: Plan) -> list[snapshots.Snapshot]:
    """Return the erased diary entries that are to be written again, which excludes those that the owner named."""
    if vault_state.is_archived(db):
        return []
    unnamed = [each for each in plan.erased.values() if each["id"] not in plan.targets.named_memories]
    episodes = [each for each in unnamed if each["kind"] == "episode" and each["status"] == "current"]
    return [each for each in episodes if each["scope"] == scopes.REAL]


def record(db: Connection, stones: Sequence[Tombstone], by: Stamp, counts: dict[str, int]) -> None:
    """Store the tombstones, log the erasure and queue its scrub."""
    tombstones.add(db, stones)
    entry = write_log.record(db, by, "erase", after=dict(counts))
    parts = pending_deletions.list_all(db)
    # A scrub that is running starts again, since its job row has been replaced.
    db.execute(delete(jobs).where(jobs.c.kind == "scrub"))
    job_queue.insert_job(db, "scrub", progress={"erasure": entry, "next": "file", "parts": parts})


def remove(db: Connection, plan: Plan) -> None:
    _erase_copies(db, plan)
    _erase_memories(db, plan)
    _erase_turns(db, plan)
    for diary in diaries_to_rewrite(db, plan):
        progress = {"felt": diary["feeling"], "level": diary["level"]}
        job_queue.insert_job(db, "rewrite", diary["conversation_id"], progress=progress)
    for conversation_id in {each["conversation_id"] for each in plan.erased.values() if each["story_kind"]}:
        job_queue.queue_scenes_of(db, conversation_id)
    summaries.discard(db, plan.summaries)  # After the diaries, since it is written from them.


def erase(db: Connection, plan: Plan, stones: Sequence[Tombstone], by: Stamp) -> None:
    remove(db, plan)
    record(db, stones, by, {"turns": len(plan.targets.turns), "memories": len(plan.erased)})


def erase_all(db: Connection, erasure: str, by: Stamp) -> None:
    count = select(func.count())
    counts = {table.name: db.execute(count.select_from(table)).scalar_one() for table in (turns, memories)}
    for table in reversed(schema.metadata.sorted_tables):
        if table not in _KEPT_BY_ERASE_ALL:
            db.execute(delete(table))
    db.execute(delete(stores).where(stores.c.id > NOTES_STORE))
    db.execute(update(stores).where(stores.c.id == NOTES_STORE).values(name="notes"))
    for index in (keywords.TURNS, keywords.MEMORIES):
        index.clear(db)
    record(db, [Tombstone("all", b"", erasure)], by, counts)
