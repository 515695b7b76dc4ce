"""Keeps the named stores that turns belong to, and the batches that they were imported in."""

from dataclasses import asdict, dataclass, replace

from sqlalchemy import Connection, func, insert, select, update

from clankad.errors import BadInput, Conflict, NotFound
from clankad.memory import vault_state, write_log
from clankad.memory.chats import OWN_STORE
from clankad.vault.schema import batches, conversations, stores, turns

NOTES_STORE = 2  # Every vault starts with this one too.
MAX_NAME_CHARS, MAX_STORES = 80, 500


@dataclass(frozen=True)
class Store:
    id: int
    name: str
    auto_recall: bool
    format: str | None  # Imports in this format come here by default, even after a rename.
    own: bool | None  # Its imports are this companion's own past. None until the owner has said.


def list_all(db: Connection) -> list[Store]:
    return [Store(*row) for row in db.execute(select(stores).order_by(stores.c.id))]


def find(db: Connection, name: str) -> Store | None:
    return next((store for store in list_all(db) if store.name.casefold() == name.strip().casefold()), None)


def require(db: Connection, name: str) -> Store:
    if not (store := find(db, name)):
        raise NotFound(f"There is no such store. There are: {', '.join(each.name for each in list_all(db))}.")
    return store


def require_usable_name(name: str) -> None:
    if name.strip() in (".", ".."):  # In a URL, either would be read as a relative path.
        raise BadInput("A store can't be named with dots alone. Choose another name.")


def add(db: Connection, name: str, format: str | None) -> int:
    """Add a store and return its id. It starts without `auto_recall`, so it is searched only on request."""
    require_usable_name(name)
    if len(list_all(db)) >= MAX_STORES:
        raise Conflict(f"A companion has at most {MAX_STORES} stores. Name one to import into.")
    added = insert(stores).values(name=name, auto_recall=False, format=format)
    return int(db.execute(added.returning(stores.c.id)).scalar_one())


def put(db: Connection, store: Store, by: write_log.Stamp) -> Store:
    vault_state.require_unfrozen(db, repair=by.repair)
    if store != (before := require(db, store.name)):
        settings = {"auto_recall": store.auto_recall, "own": store.own}
        db.execute(update(stores).where(stores.c.id == store.id).values(settings))
        write_log.record(db, by, "store", before=asdict(before), after=asdict(store))
    return store


def change(
    db: Connection, name: str, by: write_log.Stamp, auto_recall: bool | None = None, own: bool | None = None
) -> Store:
    """Change the settings that are not None. Setting `own` turns `auto_recall` on, unless that is given too."""
    store = require(db, name)
    if own is not None:
        keeps_recall = store.auto_recall and (not store.own or store.id == OWN_STORE)
        store = replace(store, own=own, auto_recall=own or keeps_recall)
    return put(db, store if auto_recall is None else replace(store, auto_recall=auto_recall), by)


def require_batch(db: Connection, batch: int) -> None:
    if db.scalar(select(batches.c.id).where(batches.c.id == batch)) is None:
        raise NotFound(
            f"There is no batch {batch}, or it has been deleted. `clanka archive batches` lists them."
        )


def open_batch(db: Connection, by: write_log.Stamp) -> int:
    vault_state.require_unfrozen(db)
    added = int(db.execute(insert(batches).values(at=by.at).returning(batches.c.id)).scalar_one())
    write_log.record(db, by, "import", after={"batch": added})
    return added


def ids(db: Connection) -> list[int]:
    return list(db.scalars(select(stores.c.id)))


def always_recalled(db: Connection) -> list[int]:
    """Return the ids of the stores that every recall searches."""
    return list(db.scalars(select(stores.c.id).where(stores.c.auto_recall)))


def any_only_searched_on_request(db: Connection) -> bool:
    """Whether a store that recall leaves out holds a conversation."""
    left_out = select(stores.c.id).where(~stores.c.auto_recall)
    held = select(conversations.c.id).where(conversations.c.store_id.in_(left_out))
    return db.scalar(held.limit(1)) is not None


def batch_ids(db: Connection) -> list[int]:
    return list(db.scalars(select(batches.c.id)))


def newest_batch(db: Connection) -> int | None:
    """Return the id of the last import that added a turn."""
    newest: int | None = db.scalar(select(func.max(turns.c.batch_id)))
    return newest
