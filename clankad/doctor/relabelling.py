"""Gives a store or a project another name. No entry, index or memory holds either, so nothing else changes."""

from dataclasses import dataclass, replace

from sqlalchemy import ColumnElement, Connection, func, select, update

from clankad.companion.companion import Companion
from clankad.doctor import previews
from clankad.errors import BadInput, Conflict, NotFound
from clankad.memory import log, state, stores, tombstones
from clankad.memory.chats import OWN_STORE
from clankad.memory.log import Stamp, Write
from clankad.memory.tombstones import Forgotten
from clankad.vault.schema import among, conversations, turns
from clankad.vault.schema import stores as stores_table


@dataclass(frozen=True)
class Relabelling:
    entries: int
    conversations: int
    to: str
    confirm: str
    done: bool = False


def _rename_store(db: Connection, store: stores.Store, to: str, by: Stamp) -> None:
    db.execute(update(stores_table).where(stores_table.c.id == store.id).values(name=to))
    log.record(
        db, by, "relabel", before={"id": store.id, "name": store.name}, after={"id": store.id, "name": to}
    )


def _rename_project(db: Connection, which: ColumnElement[bool], project: str, to: str, by: Stamp) -> bool:
    changing = update(conversations).where(which, conversations.c.project == project).values(project=to)
    if changed := sorted(db.scalars(changing.returning(conversations.c.id))):
        log.record(
            db, by, "relabel", before={"project": project, "conversations": changed}, after={"project": to}
        )
    return bool(changed)


def _require_free(db: Connection, store: stores.Store, to: str) -> None:
    stores.require_usable_name(to)
    if store.id == OWN_STORE:
        raise BadInput("The companion's own transcript keeps its name.")
    if (other := stores.find(db, to)) and other.id != store.id:
        raise Conflict("There is a store of that name already. Choose another.")


def reverse(db: Connection, write: Write, by: Stamp) -> None:
    before, after = write.before or {}, write.after or {}
    if "project" in before:
        _rename_project(
            db, among(conversations.c.id, before["conversations"]), after["project"], before["project"], by
        )
    elif (store := stores.find(db, after["name"])) and store.id == after["id"]:
        _require_free(db, store, before["name"])
        _rename_store(db, store, before["name"], by)


async def relabel(
    companion: Companion, store: str | None, project: str | None, to: str, confirm: str | None
) -> Relabelling:
    """With a project, that is relabelled, within the store if one is named."""
    to = companion.safe(to)

    def work(db: Connection) -> Relabelling:
        state.require_unfrozen(db, repair=True)
        if Forgotten(db, tombstones.listed(db)).holds(to):
            raise BadInput("That name holds words that were erased. Choose another.")
        found = stores.require(db, store) if store else None
        within = conversations.c.store_id == found.id if found else conversations.c.id > 0
        if not project:
            if not found:
                raise BadInput("Name a store or a project.")
            _require_free(db, found, to)
        matching = select(func.count(), func.count(conversations.c.id.distinct())).join_from(
            conversations, turns
        )
        entries, talks = db.execute(
            matching.where(within, *[conversations.c.project == project] * bool(project))
        ).one()
        if project and not entries:
            raise NotFound(
                "No conversation has that project. `clanka archive conversations` shows each one's."
            )
        shown = Relabelling(
            entries, talks, to, previews.code_for("relabel", companion.id, found, project, to, entries)
        )
        if confirm is None:
            return shown
        previews.require(confirm, shown.confirm)
        by = Stamp("owner", companion.shared.clock(), repair=True)
        if project:
            _rename_project(db, within, project, to, by)
        elif found:
            _rename_store(db, found, to, by)
        return replace(shown, done=True)

    return await (companion.vault.read if confirm is None else companion.vault.write)(work)
