"""Writing imported messages into their stores, each only once.

Plain SQL: at a million rows, building a statement for each would be most of the time.
"""

import hashlib
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import Connection

from clankad.clock import offset_of
from clankad.memory import keywords, state, stores, tombstones
from clankad.memory.chats import OWN_STORE
from clankad.memory.shape import Shape
from clankad.memory.tombstones import Forgotten
from clankad.memory.transcript import Role, Unmeant

_CONVERSATION = "SELECT id, chat, project FROM conversations WHERE store_id = ? AND key = ?"
_NEW_CONVERSATION = "INSERT INTO conversations (store_id, key, title, project) VALUES (?, ?, ?, ?)"
_SAID_HERE = "SELECT at, text FROM turns WHERE conversation_id = ? AND batch_id IS NULL"
_LAST = "SELECT id, sorts_at FROM turns WHERE conversation_id = ? ORDER BY id DESC LIMIT 1"
_KNOWN = (
    "SELECT identity, id, batch_id, sorts_at, muted FROM turns WHERE conversation_id = ? AND identity IN ({})"
)
_ADD = """INSERT INTO turns (id, conversation_id, parent_id, store_id, batch_id, sorts_at, source_id, identity, role,
    speaker, text, at, utc_offset, status, muted, stopped, unmeant, term_count, telling, asks, dated, wording)
    VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"""


def _identity(what: str) -> bytes:
    return hashlib.blake2b(what.encode(), digest_size=12).digest()


def identities(source_id: str | None, text: str, position: int, saying: int, *, shifts: bool) -> list[bytes]:
    """Any of them makes a message a duplicate. The first is the one to store.

    `saying` is 1 the first time that its conversation has this text, and so on. That outlasts a change of position.
    """
    if source_id:
        return [_identity(f"id {source_id}")]
    both = [_identity(f"at {position} {text}"), _identity(f"saying {saying} {text}")]
    return both[::-1] if shifts else both


@dataclass(frozen=True)
class Entry:
    """An imported message that has passed the gate."""

    store: str
    by_format: bool  # The owner did not name the store.
    conversation: str
    opens: bool  # It is the first of its conversation in the file.
    by_position: bool  # Others in its conversation may be known by their position, so none may be moved.
    stands_alone: bool  # Its conversation is a note, and a namesake in another project is another note.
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
    shape: Shape


@dataclass
class Outcome:
    added: Counter[str] = field(default_factory=Counter)  # By store.
    forgotten: int = 0
    undone: int = 0  # Duplicates of entries that are muted.
    batches: set[int] = field(default_factory=set)  # Those that hold any of the entries.


class _Stored(NamedTuple):
    id: int
    batch: int
    sorts_at: float
    muted: bool


