"""Writes imported messages into their stores, each only once.

It uses plain SQL, because at a million rows, building a statement for each would take most of the time.
"""

import hashlib
from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cache
from typing import NamedTuple

from sqlalchemy import Connection

from clankad.clock import utc_offset_minutes
from clankad.memory import (
    import_revisions,
    keywords,
    pending_deletions,
    pictures,
    roleplays,
    scopes,
    stores,
    vault_state,
)
from clankad.memory.chats import OWN_STORE
from clankad.memory.import_revisions import Version
from clankad.memory.tombstones import Forgotten
from clankad.memory.transcript import Role, Unmeant
from clankad.memory.turn_features import TurnFeatures
from clankad.memory.write_log import Stamp

JSON_LINES = "imported"  # The format whose messages may be known by their position, and are never revised.
_CONVERSATION = "SELECT id, chat, project FROM conversations WHERE store_id = ? AND key = ?"
_NEW_CONVERSATION = "INSERT INTO conversations (store_id, key, title, project) VALUES (?, ?, ?, ?)"
_SAID_HERE = "SELECT at, text FROM turns WHERE conversation_id = ? AND batch_id IS NULL"
_LAST = "SELECT id, sorts_at FROM turns WHERE conversation_id = ? ORDER BY id DESC LIMIT 1"
_STORED = "turns.id, batch_id, sorts_at, muted, role, text, status"
_KNOWN = f"SELECT identity, {_STORED} FROM turns WHERE conversation_id = ? AND identity IN ({{}})"
_WORDINGS = f"SELECT {_STORED} FROM turns WHERE conversation_id = ? AND source_id = ?"
_COPIED = f"""SELECT {_STORED} FROM turns INDEXED BY turns_inventory
    JOIN conversations ON conversations.id = conversation_id
    WHERE turns.store_id = ? AND status = 'live' AND muted IN (0, 1) AND at = ? AND text = ? AND source_id IS ?
    AND conversation_id IS NOT ? AND instr(key, ?) = 1"""
_ADD = """INSERT INTO turns (id, conversation_id, parent_id, store_id, batch_id, sorts_at, source_id, identity, role,
    speaker, text, at, utc_offset, status, muted, stopped, unmeant, scope, term_count, telling, asks, dated, wording)
    VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"""
_SCOPE = "SELECT scope FROM conversations WHERE id = ?"
_SHARE = "INSERT OR IGNORE INTO shared_turns (batch_id, turn_id) VALUES (?, ?)"


def _seconds(at: datetime | None) -> float | None:
    return at.timestamp() if at else None


def _identity(what: str) -> bytes:
    return hashlib.blake2b(what.encode(), digest_size=12).digest()


def identities(source_id: str | None, text: str, position: int, saying: int, *, shifts: bool) -> list[bytes]:
    """Return the hashes that identify a message. Any of them makes it a duplicate, and the first is the one to store.

    `saying` is 1 the first time that its conversation has this text, and so on, which survives a change of position.
    """
    if source_id:
        return [_identity(f"id {source_id}")]
    both = [_identity(f"at {position} {text}"), _identity(f"saying {saying} {text}")]
    return both[::-1] if shifts else both


@dataclass(frozen=True)
class Entry:
    """An imported message that has passed intake."""

    format: str
    store: str
    store_format: str | None  # If the owner did not name the store: the format whose store it is.
    conversation: str
    branch_prefix: str | None  # The key prefix of the conversations that may have a copy of it.
    is_first: bool  # It is the first of its conversation in the file.
    identities: list[bytes]
    parent: str | None
    source_id: str | None
    role: Role
    speaker: str | None
    text: str
    at: datetime | None
    title: str | None
    project: str | None
    status: str
    muted: bool
    stopped: bool
    unmeant: Unmeant | None
    features: TurnFeatures
    picture: bytes | None = None
    roleplay: str | None = None


@dataclass
class Progress:
    """The state that one upload carries from one step to the next."""

    would_add: set[int] = field(default_factory=set)  # In a dry run, hashes of the rows that would be added.
    versions: dict[int, Version] = field(default_factory=dict)  # By conversation, until its end is read.
    write_id: int | None = None  # The id of the import's log entry.


