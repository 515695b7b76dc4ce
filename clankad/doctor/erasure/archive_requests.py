"""Handles a request to delete a batch, a store, a conversation, a chat or a role-play, or to preview that."""

import secrets
from dataclasses import dataclass, replace

from sqlalchemy import Connection, func, select

from clankad import confirm_codes
from clankad.companion.companion import Companion
from clankad.doctor.erasure import archive_parts, delete_rows, large_parts
from clankad.doctor.erasure.archive_parts import ArchiveParts
from clankad.doctor.erasure.requests import OUT_OF_REACH_NOTICE, run_erasure
from clankad.doctor.erasure.scans import Scans
from clankad.errors import BadInput, Conflict, NotFound, PreviewExpired
from clankad.memory import (
    batch_contents,
    chat_list,
    roleplays,
    scopes,
    snapshots,
    stores,
    turn_queries,
    unlearning,
    vault_state,
)
from clankad.memory.chats import OWN_STORE
from clankad.memory.write_log import Stamp
from clankad.text.out_of_character import is_all_out_of_character
from clankad.text.words import counted
from clankad.vault.schema import among, conversations, turns
from clankad.vault.schema import stores as stores_table

TITLES_SHOWN = 10


@dataclass(frozen=True)
class Selection:
    batch: int | None
    store: str | None
    conversation: str | None
    chat: str | None = None
    roleplay: int | None = None


@dataclass(frozen=True)
class Deletion:
    entries: int
    conversations: int
    stores: list[str]
    memories: int  # Learnt only from those entries, diaries included.
    files: list[str]  # The names of the imported files.
    titles: list[str]  # Of the first few conversations.
    kept: int  # Entries that stay, since another import holds them too.
    notices: list[str]
    confirm: str
    done: bool = False


def _find_conversation(db: Connection, key: str, store: int | None) -> int:
    within = [] if store is None else [conversations.c.store_id == store]
    for column in (conversations.c.key, conversations.c.title):
        found = db.scalars(select(conversations.c.id).where(column == key, *within).limit(2)).all()
        if len(found) > 1:
            raise Conflict(
                "Several conversations are called that. Name the store too, or use the conversation's id."
            )
        if found:
            return int(found[0])
    raise NotFound("There is no such conversation. `clanka archive conversations` lists them.")


def _of_roleplay(db: Connection, scope: int) -> ArchiveParts:
    """Find a role-play's turns. Its conversations go whole, with what was said out of character in them.

    One from which the owner has moved something out loses only the role-play's own turns.
    """
    own = set(db.scalars(select(conversations.c.id).where(scopes.within(conversations, scope))))
    others = among(turns.c.conversation_id, own), turns.c.role == "user", ~scopes.within(turns, scope)
    for conversation_id, text in db.execute(select(turns.c.conversation_id, turns.c.text).where(*others)):
        if not is_all_out_of_character(text):
            own.discard(conversation_id)
    elsewhere = select(turns.c.id).where(scopes.within(turns, scope), ~among(turns.c.conversation_id, own))
    return ArchiveParts([], sorted(own), sorted(db.scalars(elsewhere)))


def _find_parts(db: Connection, which: Selection) -> ArchiveParts:
    if which.roleplay:
        return _of_roleplay(db, roleplays.require(db, which.roleplay).id)
    if which.chat:
        if which.batch or which.store or which.conversation:
            raise BadInput("A chat is deleted by itself, without a batch, a store or a conversation.")
        in_chat = conversations.c.chat == chat_list.require(db, which.chat).name
        return ArchiveParts([], list(db.scalars(select(conversations.c.id).where(in_chat))))
    store = stores.require(db, which.store).id if which.store else None
    if which.conversation and not which.batch:
        return ArchiveParts([], [_find_conversation(db, which.conversation, store)])
    if which.conversation or not (which.batch or store):
        raise BadInput("Name a batch, a store or a conversation. A store may go with either of the others.")
    if which.batch:
        stores.require_batch(db, which.batch)
    elif store == OWN_STORE:
        raise BadInput(
            "That is its own transcript. Name one conversation, or use `clanka doctor delete-all`."
        )
    conditions = [turns.c.batch_id == which.batch] if which.batch else []
    if store:
        conditions.append(turns.c.store_id == store)
    # An import that only shared turns of this store must not keep them.
    sharers = {each for each in batch_contents.sharing_batches(db, store) if which.batch in (None, each[0])}
    return ArchiveParts(sorted({*archive_parts.shares_of(db, *conditions), *sharers}), [])


