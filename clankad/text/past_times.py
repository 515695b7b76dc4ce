"""Parses a time or a period as the owner types it."""

import re
from contextlib import suppress
from datetime import datetime, time, timedelta

from dateutil.parser import isoparse

from clankad.errors import BadInput
from clankad.text.periods import STEP, find_period

_AGO = re.compile(r"(\d{1,9}(?:\.\d+)?) ?(s|m|h|d|w)(?: ago)?", re.IGNORECASE)
_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


def parse_moment(text: str, now: datetime) -> datetime:
    """Parse ISO 8601, a time of today, or an age such as "2d". A time with no offset takes that of `now`."""
    text = text.strip()
    with suppress(ValueError, OverflowError):
        if ago := _AGO.fullmatch(text):
            return now - timedelta(**{_UNITS[ago[2].lower()]: float(ago[1])})
        if re.fullmatch(r"\d\d?:\d\d(?::\d\d)?", text):
            padded = f"0{text}" if text[1] == ":" else text
            return datetime.combine(now, time.fromisoformat(padded), now.tzinfo)
        if re.match(r"\d{4}-\d\d-\d\d", text):
            moment = isoparse(text.upper())
            moment.timestamp()  # This raises for a date that is out of range.
            return moment if moment.tzinfo else moment.replace(tzinfo=now.tzinfo)
    raise BadInput('That is not a time. Give one like "2026-03-04 21:05:00", or how long ago: 45m, 6h, 2d.')


def _bound_of(text: str, now: datetime, *, end: bool) -> datetime:
    """Parse one end of a period. A day, a month or a year counts whole, so its end is the start of the next."""
    text = text.strip()
    if match := re.fullmatch(r"((?:19|2\d)\d\d)(?:[-/.](\d\d?))?(?:[-/.](\d\d?))?", text):
        with suppress(ValueError):
            start = datetime(int(match[1]), int(match[2] or 1), int(match[3] or 1), tzinfo=now.tzinfo)
            unit = "day" if match[3] else "month" if match[2] else "year"
            return start + STEP[unit] if end else start
    for candidate in (text, f"in {text}"):
        period = find_period(candidate, now)
        if period and period.phrase.lower() in (candidate.lower(), text.lower()):
            return period.end if end else period.start
    try:
        return parse_moment(text, now)
    except BadInput:
        raise BadInput('That is not a time. Give one like 2026-03-04, 2026-03, "last month" or 2d.') from None


def parse_period(
    since: str | None, until: str | None, now: datetime
) -> tuple[datetime | None, datetime | None]:
    start = _bound_of(since, now, end=False) if since else None
    end = _bound_of(until, now, end=True) if until else None
    if start and end and start >= end:
        raise BadInput("That period ends before it starts.")
    return start, end
