"""Gives one language's words for times, from dateparser and from calendar_words.toml."""

import re
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any

from clankad.text.dates import MONTHS, WEEKDAYS

UNITS = ("day", "week", "month", "year")
SEASONS = ("spring", "summer", "autumn", "winter")
STEPS = {"last": -1, "this": 0, "next": 1}
_COUNT_GROUP = r"(\d++[.,]?\d*+)"  # As dateparser writes the number in "3 days ago".
_SHORTEST_NAME = (
    4  # A shorter name of a month is as often another word, unless it is the longest that there is.
)


@dataclass(frozen=True)
class CalendarWords:
    """Each mapping goes from a word in lower case to what it means, in English."""

    is_spaced: bool
    relative: list[str]  # Such as "last week".
    counted: list[str]  # Patterns such as "{} days ago".
    months: dict[str, str]
    month_abbreviations: list[str]
    weekdays: dict[str, str]
    seasons: dict[str, str]  # The weekend is among them.
    steps: dict[str, int]
    units: dict[str, str]
    numbers: dict[str, int]
    joiners: list[str]  # As "of" in "the 3rd of March".
    leads: list[str]
    asking: list[str]
    last_time: list[str]
    not_after: list[str]
    phrases: dict[str, str]


def any_of(found: Iterable[str]) -> str:
    """Return a pattern for any one of the words, the longest first. With no words it matches nothing."""
    escaped = (re.sub("['’ʼ]", "['’ʼ]", re.escape(word)) for word in sorted(found, key=len, reverse=True))
    return f"(?:{'|'.join(escaped) or '(?!)'})"


def _full_names(info: dict[str, Any], meanings: Iterable[str], shortest: int) -> dict[str, str]:
    return {
        name.lower(): meaning
        for meaning in meanings
        for name in info[meaning]
        if len(name) >= min(shortest, max(map(len, info[meaning]))) and name.isalnum()
    }


@cache
def calendar_words(language: str) -> CalendarWords:
    from dateparser.languages.loader import default_loader  # Slow to import, so not at the daemon's start.

    info = default_loader.get_locale(language).info
    more = tomllib.loads(files(__package__).joinpath("calendar_words.toml").read_text("utf-8")).get(
        language, {}
    )

    def in_days(phrases: dict[str, list[str]]) -> list[str]:
        return [each for meaning, its in phrases.items() if set(meaning.split()) & set(UNITS) for each in its]

    is_spaced = not info.get("no_word_spacing")
    return CalendarWords(
        is_spaced=is_spaced,
        relative=in_days(info["relative-type"]),
        counted=[each.replace(_COUNT_GROUP, "{}") for each in in_days(info["relative-type-regex"])],
        months=_full_names(info, MONTHS, _SHORTEST_NAME if is_spaced else 1),
        month_abbreviations=[name for month in MONTHS for name in info[month]],
        weekdays=_full_names(info, WEEKDAYS, _SHORTEST_NAME + 1),
        seasons={name: season for season in (*SEASONS, "weekend") for name in more.get(season, [])},
        steps={word: step for name, step in STEPS.items() for word in more.get(name, [])},
        units={name.lower(): unit for unit in UNITS for name in info[unit]}
        | dict.fromkeys(more.get("age", []), "year"),
        numbers={word: count for count, word in enumerate(more.get("numbers", []), 2)}
        | dict.fromkeys(more.get("one", []), 1),
        joiners=info.get("pertain", []),
        leads=more.get("leads", info.get("in", [])),
        asking=more.get("asking", []),
        last_time=more.get("last_time", []),
        not_after=more.get("not_after", []),
        phrases=more.get("phrases", {}),
    )
