"""Erases whole parts of the archive. Their tombstones name the part and not its words, so it can be imported again."""

import secrets
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from sqlalchemy import ColumnElement, Connection, delete, false, func, null, or_, select, update

from clankad.doctor.erasure import delete_rows
from clankad.doctor.erasure.plan import Plan, plan_erasure
from clankad.doctor.erasure.scans import Scans
from clankad.doctor.erasure.targets import Targets
from clankad.memory import (
    batch_contents,
    import_revisions,
    job_queue,
    roleplays,
    scopes,
    snapshots,
    unlearning,
    write_log,
)
from clankad.memory.chats import OWN_STORE
from clankad.memory.learning_progress import is_learning_job
from clankad.memory.stores import NOTES_STORE
from clankad.memory.tombstones import Forgotten, Hashes, Tombstone
from clankad.memory.write_log import Stamp
from clankad.vault.schema import among, batches, conversations, jobs, memories, stores, turns, writes


@dataclass(frozen=True)
class ArchiveParts:
    shares: list[tuple[int, int]]  # Each is a batch and a store: the turns that the batch put in that store.
    conversation_ids: list[int]
    turn_ids: list[int] = field(default_factory=list)  # Of a role-play, in conversations that stay.

    @property
    def added_turns(self) -> ColumnElement[bool]:
        """A condition that selects the turns that its batches added."""
        by_store: dict[int, list[int]] = {}
        for batch, store in self.shares:
            by_store.setdefault(store, []).append(batch)
        each = ((turns.c.store_id == store) & among(turns.c.batch_id, ids) for store, ids in by_store.items())
        return or_(false(), *each)

    @property
    def turns_to_erase(self) -> ColumnElement[bool]:
        """A condition that selects the turns to erase. A turn that another import holds too is kept."""
        of_batches = self.added_turns & ~batch_contents.is_shared(self.shares) if self.shares else false()
        named = (turns.c.conversation_id, self.conversation_ids), (turns.c.id, self.turn_ids)
        return or_(of_batches, *(among(column, ids) for column, ids in named if ids))


def shares_of(db: Connection, *which: ColumnElement[bool]) -> list[tuple[int, int]]:
    found = select(turns.c.batch_id, turns.c.store_id).where(turns.c.batch_id > 0, *which).distinct()
    return sorted((batch, store) for batch, store in db.execute(found))


def _by_digest(db: Connection, parts: ArchiveParts) -> dict[bytes, tuple[int, int] | int]:
    """Return the parts by their hashes. A hash covers more than the id, since ids are reused after a restore."""
    hashes, times = Hashes(db), dict(db.execute(select(batches.c.id, batches.c.at)).all())
    named = among(conversations.c.id, parts.conversation_ids)
    keys = db.execute(select(*conversations.c["id", "key"]).where(named))
    shares = {hashes.of("share", *share, times[share[0]].timestamp()): share for share in parts.shares}
    return shares | {hashes.of("conversation", *row): row.id for row in keys}


def _turn_digests(db: Connection, *which: ColumnElement[bool]) -> Iterator[tuple[int, bytes]]:
    hashes = Hashes(db)
    return (
        (row.id, hashes.of("one turn", *row))
        for row in db.execute(select(*turns.c["id", "sorts_at"]).where(*which))
    )


def tombstones_for(db: Connection, parts: ArchiveParts, erasure: str) -> list[Tombstone]:
    of_turns = (digest for _, digest in _turn_digests(db, among(turns.c.id, parts.turn_ids)))
    return [Tombstone("part", digest, erasure) for digest in (*_by_digest(db, parts), *of_turns)]


def from_tombstones(db: Connection, stones: Sequence[Tombstone]) -> ArchiveParts:
    """Find the parts of a backup that those tombstones name."""
    digests = {stone.digest for stone in stones}
    all_shares = sorted({*shares_of(db), *batch_contents.sharing_batches(db)})
    everything = ArchiveParts(all_shares, list(db.scalars(select(conversations.c.id))))
    found = [part for digest, part in _by_digest(db, everything).items() if digest in digests]
    shares = [part for part in found if isinstance(part, tuple)]
    # In the backup a turn may not have been moved yet, so it is looked for in every scope.
    turn_ids = (
        [each for each, digest in _turn_digests(db) if digest in digests] if len(found) < len(digests) else []
    )
    return ArchiveParts(shares, [part for part in found if isinstance(part, int)], turn_ids)


def _conversations_of(db: Connection, parts: ArchiveParts) -> list[int]:
    affected = select(turns.c.conversation_id).where(parts.turns_to_erase).distinct()
    return [*parts.conversation_ids, *db.scalars(affected)]


def _named_in_log(db: Connection, conversation_ids: list[int], scans: Scans) -> list[int]:
    logged = writes.c.after["conversation_id"].as_integer()
    query = select(writes.c.id, logged).where(writes.c.memory_id + 0 > 0, among(logged, conversation_ids))
    return [conversation_id for _, conversation_id in scans.matching(db, "conversations", writes, query)]


