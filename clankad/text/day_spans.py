"""Represents when something happened, as a span of days that is as wide as the words for it."""

import re
from dataclasses import dataclass
from datetime import date, datetime, timedelta

from dateutil.relativedelta import relativedelta

from clankad.errors import BadInput
from clankad.text.dates import MONTHS, WEEKDAYS
from clankad.text.periods import Period, find_period

_DAY = timedelta(days=1)
_ISO = re.compile(r"([12]\d{3})(?:[-/.](\d\d?)(?:[-/.](\d\d?))?)?", re.ASCII)
_NOT_A_TIME = (
    'That is not a time. Give a year, a month or a day, like 2019, 2025-07, 2025-07-14 or "last summer".'
)


@dataclass(frozen=True, order=True)
class DaySpan:
    first: date
    last: date  # Included.

    @classmethod
    def of_day(cls, day: date) -> "DaySpan":
        return cls(day, day)

    @classmethod
    def of_period(cls, period: Period) -> "DaySpan":
        return cls(period.start.date(), period.end.date() - _DAY)

    @classmethod
    def of_label(cls, label: str) -> "DaySpan":
        start, _, end = label.partition("/")
        return cls(_whole(start).first, _whole(end or start).last)

    @property
    def days(self) -> int:
        return (self.last - self.first).days + 1

    def days_shared(self, other: "DaySpan") -> int:
        return max(0, (min(self.last, other.last) - max(self.first, other.first)).days + 1)

    def in_year(self, year: int) -> "DaySpan":
        """Return its anniversary in that year. Outside leap years, 29 February is the 28th."""
        shift = relativedelta(years=year - self.first.year)
        return DaySpan(self.first + shift, self.last + shift)

    @property
    def _characters(self) -> int:
        """How much of an ISO date says it: 4 for whole years, 7 for whole months, else 10."""
        following = self.last + _DAY
        if self.first.day == following.day == 1:
            return 4 if self.first.month == following.month == 1 else 7
        return 10

    @property
    def label(self) -> str:
        """Its ISO 8601 form, such as 2019, 2025-07, 2025-07-14 or 2025-06/2025-08."""
        return "/".join(dict.fromkeys(str(day)[: self._characters] for day in (self.first, self.last)))

    @property
    def in_words(self) -> str:
        """Such as "in 2019", "on Monday 14 July 2025" or "between June 2025 and August 2025"."""

        def written(day: date) -> str:
            month = f"{MONTHS[day.month - 1].title()} {day.year}"
            full = f"{WEEKDAYS[day.weekday()].title()} {day.day} {month}"
            return {4: str(day.year), 7: month, 10: full}[self._characters]

        if (first := written(self.first)) != (last := written(self.last)):
            return f"between {first} and {last}"
        return f"{'on' if self.days == 1 else 'in'} {first}"


def _whole(text: str) -> DaySpan:
    """Read an ISO year, month or day. It raises ValueError for anything else."""
    if not (match := _ISO.fullmatch(text.strip())):
        raise ValueError(text)
    first = date(int(match[1]), int(match[2] or 1), int(match[3] or 1))
    length = relativedelta(days=1) if match[3] else relativedelta(months=1 if match[2] else 12)
    return DaySpan(first, first + length - _DAY)


def parse_span(text: str, now: datetime, *, ahead: bool = False) -> DaySpan:
    """Read a time as the owner types it: in ISO 8601, or in words."""
    text = text.strip()
    for read in (_whole, DaySpan.of_label):
        try:
            span = read(text)
        except ValueError:
            continue
        if span.days < 1:
            raise BadInput("That period ends before it starts.")
        return span
    for candidate in (text, f"in {text}"):
        period = find_period(candidate, now, ahead=ahead)
        if period and period.phrase.lower() in (text.lower(), candidate.lower()):
            return DaySpan.of_period(period)
    raise BadInput(_NOT_A_TIME)
