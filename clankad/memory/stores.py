"""The named stores that turns belong to, and the writing of imported turns into them."""

import hashlib
from dataclasses import asdict, dataclass, replace
from datetime import datetime

from sqlalchemy import Connection, insert, select, update

from clankad.clock import offset_of
from clankad.errors import BadInput, Conflict, NotFound
from clankad.memory import keywords, log, state, tombstones
from clankad.memory.shape import Shape
from clankad.memory.tombstones import Forgotten
from clankad.memory.transcript import OWN_STORE, Role
from clankad.vault.schema import batches, conversations, stores


def _identity(what: str) -> bytes:
    return hashlib.blake2b(what.encode(), digest_size=12).digest()


@dataclass(frozen=True)
class Entry:
    """An imported message that has passed the gate."""

    conversation: str
    position: int
    saying: int  # 1 the first time that its conversation has this text, and so on.
    shifted: bool  # After a broken line, so its position may change when that is mended.
    parent: str | None
    source_id: str | None
    role: Role
    speaker: str | None
    text: str
    at: datetime | None
    title: str | None
    project: str | None
    status: str
    shape: Shape

    @property
    def identities(self) -> list[bytes]:
        """Any of them makes it a duplicate. The first is the one to store."""
        if self.source_id:
            return [_identity(f"id {self.source_id}")] * 2
        both = [_identity(f"at {self.position} {self.text}"), _identity(f"saying {self.saying} {self.text}")]
        return both[::-1] if self.shifted else both


@dataclass(frozen=True)
class Store:
    id: int
    name: str
    auto_recall: bool


def listed(db: Connection) -> list[Store]:
    return [Store(*row) for row in db.execute(select(stores).order_by(stores.c.id))]


def _find(db: Connection, name: str) -> int | None:
    return next((store.id for store in listed(db) if store.name.casefold() == name.casefold()), None)


def require(db: Connection, name: str) -> int:
    if (store_id := _find(db, name)) is None:
        raise NotFound(f"There is no such store. There are: {', '.join(db.scalars(select(stores.c.name)))}.")
    return store_id


def set_auto_recall(db: Connection, name: str, wanted: bool, by: log.Stamp) -> Store:
    state.require_unfrozen(db, repair=by.repair)
    before = Store(*db.execute(select(stores).where(stores.c.id == require(db, name))).one())
    after = replace(before, auto_recall=wanted)
    if after != before:
        db.execute(update(stores).where(stores.c.id == before.id).values(auto_recall=wanted))
        log.record(db, by, "store", before=asdict(before), after=asdict(after))
    return after


def open_batch(db: Connection, store: str, batch_id: int | None, by: log.Stamp) -> tuple[int, int]:
    """The store's id and the batch's. A new store waits until it is searched: it has no `auto_recall`."""
    state.require_unfrozen(db)
    store = Forgotten(db, tombstones.listed(db)).label(store) or store
    store_id = _find(db, store)
    if store_id == OWN_STORE:
        raise BadInput("That store is the companion's own transcript. Import into one of another name.")
    if batch_id is not None:
        if (
            store_id is None
            or db.scalar(select(batches.c.store_id).where(batches.c.id == batch_id)) != store_id
        ):
            raise NotFound("That store has no such batch. Leave `batch` out to start one.")
        return store_id, batch_id
    if store_id is None:
        store_id = db.execute(
            insert(stores).values(name=store, auto_recall=False).returning(stores.c.id)
        ).scalar_one()
    added = db.execute(
        insert(batches).values(store_id=store_id, at=by.at).returning(batches.c.id)
    ).scalar_one()
    log.record(db, by, "import", after={"store": store, "batch": added})
    return store_id, added


def _conversation_of(db: Connection, store_id: int, entry: Entry, forgotten: Forgotten) -> int:
    key, title, project = map(forgotten.label, (entry.conversation, entry.title, entry.project))
    known = select(conversations.c.id).where(conversations.c.store_id == store_id, conversations.c.key == key)
    new = insert(conversations).values(store_id=store_id, key=key, title=title, project=project)
    return int(db.scalar(known) or db.execute(new.returning(conversations.c.id)).scalar_one())


# Plain SQL: at a million rows, building a statement for each would be most of the time.
_KNOWN = "SELECT 1 FROM turns WHERE conversation_id = ? AND identity IN (?, ?)"
_ADD = """INSERT INTO turns (conversation_id, parent_id, store_id, batch_id, source_id, identity, role,
    speaker, text, at, utc_offset, status, term_count, telling, asks, dated, wording)
    VALUES (?1, coalesce(
        (SELECT id FROM turns WHERE conversation_id = ?1 AND identity = ?17),
        (SELECT max(id) FROM turns WHERE conversation_id = ?1)
    ), ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11,
    ?12, ?13, ?14, ?15, ?16)"""


def add_entries(db: Connection, store_id: int, batch_id: int, entries: list[Entry]) -> tuple[int, int]:
    """Returns how many were new, and how many were left out because their words have been erased."""
    state.require_unfrozen(db)
    if db.scalar(select(batches.c.id).where(batches.c.id == batch_id)) is None:
        raise Conflict("Everything was deleted while this import ran. Start it again.")
    forgotten = Forgotten(db, tombstones.listed(db))
    allowed = [entry for entry in entries if not forgotten.bars(entry.text, entry.at)]
    ids: dict[str, int] = {}
    added = 0
    for entry in allowed:
        if entry.conversation not in ids:
            ids[entry.conversation] = _conversation_of(db, store_id, entry, forgotten)
        conversation_id, identities = ids[entry.conversation], entry.identities
        if db.exec_driver_sql(_KNOWN, (conversation_id, *identities)).first():
            continue
        when = (entry.at.timestamp(), offset_of(entry.at)) if entry.at else (None, None)
        row = (
            store_id,
            batch_id,
            forgotten.label(entry.source_id),
            identities[0],
            entry.role,
            forgotten.label(entry.speaker),
            entry.text,
            *when,
            entry.status,
        )
        turn_id = db.exec_driver_sql(
            _ADD,
            (
                conversation_id,
                *row,
                *entry.shape.columns.values(),
                entry.parent and _identity(f"id {entry.parent}"),
            ),
        ).lastrowid
        keywords.TURNS.add(db, turn_id, entry.shape.terms)
        added += 1
    return added, len(entries) - len(allowed)
