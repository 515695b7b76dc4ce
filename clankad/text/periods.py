"""Finds the period that a text names, such as "last summer", "hace tres años" or "7 Jan 2024".

dateparser reads the phrase. Its own search takes "we" for Wednesday, so phrases are found here, by its vocabulary.
"""

import re
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cache, lru_cache

from dateutil.relativedelta import MO, SA, relativedelta, weekday

from clankad.text.calendar_words import SEASONS, CalendarWords, any_of, calendar_words
from clankad.text.dates import MONTHS, WEEKDAYS
from clankad.text.hemisphere import is_southern
from clankad.text.languages import ENGLISH, likely_languages

STEP = {
    "day": relativedelta(days=1),
    "week": relativedelta(weeks=1),
    "month": relativedelta(months=1),
    "year": relativedelta(years=1),
}
_START_OF = {
    "day": relativedelta(),
    "week": relativedelta(weekday=MO(-1)),
    "month": relativedelta(day=1),
    "year": relativedelta(month=1, day=1),
}
_YEAR = r"(?:1[5-9]|20)\d\d"
YEARS_READ = range(1000, 2999)
_WORD = re.compile(r"[^\W\d]+")
_LONGEST_TEXT = 4000
_parser_lock = threading.Lock()  # dateparser shares its settings between threads.


@dataclass(frozen=True)
class Period:
    start: datetime
    end: datetime  # Just past it.
    phrase: str
    may_be_a_habit: bool = False  # "On Friday" or "in summer" need not mean any one of them.


@dataclass(frozen=True)
class _Reading:
    """One phrase, with all that its meaning depends on."""

    match: re.Match[str]
    language: str
    today: datetime  # Its midnight.
    ahead: bool  # Whether "on Friday" is the coming one.

    @property
    def words(self) -> CalendarWords:
        return calendar_words(self.language)

    def part(self, *names: str) -> str:
        return next(filter(None, map(self.match.groupdict().get, names)), "").lower()

    def whole(self, moment: datetime, unit: str) -> Period:
        start = self.today.replace(moment.year, moment.month, moment.day) + _START_OF[unit]
        return Period(start, start + STEP[unit], self.match[0])


@lru_cache(256)
def _parse(phrase: str, language: str, today: datetime, order: str | None) -> tuple[datetime, str] | None:
    from dateparser.date import DateDataParser

    settings = {"RELATIVE_BASE": today, "PARSERS": ["relative-time", "absolute-time"], "CACHE_SIZE_LIMIT": 16}
    with _parser_lock:
        parser = DateDataParser([language], settings=settings | ({"DATE_ORDER": order} if order else {}))
        found = parser.get_date_data(phrase)
    return (found.date_obj, found.period) if found.date_obj and found.period in STEP else None


def _parsed(reading: _Reading, phrase: str, order: str | None = None) -> Period | None:
    found = _parse(phrase, reading.language, reading.today.replace(tzinfo=None), order)
    return reading.whole(*found) if found else None


def _relative(reading: _Reading) -> Period | None:
    phrase = reading.match[0].lower()
    return _parsed(reading, reading.words.phrases.get(phrase, phrase))


def _counted(reading: _Reading) -> Period | None:
    numbers = reading.words.numbers
    phrase = re.sub(
        rf"\b{any_of(numbers)}\b", lambda word: str(numbers[word[0]]), reading.match[0].lower(), count=1
    )
    period = _parsed(reading, phrase)
    # "In three days" is as often how long something took.
    return None if period and period.start > reading.today and not reading.ahead else period


def _date(reading: _Reading) -> Period | None:
    phrase = reading.match[0]
    if not (period := _parsed(reading, phrase)) or re.search(_YEAR, phrase):
        return period
    today = reading.today
    day = period.start + relativedelta(year=today.year)
    years = int(day < today) if reading.ahead else -int(day > today)
    return reading.whole(period.start + relativedelta(year=today.year + years), "day")