class _Adding:
    def __init__(self, db: Connection, batch: int | None, seen: set[int]) -> None:
        self._db, self._batch, self._seen = db, batch, seen
        self._sql, self._forgotten = db.exec_driver_sql, Forgotten(db, tombstones.listed(db))
        self._last_id = self._sql("SELECT seq FROM sqlite_sequence WHERE name = 'turns'").scalar() or 0
        self._rows: list[tuple[object, ...]] = []
        self._terms: dict[int, list[str]] = {}
        self.outcome = Outcome()

    def _store(self, name: str, by_format: bool) -> tuple[int | None, str]:
        name = self._forgotten.label(name) or name
        renamed = (each for each in stores.listed(self._db) if by_format and each.format == name)
        known = stores.find(self._db, name) or next(renamed, None)
        if known:
            return known.id, known.name
        return self._batch and stores.add(self._db, name, is_format=by_format), name

    def _place(
        self, store: int | None, key: str, entries: list[Entry]
    ) -> tuple[int | None, str, list[Entry]]:
        """The conversation, its key, and the entries that may be new to it."""
        found = self._sql(_CONVERSATION, (store, key)).first()
        said_here = (
            set(map(tuple, self._sql(_SAID_HERE, (found.id,)))) if found and store == OWN_STORE else set()
        )
        if found and (
            said_here or found.chat
        ):  # An export of this transcript, or another's with the same name.
            others = [
                each for each in entries if (each.at and each.at.timestamp(), each.text) not in said_here
            ]
            return self._place(store, f"{key} (imported)", others)
        first = entries[0] if entries else None
        if found and first and first.stands_alone and first.project not in (None, found.project):
            apart = "/".join(
                self._forgotten.label(each) or "" for each in (first.project, first.conversation)
            )
            is_it = first.opens and self._known(found.id, first.identities)
            if (
                key != apart
                and not is_it
                and (first.opens or self._sql(_CONVERSATION, (store, apart)).first())
            ):
                return self._place(store, apart, entries)
        return found.id if found else None, key, entries

    def _known(self, talk: int | None, wanted: list[bytes]) -> dict[bytes, _Stored]:
        rows = self._sql(_KNOWN.format(",".join("?" * len(wanted))), (talk, *wanted)).all() if talk else []
        return {identity: _Stored(*rest) for identity, *rest in rows}

    def _conversation(self, store: int | None, store_name: str, entries: list[Entry]) -> None:
        label, first = self._forgotten.label, entries[0]
        talk, key, entries = self._place(store, label(first.conversation) or "", entries)
        parents = [_identity(f"id {each.parent}") if each.parent else None for each in entries]
        wanted = [*filter(None, parents), *(identity for each in entries for identity in each.identities)]
        known = self._known(talk, wanted)
        previous, sorts_at = (talk and self._sql(_LAST, (talk,)).first()) or (None, 0)
        for entry, parent in zip(entries, parents, strict=True):
            if same := next((known[each] for each in entry.identities if each in known), None):
                self.outcome.batches.add(same.batch)
                self.outcome.undone += same.muted and not entry.muted
                if (
                    entry.source_id and not entry.by_position
                ):  # What follows it in this file follows it here, whatever has come between.
                    previous, sorts_at = same.id, same.sorts_at
                continue
            if (
                entry.source_id
                and not entry.by_position
                and entry.opens
                and entry.at
                and entry.at.timestamp() < sorts_at
            ):
                previous, sorts_at = None, 0  # The start of a conversation whose end came first.
            if not self._batch:
                mark = hash((store_name, key, entry.identities[0]))
                self.outcome.added[store_name] += mark not in self._seen
                self._seen.add(mark)
                continue
            talk = (
                talk
                or self._sql(
                    _NEW_CONVERSATION, (store, key, label(entry.title), label(entry.project))
                ).lastrowid
            )
            at, offset = (entry.at.timestamp(), offset_of(entry.at)) if entry.at else (None, None)
            if parent in known:
                previous, sorts_at = known[parent].id, max(sorts_at, known[parent].sorts_at)
            self._last_id, sorts_at = self._last_id + 1, max(sorts_at, at or 0)
            links = talk, previous, store, self._batch, sorts_at
            who = label(entry.source_id), entry.identities[0], entry.role, label(entry.speaker)
            what = (
                entry.text,
                at,
                offset,
                entry.status,
                entry.muted,
                entry.stopped,
                entry.unmeant,
                *entry.shape.columns.values(),
            )
            self._rows.append((self._last_id, *links, *who, *what))
            self._terms[self._last_id] = entry.shape.terms
            previous, known[entry.identities[0]] = (
                self._last_id,
                _Stored(self._last_id, self._batch, sorts_at, entry.muted),
            )
            self.outcome.added[store_name] += 1
            self.outcome.batches.add(self._batch)

    def add(self, entries: list[Entry]) -> Outcome:
        found: dict[tuple[str, bool], tuple[int | None, str]] = {}
        talks: dict[tuple[int | None, str, str], list[Entry]] = defaultdict(list)
        for entry in entries:
            if self._forgotten.bars(entry.text, entry.at):
                self.outcome.forgotten += 1
                continue
            if (named := (entry.store, entry.by_format)) not in found:
                found[named] = self._store(*named)
            talks[*found[named], entry.conversation].append(entry)
        for (store, name, _), its in talks.items():
            self._conversation(store, name, its)
        if self._rows:
            self._sql(_ADD, self._rows)
            keywords.TURNS.add_all(self._db, self._terms)
        return self.outcome


def add(db: Connection, batch: int, entries: list[Entry]) -> Outcome:
    state.require_unfrozen(db)
    stores.require_batch(db, batch)
    return _Adding(db, batch, set()).add(entries)


def would_add(db: Connection, entries: list[Entry], seen: set[int]) -> Outcome:
    """It writes nothing. `seen` stands in for the rows that earlier calls would have added."""
    return _Adding(db, None, seen).add(entries)
