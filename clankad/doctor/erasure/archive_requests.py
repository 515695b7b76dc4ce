"""The owner's request to delete a batch, a store, a conversation or a chat. Without `confirm` it is a preview."""

import secrets
from dataclasses import dataclass, replace

from sqlalchemy import Connection, func, select

from clankad import confirm_codes
from clankad.companion.companion import Companion
from clankad.doctor.erasure import archive_parts
from clankad.doctor.erasure.archive_parts import ArchiveParts
from clankad.doctor.erasure.requests import OUT_OF_REACH, carried_out
from clankad.errors import BadInput, Conflict, NotFound
from clankad.memory import batch_contents, chat_list, snapshots, stores, unlearning, vault_state
from clankad.memory.chats import OWN_STORE
from clankad.memory.write_log import Stamp
from clankad.vault.schema import among, conversations, turns
from clankad.vault.schema import stores as stores_table

TITLES_SHOWN = 10


@dataclass(frozen=True)
class Which:
    batch: int | None
    store: str | None
    conversation: str | None
    chat: str | None = None


@dataclass(frozen=True)
class Deletion:
    entries: int
    conversations: int
    stores: list[str]
    memories: int  # Learnt only from those entries, diaries included.
    files: list[str]  # The names of those that were imported.
    titles: list[str]  # Of the first few conversations.
    kept: int  # Entries that stay, since another import holds them too.
    notices: list[str]
    confirm: str
    done: bool = False


def _talk(db: Connection, key: str, store: int | None) -> int:
    within = [conversations.c.store_id == store] * (store is not None)
    for column in (conversations.c.key, conversations.c.title):
        found = db.scalars(select(conversations.c.id).where(column == key, *within).limit(2)).all()
        if len(found) > 1:
            raise Conflict(
                "Several conversations are called that. Name the store too, or use the conversation's id."
            )
        if found:
            return int(found[0])
    raise NotFound("There is no such conversation. `clanka archive conversations` lists them.")


def _parts(db: Connection, which: Which) -> ArchiveParts:
    if which.chat:
        if which.batch or which.store or which.conversation:
            raise BadInput("A chat is deleted by itself, without a batch, a store or a conversation.")
        its = select(conversations.c.id).where(conversations.c.chat == chat_list.require(db, which.chat).name)
        return ArchiveParts([], list(db.scalars(its)))
    store = stores.require(db, which.store).id if which.store else None
    if which.conversation and not which.batch:
        return ArchiveParts([], [_talk(db, which.conversation, store)])
    if which.conversation or not (which.batch or store):
        raise BadInput("Name a batch, a store or a conversation. A store may go with either of the others.")
    if which.batch:
        stores.require_batch(db, which.batch)
    elif store == OWN_STORE:
        raise BadInput(
            "That is its own transcript. Name one conversation, or use `clanka doctor delete-all`."
        )
    conditions = [
        column == value
        for column, value in ((turns.c.batch_id, which.batch), (turns.c.store_id, store))
        if value
    ]
    # An import that only shared turns of this store must not keep them.
    sharers = {each for each in batch_contents.sharers(db, store) if which.batch in (None, each[0])}
    return ArchiveParts(sorted({*archive_parts.shares_of(db, *conditions), *sharers}), [])


def _preview(db: Connection, companion: Companion, found: ArchiveParts) -> Deletion:
    vault_state.require_unfrozen(db, repair=True)
    counts = select(func.count(), func.count(turns.c.conversation_id.distinct()), func.max(turns.c.id))
    entries, talks, newest = db.execute(counts.where(found.turns)).one()
    held_in = db.scalars(select(turns.c.store_id).where(found.turns).distinct()).all()
    names = list(db.scalars(select(stores_table.c.name).where(among(stores_table.c.id, held_in))))
    lost = sum(not snapshots.existing(each) for each in unlearning.without(db, found.turns).values())
    its = conversations.c.id.in_(select(turns.c.conversation_id).where(found.turns))
    titles = select(conversations.c.title).where(its, conversations.c.title.is_not(None))
    kept = (
        db.execute(select(func.count()).where(found.added, ~found.turns)).scalar_one() if found.shares else 0
    )
    notices = ["Its own backups lose them too. Its replies that quoted them elsewhere stay.", OUT_OF_REACH]
    return Deletion(
        entries,
        talks,
        names,
        lost,
        batch_contents.files_of(db, [batch for batch, _ in found.shares]),
        list(dict.fromkeys(db.scalars(titles.order_by(conversations.c.id).limit(TITLES_SHOWN)))),
        kept,
        notices,
        confirm_codes.code_for("parts", companion.id, found, entries, newest),
    )


async def delete(companion: Companion, which: Which, confirm: str | None) -> Deletion:
    if confirm is None:
        return await companion.vault.read(lambda db: _preview(db, companion, _parts(db, which)))

    def write(db: Connection) -> Deletion:
        shown = _preview(db, companion, found := _parts(db, which))
        confirm_codes.require(confirm, shown.confirm)
        store = stores.require(db, which.store).id if which.store else None
        if shown.entries or shown.kept:
            stones = archive_parts.tombstones_for(db, found, secrets.token_hex(8))
            archive_parts.erase(db, found, stones, Stamp("owner", companion.shared.clock()))
        if store and not which.conversation:
            archive_parts.drop_store_if_empty(db, store)
        return shown

    return replace(
        await carried_out(companion, write, lambda done: bool(done.entries or done.kept)), done=True
    )
