"""Applies the owner's renames, merges and splits. Each marks the memories of that person, so the log can reverse it."""

from collections.abc import Callable, Collection
from dataclasses import replace

from sqlalchemy import Connection

from clankad.companion.companion import Companion
from clankad.errors import BadInput
from clankad.memory import entities, people, snapshots, vault_state, write_log
from clankad.memory.entities import MAX_ENTITIES, Entity, EntityType
from clankad.memory.people import Directory, Person
from clankad.memory.write_log import Stamp
from clankad.memory.writer import Writer
from clankad.text.words import one_line

Place = tuple[int, int]  # A memory's id, and a position among its entities.


def _places(db: Connection, directory: Directory, person: Person) -> dict[Place, Entity]:
    """Return where someone appears. A memory that only has their name in its text gets an entity for them."""
    found = {(each.memory_id, each.position): each.entity for each in directory.appearances[person.id]}
    for memory_id in directory.memory_ids(db, person.id) - {memory_id for memory_id, _ in found}:
        memory = snapshots.take(db, memory_id)
        names = tuple(name for name in directory.names[person.id] if name in memory["text"])
        if len(memory["entities"]) < MAX_ENTITIES:
            found[memory_id, len(memory["entities"])] = Entity(names, type=person.type)
    return found


def _mark_as_one(writer: Writer, places: dict[Place, Entity]) -> int:
    """Store the entities as one person, and return that person's id."""
    person_id = min(memory_id * MAX_ENTITIES + position for memory_id, position in places)
    for (memory_id, position), entity in sorted(places.items()):
        memory = snapshots.take(writer.db, memory_id)
        memory["entities"][position : position + 1] = entities.to_stored([replace(entity, person=person_id)])
        writer.put("identify", memory)
    return person_id


async def _edit(companion: Companion, what: str, change: Callable[[Writer, Directory], int]) -> Person:
    def write(db: Connection) -> Person:
        vault_state.require_unfrozen(db, repair=True)
        by = Stamp("owner", companion.shared.clock(), repair=True)
        entry = write_log.record(db, by, "person", reason=what)
        person_id = change(Writer(db, replace(by, part_of=entry)), people.directory(db))
        return people.directory(db).require(person_id)

    return await companion.write_and_cancel_jobs(write)


async def rename(
    companion: Companion, person_id: int, name: str | None, new_type: EntityType | None
) -> Person:
    """Give someone a name, or say what they are. Their other names stay, so that recall still knows those."""
    new_name = one_line(companion.redact(name or ""))

    def change(writer: Writer, directory: Directory) -> int:
        places = _places(writer.db, directory, directory.require(person_id))
        changed = {
            place: replace(each, renamed=new_name or each.renamed, type=new_type or each.type)
            for place, each in places.items()
        }
        return _mark_as_one(writer, changed)

    return await _edit(companion, "Someone was renamed." if name else "Someone's type was changed.", change)


async def merge(companion: Companion, person_id: int, other_id: int) -> Person:
    """Make two people one, who keeps the first one's name."""

    def change(writer: Writer, directory: Directory) -> int:
        person, other = directory.require(person_id), directory.require(other_id)
        if person.id == other.id:
            raise BadInput("Those are one person already.")
        name = next(iter(directory.names[person.id]), "")
        places = _places(writer.db, directory, other) | _places(writer.db, directory, person)
        merged = {place: replace(each, renamed=name, type=person.type) for place, each in places.items()}
        return _mark_as_one(writer, merged)

    return await _edit(companion, "Two people were merged.", change)


async def split(
    companion: Companion, person_id: int, memory_ids: Collection[int], name: str | None
) -> Person:
    """Move some of a person's memories to a new person, and return that one."""
    new_name = one_line(companion.redact(name or ""))

    def change(writer: Writer, directory: Directory) -> int:
        person = directory.require(person_id)
        places = _places(writer.db, directory, person)
        if others := sorted(set(memory_ids) - {memory_id for memory_id, _ in places}):
            raise BadInput(f"Memory {others[0]} is not about {person.name}.")
        staying = {place: each for place, each in places.items() if place[0] not in memory_ids}
        if not staying:
            raise BadInput(
                f"Those are all of the memories about {person.name}. Leave at least one, or rename them."
            )
        _mark_as_one(writer, staying)
        moved = {
            place: replace(each, renamed=new_name) for place, each in places.items() if place not in staying
        }
        return _mark_as_one(writer, moved)

    return await _edit(companion, "One person was split in two.", change)
