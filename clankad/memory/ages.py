"""Works out what an age or a length of time has grown to since it was said."""

from datetime import datetime
from functools import cache

import regex
from dateutil.relativedelta import relativedelta

from clankad.memory.relations import RELATIONS
from clankad.text.calendar_words import any_of, calendar_words
from clankad.text.languages import likely_languages
from clankad.text.words import counted

_MONTHS_IN = {"year": 12, "month": 1}
_SOMEONE = rf"(?-i:\p{{Lu}}\w*)|he|she|user|{'|'.join(sorted(RELATIONS))}"
_SOMEONE_IS = rf"(?<=\b(?:{_SOMEONE})(?: is| am|['’][sm]| (?:has )?(?:just )?turned|,? aged)(?: now| only)? )"
_ENDS_CLAUSE = r"(?=\s*(?:[.,;!)](?!\d)|$)| (?:now|and|but)\b)"


@cache
def _pattern(language: str) -> regex.Pattern[str]:
    """Match a count of years or months, or the number in "Milo is four"."""
    words = calendar_words(language)
    spelt = any_of(word for word, count in words.numbers.items() if count > 1)
    units = any_of(
        word
        for word, unit in words.units.items()
        if unit in _MONTHS_IN and (len(word) > 2 or not words.is_spaced)
    )
    edge = r"\b" if words.is_spaced else ""
    number = rf"(?<![\d.,:/$€£#-]){edge}(?P<number>\d{{1,2}}|{spelt})"
    return regex.compile(
        rf"{number}[ -]?(?P<unit>{units}){edge}|{_SOMEONE_IS}{number}{_ENDS_CLAUSE}", regex.IGNORECASE
    )


def grown_numbers(text: str, said_at: datetime, now: datetime) -> dict[str, str]:
    """Map each number that may be an age or a length of time to its size now, if it has grown by then."""
    passed = relativedelta(now.date(), said_at.date())
    months_passed, found = 12 * passed.years + passed.months, {}
    if months_passed < 1:
        return {}
    for language in likely_languages(text):
        words = calendar_words(language)
        for match in _pattern(language).finditer(text):
            number = match["number"].lower()
            count = int(number) if number.isdigit() else words.numbers.get(number, 0)
            size = _MONTHS_IN[words.units.get((match["unit"] or "").lower(), "year")]
            if months_passed >= size:
                months = count * size + months_passed
                found[match[0]] = counted(months, "month") if months < 24 else counted(months // 12, "year")
    return found
