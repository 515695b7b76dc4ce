"""Works out whom an English sentence is about. That only labels a memory, and never decides what is kept."""

from itertools import takewhile

from clankad.memory.relations import RELATIONS, in_first_person
from clankad.text.words import STOP_WORDS, words

FIRST_PERSON = frozenset("i me we us myself".split())
POSSESSIVES = frozenset("my our mine".split())
THIRD_PERSON = frozenset("he she they him her them his their".split())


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