def _figures(reading: _Reading) -> Period | None:
    phrase = reading.match[0]
    if re.match(_YEAR, phrase):
        # dateparser would read 2026-13-01 as January.
        return reading.whole(datetime.fromisoformat(phrase), "day")
    day_first, month_first = _parsed(reading, phrase, "DMY"), _parsed(reading, phrase, "MDY")
    if "." in phrase or reading.language != ENGLISH:
        return day_first
    # In English, 3/4/2025 is in March to some and in April to others.
    return None if day_first and month_first and day_first != month_first else day_first or month_first


def _year(reading: _Reading) -> Period:
    return reading.whole(datetime(int(reading.part("year")), 1, 1), "year")  # noqa: DTZ001 - only its day is used


def _years(reading: _Reading) -> Period | None:
    first = _year(reading)
    end = first.start.replace(year=int(reading.part("last")) + 1)
    return replace(first, end=end) if end > first.end else None


def _occurrences(name: str, near: datetime, phrase: str) -> list[Period]:
    """Return a weekday, weekend, month or season each time that it comes round, before and after a day."""
    if name in WEEKDAYS or name == "weekend":
        first = near + relativedelta(
            weekday=SA(-1) if name == "weekend" else weekday(WEEKDAYS.index(name), -1)
        )
        length, cycle = relativedelta(days=2 if name == "weekend" else 1), STEP["week"]
    elif name in MONTHS:
        first, length, cycle = near.replace(month=MONTHS.index(name) + 1, day=1), STEP["month"], STEP["year"]
    else:
        month = (3 * SEASONS.index(name) + (8 if is_southern() else 2)) % 12 + 1
        first, length, cycle = near.replace(month=month, day=1), relativedelta(months=3), STEP["year"]
    return [Period(first + cycle * steps, first + cycle * steps + length, phrase) for steps in range(-2, 3)]


def _named(reading: _Reading) -> Period | None:
    """Read "last summer", "in March 2024" or "on Friday"."""
    words, today = reading.words, reading.today
    name = (words.months | words.weekdays | words.seasons)[reading.part("name")]
    if year := reading.part("year"):
        of_year = _occurrences(name, today.replace(int(year), 1, 1), reading.match[0])[2]
        return of_year if name in (*MONTHS, *SEASONS) else None
    every = _occurrences(name, today, reading.match[0])
    last = [each for each in every if each.end <= today][-1]
    coming = next(each for each in every if each.start > today)
    current = next((each for each in every if each.start <= today < each.end), None)
    step = words.steps.get(reading.part("before", "after"))
    if step:
        return coming if step > 0 else last
    nearest = coming if reading.ahead else last
    if step is None:
        # Today's own name means another week's day, but this month's name means this month.
        period = nearest if name in WEEKDAYS else current or nearest
        return replace(period, may_be_a_habit=name not in MONTHS)
    is_last_nearer = today - last.end < coming.start - today
    if name in (*WEEKDAYS, "weekend"):
        is_last_nearer = last.start >= reading.whole(today, "week").start
    return current or (last if is_last_nearer and not reading.ahead else coming)


Reader = Callable[[_Reading], Period | None]


