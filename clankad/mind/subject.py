"""Works out whom an English sentence is about. That only labels a memory, and never decides what is kept."""

import re
from itertools import takewhile

from clankad.text.words import STOP_WORDS, words

FIRST_PERSON = frozenset("i me we us myself".split())
POSSESSIVES = frozenset("my our mine".split())
THIRD_PERSON = frozenset("he she they him her them his their".split())
RELATIONS = frozenset(
    """aunt baby boss boyfriend brother cat child children colleague cousin coworker dad daughter doctor dog
    ex father fiance fiancee flatmate friend friends girlfriend grandad grandfather grandma grandmother
    grandpa husband kid kids landlord manager mom mother mum neighbor neighbour nephew niece parents partner
    roommate sister son teacher therapist uncle wife""".split()
)
_USER = re.compile(r"\b(?:the )?user(['’]s)?\b", re.IGNORECASE)


def in_first_person(text: str) -> str:
    return _USER.sub(lambda match: "my" if match[1] else "I", text)


def subject_of(sentence: str) -> str:
    """Return "user", a relation such as "sister", or "other"."""
    tokens = words(in_first_person(sentence))
    for index, word in enumerate(tokens):
        if word in POSSESSIVES:
            owned = takewhile(lambda following: following not in STOP_WORDS, tokens[index + 1 : index + 4])
            return next((noun for noun in owned if noun in RELATIONS), "user")
        if word in FIRST_PERSON:
            return "user"
        if word in THIRD_PERSON:
            break
    return "other"