def _preview(db: Connection, companion: Companion, parts: ArchiveParts) -> Deletion:
    vault_state.require_unfrozen(db, repair=True)
    counts = select(func.count(), func.count(turns.c.conversation_id.distinct()), func.max(turns.c.id))
    entries, conversation_count, newest = db.execute(counts.where(parts.turns_to_erase)).one()
    store_ids = db.scalars(select(turns.c.store_id).where(parts.turns_to_erase).distinct()).all()
    names = list(db.scalars(select(stores_table.c.name).where(among(stores_table.c.id, store_ids))))
    changed = unlearning.without_turns(db, parts.turns_to_erase)
    lost = [each for each in changed.values() if not snapshots.unless_undone(each)]
    affected = conversations.c.id.in_(select(turns.c.conversation_id).where(parts.turns_to_erase))
    titles = select(conversations.c.title).where(affected, conversations.c.title.is_not(None))
    count_kept = select(func.count()).where(parts.added_turns, ~parts.turns_to_erase)
    kept = db.execute(count_kept).scalar_one() if parts.shares else 0
    notice = (
        "They are erased from Clanka's own backups too. Replies that quoted them in other conversations stay."
    )
    real = sum(each["scope"] == scopes.REAL and each["kind"] != "episode" for each in lost)
    has_story = db.scalar(
        select(turns.c.id).where(parts.turns_to_erase, turns.c.scope > scopes.REAL).limit(1)
    )
    warning = (
        f"That includes {counted(real, 'memory', 'memories')} of your real life, said in or beside the story."
    )
    return Deletion(
        entries,
        conversation_count,
        names,
        len(lost),
        batch_contents.files_of(db, [batch for batch, _ in parts.shares]),
        list(dict.fromkeys(db.scalars(titles.order_by(conversations.c.id).limit(TITLES_SHOWN)))),
        kept,
        [*([warning] if real and has_story else []), notice, OUT_OF_REACH_NOTICE],
        confirm_codes.code_for("parts", companion.id, parts, entries, newest),
    )


async def _delete_at_once(
    companion: Companion, which: Selection, parts: ArchiveParts, confirm: str
) -> Deletion:
    scans = Scans()
    await companion.vault.read(archive_parts.prescan, parts, scans)

    def write(db: Connection) -> Deletion:
        current = _find_parts(db, which)
        preview = _preview(db, companion, current)
        confirm_codes.require_match(confirm, preview.confirm)
        store = stores.require(db, which.store).id if which.store else None
        if preview.entries or preview.kept:
            stones = archive_parts.tombstones_for(db, current, secrets.token_hex(8))
            archive_parts.erase(db, current, stones, Stamp("owner", companion.shared.clock()), scans)
        if store and not which.conversation:
            archive_parts.drop_store_if_empty(db, store)
        return preview

    return await run_erasure(companion, write)


async def _delete_in_slices(
    companion: Companion, parts: ArchiveParts, entries: int, newest_turn: int
) -> None:
    scans, cited = Scans(), await companion.vault.read(large_parts.cited_turns, parts)
    await companion.vault.read(archive_parts.prescan, cited, scans)

    def write(db: Connection) -> None:
        vault_state.require_unfrozen(db, repair=True)
        if any(db.scalars(select(parts.turns_to_erase).select_from(turns).where(turns.c.id > newest_turn))):
            raise PreviewExpired(confirm_codes.EXPIRED)
        by = Stamp("owner", companion.shared.clock())
        stones = archive_parts.tombstones_for(db, parts, secrets.token_hex(8))
        batch_contents.drop_file_names(db, parts.conversation_ids)
        plan = archive_parts.remove(db, cited, by, scans)
        delete_rows.record(db, stones, by, {"turns": entries, "memories": len(plan.erased)})
        large_parts.leave_for_later(db, parts, by)

    await run_erasure(companion, write)


async def delete(companion: Companion, which: Selection, confirm: str | None) -> Deletion:
    def look(db: Connection) -> tuple[ArchiveParts, Deletion, int]:
        parts = _find_parts(db, which)
        return parts, _preview(db, companion, parts), turn_queries.newest_id(db)

    parts, preview, newest_turn = await companion.vault.read(look)
    if confirm is None:
        return preview
    confirm_codes.require_match(confirm, preview.confirm)
    if preview.entries > large_parts.SLICE:
        await _delete_in_slices(companion, parts, preview.entries, newest_turn)
    else:
        preview = await _delete_at_once(companion, which, parts, confirm)
    return replace(preview, done=True)