@cache
def _patterns(language: str) -> list[tuple[re.Pattern[str], Reader]]:
    """Return what finds each kind of phrase, and what reads it. The more exact kinds come first."""
    words = calendar_words(language)
    space = " " if words.is_spaced else " ?"
    of = rf"(?:{any_of(words.joiners)}{space})?"
    day, month = r"\d{1,2}(?:st|nd|rd|th|er|\.|º)?", any_of(words.month_abbreviations)
    name = rf"(?P<name>{any_of([*words.months, *words.weekdays, *words.seasons])})"
    step, unless = any_of(words.steps), "".join(rf"(?<!\b{each} )" for each in words.not_after)
    led = f"{any_of(words.leads)} "
    count = rf"{unless}(?<!\d[.,])(?<!-)(?:\d{{1,3}}|{any_of(words.numbers)})"
    if words.is_spaced:
        date = rf"(?:{day},? {of}{month}|{month}\.? {day}(?!\w))(?:,? ?{of}{_YEAR})?|{month}\.?,? {of}{_YEAR}"
        year, alone = rf"{led}(?P<year>{_YEAR})", rf"{led}{name}"
    else:
        date = rf"(?:{_YEAR}\D)?{month}\d{{1,2}}[日号]"
        year, alone = (
            rf"(?P<year>{_YEAR}){any_of(word for word, unit in words.units.items() if unit == 'year')}",
            "",
        )
    bare = any_of([*words.weekdays, *([] if words.is_spaced else words.months)])
    kinds: list[tuple[str, Reader]] = [
        (rf"{_YEAR}-\d\d-\d\d|\d\d?([./])\d\d?\1{_YEAR}", _figures),
        (date, _date),
        (
            rf"{name},? {of}(?P<year>{_YEAR})" if words.is_spaced else rf"(?P<year>{_YEAR})\D{of}{name}",
            _named,
        ),
        (rf"{unless}(?P<before>{step})(?:{space}|['’]){name}", _named),
        (rf"{name}{space}(?P<after>{step})" if words.is_spaced and language != ENGLISH else "", _named),
        (rf"(?:{led}|between )?(?P<year>{_YEAR})(?: ?[-–] ?| \w{{1,5}} )(?P<last>{_YEAR})", _years),
        (year, _year),
        (rf"{unless}{any_of([*words.relative, *words.phrases])}(?! of\b)", _relative),
        ("|".join(each.replace("{}", count) for each in sorted(words.counted, key=len)[::-1]), _counted),
        (alone, _named),
        (rf"(?P<name>{bare})" if language != ENGLISH else "", _named),
    ]
    start, end = (r"(?<!\w)", r"(?!\w)") if words.is_spaced else (r"(?<!\d)", "")
    return [(re.compile(rf"{start}(?:{each}){end}", re.IGNORECASE), read) for each, read in kinds if each]


@cache
def _telltale_words(language: str) -> set[str]:
    """Return words of which every phrase without a figure has one."""
    words = calendar_words(language)
    phrases = (
        *words.relative,
        *words.counted,
        *words.phrases,
        *words.months,
        *words.weekdays,
        *words.seasons,
    )
    return {max(_WORD.findall(phrase.lower()), key=len, default="") for phrase in phrases}


def _may_have_a_time(text: str, language: str) -> bool:
    """Rule out most texts quickly, since every query is read."""
    if not calendar_words(language).is_spaced or re.search(r"\d", text):
        return True
    return not _telltale_words(language).isdisjoint(_WORD.findall(text.lower()))


def _periods(text: str, now: datetime, ahead: bool) -> Iterator[Period | None]:
    today = now.replace(hour=0, minute=0, second=0, microsecond=0)
    for language in likely_languages(text):
        for pattern, read in _patterns(language) if _may_have_a_time(text, language) else ():
            if match := pattern.search(text):
                try:
                    yield read(_Reading(match, language, today, ahead))
                except (KeyError, ValueError, OverflowError):  # A letter that folds oddly, or no such day.
                    continue
                if read in (_date, _figures):  # "31 February 2024" must not be read as February.
                    return


def find_period(text: str, now: datetime, *, ahead: bool = False) -> Period | None:
    """Return the period that the text names, by `now`'s calendar. With `ahead`, "on Friday" is the coming one."""
    found = next(filter(None, _periods(text[:_LONGEST_TEXT], now, ahead)), None)
    return found if found and found.start.year in YEARS_READ else None


def period_in(query: str, now: datetime) -> Period | None:
    """Return the period that a query names, unless it is in the future, when nothing was said."""
    found = find_period(query, now)
    return found if found and found.start <= now else None


def last_time_in(text: str) -> str | None:
    """Return the text's words for the previous conversation, if it has any."""
    for language in likely_languages(text):
        words = calendar_words(language)
        unless = "".join(rf"(?<!\b{each} )" for each in words.not_after)
        if match := re.search(unless + any_of(words.last_time), text[:_LONGEST_TEXT], re.IGNORECASE):
            return match[0]
    return None
