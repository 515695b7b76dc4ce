"""Lists the people, pets, places and projects in the user's life. They are a view of the memories."""

import re
import threading
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, get_args

from pydantic import Field
from sqlalchemy import ColumnElement, Connection, Float, select

from clankad.errors import NotFound
from clankad.memory import entities, keywords, scopes, write_log
from clankad.memory import memories as stored
from clankad.memory.entities import EntityType
from clankad.memory.identity import Appearance, name_key, relation_key, same_people
from clankad.memory.memories import ONCE_TRUE, Memory
from clankad.text.words import is_unspaced, terms
from clankad.vault.schema import HAS_ENTITIES, among, memories, writes

_DAY = 86_400
_POSSESSIVE = re.compile(r"(.+)['’]s ")


@dataclass(frozen=True)
class Person:
    id: int
    name: Annotated[str, Field(description="For someone whose name is unknown, their relation.")]
    aliases: list[str]
    relation: Annotated[str | None, Field(description='The latest, such as "sister" or "Priya\'s husband".')]
    type: EntityType
    related_to: Annotated[int | None, Field(description="Whose relation they are, if not the user's.")]
    appears_with: Annotated[list[int], Field(description="Those with whom they share a memory.")]
    relation_may_have_ended: Annotated[
        bool, Field(description="Only memories that are no longer current give the relation.")
    ]


def _start_of(name: str) -> str:
    """Return a name's first word or, in a script without spaces, its first character."""
    word = name_key(name)[0]
    return word[0] if is_unspaced(word) else word


def _names_of(appearances: list[Appearance]) -> list[str]:
    """Return the owner's name for someone, and then the others, the fullest first."""
    found = [each.entity for each in reversed(appearances)]
    said = sorted((name for each in found for name in each.names), key=lambda name: (-len(name), name))
    by_key: dict[tuple[str, ...], str] = {}
    for name in (*(each.renamed for each in found if each.renamed), *said):
        by_key.setdefault(name_key(name), name)
    return list(by_key.values())


def _relation_of(newest_first: list[Appearance]) -> str | None:
    """Return the latest relation in its fullest wording, since "friend from work" says more than a later "friend"."""
    relations = [each.entity.relation for each in newest_first if each.entity.relation]
    fuller = (each for each in relations if set(relation_key(relations[0])) <= set(relation_key(each)))
    return max(fuller, key=lambda each: len(relation_key(each)), default=None)


def _person(appearances: list[Appearance]) -> Person:
    newest_first = sorted(appearances, key=lambda each: (each.is_current, each.id), reverse=True)
    current_relation = _relation_of([each for each in newest_first if each.is_current])
    relation = current_relation or _relation_of(newest_first)
    name, *aliases = _names_of(appearances) or [relation or ""]
    edited_by_owner_first = sorted((each.entity for each in newest_first), key=lambda each: not each.person)
    return Person(
        appearances[0].id,
        name,
        aliases,
        relation,
        type=next((each.type for each in edited_by_owner_first if each.type), "person"),
        related_to=None,
        appears_with=[],
        relation_may_have_ended=bool(relation and not current_relation),
    )


class Directory:
    """Everyone in one scope, as of one moment. It never changes, so threads can share it."""

    def __init__(self, appearances: Iterable[Appearance], scope: int) -> None:
        self.scope = scope
        self.appearances = {group[0].id: group for group in same_people(appearances)}
        self.names = {person_id: _names_of(group) for person_id, group in self.appearances.items()}
        self.people = {person_id: _person(group) for person_id, group in self.appearances.items()}
        self.by_memory: defaultdict[int, list[int]] = defaultdict(list)
        self.by_name_start: defaultdict[str, list[tuple[int, str]]] = defaultdict(list)
        self.by_relation: defaultdict[tuple[str, ...], dict[int, str]] = defaultdict(dict)
        for person_id, group in self.appearances.items():
            for name in filter(name_key, self.names[person_id]):
                self.by_name_start[_start_of(name)].append((person_id, name))
            for appearance in group:
                self.by_memory[appearance.memory_id].append(person_id)
                if key := relation_key(appearance.entity.relation):
                    self.by_relation[key][person_id] = appearance.entity.relation

    def is_alive(self, person_id: int) -> bool:
        return self.people[person_id].type in ("person", "pet")

    def alive_in(self, memory_ids: Iterable[int]) -> set[int]:
        """Return the people and the pets that any of these memories is about."""
        found = (each for memory_id in memory_ids for each in self.by_memory.get(memory_id, ()))
        return set(filter(self.is_alive, found))

    def unshared_names(self, person_id: int) -> list[str]:
        """Return the names by which someone can't be taken for anyone else."""

        def is_shared(name: str) -> bool:
            key = name_key(name)
            others = self.by_name_start.get(_start_of(name), [])
            return any(other != person_id and name_key(its)[: len(key)] == key for other, its in others)

        return [name for name in self.names[person_id] if name_key(name) and not is_shared(name)]

    def _related_to(self, person: Person) -> int | None:
        """Return whom a relation like "Priya's husband" or "sister's husband" starts from, if that is clear."""
        relation = person.relation or ""
        found = {each for word in name_key(relation) for each, _ in self.by_name_start.get(word, [])}
        if possessive := _POSSESSIVE.match(relation):
            found = found or set(self.by_relation.get(relation_key(possessive[1]), ()))
        found = set(filter(self.is_alive, found)) - {person.id}
        return found.pop() if len(found) == 1 else None

    @cached_property
    def listed(self) -> list[Person]:
        """Everyone, with their links to each other: people before pets, places and projects, and then by name."""
        linked = []
        for person in self.people.values():
            others = {each for one in self.appearances[person.id] for each in self.by_memory[one.memory_id]}
            linked.append(
                replace(
                    person, related_to=self._related_to(person), appears_with=sorted(others - {person.id})
                )
            )
        return sorted(
            linked, key=lambda each: (get_args(EntityType).index(each.type), name_key(each.name), each.id)
        )

    def find(self, person_id: int) -> Person | None:
        """Return someone by their id, or by an id that they had before a merge."""
        having = (
            each for each in self.listed if any(one.id == person_id for one in self.appearances[each.id])
        )
        return next(having, None)

    def require(self, person_id: int) -> Person:
        if not (found := self.find(person_id)):
            raise NotFound(f"There is no person {person_id}. `clanka people` lists them.")
        return found

    def memory_ids(self, db: Connection, person_id: int) -> set[int]:
        """Return the ids of the memories about someone, and of any other whose text has a name that only they have."""
        ids = {each.memory_id for each in self.appearances[person_id]}
        for name in self.unshared_names(person_id):
            candidates = set(keywords.MEMORIES.ids_with_all(db, terms(name))) - ids
            written = re.compile(re.escape(name) if is_unspaced(name) else rf"(?<!\w){re.escape(name)}(?!\w)")
            query = select(memories.c.id, memories.c.text).where(
                among(memories.c.id, candidates), *_in_view(self.scope)
            )
            ids |= {each for each, text in (db.execute(query) if candidates else ()) if written.search(text)}
        return ids

    def memories(self, db: Connection, person_id: int) -> list[Memory]:
        """Return the memories about someone, with those that were once true, newest first."""
        return stored.where(db, among(memories.c.id, self.memory_ids(db, person_id)), newest_first=True)


