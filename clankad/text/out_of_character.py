"""Finds the passages that a player marks as out of character, such as "(OOC: back in five)"."""

import re

from clankad.text.words import words

_MARK = r"\s*(?:OOC|O\.O\.C\.?)(?!\w)\s*[:：,-]?"
_EMOTICON = r"[:;]-?(?:\(|\)(?=[^()]*\)))"  # A smile closes the passage only if nothing else does.
# A bracket that is never closed takes the rest of the text. Without a bracket, the mark takes its line.
_PASSAGE = re.compile(
    rf"\(+{_MARK}(?P<round>(?:{_EMOTICON}|[^()]|\([^()]*\)|\()*+)\)*"
    rf"|\[+{_MARK}(?P<square>[^\]]*)\]*"
    rf"|(?<![^\n])[ \t]*OOC[ \t]*[:：](?P<line>[^\n]*)",
    re.IGNORECASE,
)


def out_of_character(text: str) -> list[str]:
    """Return the text of each passage, without its mark."""
    found = (match[match.lastgroup or 0].strip() for match in _PASSAGE.finditer(text))
    return [each for each in found if each]


def in_character(text: str) -> list[str]:
    """Return the stretches of text between the passages."""
    edges = [0, *(edge for match in _PASSAGE.finditer(text) for edge in match.span()), len(text)]
    found = (text[start:end].strip() for start, end in zip(edges[::2], edges[1::2], strict=True))
    return [each for each in found if words(each)]


def is_all_out_of_character(text: str) -> bool:
    return bool(_PASSAGE.search(text)) and not in_character(text)
