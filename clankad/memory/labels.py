"""Renames a store or a project, as a logged write. No turn, index or memory holds either name."""

from sqlalchemy import ColumnElement, Connection, func, select, update

from clankad.errors import BadInput, Conflict
from clankad.memory import stores, write_log
from clankad.memory.chats import OWN_STORE
from clankad.memory.write_log import Stamp, Write
from clankad.vault.schema import among, conversations, turns
from clankad.vault.schema import stores as stores_table


def rename_store(db: Connection, store: stores.Store, to: str, by: Stamp) -> None:
    db.execute(update(stores_table).where(stores_table.c.id == store.id).values(name=to))
    before = {"id": store.id, "name": store.name}
    write_log.record(db, by, "relabel", before=before, after=before | {"name": to})


def _rename_project(db: Connection, which: ColumnElement[bool], project: str, to: str, by: Stamp) -> None:
    changing = update(conversations).where(which, conversations.c.project == project).values(project=to)
    if changed := sorted(db.scalars(changing.returning(conversations.c.id))):
        before = {"project": project, "conversations": changed}
        write_log.record(db, by, "relabel", before=before, after={"project": to})


def require_free_name(db: Connection, store: stores.Store, to: str) -> None:
    stores.require_usable_name(to)
    if store.id == OWN_STORE:
        raise BadInput("The companion's own transcript keeps its name.")
    if (other := stores.find(db, to)) and other.id != store.id:
        raise Conflict("There is a store of that name already. Choose another.")


def reverse(db: Connection, write: Write, by: Stamp) -> None:
    before, after = write.before or {}, write.after or {}
    if "project" in before:
        renamed = among(conversations.c.id, before["conversations"])
        _rename_project(db, renamed, after["project"], before["project"], by)
    elif (store := stores.find(db, after["name"])) and store.id == after["id"]:
        require_free_name(db, store, before["name"])
        rename_store(db, store, before["name"], by)


def _in_store(store: stores.Store | None) -> ColumnElement[bool]:
    return conversations.c.store_id == store.id if store else conversations.c.id > 0


def rename_project(db: Connection, store: stores.Store | None, project: str, to: str, by: Stamp) -> None:
    """Rename the project within that store, or in all of them."""
    _rename_project(db, _in_store(store), project, to, by)


def count_labelled(db: Connection, store: stores.Store | None, project: str | None) -> tuple[int, int]:
    """Count the turns and the conversations that are in that store and that project."""
    query = select(func.count(), func.count(conversations.c.id.distinct())).join_from(conversations, turns)
    if project:
        query = query.where(conversations.c.project == project)
    turn_count, conversation_count = db.execute(query.where(_in_store(store))).one()
    return turn_count, conversation_count
