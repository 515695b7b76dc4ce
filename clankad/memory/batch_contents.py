"""Records what an import held besides the turns that it added: its file names, and turns that were already stored."""

from collections.abc import Collection

from sqlalchemy import ColumnElement, Connection, Select, delete, insert, select, tuple_, update

from clankad.memory.tombstones import Forgotten
from clankad.vault.schema import among, batch_files, shared_turns, turns

MAX_FILES = 50
BatchInStore = tuple[int, int]


def add_file(db: Connection, batch: int, name: str) -> None:
    name, known = Forgotten.load(db).safe_label(name) or "", files_of(db, [batch])
    if name and name not in known and len(known) < MAX_FILES:
        db.execute(insert(batch_files).values(batch_id=batch, name=name))


def files_of(db: Connection, batches: Collection[int]) -> list[str]:
    names = select(batch_files.c.name).where(among(batch_files.c.batch_id, batches))
    return list(dict.fromkeys(db.scalars(names.order_by(batch_files.c.id))))


def _has_live_turns(batch: ColumnElement[int]) -> ColumnElement[bool]:
    """Select whether the batch added something and is not undone. A file sent twice thus counts as one import."""
    own = turns.alias()
    return select(own.c.id).where(own.c.batch_id == batch, ~own.c.muted).exists()


def _other_holders(deleting: Collection[BatchInStore]) -> Select[int]:
    is_deleted = tuple_(shared_turns.c.batch_id, turns.c.store_id).in_(deleting)
    holders = select(shared_turns.c.batch_id).where(shared_turns.c.turn_id == turns.c.id, ~is_deleted)
    is_another = shared_turns.c.batch_id != turns.c.batch_id
    return holders.where(is_another, _has_live_turns(shared_turns.c.batch_id)).correlate(turns)


def is_shared(deleting: Collection[BatchInStore] = ()) -> ColumnElement[bool]:
    """Select whether another import holds a turn too, not counting the imports that are being deleted."""
    return _other_holders(deleting).exists()


def sharing_batches(db: Connection, store: int | None = None) -> set[BatchInStore]:
    """Return each batch that held turns which were already stored, paired with the store of those turns."""
    found = select(shared_turns.c.batch_id, turns.c.store_id).join_from(shared_turns, turns).distinct()
    return {(batch, store_id) for batch, store_id in db.execute(found) if store in (None, store_id)}


def reassign_shared_turns(
    db: Connection, which: ColumnElement[bool], deleting: Collection[BatchInStore]
) -> None:
    """Move each selected turn that another import holds too into that import's batch."""
    new_batch = _other_holders(deleting).order_by(shared_turns.c.batch_id).limit(1).scalar_subquery()
    db.execute(update(turns).where(which, is_shared(deleting)).values(batch_id=new_batch))
    store = select(turns.c.store_id).where(turns.c.id == shared_turns.c.turn_id).scalar_subquery()
    db.execute(delete(shared_turns).where(tuple_(shared_turns.c.batch_id, store).in_(deleting)))


def drop(db: Connection, batch: int) -> None:
    for table in (shared_turns, batch_files):
        db.execute(delete(table).where(table.c.batch_id == batch))


def drop_for_empty_batches(db: Connection) -> None:
    for batch in db.scalars(select(shared_turns.c.batch_id).union(select(batch_files.c.batch_id))).all():
        if not db.scalar(select(turns.c.id).where(turns.c.batch_id == batch).limit(1)):
            drop(db, batch)


def drop_file_names(db: Connection, conversations: Collection[int]) -> None:
    """Delete the file names of those conversations' imports, as a file may be named after an erased conversation."""
    in_conversations = among(turns.c.conversation_id, conversations)
    erased = select(turns.c.id, turns.c.batch_id).where(in_conversations).subquery()
    sharing = select(shared_turns.c.batch_id).where(shared_turns.c.turn_id.in_(select(erased.c.id)))
    batches = sharing.union(select(erased.c.batch_id))
    db.execute(delete(batch_files).where(batch_files.c.batch_id.in_(batches)))
