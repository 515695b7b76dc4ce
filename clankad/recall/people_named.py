"""Finds the people that a message names, by a name or by their relation to the user."""

import re
from dataclasses import dataclass

import regex

from clankad.memory.identity import name_key, relation_key
from clankad.memory.people import Directory
from clankad.memory.relations import FAMILY
from clankad.text.dates import MONTHS
from clankad.text.languages import ENGLISH, likely_languages
from clankad.text.words import SMALL_TALK, STOP_WORDS, fold, is_unspaced, terms, words

_ALSO_A_WORD = STOP_WORDS | SMALL_TALK | set(MONTHS)  # As Will and May are. Only a capital makes those names.
_BEFORE_A_WORD = "i|we|you|they|a|an|the|my|your|our"
_OWN = ("my", "our")
_USED_AS_A_NAME = {relation_key(each) for each in ("mother", "father", "grandmother", "grandfather")}
_FAMILY = set(map(relation_key, FAMILY))
_SOMEONE_ELSES = ("your", "his", "her", "their", "a", "the")


@dataclass(frozen=True)
class Named:
    people: list[int]
    terms: set[str]  # Those of the words that named them.


def _has_name(text: str, text_words: list[str], name: str, is_alive: bool) -> tuple[str, ...]:
    """Return as much of the start of the name as the text has, which may be a first name or nothing."""
    key = name_key(name)
    if is_unspaced(key[0]):
        return key if fold(name) in fold(text) else ()
    if key[0] in _ALSO_A_WORD and not re.search(rf"\w\W? {re.escape(name.split()[0])}\b", text):
        return ()
    spaced = f" {' '.join(text_words)} "
    first = re.escape(name.split()[0])
    if is_alive and not re.search(
        rf"\b{first}\b", text
    ):  # In lower case, "I hope" and "the bill" name nobody.
        spaced = re.sub(rf" (?:{_BEFORE_A_WORD}) {re.escape(key[0])}(?= )", " ", spaced)
    if (
        len(key) > 1
        and f" {' '.join(key[:2])} " not in spaced
        and regex.search(rf"\b{first} \p{{Lu}}\p{{Ll}}", text)
    ):
        return ()  # Anna Smith is not Anna Berg.
    return next((key[:size] for size in range(len(key), 0, -1) if f" {' '.join(key[:size])} " in spaced), ())


def _by_name(directory: Directory, text: str, text_words: list[str]) -> Named:
    starts = {each for word in text_words for each in (word if is_unspaced(word) else [word])}
    text_terms, people, used = set(relation_key(text)), [], set[str]()
    for start in sorted(starts.intersection(directory.by_name_start)):
        fits: dict[int, tuple[int, int]] = {}
        for person_id, name in directory.by_name_start[start]:
            found = _has_name(text, text_words, name, directory.is_alive(person_id))
            if found and (found == name_key(name) or directory.is_alive(person_id)):
                # Of two Annas, "Anna Berg" or "Anna from work" names one.
                relation = text_terms.intersection(relation_key(directory.people[person_id].relation or ""))
                fits[person_id] = max(fits.get(person_id, (0, 0)), (len(found), len(relation)))
                used |= {*terms(" ".join(found)), *relation}
        people += [person_id for person_id, fit in fits.items() if fit == max(fits.values())]
    return Named(people, used)


def _has_relation(text: str, text_words: list[str], relation: str) -> bool:
    """Tell whether the text speaks of the user's own relation. In English, "your sister" is another."""
    key = relation_key(relation)
    if is_unspaced(relation):
        return fold(relation) in fold(text)
    keyed = [(index, each) for index, word in enumerate(text_words) for each in relation_key(word)]
    for start, (index, _) in enumerate(keyed):
        if tuple(each for _, each in keyed[start : start + len(key)]) == key:
            before = text_words[index - 1] if index else ""
            needs_no_my = (
                key in _USED_AS_A_NAME or "'s " in fold(relation) or likely_languages(text) != [ENGLISH]
            )
            if before in _OWN or (needs_no_my and before not in _SOMEONE_ELSES):
                return True
    return False


def _relations_in(directory: Directory, text: str, text_words: list[str]) -> list[tuple[str, ...]]:
    """Return the known relations that the text has. "My sister" finds a "little sister" if there is no other."""
    text_terms, found = set(relation_key(text)), []
    for key, people in directory.by_relation.items():
        if not text_terms.isdisjoint(key):
            relation = next(iter(people.values()))
            shorter = [] if "'" in fold(relation) else [relation.split()[0], relation.split()[-1]]
            ways = [relation, *(each for each in shorter if relation_key(each) not in directory.by_relation)]
            if any(relation_key(each) and _has_relation(text, text_words, each) for each in ways):
                found.append(key)
    return found


def _has_it_now(directory: Directory, person_id: int, key: tuple[str, ...]) -> bool:
    person = directory.people[person_id]
    return set(key) <= set(relation_key(person.relation or "")) and not person.relation_may_have_ended


def people_in(directory: Directory, text: str) -> Named:
    if not directory.people:
        return Named([], set())
    text_words = words(text)
    named = _by_name(directory, text, text_words)
    people, used = list(named.people), set(named.terms)
    their_relations = {
        each for person in people for each in relation_key(directory.people[person].relation or "")
    }
    for key in _relations_in(directory, text, text_words):
        having = list(directory.by_relation[key])
        used |= {term for word in text_words if set(relation_key(word)) & set(key) for term in terms(word)}
        if their_relations.isdisjoint(key):  # "My friend Anna" names no other friend.
            people += [each for each in having if _has_it_now(directory, each, key)] or having
    if _has_relation(text, text_words, "family"):
        people += [each for key, having in directory.by_relation.items() if key in _FAMILY for each in having]
        used.update(terms("family"))
    return Named(list(dict.fromkeys(people)), used)
