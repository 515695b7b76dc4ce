"""Works out which entities of different memories are the same person. It joins only what the words connect."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache

from clanka_common.same_relations import USUAL_WORD
from clankad.memory.entities import MAX_ENTITIES, Entity
from clankad.text.words import fold, terms, words

_SAME_RELATION = {terms(word)[0]: terms(usual)[0] for word, usual in USUAL_WORD.items()}
# "A friend" is seldom the one friend who has been named.
_ONE_OF_MANY = {tuple(terms(word)) for word in ("friend", "colleague", "neighbour")}


@dataclass(frozen=True)
class Appearance:
    """One entity in one memory."""

    memory_id: int
    position: int  # Among that memory's entities.
    entity: Entity
    is_current: bool
    occasion: tuple[int | None, int]  # The conversation, and the day on which it was said.
    linked_ids: tuple[int, ...]  # The memories that this one replaced, or was ended by.

    @property
    def id(self) -> int:
        return self.memory_id * MAX_ENTITIES + self.position


@lru_cache(8192)
def name_key(name: str) -> tuple[str, ...]:
    return tuple(words(name))


@lru_cache(8192)
def relation_key(relation: str) -> tuple[str, ...]:
    return tuple(_SAME_RELATION.get(term, term) for term in terms(relation))


def _names(entity: Entity) -> list[tuple[str, ...]]:
    return [key for name in (*entity.names, entity.renamed) if (key := name_key(name))]


def _is_alive(entity: Entity) -> bool:
    return entity.type in ("person", "pet")


def _is_indirect(entity: Entity) -> bool:
    return "'s " in fold(entity.relation)


@dataclass(eq=False)
class _Group:
    entities: set[Entity] = field(default_factory=set)
    appearances: list[Appearance] = field(default_factory=list)

    @property
    def owners_ids(self) -> set[int]:
        return {each.person for each in self.entities if each.person}

    def has_name(self, name: tuple[str, ...]) -> bool:
        """Tell whether the name is one of theirs, or the start of one, as Anna is of Anna Berg."""
        return any(known[: len(name)] == name for each in self.entities for known in _names(each))

    def allows(self, entity: Entity) -> bool:
        """Tell whether nothing but the name could tell the entity from this group."""
        if entity.type and any(each.type and _is_alive(each) != _is_alive(entity) for each in self.entities):
            return False
        relation = set(relation_key(entity.relation))
        known = [set(relation_key(each.relation)) for each in self.entities if each.relation]
        if not _names(entity):  # Without a name, "husband" must not pass for "sister's husband".
            return relation in known
        if not (known and relation) or entity.type in ("place", "project"):
            return True
        # A wife's brother is not a brother, though a little brother is.
        alike = (
            each for each in self.entities if each.relation and _is_indirect(each) == _is_indirect(entity)
        )
        keys = (set(relation_key(each.relation)) for each in alike)
        return any(relation <= each or each <= relation for each in keys)


def _detail(entity: Entity) -> tuple[bool, bool, int, int]:
    names, relation = _names(entity), relation_key(entity.relation)
    return bool(entity.person), bool(names and relation), sum(map(len, names)), len(relation)


class _Grouping:
    """Places the most detailed entities first, so that a vaguer one can be seen to fit one group or several."""

    def __init__(self) -> None:
        self.groups: dict[_Group, None] = {}
        self._by_key: defaultdict[object, dict[_Group, None]] = defaultdict(dict)

    def _add(self, group: _Group, entities: Iterable[Entity], appearances: Iterable[Appearance]) -> None:
        self.groups[group] = None
        group.appearances += appearances
        for entity in entities:
            group.entities.add(entity)
            for key in (entity.person, relation_key(entity.relation), *(name[0] for name in _names(entity))):
                self._by_key[key][group] = None

    def _with(self, key: object) -> list[_Group]:
        return [group for group in self._by_key[key] if group in self.groups]

    def _join(self, group: _Group, other: _Group) -> None:
        """Make two groups one, unless the owner has said that they are two."""
        if group is not other and len(group.owners_ids | other.owners_ids) < 2:
            del self.groups[other]
            self._add(group, other.entities, other.appearances)

    def _candidates(self, entity: Entity) -> list[_Group]:
        if entity.person:
            return self._with(entity.person)
        if not (names := _names(entity)):
            return [each for each in self._with(relation_key(entity.relation)) if each.allows(entity)]
        by_name = [
            [each for each in self._with(name[0]) if each.has_name(name) and each.allows(entity)]
            for name in names
        ]
        # One memory that gives someone two names connects what is known under each.
        if certain := [found[0] for found in by_name if len(found) == 1]:
            for other in certain[1:]:
                if other in self.groups:
                    self._join(certain[0], other)
            return certain[:1]
        return list(dict.fromkeys(each for found in by_name for each in found))

    def place(self, entity: Entity, appearances: list[Appearance]) -> None:
        candidates = self._candidates(entity)
        is_anyone = not (entity.person or _names(entity)) and relation_key(entity.relation) in _ONE_OF_MANY
        if not candidates or (len(candidates) == 1 and not is_anyone):
            self._add(candidates[0] if candidates else _Group(), [entity], appearances)
            return
        occasions = {group: {each.occasion for each in group.appearances} for group in candidates}
        first_ids = {group: min(each.memory_id for each in group.appearances) for group in candidates}
        undecided = _Group()
        for appearance in appearances:
            fitting = [group for group in candidates if appearance.occasion in occasions[group]]
            if not fitting and _names(entity):  # Only one of that name may have been known yet.
                fitting = [group for group in candidates if first_ids[group] < appearance.memory_id]
            self._add(fitting[0] if len(fitting) == 1 else undecided, [entity], [appearance])

    def join_changed_relations(self) -> None:
        """Join "girlfriend Sam" to "ex Sam" when the memory of one has replaced that of the other."""
        by_memory = defaultdict(list)
        for appearance in (each for group in self.groups for each in group.appearances):
            by_memory[appearance.memory_id].append(appearance)
        for one in (each for found in by_memory.values() for each in found if each.linked_ids):
            for other in (each for memory_id in one.linked_ids for each in by_memory.get(memory_id, ())):
                for name in set(_names(one.entity)).intersection(_names(other.entity)):
                    found = [
                        each for each in self._with(name[0]) if {one.entity, other.entity} & each.entities
                    ]
                    if len(found) == 2:
                        self._join(*found)


def same_people(appearances: Iterable[Appearance]) -> list[list[Appearance]]:
    """Divide the appearances by person. Each list is oldest first."""
    by_entity = defaultdict(list)
    for appearance in appearances:
        by_entity[appearance.entity].append(appearance)
    grouping, in_order = _Grouping(), sorted(by_entity, key=_detail, reverse=True)
    is_detailed = {entity: any(_detail(entity)[:2]) for entity in in_order}
    for entity in filter(is_detailed.get, in_order):
        grouping.place(entity, by_entity[entity])
    grouping.join_changed_relations()
    for entity in in_order:
        if not is_detailed[entity]:
            grouping.place(entity, by_entity[entity])
    return [sorted(group.appearances, key=lambda each: each.id) for group in grouping.groups]
