"""Tells which language a text is in, by its script or else by its commonest words."""

from collections import Counter, defaultdict
from functools import cache

import regex
import stop_words

from clankad.text.words import SMALL_TALK, STOP_WORDS, WORD, words

ENGLISH = "en"
_SAMPLE = 2000  # Characters.
_MOST_TIED = 3
_BY_SCRIPT = {
    "ja": regex.compile(r"[\p{Hiragana}\p{Katakana}]"),
    "ko": regex.compile(r"\p{Hangul}"),
    "zh": regex.compile(r"\p{Han}"),
}
_LETTER = regex.compile(r"\p{L}")
# Where two languages fit equally well, the more widely spoken one wins.
_FIRST = ("es", "fr", "de", "pt", "it", "ru", "nl", "pl")
_LANGUAGES = [*_FIRST, *sorted(stop_words.LANGUAGE_MAPPING.keys() - {ENGLISH, *_FIRST, *_BY_SCRIPT})]


@cache
def _languages_by_word() -> dict[str, list[str]]:
    found = defaultdict(list)
    for language in _LANGUAGES:
        for word in set(stop_words.get_stop_words(language, cache=False)):
            found[word].append(language)
    return dict(found)


def likely_languages(text: str) -> list[str]:
    """Return two-letter codes: those that fit better than English, as a short text may fit several, then English."""
    text = text[:_SAMPLE]
    if not text.isascii():
        in_script = {code: len(script.findall(text)) for code, script in _BY_SCRIPT.items()}
        if 5 * sum(in_script.values()) > len(_LETTER.findall(text)):
            return [next(code for code, count in in_script.items() if count), ENGLISH]
    known = _languages_by_word()
    counts = Counter(language for word in WORD.findall(text.lower()) for language in known.get(word, ()))
    english = sum(word in STOP_WORDS or word in SMALL_TALK for word in words(text))
    needed = max(english + 1, *counts.values(), 0)
    return [*[each for each in _LANGUAGES if counts[each] == needed][:_MOST_TIED], ENGLISH]


def without_common_words(text: str, language: str) -> list[str]:
    known = _languages_by_word()
    return [word for word in WORD.findall(text.lower()) if language not in known.get(word, ())]


def name_of(language: str) -> str:
    return str(stop_words.LANGUAGE_MAPPING[language]).title()
