"""Works out which day a word like "yesterday" means, so that it stays true next year."""

import re
from datetime import date, datetime, timedelta

from dateutil.relativedelta import relativedelta

MONTHS = "january february march april may june july august september october november december".split()
WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday".split()
ANY_MONTH, ANY_WEEKDAY, ANY_DAY = "|".join(MONTHS), "|".join(WEEKDAYS), r"\d{1,2}(?:st|nd|rd|th)?"
NUMBERS = "zero one two three four five six seven eight nine ten eleven twelve".split()
DAYS_AWAY = {
    "the day before yesterday": -2,
    "the day after tomorrow": 2,
    "yesterday": -1,
    "last night": -1,
    "today": 0,
    "tonight": 0,
    "this morning": 0,
    "this afternoon": 0,
    "this evening": 0,
    "tomorrow": 1,
    "tmrw": 1,
}
_STEPS = {"last": -1, "this": 0, "next": 1}
_COUNT = rf"\d{{1,3}}|an?|{'|'.join(NUMBERS)}"
_UNIT = "day|week|month|year"
RELATIVE = re.compile(
    rf"\b(?:(?P<day>{'|'.join(DAYS_AWAY)})"
    rf"|(?<!\d[.,])(?<!-)(?P<back>{_COUNT}) (?P<back_unit>{_UNIT})s? ago"
    # "in three days" is as often a duration as a date, so it needs a future verb, checked below.
    rf"|in (?P<ahead>{_COUNT}) (?P<ahead_unit>{_UNIT})s?"
    rf"|(?<!the )(?<!my )(?<!our )(?<!his )(?<!her )(?<!their )(?<!your )"
    rf"(?P<step>last|this|next) (?P<name>week|month|year|{'|'.join(MONTHS + WEEKDAYS)})(?! of\b))\b",
    re.IGNORECASE | re.ASCII,
)
_PART_OF_A_COUNT = re.compile(
    r"(?:\d|(?:twen|thir|for|fif|six|seven|eigh|nine)ty|hundred|thousand|\b(?:or|and|to|over|than|half|of))[ -]$",
    re.IGNORECASE,
)
_FUTURE = re.compile(r"\bwill\b|['’]ll\b|\b(?:am|is|are|I['’]m|we['’]re) \w+ing\b", re.IGNORECASE)


def number_of(word: str) -> int:
    """Return the number that a figure or a number word means. Any other word, such as "a", means 1."""
    return int(word) if word.isdigit() else NUMBERS.index(word) if word in NUMBERS else 1


def _month(day: date) -> str:
    return f"{MONTHS[day.month - 1].title()} {day.year}"


def _shifted(today: date, count: int, unit: str) -> str:
    if unit == "day":
        return str(today + timedelta(days=count))
    if unit == "week":
        return f"week of {today + timedelta(weeks=count, days=-today.weekday())}"
    if unit == "month":
        return _month(today + relativedelta(months=count))
    return str(today.year + count)


def _named(today: date, step: int, name: str) -> str | None:
    # In March, "next June" is this year's to some people and next year's to others. Such a date stays
    # unresolved: only one that lies across the turn of the year, or the week, has a single reading.
    if name in MONTHS:
        month = MONTHS.index(name) + 1
        clear = step != 0 and (month - today.month) * step <= 0
        return _month(date(today.year + step, month, 1)) if clear else None
    if name in WEEKDAYS:
        gap = WEEKDAYS.index(name) - today.weekday()
        return str(today + timedelta(days=gap + 7 * step)) if step != 0 and gap * step <= 0 else None
    return _shifted(today, step, name)


def _resolve(match: re.Match[str], today: date) -> str | None:
    part = {name: text.casefold() for name, text in match.groupdict().items() if text}
    if "day" in part:
        return _shifted(today, DAYS_AWAY[part["day"]], "day")
    if "back" in part:
        if _PART_OF_A_COUNT.search(match.string[max(0, match.start() - 20) : match.start()]):
            return None
        return _shifted(today, -number_of(part["back"]), part["back_unit"])
    if "ahead" in part:
        future = _FUTURE.search(match.string)
        return _shifted(today, number_of(part["ahead"]), part["ahead_unit"]) if future else None
    return _named(today, _STEPS[part["step"]], part["name"])


def dates_in(text: str, said_at: datetime | None) -> dict[str, str]:
    """Map each relative date in the text to the day, month or year that it means, by the speaker's calendar."""
    if said_at is None:
        return {}
    found = {match[0].lower(): _resolve(match, said_at.date()) for match in RELATIVE.finditer(text)}
    return {phrase: when for phrase, when in found.items() if when}


def with_dates(text: str, dates: dict[str, str]) -> str:
    """Put each of those dates in brackets after its words, for a model to read."""

    def dated(match: re.Match[str]) -> str:
        when = dates.get(match[0].lower())
        return f"{match[0]} [{when}]" if when else match[0]

    return RELATIVE.sub(dated, text) if dates else text


def in_words(moment: datetime) -> str:
    return f"{WEEKDAYS[moment.weekday()].title()} {moment.day} {_month(moment)}, {moment:%H:%M}"