def blank_conversations(db: Connection, which: ColumnElement[bool], by: Stamp) -> None:
    """End those conversations, and take away their names, so that no message or import joins them again."""
    blank = dict.fromkeys(("chat", "title", "project", "standing", "tail"), null())
    key = func.printf("%s%X", secrets.token_hex(6).upper(), conversations.c.id)
    blanked = update(conversations).where(which).values(ended_at=by.at, summary="", **blank)
    db.execute(blanked.values(store_id=OWN_STORE, key=key))


def _drop_emptied_conversations(db: Connection, conversation_ids: list[int], by: Stamp, scans: Scans) -> None:
    """Delete or blank the conversations that the erasure has left empty, and the renames of their projects."""
    has_turns = select(turns.c.id).where(turns.c.conversation_id == conversations.c.id).exists()
    empty = among(conversations.c.id, conversation_ids) & ~has_turns
    job_queue.drop(db, jobs.c.conversation_id.in_(select(conversations.c.id).where(empty)))
    # A conversation that the log may still point to keeps its row, with nothing in it.
    has_memories = select(memories.c.id).where(memories.c.conversation_id == conversations.c.id).exists()
    in_log = among(conversations.c.id, _named_in_log(db, conversation_ids, scans))
    pointed_to = in_log | has_memories | conversations.c.chat.is_not(None)
    blank_conversations(db, empty & pointed_to, by)
    db.execute(delete(conversations).where(empty, conversations.c.ended_at.is_(None)))
    for write in scans.log_entries(db, ("relabel",)):
        named = (write.before or {}).get("conversations")
        labelled = select(conversations.c.id).where(
            among(conversations.c.id, named or ()), conversations.c.project.is_not(None)
        )
        if named and db.scalar(labelled.limit(1)) is None:
            delete_rows.blank_log_entries(db, writes.c.id == write.id)


def _drop_emptied_imports(db: Connection, parts: ArchiveParts, by: Stamp) -> None:
    for batch, store in parts.shares:
        if db.scalar(select(turns.c.id).where(turns.c.batch_id == batch).limit(1)) is None:
            job_queue.drop(db, is_learning_job(batch))
            batch_contents.drop(db, batch)
            import_revisions.restore_replaced(db, batch, by)
            db.execute(delete(batches).where(batches.c.id == batch))
        drop_store_if_empty(db, store)


def drop_store_if_empty(db: Connection, store: int) -> None:
    in_use = select(conversations.c.id).where(conversations.c.store_id == store).exists()
    db.execute(delete(stores).where(stores.c.id == store, stores.c.id > NOTES_STORE, ~in_use))


def _plan(db: Connection, parts: ArchiveParts, scans: Scans) -> Plan:
    gone: dict[int, str | None] = dict.fromkeys(db.scalars(select(turns.c.id).where(parts.turns_to_erase)))
    return plan_erasure(db, Targets(Forgotten(db, []), gone, whole_conversations=True), scans)


def prescan(db: Connection, parts: ArchiveParts, scans: Scans) -> list[int]:
    """Run the scans that `remove` needs for these parts or any slice of them. Return the ids of their turns."""

    def scan(db: Connection) -> Plan:
        _named_in_log(db, _conversations_of(db, parts), scans)
        for action in ("relabel", "roleplay"):
            scans.log_entries(db, (action,))
        return _plan(db, parts, scans)

    return list(scans.prescan(db, scan).targets.turns)


def remove(db: Connection, parts: ArchiveParts, by: Stamp, scans: Scans) -> Plan:
    if parts.shares:
        batch_contents.reassign_shared_turns(db, parts.added_turns, parts.shares)
    batch_contents.drop_file_names(db, parts.conversation_ids)
    for memory_id, target in unlearning.without_turns(db, parts.turns_to_erase).items():
        before = snapshots.take(db, memory_id)
        snapshots.put(db, target)
        after = snapshots.take(db, memory_id)
        write_log.record(db, by, "revert", memory_id=memory_id, before=before, after=after)
    conversation_ids = _conversations_of(db, parts)
    played = db.scalars(
        select(turns.c.scope).where(parts.turns_to_erase, turns.c.scope > scopes.REAL).distinct()
    ).all()
    plan = _plan(db, parts, scans)
    delete_rows.remove(db, plan)
    _drop_emptied_conversations(db, conversation_ids, by, scans)
    _drop_emptied_imports(db, parts, by)
    emptied = roleplays.blank_emptied(db, list(played))
    naming = [
        each.id for each in scans.log_entries(db, ("roleplay",)) if (each.after or {}).get("id") in emptied
    ]
    delete_rows.blank_log_entries(db, among(writes.c.id, naming))
    return plan


def erase(db: Connection, parts: ArchiveParts, stones: Sequence[Tombstone], by: Stamp, scans: Scans) -> None:
    plan = remove(db, parts, by, scans)
    delete_rows.record(db, stones, by, {"turns": len(plan.targets.turns), "memories": len(plan.erased)})
