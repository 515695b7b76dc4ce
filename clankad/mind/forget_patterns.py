"""Recognises "forget that" by English patterns, for a model that is too weak to recognise it."""

import re

from clankad.memory.memories import Memory
from clankad.text.words import content_terms, sentences, topic_terms

_ASKS = re.compile(
    r"(?:^\W*(?:(?:can|could) you )?|[,;:] ?|\b(?:please|pls) )"
    r"(?:forget|stop remembering|(?:delete|remove|erase)(?= th(?:at|is) memory))"
    r" (?P<what>(?:that|this|it|about|what|everything|my)\b[^,;:]*)",
    re.IGNORECASE,
)
# Without one of these, a bare "forget it" means "never mind".
_MEANT = re.compile(
    r"\b(?:forget that|please|you|memory|said|told|outdated|wrong|not true|any ?more)\b", re.I
)
_FILLER = content_terms("said told mentioned everything memory pls")


def asks_to_forget(sentence: str) -> re.Match[str] | None:
    return _ASKS.search(sentence[:2000])


def memories_meant(text: str, known: list[Memory]) -> list[Memory] | None:
    """Return the memories that the text asks to forget, or None if it doesn't ask. `known` has the latest first."""
    asks = next(filter(None, map(asks_to_forget, sentences(text[:2000]))), None)
    if asks and (named := content_terms(asks["what"]) - _FILLER):
        # Every word must fit: "allergic to cats" is not "allergic to peanuts".
        return [each for each in known if named.issubset(topic_terms(each.text))]
    return known[:1] if asks and _MEANT.search(text[:2000]) else None
