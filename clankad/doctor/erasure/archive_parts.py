"""Erases whole parts of the archive. Their tombstones name the part and not its words, so it can be imported again."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import ColumnElement, Connection, delete, false, func, null, or_, select, update

from clankad.doctor.erasure import delete_rows
from clankad.doctor.erasure.plan import draw_up
from clankad.doctor.erasure.targets import Targets
from clankad.memory import (
    batch_contents,
    import_revisions,
    job_queue,
    learning_progress,
    snapshots,
    unlearning,
    write_log,
)
from clankad.memory.chats import OWN_STORE
from clankad.memory.stores import NOTES_STORE
from clankad.memory.tombstones import Forgotten, Hashes, Tombstone
from clankad.memory.write_log import Stamp
from clankad.vault.schema import among, batches, conversations, jobs, memories, stores, turns, writes


@dataclass(frozen=True)
class ArchiveParts:
    shares: list[tuple[int, int]]  # A batch and a store: what the one put into the other.
    talks: list[int]

    @property
    def added(self) -> ColumnElement[bool]:
        """The turns that its batches added."""
        by_store = {store: [batch for batch, its in self.shares if its == store] for _, store in self.shares}
        shared = (
            (turns.c.store_id == store) & among(turns.c.batch_id, its) for store, its in by_store.items()
        )
        return or_(false(), *shared)

    @property
    def turns(self) -> ColumnElement[bool]:
        """Those that go. One that another import holds too stays."""
        of_batches = self.added & ~batch_contents.is_shared(self.shares) if self.shares else false()
        return of_batches | among(turns.c.conversation_id, self.talks) if self.talks else of_batches


def shares_of(db: Connection, *which: ColumnElement[bool]) -> list[tuple[int, int]]:
    found = select(turns.c.batch_id, turns.c.store_id).where(turns.c.batch_id > 0, *which).distinct()
    return sorted((batch, store) for batch, store in db.execute(found))


def _marked(db: Connection, parts: ArchiveParts) -> dict[bytes, tuple[int, int] | int]:
    """Not by ids alone, which are given out again after a restore."""
    hashes, times = Hashes(db), dict(db.execute(select(batches.c.id, batches.c.at)).all())
    keys = db.execute(
        select(conversations.c.id, conversations.c.key).where(among(conversations.c.id, parts.talks))
    )
    return {hashes.of("share", *share, times[share[0]].timestamp()): share for share in parts.shares} | {
        hashes.of("conversation", *row): row.id for row in keys
    }


def tombstones_for(db: Connection, parts: ArchiveParts, erasure: str) -> list[Tombstone]:
    return [Tombstone("part", digest, erasure) for digest in _marked(db, parts)]


def named_by(db: Connection, stones: Sequence[Tombstone]) -> ArchiveParts:
    """In a backup."""
    wanted, everything = (
        {stone.digest for stone in stones},
        ArchiveParts(
            sorted({*shares_of(db), *batch_contents.sharers(db)}),
            list(db.scalars(select(conversations.c.id))),
        ),
    )
    found = [part for digest, part in _marked(db, everything).items() if digest in wanted]
    return ArchiveParts(
        [each for each in found if isinstance(each, tuple)], [each for each in found if isinstance(each, int)]
    )


def _drop_emptied(db: Connection, talks: list[int], parts: ArchiveParts, by: Stamp) -> None:
    empty = (
        among(conversations.c.id, talks)
        & ~select(turns.c.id).where(turns.c.conversation_id == conversations.c.id).exists()
    )
    job_queue.drop(db, jobs.c.conversation_id.in_(select(conversations.c.id).where(empty)))
    # The log may still point to one, so that keeps its row, with nothing in it.
    logged = select(writes.c.after["conversation_id"].as_integer()).where(writes.c.memory_id.is_not(None))
    pointed_to = conversations.c.id.in_(
        logged.union(select(memories.c.conversation_id))
    ) | conversations.c.chat.is_not(None)
    blank = dict.fromkeys(("chat", "title", "project", "standing", "tail"), null())
    db.execute(
        update(conversations)
        .where(empty, pointed_to)
        .values(store_id=OWN_STORE, key=func.hex(func.randomblob(8)), ended_at=by.at, summary="", **blank)
    )
    db.execute(delete(conversations).where(empty, conversations.c.ended_at.is_(None)))
    for write in write_log.where(db, writes.c.action == "relabel"):
        named = (write.before or {}).get("conversations")
        labelled = select(conversations.c.id).where(
            among(conversations.c.id, named or ()), conversations.c.project.is_not(None)
        )
        if named and db.scalar(labelled.limit(1)) is None:
            delete_rows.blank(db, writes.c.id == write.id)
    for batch, store in parts.shares:
        if db.scalar(select(turns.c.id).where(turns.c.batch_id == batch).limit(1)) is None:
            job_queue.drop(db, learning_progress.job_of(batch))
            batch_contents.drop(db, batch)
            import_revisions.restore_replaced(db, batch, by)
            db.execute(delete(batches).where(batches.c.id == batch))
        drop_store_if_empty(db, store)


def drop_store_if_empty(db: Connection, store: int) -> None:
    in_use = select(conversations.c.id).where(conversations.c.store_id == store).exists()
    db.execute(delete(stores).where(stores.c.id == store, stores.c.id > NOTES_STORE, ~in_use))


def erase(db: Connection, parts: ArchiveParts, stones: Sequence[Tombstone], by: Stamp) -> None:
    if parts.shares:
        batch_contents.hand_over(db, parts.added, parts.shares)
    batch_contents.drop_file_names(db, parts.talks)
    for memory_id, will in unlearning.without(db, parts.turns).items():
        before = snapshots.of(db, memory_id)
        snapshots.put(db, will)
        write_log.record(
            db, by, "revert", memory_id=memory_id, before=before, after=snapshots.of(db, memory_id)
        )
    talks = [*parts.talks, *db.scalars(select(turns.c.conversation_id).where(parts.turns).distinct())]
    gone: dict[int, str | None] = dict.fromkeys(db.scalars(select(turns.c.id).where(parts.turns)))
    delete_rows.erase(db, draw_up(db, Targets(Forgotten(db, []), gone, wholesale=True)), stones, by)
    _drop_emptied(db, talks, parts, by)
