"""How a phrase is found in a text: as whole words, whatever their case, accents and the marks between them."""

import regex

from clankad.text.words import UNSPACED, fold

# Letters and digits part, so that a word is found in "word123". Without word spaces, each character stands alone.
_TOKEN = regex.compile(rf"[{UNSPACED}]|\p{{N}}+|[[\p{{L}}\p{{M}}]--[{UNSPACED}]]+", regex.V1)


def tokens(text: str) -> list[str]:
    return _TOKEN.findall(fold(text))


def forms(phrase: str) -> list[list[str]]:
    """As it is, and in the plural."""
    *start, last = tokens(phrase)
    ending = "es" if last.endswith(("s", "x", "z", "ch", "sh")) else "s"
    return [[*start, last], *[[*start, last + ending]] * (len(last) > 2 and last.isalpha())]
