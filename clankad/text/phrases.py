"""Matches a phrase in a text as whole words, whatever their case, their accents and the marks between them."""

from itertools import groupby

import regex

from clankad.text.words import UNSPACED, fold

# Letters and digits are split, so that a word is found in "word123". In unspaced scripts each character is a token.
_TOKEN = regex.compile(
    rf"[{UNSPACED}]|\p{{N}}+|[[\p{{L}}\p{{M}}]--[{UNSPACED}]]+(?:(?<=n)['’]t\b)?", regex.V1
)


def tokens(text: str) -> list[str]:
    return _TOKEN.findall(fold(text).replace("’", "'"))


def tokenizations(text: str) -> list[list[str]]:
    """Return the text's tokens, and a second list with runs of numbers joined, since "12,000" is "12000"."""
    plain = tokens(text)
    if not any(map(str.isdigit, plain)):
        return [plain]
    joined: list[str] = []
    for is_number, run in groupby(plain, str.isdigit):
        parts = list(run)
        joined += ["".join(parts)] if is_number else parts
    return [plain] if joined == plain else [plain, joined]


def _plurals(word: str) -> list[str]:
    if len(word) < 3 or not word.isalpha():
        return []
    ending = "es" if word.endswith(("s", "x", "z", "ch", "sh")) else "s"
    return [word + ending, f"{word[:-1]}ies"] if word.endswith("y") else [word + ending]


def phrase_forms(phrase: str) -> list[list[str]]:
    """Return each reading of the phrase, with its last word in the singular and the plural."""
    return [[*start, form] for *start, last in tokenizations(phrase) for form in (last, *_plurals(last))]


def required_substring(phrase: str) -> str:
    """Return a substring that any folded text with one of the phrase's forms must contain."""
    return max(
        (word[0] if word.isdigit() else word.removesuffix("'t").removesuffix("y") for word in tokens(phrase)),
        key=len,
    )
