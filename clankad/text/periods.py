"""Finds the past period that a query names, such as "last month", "three weeks ago" or "in March 2024"."""

import re
from dataclasses import dataclass
from datetime import datetime

from dateutil import parser
from dateutil.relativedelta import MO, SU, relativedelta, weekday

from clankad.text import dates
from clankad.text.dates import ANY_DAY, ANY_MONTH, ANY_WEEKDAY

_YEAR = r"(?:19|20)\d\d"
_ABSOLUTE = re.compile(
    rf"\b(?:(?P<day>{_YEAR}-\d\d-\d\d|(?:{ANY_DAY},? (?:of )?(?:{ANY_MONTH})"
    rf"|(?:{ANY_MONTH}) {ANY_DAY}\b)(?:,? ?{_YEAR})?)"
    rf"|(?P<month>(?:{ANY_MONTH}),? (?:of )?{_YEAR}|(?<=\bin )(?:{ANY_MONTH}))"
    rf"|(?:in|of|during|from) (?P<year>{_YEAR}))\b",
    re.IGNORECASE | re.ASCII,
)
_RECENT_DAY = re.compile(
    rf"\b(?:on (?P<day>{ANY_WEEKDAY})|(?:last|at the|over the) weekend)\b", re.IGNORECASE | re.ASCII
)
STEP = {
    "day": relativedelta(days=1),
    "week": relativedelta(weeks=1),
    "month": relativedelta(months=1),
    "year": relativedelta(years=1),
}


@dataclass(frozen=True)
class Period:
    start: datetime
    end: datetime
    phrase: str


def _around(moment: datetime, unit: str, phrase: str) -> Period:
    back = {
        "day": relativedelta(),
        "week": relativedelta(weekday=MO(-1)),
        "month": relativedelta(day=1),
        "year": relativedelta(month=1, day=1),
    }
    start = moment.replace(hour=0, minute=0, second=0, microsecond=0) + back[unit]
    return Period(start, start + STEP[unit], phrase)


def _absolute(match: re.Match[str], now: datetime) -> Period | None:
    unit = match.lastgroup or "day"
    try:
        moment = parser.parse(match[unit].replace(",", " "), default=now.replace(day=1))
    except (ValueError, ArithmeticError):
        return None
    if moment > now and not re.search(_YEAR, match[unit]):
        moment -= STEP["year"]
    return _around(moment, unit, match[0])


def _relative(match: re.Match[str], now: datetime) -> Period | None:
    part = {name: text.lower() for name, text in match.groupdict().items() if text}
    if "day" in part:
        return _around(now + STEP["day"] * dates.DAYS_AWAY[part["day"]], "day", match[0])
    if "back" in part:
        unit = part["back_unit"]
        return _around(now - STEP[unit] * dates.number_of(part["back"]), unit, match[0])
    if part.get("step") not in ("last", "this"):
        return None
    name, back = part["name"], 1 if part["step"] == "last" else 0
    if name in dates.WEEKDAYS:
        day = now + relativedelta(days=-back, weekday=weekday(dates.WEEKDAYS.index(name), -1))
        return _around(day, "day", match[0])
    if name in dates.MONTHS:
        month = dates.MONTHS.index(name) + 1
        years = -back if month >= now.month else 0
        return _around(now + relativedelta(years=years, month=month), "month", match[0])
    return _around(now - STEP[name] * back, name, match[0])


def _recent_day(match: re.Match[str], now: datetime) -> Period:
    if match["day"]:
        latest = weekday(dates.WEEKDAYS.index(match["day"].lower()), -1)
        return _around(now + relativedelta(days=-1, weekday=latest), "day", match[0])
    sunday = _around(now + relativedelta(days=-1, weekday=SU(-1)), "day", match[0])
    return Period(sunday.start - STEP["day"], sunday.end, match[0])


def period_in(query: str, now: datetime) -> Period | None:
    """Return the period named, by `now`'s calendar. A future one is ignored, since nothing was said then."""
    found = None
    if match := _ABSOLUTE.search(query):
        found = _absolute(match, now)
    elif match := dates.RELATIVE.search(query):
        found = _relative(match, now)
    elif match := _RECENT_DAY.search(query):
        found = _recent_day(match, now)
    return found if found and found.start <= now else None
