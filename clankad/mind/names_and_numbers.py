"""Finds the names, numbers and dates in a text, which are what code can check against what was said."""

from datetime import datetime

import regex

from clankad.text.dates import MONTHS, NUMBERS, RELATIVE, WEEKDAYS, dates_in
from clankad.text.words import SMALL_TALK, STOP_WORDS, WORD, sentences, topic_terms, words

_TEENS = "thirteen fourteen fifteen sixteen seventeen eighteen nineteen".split()
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety".split()
_VALUES = (
    {word: value for value, word in enumerate([*NUMBERS, *_TEENS])}
    | {word: 10 * value for value, word in enumerate(_TENS, 2)}
    | {"hundred": 100, "thousand": 1000, "million": 1_000_000}
)
_FIGURE = regex.compile(r"\p{Sc}|%|(?<=\b\p{L}{1,2})[+−-](?!\w)|(?:(?<!\w)[-−])?\d+(?:[.,:]\d+)*")
_CURRENCY = regex.compile(r"\p{Sc}")
_THOUSANDS = regex.compile(r"(?<=\d)[.,](?=\d{3}\b)")
_ONE = regex.compile(r"(?<![\w-])one\b", regex.IGNORECASE)  # As often a pronoun as a count.
_ENGLISH = frozenset("the is and with".split())
_NOT_A_NAME = STOP_WORDS | SMALL_TALK | set("dear first last one sometimes tonight yesterday".split())
_CALENDAR = frozenset(WEEKDAYS + MONTHS) - {"may", "march"}  # Those two count only with a capital.


def numbers(text: str) -> set[str]:
    """Return the text's figures, with their signs and currencies. An English number word counts as its figure."""
    found = {_THOUSANDS.sub("", figure).replace(",", ".") for figure in _FIGURE.findall(text)}
    values = [_VALUES.get(word) for word in words(text)]
    for before, value in zip([None, *values], values, strict=False):
        if value and before and before in range(20, 100, 10) and value < 10:
            found = found - {str(before)} | {str(before + value)}
        elif value is not None:
            found.add(str(value))
    return found


def without_added_currency(text: str, source: str) -> str:
    """Remove currency signs if the source has none, since small models put a dollar sign before any sum."""
    return text if _CURRENCY.search(source) else _CURRENCY.sub("", text)


def is_english(text: str) -> bool:
    return not _ENGLISH.isdisjoint(words(text))


def names(text: str) -> set[str]:
    """Return the text's capitalised words, weekdays and months.

    Any sentence opens with a capital. Only in English can an ordinary first word be told from a name.
    """
    found = {word.removesuffix("s") for word in words(text)} & _CALENDAR
    english = is_english(text)
    for sentence in sentences(text):
        for index, written in enumerate(WORD.findall(sentence)):
            word = "".join(words(written)[:1])
            ordinary = (
                not english or len(word) < 3 or word in _NOT_A_NAME or regex.search(r"...(ly|ing|ed)$", word)
            )
            if written[0].isupper() and topic_terms(word) and not (index == 0 and ordinary):
                found.add(word)
    return found


def _is_said(name: str, source_words: set[str]) -> bool:
    """Tell whether the name is among the words, singular or plural. A weekday or a month may be abbreviated."""
    if name in WEEKDAYS + MONTHS and any(len(word) >= 3 and name.startswith(word) for word in source_words):
        return True
    return not source_words.isdisjoint({name, f"{name}s", f"{name}e", f"{name}n", name.removesuffix("s")})


def unsupported(text: str, source: str, at: datetime | None = None) -> set[str]:
    """Return the text's names, numbers and dates that are not in the source, and don't follow from its date."""
    days = " ".join(dates_in(source, at).values())
    source_words = set(words(f"{source} {days}"))
    relative = {match[0].lower() for match in RELATIVE.finditer(text)}
    meant = dates_in(text, at)
    return (
        {name for name in names(text) if not _is_said(name, source_words)}
        | numbers(_ONE.sub("", text)) - numbers(f"{source} {days}")
        | {each for each in relative if each not in source.lower() and meant.get(each, "?") not in days}
    )
