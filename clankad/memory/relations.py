"""Finds the user's relations in an English sentence. It serves where no model has said whom a text is about."""

import re

import regex

from clankad.memory.entities import Entity
from clankad.text.dates import MONTHS, WEEKDAYS
from clankad.text.words import content_terms

RELATIONS = frozenset(
    """aunt baby boss boyfriend brother cat child children colleague cousin coworker dad daughter doctor dog
    ex father fiance fiancee flatmate friend friends girlfriend grandad grandfather grandma grandmother
    grandpa husband kid kids landlord manager mom mother mum neighbor neighbour nephew niece parents partner
    roommate sister son teacher therapist uncle wife""".split()
)
_USER = re.compile(r"\b(?:the )?user(['’]s)?\b", re.IGNORECASE)
_PETS = ("cat", "dog")
_NAME = r"\p{Lu}\p{Ll}+(?:[ -]\p{Lu}\p{Ll}+)?"
_RELATION = regex.compile(
    rf"(?:\b(?P<name>{_NAME}) is )?\b(?i:my|our) (?:(?:best|little|big|older|younger|new|old) )?"
    rf"(?P<relation>(?i:{'|'.join(sorted(RELATIONS))}))\b(?![ -]in[ -]law|-)(?P<possessive>['’]s(?! name is))?"
    rf"(?:(?:,| is called| is named| called| named|['’]s name is)? (?P<name>{_NAME})\b)?"
)


def in_first_person(text: str) -> str:
    return _USER.sub(lambda match: "my" if match[1] else "I", text)


def relations_in(text: str) -> list[Entity]:
    """Return each of the user's relations in the text, with the name that stands beside it, if any."""
    found = []
    for match in _RELATION.finditer(in_first_person(text)):
        names = [
            name
            for name in match.captures("name")
            if content_terms(name) and name.lower() not in (*MONTHS, *WEEKDAYS)
        ]
        if match["possessive"]:  # In "Tom is my sister's husband", Tom is not the sister.
            names = []
        relation = match["relation"].lower()
        found.append(Entity(tuple(names[-1:]), relation, "pet" if relation in _PETS else "person"))
    return found
