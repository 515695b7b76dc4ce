"""Finds the user's relations in an English sentence. It serves where no model has said whom a text is about."""

import re

import regex

from clankad.memory.entities import Entity
from clankad.text.dates import MONTHS, WEEKDAYS
from clankad.text.words import STOP_WORDS, content_terms

FAMILY = frozenset(
    """aunt baby brother child children cousin dad daughter father grandad grandfather grandma grandmother grandpa
    husband kid kids mom mother mum nephew niece parents partner sister son uncle wife""".split()
)
RELATIONS = FAMILY | frozenset(
    """boss boyfriend cat colleague coworker doctor dog ex fiance fiancee flatmate friend friends girlfriend
    landlord manager neighbor neighbour roommate teacher therapist""".split()
)
_USER = re.compile(r"\b(?:the )?user(['’]s)?\b", re.IGNORECASE)
_NEVER_A_NAME = {*STOP_WORDS, *WEEKDAYS} - {"will"}
_PETS = ("cat", "dog")
_NAME = r"\p{Lu}\p{Ll}+(?:[ -]\p{Lu}\p{Ll}+)?"
_ANY = rf"(?:ex[- ])?(?:{'|'.join(sorted(RELATIONS))})(?:[- ]in[- ]law)?\b"
_RELATION = regex.compile(
    rf"(?:\b(?P<before>{_NAME}) is )?\b(?i:my|our) (?:(?:best|little|big|older|younger|new|old|other) )?"
    rf"(?P<relation>(?i:{_ANY}(?:['’]s {_ANY})?))(?!-)(?P<possessive>['’]s(?! name is))?"
    rf"(?:(?:,| is called| is named| called| named|['’]s name is)? (?P<after>{_NAME})\b(?! \d)"
    r"(?P<known_from> from (?!(?:the|an?|my|our|his|her)\b)\p{Ll}+)?)?"
)
_TOLD_APART_BY_PLACE = ("friend", "colleague", "coworker")  # As in "my friend Anna from work".


def in_first_person(text: str) -> str:
    return _USER.sub(lambda match: "my" if match[1] else "I", text)


def relations_in(text: str) -> list[Entity]:
    """Return each of the user's relations in the text, with the name that stands beside it, if any."""
    found = []
    for match in _RELATION.finditer(in_first_person(text)):
        relation, before, after = match["relation"].lower(), match["before"], match["after"]
        name = after if after and after.lower() not in _NEVER_A_NAME else None
        if before and content_terms(before) and before.lower() not in (*MONTHS, *WEEKDAYS):
            name = name or before
        if relation in _TOLD_APART_BY_PLACE:
            relation += match["known_from"] or ""
        # In "Lisbon is my sister's favourite city", Lisbon is not the sister.
        names = (name,) if name and not match["possessive"] else ()
        found.append(Entity(names, relation, "pet" if relation in _PETS else "person"))
    return found
