"""The named stores that turns belong to, and the batches that they came in."""

from dataclasses import asdict, dataclass, replace

from sqlalchemy import Connection, insert, select, update

from clankad.errors import Conflict, NotFound
from clankad.memory import log, state
from clankad.vault.schema import batches, stores

NOTES_STORE = 2  # Every vault starts with this one too.
LONGEST_NAME, MOST_STORES = 80, 500


@dataclass(frozen=True)
class Store:
    id: int
    name: str
    auto_recall: bool
    format: str | None  # Imports of it come here by default, whatever this is called now.


def listed(db: Connection) -> list[Store]:
    return [Store(*row) for row in db.execute(select(stores).order_by(stores.c.id))]


def find(db: Connection, name: str) -> Store | None:
    return next((store for store in listed(db) if store.name.casefold() == name.strip().casefold()), None)


def require(db: Connection, name: str) -> Store:
    if not (store := find(db, name)):
        raise NotFound(f"There is no such store. There are: {', '.join(each.name for each in listed(db))}.")
    return store


def add(db: Connection, name: str, *, is_format: bool) -> int:
    """A new store waits until it is searched: it has no `auto_recall`."""
    if len(listed(db)) >= MOST_STORES:
        raise Conflict(f"A companion has at most {MOST_STORES} stores. Name one to import into.")
    added = insert(stores).values(name=name, auto_recall=False, format=name if is_format else None)
    return int(db.execute(added.returning(stores.c.id)).scalar_one())


def set_auto_recall(db: Connection, name: str, wanted: bool, by: log.Stamp) -> Store:
    state.require_unfrozen(db, repair=by.repair)
    before = require(db, name)
    after = replace(before, auto_recall=wanted)
    if after != before:
        db.execute(update(stores).where(stores.c.id == before.id).values(auto_recall=wanted))
        log.record(db, by, "store", before=asdict(before), after=asdict(after))
    return after


def require_batch(db: Connection, batch: int) -> None:
    if db.scalar(select(batches.c.id).where(batches.c.id == batch)) is None:
        raise NotFound(
            f"There is no batch {batch}, or it has been deleted. `clanka archive batches` lists them."
        )


def open_batch(db: Connection, by: log.Stamp) -> int:
    state.require_unfrozen(db)
    added = int(db.execute(insert(batches).values(at=by.at).returning(batches.c.id)).scalar_one())
    log.record(db, by, "import", after={"batch": added})
    return added