@dataclass
class Outcome:
    added: Counter[str] = field(default_factory=Counter)  # By store.
    forgotten: int = 0
    undone: int = 0  # Duplicates of entries that are muted.
    replaced: int = 0
    outdated: int = 0
    batches: set[int] = field(default_factory=set)  # Those that hold any of the entries.
    with_replies: set[str] = field(default_factory=set)  # Stores with entries that a companion may have said.


class _Stored(NamedTuple):
    id: int
    batch: int
    sorts_at: float
    muted: bool
    role: str
    text: str
    status: str = "live"


@dataclass
class _Conversation:
    store: int | None
    key: str
    id: int | None  # None until it has a turn.
    known: dict[bytes, _Stored]
    previous: int | None = None
    sorts_at: float = 0
    scope: int = (
        scopes.REAL
    )  # Messages that are added to a role-play's conversation belong to that role-play.


class _Adder:
    """Adds entries to a batch. Without a batch it is a dry run, which only counts them."""

    def __init__(self, db: Connection, batch: int | None, progress: Progress) -> None:
        pending_deletions.require_none(db)
        self._db, self._batch, self._progress = db, batch, progress
        self._sql, self._forgotten = db.exec_driver_sql, Forgotten.load(db)
        self._last_id = self._sql("SELECT seq FROM sqlite_sequence WHERE name = 'turns'").scalar() or 0
        self._rows: list[tuple[object, ...]] = []
        self._terms: dict[int, list[str]] = {}
        self._shared: list[tuple[int | None, int]] = []
        self._roleplay_ids = cache(lambda name: roleplays.find_or_start(db, name, None))
        self.with_new_role: list[int] = []
        self.last_conversation: int | None = None
        self.outcome = Outcome()

    def _find_or_add_store(self, name: str, format: str | None) -> tuple[int | None, str]:
        name = self._forgotten.safe_label(name) or name
        renamed = (each for each in stores.list_all(self._db) if format and each.format == format)
        known = stores.find(self._db, name) or next(renamed, None)
        if known:
            return known.id, known.name
        store_id = stores.add(self._db, name, format) if self._batch else None
        return store_id, name

    def _locate(
        self, store: int | None, key: str, entries: list[Entry]
    ) -> tuple[int | None, str, list[Entry]]:
        """Return the id and the key of the entries' conversation, and the entries that may be new to it."""
        found = self._sql(_CONVERSATION, (store, key)).first()
        if not found:
            return None, key, entries
        said_here = set(map(tuple, self._sql(_SAID_HERE, (found.id,)))) if store == OWN_STORE else set()
        if said_here or found.chat:
            # The file is an export of this transcript, or of another one with the same name.
            others = [each for each in entries if (_seconds(each.at), each.text) not in said_here]
            return self._locate(store, f"{key} (imported)", others)
        first = entries[0] if entries else None
        # A note of the same name in another project is another note.
        if first and first.format == "notes" and first.project not in (None, found.project):
            parts = first.project, first.conversation
            own_key = "/".join(self._forgotten.safe_label(part) or "" for part in parts)
            if first.is_first:
                is_another = not self._known(found.id, first.identities)
            else:
                is_another = self._sql(_CONVERSATION, (store, own_key)).first() is not None
            if is_another and key != own_key:
                return self._locate(store, own_key, entries)
        return found.id, key, entries

    def _known(self, conversation_id: int | None, wanted: list[bytes]) -> dict[bytes, _Stored]:
        if not conversation_id:
            return {}
        rows = self._sql(_KNOWN.format(",".join("?" * len(wanted))), (conversation_id, *wanted)).all()
        return {identity: _Stored(*rest) for identity, *rest in rows}

    def _stored_as(self, conv: _Conversation, entry: Entry) -> _Stored | bytes:
        """Return the turn that this entry duplicates, or else the identity to store it under."""
        same = next((conv.known[each] for each in entry.identities if each in conv.known), None)
        if same is None or same.text == entry.text or not entry.source_id or entry.format == JSON_LINES:
            return same or entry.identities[0]
        self._flush()
        wordings = [_Stored(*row) for row in self._sql(_WORDINGS, (conv.id, entry.source_id))]
        same_text = (each for each in wordings if each.text == entry.text)
        return next(same_text, _identity(f"id {entry.source_id} after {max([same, *wordings]).id}"))

    def _copy_in_another_branch(self, conv: _Conversation, entry: Entry) -> _Stored | None:
        if entry.branch_prefix is None or entry.at is None:
            return None
        wanted = conv.store, entry.at.timestamp(), entry.text, entry.source_id, conv.id, entry.branch_prefix
        return _Stored(*row) if (row := self._sql(_COPIED, wanted).first()) else None

    def _version(self, conv: _Conversation, entry: Entry) -> Version:
        version = Version(entry.format, self._forgotten.safe_label(entry.title))
        if conv.id and self._batch and entry.format != JSON_LINES:
            version = self._progress.versions.setdefault(conv.id, version)
        version.latest = max(version.latest, entry.at.timestamp() if entry.at else 0)
        return version

    def _note_duplicate(self, entry: Entry, same: _Stored) -> None:
        self.outcome.batches.add(same.batch)
        if same.muted and not entry.muted:
            self.outcome.undone += 1
        if self._batch and same.batch != self._batch:
            self._shared.append((self._batch, same.id))
        # It was imported without the user's name, or with a wrong one.
        may_change = entry.format == "transcripts" or same.role == "other"
        if self._batch and may_change and entry.role not in ("other", same.role):
            self._sql("UPDATE turns SET role = ? WHERE id = ?", (entry.role, same.id))
            self.with_new_role.append(same.id)

    def _scope_of(self, conv: _Conversation, entry: Entry) -> int:
        assert conv.id
        if entry.status == "dreamt":
            return scopes.of_dream(conv.id)
        if name := self._forgotten.safe_label(entry.roleplay):
            return self._roleplay_ids(name[: roleplays.MAX_NAME_CHARS])
        return scopes.of_message(conv.scope, entry.text)

    def _insert(self, conv: _Conversation, entry: Entry, identity: bytes, batch: int) -> None:
        label = self._forgotten.safe_label
        if conv.id is None:
            values = conv.store, conv.key, label(entry.title), label(entry.project)
            conv.id = self._sql(_NEW_CONVERSATION, values).lastrowid
            self._version(conv, entry).is_new = True
        at, offset = (entry.at.timestamp(), utc_offset_minutes(entry.at)) if entry.at else (None, None)
        if entry.parent and (parent := conv.known.get(_identity(f"id {entry.parent}"))):
            conv.previous, conv.sorts_at = parent.id, max(conv.sorts_at, parent.sorts_at)
        elif entry.is_first and entry.format != JSON_LINES and at is not None and at <= conv.sorts_at:
            conv.previous, conv.sorts_at = None, 0  # The start of a conversation whose end came first.
        self._last_id += 1
        turn_id = self._last_id
        conv.sorts_at = max(conv.sorts_at, at or 0)
        links = conv.id, conv.previous, conv.store, batch, conv.sorts_at
        who = label(entry.source_id), identity, entry.role, label(entry.speaker)
        status = "live" if entry.status == "dreamt" else entry.status
        marks = status, entry.muted, entry.stopped, entry.unmeant, self._scope_of(conv, entry)
        features = entry.features.columns.values()
        self._rows.append((turn_id, *links, *who, entry.text, at, offset, *marks, *features))
        self._terms[turn_id] = entry.features.terms
        if entry.picture and not self._forgotten.blocks_picture(pictures.digest_of(entry.picture)):
            self._flush()
            pictures.store(self._db, turn_id, entry.picture)
        conv.previous = turn_id
        conv.known[identity] = _Stored(turn_id, batch, conv.sorts_at, entry.muted, entry.role, entry.text)
        self._version(conv, entry).added.add(turn_id)
        self.outcome.batches.add(batch)

    def _add_entry(self, conv: _Conversation, store_name: str, entry: Entry) -> None:
        if self._forgotten.blocks(entry.text, entry.at):
            self.outcome.forgotten += 1  # What is left of it is still part of the conversation.
            stored = [conv.known[each].id for each in entry.identities if each in conv.known]
            self._version(conv, entry).known.update(stored)
            return
        if entry.role == "assistant" and entry.format != "claude-code":
            self.outcome.with_replies.add(store_name)
        found = self._stored_as(conv, entry)
        if isinstance(found, _Stored):
            self._note_duplicate(entry, found)
            version = self._version(conv, entry)
            version.known.add(found.id)
            version.has_retracted |= found.status == "retracted"
            if entry.format != JSON_LINES:  # What follows it in this file follows it here.
                conv.previous, conv.sorts_at = found.id, found.sorts_at
        elif copy := self._copy_in_another_branch(conv, entry):
            self._note_duplicate(entry, copy)
        elif self._batch:
            self._insert(conv, entry, found, self._batch)
            self.outcome.added[store_name] += 1
        else:
            is_copyable = entry.branch_prefix is not None and entry.at is not None
            mark = hash((store_name, found, (entry.branch_prefix, entry.at) if is_copyable else conv.key))
            self.outcome.added[store_name] += 0 if mark in self._progress.would_add else 1
            self._progress.would_add.add(mark)

    def _add_conversation(self, store: int | None, store_name: str, entries: list[Entry]) -> None:
        if entries[0].branch_prefix is not None:
            self._flush()
        key = self._forgotten.safe_label(entries[0].conversation) or ""
        conversation_id, key, entries = self._locate(store, key, entries)
        wanted = [_identity(f"id {each.parent}") for each in entries if each.parent]
        wanted += [identity for each in entries for identity in each.identities]
        last = self._sql(_LAST, (conversation_id,)).first() if conversation_id else None
        conv = _Conversation(store, key, conversation_id, self._known(conversation_id, wanted), *(last or ()))
        conv.scope = self._sql(_SCOPE, (conversation_id,)).scalar_one() if conversation_id else scopes.REAL
        for entry in entries:
            self._add_entry(conv, store_name, entry)
        self.last_conversation = conv.id

    def _flush(self) -> None:
        if self._rows:
            self._sql(_ADD, self._rows)
            keywords.TURNS.add_all(self._db, self._terms)
        if self._shared:
            self._sql(_SHARE, self._shared)
        self._rows, self._terms, self._shared = [], {}, []

    def add(self, entries: list[Entry]) -> Outcome:
        stores_by_name: dict[tuple[str, str | None], tuple[int | None, str]] = {}
        groups: dict[tuple[int | None, str, str, str | None], list[Entry]] = defaultdict(list)
        for entry in entries:
            if (named := (entry.store, entry.store_format)) not in stores_by_name:
                stores_by_name[named] = self._find_or_add_store(*named)
            project = entry.project if entry.format == "notes" else None
            groups[*stores_by_name[named], entry.conversation, project].append(entry)
        for (store, name, *_), group in groups.items():
            self._add_conversation(store, name, group)
        self._flush()
        return self.outcome


def add(
    db: Connection, batch: int, entries: list[Entry], progress: Progress, by: Stamp, *, is_last: bool
) -> Outcome:
    vault_state.require_unfrozen(db)
    stores.require_batch(db, batch)
    adder = _Adder(db, batch, progress)
    outcome = adder.add(entries)
    progress.write_id = progress.write_id or import_revisions.import_write_id(db, batch)
    by = replace(by, part_of=progress.write_id, repair=True)
    import_revisions.unlearn(db, adder.with_new_role, by)
    # A file has each conversation in one piece, so only the last may still go on.
    for conversation_id in [each for each in progress.versions if is_last or each != adder.last_conversation]:
        version = progress.versions.pop(conversation_id)
        if version.may_revise:
            revised = import_revisions.revise(db, conversation_id, version, batch, by)
            outcome.replaced += revised.replaced
            outcome.outdated += revised.outdated
    return outcome


def would_add(db: Connection, entries: list[Entry], progress: Progress) -> Outcome:
    """Return what `add` would do, without writing anything."""
    return _Adder(db, None, progress).add(entries)
