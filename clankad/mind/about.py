"""Works out whom a new memory is about and when it happened. A model's names count only if they were said."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from typing import get_args

from clankad.memory.entities import MAX_ENTITIES, Entity, EntityType, occurs_in, without_words
from clankad.memory.identity import name_key, relation_key
from clankad.memory.relations import in_first_person, relations_in
from clankad.mind.claims import ClaimedEntity
from clankad.text.day_spans import DaySpan
from clankad.text.due_dates import is_about_the_future, is_anniversary
from clankad.text.periods import YEARS_READ, find_period
from clankad.text.words import one_line, topic_terms

LONGEST_NAME = 60
SOON = timedelta(days=60)
_USERS_OWN = re.compile(r"^(?:my|our|an?|the) ", re.IGNORECASE)


def _plain_relation(relation: str) -> str:
    return _USERS_OWN.sub("", in_first_person(one_line(relation)))


def completed(given: Iterable[Entity], text: str) -> list[Entity]:
    """Add the relation that the text puts beside a name. With none given, return the relations that the text has."""
    beside = relations_in(text)
    found = []
    for entity in given:
        starts = {name_key(name)[:1] for name in entity.names}
        match = next((each for each in beside if each.names and name_key(each.names[0])[:1] in starts), None)
        if match and not entity.relation:
            found.append(replace(entity, relation=match.relation, type=match.type))
        else:
            found.append(entity)
    return list(dict.fromkeys(found or beside))[:MAX_ENTITIES]


def entities_named(names: Iterable[str], text: str) -> list[Entity]:
    """Make entities of the names that the owner gave for a memory. "My sister" is a relation, and no name."""
    found = []
    for name in map(one_line, names):
        as_relation = relations_in(f"my {_plain_relation(name)}".lower())
        is_relation = as_relation and relation_key(as_relation[0].relation) == relation_key(name)
        found.append(
            replace(as_relation[0], relation=_plain_relation(name)) if is_relation else Entity((name,))
        )
    return completed(found, text)


def _checked(claimed: ClaimedEntity, note: str, said: str, own_name: str) -> Entity | None:
    entity_type: EntityType = next(
        (each for each in get_args(EntityType) if each == claimed.type.lower()), "person"
    )
    relation = _plain_relation(claimed.relation)[:LONGEST_NAME]
    if entity_type in ("place", "project") or not (
        topic_terms(relation) and occurs_in(relation, f"{note} {said}")
    ):
        relation = ""

    def is_name(name: str) -> bool:
        """A small model gives "gym" or "sister" as a name too. A name is what was written with a capital."""
        written = re.search(re.escape(name), f"{note} {said}", re.IGNORECASE)
        if not (written and name_key(name) and occurs_in(name, f"{note} {said}")):
            return False
        is_a_speaker = name_key(in_first_person(name)) in (("i",), name_key(own_name))
        is_the_relation = bool(relation) and relation_key(name) == relation_key(relation)
        return not (is_a_speaker or is_the_relation) and (
            entity_type == "project" or not written[0].islower()
        )

    names = [
        name
        for name in map(one_line, (claimed.name, claimed.nickname))
        if len(name) <= LONGEST_NAME and is_name(name)
    ]
    return Entity(tuple(dict.fromkeys(names)), relation, entity_type) if names or relation else None


def entities_claimed(claimed: Sequence[ClaimedEntity], note: str, said: str, own_name: str) -> list[Entity]:
    """Return the model's entities for a note, less every name and relation that neither it nor its quotes have."""
    checked = (_checked(each, note, said, own_name) for each in claimed[:MAX_ENTITIES])
    found = completed(filter(None, checked), note)
    # A note says "their dad" where the user said "my dad".
    return found or without_words(relations_in(said), lambda words: not occurs_in(words, note))


def _year_is_unclear(span: DaySpan, text: str, said_at: datetime) -> bool:
    """Tell whether a day that is read as nearly a year ago may as well be the one that is coming soon."""
    period = find_period(text, said_at, ahead=True)
    coming = DaySpan.of_period(period) if period else None
    today = said_at.date()
    return bool(coming and span.days == 1 and span.first < today < coming.first <= today + SOON)


def when_it_happened(
    text: str, said_at: datetime | None, *, planned: bool, lasting: bool, due_at: datetime | None = None
) -> DaySpan | None:
    """Return the time that the text names. "Plays chess on Friday" names none, if it is a lasting fact."""
    if said_at is None:
        return None
    period = find_period(text, said_at, ahead=planned or bool(due_at) or is_about_the_future(text))
    span = DaySpan.of_period(period) if period and not (lasting and period.may_be_a_habit) else None
    if due_at and due_at.year in YEARS_READ and not (span and span.first <= due_at.date() <= span.last):
        return DaySpan.of_day(due_at.date())
    is_once = not (lasting or is_anniversary(text))
    return None if span and is_once and _year_is_unclear(span, text, said_at) else span


def is_yearly(text: str, happened: DaySpan | None, *, planned: bool) -> bool:
    """Tell whether a memory gives the day of a birthday or an anniversary, where no model has said so."""
    return bool(happened and happened.days == 1 and not planned and is_anniversary(text))
