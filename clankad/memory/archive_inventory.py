"""Lists what the archive holds, by store, by batch and by conversation."""

from dataclasses import dataclass, replace
from datetime import datetime
from typing import Literal

from sqlalchemy import ColumnElement, Connection, false, func, literal, select, tuple_

from clankad.memory import batch_contents, learning_progress, pending_deletions, scopes, stores
from clankad.memory.learning_progress import Learning
from clankad.memory.stored_vectors import are_from
from clankad.memory.stores import Store
from clankad.vault.schema import among, batches, conversations, turn_vectors, turns
from clankad.vault.schema import stores as stores_table


@dataclass(frozen=True)
class ListedStore(Store):
    state: Literal["filled", "empty", "unknown"]
    count: int | None = None  # Of live entries, all of which can be found by keyword.
    embedded: int | None = None  # Those that can be found by meaning too.
    undated: int | None = None
    first: datetime | None = None
    last: datetime | None = None
    reason: str | None = None  # Why the state is unknown.
    being_deleted: bool = False  # An import is being deleted from it, so it is not searched meanwhile.


@dataclass(frozen=True)
class Batch:
    id: int
    at: datetime
    stores: list[str]
    count: int
    undone: bool  # Its entries are kept, but never found.
    learning: Learning
    learning_error: str | None  # Why learning is stalled, while it is running.
    files: list[str]


@dataclass(frozen=True)
class ListedConversation:
    id: int
    store: str
    conversation: str
    title: str | None
    project: str | None
    count: int
    first_turn: int | None  # None if every turn was retracted.
    first: datetime | None
    last: datetime | None


def _local(moment: datetime | None) -> datetime | None:
    return moment.astimezone() if moment else None


def count_store(db: Connection, store: Store, embedder: str) -> ListedStore:
    # Written so that the index `turns_inventory` covers the query.
    live = (
        turns.c.store_id == store.id,
        turns.c.status == "live",
        turns.c.muted == false(),
        scopes.outside_dreams(turns),
    )
    count, dated, first, last = db.execute(
        select(func.count(), func.count(turns.c.at), func.min(turns.c.at), func.max(turns.c.at)).where(*live)
    ).one()
    with_vector = select(func.count()).where(*live, turns.c.id.in_(select(turn_vectors.c.id)))
    embedded = db.execute(with_vector).scalar_one() if are_from(db, embedder) else 0
    state: Literal["filled", "empty"] = "filled" if count else "empty"
    settings = store.id, store.name, store.auto_recall, store.format, store.own
    listed = ListedStore(*settings, state, count, embedded, count - dated, _local(first), _local(last))
    return replace(listed, being_deleted=store.id in pending_deletions.store_ids(db))


def _describe_batch(db: Connection, batch: int, at: datetime) -> Batch:
    by_store = select(stores_table.c.name, func.count()).join(turns).where(turns.c.batch_id == batch)
    counts = dict(db.execute(by_store.group_by(stores_table.c.id)).all())
    any_turn = select(turns.c.id).where(turns.c.batch_id == batch).limit(1)
    is_searchable = db.scalar(any_turn.where(~turns.c.muted, ~batch_contents.is_shared()))
    undone = not is_searchable and db.scalar(any_turn.where(turns.c.muted)) is not None
    learning, error = learning_progress.state_of(db, batch), learning_progress.error_of(db, batch)
    files = batch_contents.files_of(db, [batch])
    return Batch(batch, at, list(counts), sum(counts.values()), undone, learning, error, files)


def page_of_batches(db: Connection, after: int | None, limit: int) -> list[Batch]:
    """Return a page of the batches, without those that added nothing."""
    filled = select(turns.c.id).where(turns.c.batch_id == batches.c.id).exists()
    query = select(batches).where(batches.c.id > (after or 0), filled).order_by(batches.c.id).limit(limit)
    return [_describe_batch(db, row.id, row.at) for row in db.execute(query)]


def _start_of(conversation: ColumnElement[int] | int) -> ColumnElement[float]:
    """Select the time of the conversation's first dated turn, or 0."""
    turn = turns.alias()
    first = select(turn.c.sorts_at).where(turn.c.conversation_id == conversation, turn.c.sorts_at + 0 > 0)
    return func.coalesce(first.order_by(turn.c.id).limit(1).scalar_subquery(), 0)


def page_of_conversations(
    db: Connection, store: str | None, after: int | None, limit: int, newest_first: bool
) -> list[ListedConversation]:
    """Return a page of the conversations, ordered by when each began. Undated ones count as the oldest."""
    order = _start_of(conversations.c.id), conversations.c.id
    has_turns = select(turns.c.id).where(turns.c.conversation_id == conversations.c.id).exists()
    page = select(conversations.c.id).where(has_turns)
    if after is not None:
        last = tuple_(_start_of(after), literal(after))
        page = page.where(tuple_(*order) < last if newest_first else tuple_(*order) > last)
    if store:
        page = page.where(conversations.c.store_id == stores.require(db, store).id)
    page = page.order_by(*(each.desc() if newest_first else each for each in order))
    ids = db.scalars(page.limit(limit)).all()
    first_turn = func.min(turns.c.id).filter(turns.c.status != "retracted")
    query = (
        select(conversations.c.id, stores_table.c.name, *conversations.c["key", "title", "project"])
        .add_columns(func.count(), first_turn, func.min(turns.c.at), func.max(turns.c.at))
        .join_from(conversations, stores_table)
        .join(turns, turns.c.conversation_id == conversations.c.id)
    )
    query = query.where(among(conversations.c.id, ids)).group_by(conversations.c.id)
    rows = {row[0]: row for row in db.execute(query)}
    found = (rows[each] for each in ids)
    return [ListedConversation(*row[:7], _local(row[7]), _local(row[8])) for row in found]  # type: ignore[call-arg]
