"""Parses a reminder's time, as the owner or a model writes it. Anything ambiguous is refused."""

import re
from contextlib import suppress
from datetime import UTC, datetime, time, timedelta

from dateutil import parser
from dateutil.relativedelta import relativedelta

from clankad.errors import BadInput
from clankad.mind.names_and_numbers import numbers
from clankad.text.dates import MONTHS, WEEKDAYS

MORNING = time(9)  # For a day without a time.
NOT_A_TIME = 'That is not a time. Give one like 5pm, "Friday 9am", "2027-03-04 17:00" or "in 20 minutes".'
LAST_YEAR = 2200
_UNITS = {"mo": "months", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}
_SPAN = re.compile(
    r"(\d{1,6}(?:\.\d+)? ?|[a-z]+ )(months?|m(?:in(?:ute)?s?)?|h(?:ours?)?|d(?:ays?)?|w(?:eeks?)?)\b ?"
)
_CLOCK = re.compile(r"(?:^| )(at )?(?:(noon|midnight)|(\d\d?)(?:[:.h](\d\d)(?::\d\d)?)? ?(am|pm|h)?)$")
_DAY_AND_MONTH = re.compile(r"(\d\d?)[./-](\d\d?)(?:[./-]\d{2,4})?")
_DAYS_AHEAD = {"": 0, "today": 0, "tomorrow": 1}


def _split_day_and_time(text: str) -> tuple[str, time | None]:
    """Split off the time at the end. A number is an hour only with "at", minutes, am or pm."""
    match = _CLOCK.search(text)
    if not match or not any(match.group(1, 2, 4, 5)) or (text.startswith("in ") and not match[1]):
        return text, None
    _, word, hour, minute, half = match.groups()
    hours = {"noon": 12, "midnight": 0}[word] if word else int(hour)
    if half in ("am", "pm") and hours <= 12:
        hours = hours % 12 + (12 if half == "pm" else 0)
    return text[: match.start()].strip(" ,"), time(hours, int(minute or 0))


def _after_spans(spans: str, clock: time | None, now: datetime) -> datetime:
    if _SPAN.sub("", spans) or not spans:
        raise ValueError
    at = now
    for amount, unit in _SPAN.findall(spans):
        [count] = [1.0] if amount in ("a ", "an ") else map(float, numbers(amount))
        name = _UNITS.get(unit[:2]) or _UNITS[unit[0]]
        # Minutes and hours are elapsed time, whatever daylight saving does to the clock.
        start = at.astimezone(UTC) if name in ("minutes", "hours") else at
        at = (start + relativedelta(**{name: count})).astimezone(now.tzinfo)  # type: ignore[arg-type]
    return datetime.combine(at, clock, now.tzinfo) if clock else at


def _possible_days(day: str, today: datetime) -> list[datetime]:
    """Return the days that the text may mean, the nearest first."""
    if day in _DAYS_AHEAD:
        return [today + timedelta(days=_DAYS_AHEAD[day] + each) for each in range(1 if day else 2)]
    if named := [number for number, name in enumerate(WEEKDAYS) if len(day) >= 3 and name.startswith(day)]:
        return [today + relativedelta(weeks=each, weekday=named[0]) for each in (0, 1)]
    if day.startswith("next ") and day.removeprefix("next ") in WEEKDAYS:
        raise BadInput(f'"{day.title()}" could mean either of two days. Leave out "next", or give the date.')
    if ordinal := re.fullmatch(r"the (\d\d?)(?:st|nd|rd|th)", day):
        months = (today + relativedelta(months=each, day=int(ordinal[1])) for each in range(3))
        return [each for each in months if each.day == int(ordinal[1])]
    figures = _DAY_AND_MONTH.fullmatch(day)
    if figures and max(map(int, figures.groups())) <= 12 and int(figures[1]) != int(figures[2]):
        raise BadInput(
            "That date could have its day or its month first. Write it like 2027-03-04, or name the month."
        )
    has_month = figures or re.match(r"\d{4}[-/.]", day) or any(month[:3] in day for month in MONTHS)
    if not has_month:
        raise ValueError
    days = [parser.parse(day, default=today + relativedelta(years=each), ignoretz=True) for each in (0, 1)]
    return [datetime.combine(each, today.timetz()) for each in days if each.time() == today.time()]


def _parse(text: str, now: datetime) -> datetime:
    with suppress(ValueError):
        if re.match(r"\d{4}-\d\d-\d\d[t ]\d\d:", text):
            at = datetime.fromisoformat(text.upper())
            return at if at.tzinfo else at.replace(tzinfo=now.tzinfo)
    day, clock = _split_day_and_time(text)
    if day.startswith("in "):
        return _after_spans(day.removeprefix("in "), clock, now)
    days = _possible_days(day.removeprefix("on "), datetime.combine(now, clock or MORNING, now.tzinfo))
    return next((each for each in days if each > now), days[0])


def parse_future_time(text: str, now: datetime) -> datetime:
    """Parse a time, or raise BadInput. A time of day, a weekday or a date without a year means the next one."""
    typed = " ".join(text.lower().split())
    with suppress(ValueError, OverflowError, LookupError):
        if typed and 1970 < (at := _parse(typed, now)).year <= LAST_YEAR:
            return at
    raise BadInput(NOT_A_TIME)
