"""How a phrase is found in a text: as whole words, whatever their case, accents and the marks between them."""

from itertools import groupby

import regex

from clankad.text.words import UNSPACED, fold

# Letters and digits part, so that a word is found in "word123". Without word spaces, each character stands alone.
_TOKEN = regex.compile(
    rf"[{UNSPACED}]|\p{{N}}+|[[\p{{L}}\p{{M}}]--[{UNSPACED}]]+(?:(?<=n)['’]t\b)?", regex.V1
)


def tokens(text: str) -> list[str]:
    return _TOKEN.findall(fold(text).replace("’", "'"))


def readings(text: str) -> list[list[str]]:
    """Its words; and again with each run of numbers as one, since "12,000" is "12000"."""
    said = tokens(text)
    if not any(map(str.isdigit, said)):
        return [said]
    joined = [
        word for digits, run in groupby(said, str.isdigit) for word in (["".join(run)] if digits else run)
    ]
    return [said, *[joined] * (joined != said)]


def _plurals(word: str) -> list[str]:
    if len(word) < 3 or not word.isalpha():
        return []
    ending = "es" if word.endswith(("s", "x", "z", "ch", "sh")) else "s"
    return [word + ending, *[f"{word[:-1]}ies"] * word.endswith("y")]


def forms(phrase: str) -> list[list[str]]:
    return [[*start, form] for *start, last in readings(phrase) for form in (last, *_plurals(last))]


def hint(phrase: str) -> str:
    """What any folded text that holds one of its forms must contain."""
    return max(
        (word[0] if word.isdigit() else word.removesuffix("'t").removesuffix("y") for word in tokens(phrase)),
        key=len,
    )
