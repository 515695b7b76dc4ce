"""What an import held besides the turns that it added: the names of its files, and turns that were here already."""

from collections.abc import Collection

from sqlalchemy import ColumnElement, Connection, Select, delete, insert, select, tuple_, update

from clankad.memory import tombstones
from clankad.memory.tombstones import Forgotten
from clankad.vault.schema import among, batch_files, shared_turns, turns

MOST_FILES = 50
BatchInStore = tuple[int, int]


def add_file(db: Connection, batch: int, name: str) -> None:
    name, known = Forgotten(db, tombstones.listed(db)).label(name) or "", files_of(db, [batch])
    if name and name not in known and len(known) < MOST_FILES:
        db.execute(insert(batch_files).values(batch_id=batch, name=name))


def files_of(db: Connection, batches: Collection[int]) -> list[str]:
    its = select(batch_files.c.name).where(among(batch_files.c.batch_id, batches))
    return list(dict.fromkeys(db.scalars(its.order_by(batch_files.c.id))))


def _has_live_turns(batch: ColumnElement[int]) -> ColumnElement[bool]:
    """It added something, and has not been undone. The same file sent twice is one import, and not two."""
    own = turns.alias()
    return select(own.c.id).where(own.c.batch_id == batch, ~own.c.muted).exists()


def _other_holders(going: Collection[BatchInStore]) -> Select[int]:
    is_going = tuple_(shared_turns.c.batch_id, turns.c.store_id).in_(going)
    holders = select(shared_turns.c.batch_id).where(shared_turns.c.turn_id == turns.c.id, ~is_going)
    return holders.where(
        shared_turns.c.batch_id != turns.c.batch_id, _has_live_turns(shared_turns.c.batch_id)
    ).correlate(turns)


def is_shared(going: Collection[BatchInStore] = ()) -> ColumnElement[bool]:
    """Whether a turn is held by another import too, apart from those that are going."""
    return _other_holders(going).exists()


def sharers(db: Connection, store: int | None = None) -> set[BatchInStore]:
    found = select(shared_turns.c.batch_id, turns.c.store_id).join_from(shared_turns, turns).distinct()
    return {(batch, its) for batch, its in db.execute(found) if store in (None, its)}


def hand_over(db: Connection, which: ColumnElement[bool], going: Collection[BatchInStore]) -> None:
    """The turns that another import holds too become that one's."""
    heir = _other_holders(going).order_by(shared_turns.c.batch_id).limit(1).scalar_subquery()
    db.execute(update(turns).where(which, is_shared(going)).values(batch_id=heir))
    store = select(turns.c.store_id).where(turns.c.id == shared_turns.c.turn_id).scalar_subquery()
    db.execute(delete(shared_turns).where(tuple_(shared_turns.c.batch_id, store).in_(going)))


def drop(db: Connection, batch: int) -> None:
    for table in (shared_turns, batch_files):
        db.execute(delete(table).where(table.c.batch_id == batch))


def drop_of_empty_batches(db: Connection) -> None:
    for batch in db.scalars(select(shared_turns.c.batch_id).union(select(batch_files.c.batch_id))).all():
        if not db.scalar(select(turns.c.id).where(turns.c.batch_id == batch).limit(1)):
            drop(db, batch)


def drop_file_names(db: Connection, conversations: Collection[int]) -> None:
    """Any of its imports' files may have been named after a conversation that is erased."""
    its = select(turns.c.id, turns.c.batch_id).where(among(turns.c.conversation_id, conversations)).subquery()
    sharing = select(shared_turns.c.batch_id).where(shared_turns.c.turn_id.in_(select(its.c.id)))
    db.execute(delete(batch_files).where(batch_files.c.batch_id.in_(sharing.union(select(its.c.batch_id)))))