def _in_view(scope: int) -> list[ColumnElement[bool]]:
    is_a_note = (memories.c.kind != "episode") & (memories.c.subject != "companion")
    return [memories.c.status.in_(ONCE_TRUE), is_a_note, scopes.within(memories, scope)]


def _appearances(db: Connection, *which: ColumnElement[bool]) -> dict[int, list[Appearance]]:
    columns = memories.c["id", "entities", "status", "conversation_id", "supersedes_id", "ended_by"]
    found = {}
    for row in db.execute(
        select(*columns, memories.c.valid_from.cast(Float).label("at")).where(HAS_ENTITIES, *which)
    ):
        occasion = row.conversation_id, int((row.at or 0) // _DAY)
        linked = tuple(filter(None, (row.supersedes_id, row.ended_by)))
        found[row.id] = [
            Appearance(row.id, position, entity, row.status == "current", occasion, linked)
            for position, entity in enumerate(entities.from_stored(row.entities))
        ]
    return found


def _directory_of(found: dict[int, list[Appearance]], scope: int = scopes.REAL) -> Directory:
    return Directory((each for memory_id in sorted(found) for each in found[memory_id]), scope)


def directory(db: Connection, memory_ids: Iterable[int] | None = None) -> Directory:
    """Return everyone in the real memories that are or once were true, or everyone in those with these ids."""
    which = _in_view(scopes.REAL) if memory_ids is None else [among(memories.c.id, memory_ids)]
    return _directory_of(_appearances(db, *which))


def taken_back_about(db: Connection, person_id: int) -> set[int]:
    """Return the ids of the memories about someone that were withdrawn, retired, merged or undone."""
    groups = _directory_of(_appearances(db, stored.is_real)).appearances.values()
    ids = [each.memory_id for group in groups if any(one.id == person_id for one in group) for each in group]
    return set(
        db.scalars(
            select(memories.c.id).where(among(memories.c.id, ids), memories.c.status.not_in(ONCE_TRUE))
        )
    )


class _FollowedDirectory:
    """Follows the write log, so that a message reads only the memories that changed since the one before."""

    def __init__(self, scope: int) -> None:
        self._scope = scope
        self._lock = threading.Lock()
        self._as_of: int | None = None
        self._appearances: dict[int, list[Appearance]] = {}
        self._directory = Directory((), scope)

    def _changed_since(self, db: Connection, write_id: int | None) -> dict[int, list[Appearance]]:
        in_view = _in_view(self._scope)
        if write_id is None:
            return _appearances(db, *in_view)
        entries = db.execute(select(writes.c.memory_id, writes.c.action).where(writes.c.id > write_id)).all()
        # The first two rewrite the log itself, and the last may have joined two role-plays.
        if any(action in ("erase", "repair", "roleplay") for _, action in entries):
            return _appearances(db, *in_view)
        if not (ids := {memory_id for memory_id, _ in entries if memory_id}):
            return self._appearances
        others = {key: found for key, found in self._appearances.items() if key not in ids}
        return others | _appearances(db, among(memories.c.id, ids), *in_view)

    def current(self, db: Connection) -> Directory:
        with self._lock:
            newest = write_log.newest_id(db)
            if self._as_of is None or newest > self._as_of:
                found = self._changed_since(db, self._as_of)
                if found is not self._appearances and found != self._appearances:
                    self._appearances, self._directory = found, _directory_of(found, self._scope)
                self._as_of = newest
            return self._directory


class DirectoryCache:
    """Keeps the directory of real life, and that of each role-play which has been read."""

    def __init__(self) -> None:
        self._by_scope: dict[int, _FollowedDirectory] = {}

    def current(self, db: Connection, scope: int = scopes.REAL) -> Directory:
        return self._by_scope.setdefault(scope, _FollowedDirectory(scope)).current(db)
