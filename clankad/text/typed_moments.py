"""A time as the owner types it to the doctor."""

import re
from contextlib import suppress
from datetime import datetime, time, timedelta

from dateutil.parser import isoparse

from clankad.errors import BadInput
from clankad.text.periods import STEP, period_in

_AGO = re.compile(r"(\d{1,9}(?:\.\d+)?) ?(s|m|h|d|w)(?: ago)?", re.IGNORECASE)
_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


def moment_of(text: str, now: datetime) -> datetime:
    """ISO 8601, a time of today, or so long ago. A time without an offset is in that of `now`."""
    try:
        if ago := _AGO.fullmatch(text := text.strip()):
            return now - timedelta(**{_UNITS[ago[2].lower()]: float(ago[1])})
        if re.fullmatch(r"\d\d?:\d\d(?::\d\d)?", text):
            return datetime.combine(
                now, time.fromisoformat(text.zfill(len(text) + (text[1] == ":"))), now.tzinfo
            )
        if re.match(r"\d{4}-\d\d-\d\d", text):
            moment = isoparse(text.upper())
            moment.timestamp()
            return moment if moment.tzinfo else moment.replace(tzinfo=now.tzinfo)
    except (ValueError, OverflowError):
        pass
    raise BadInput('That is not a time. Give one like "2026-03-04 21:05:00", or how long ago: 45m, 6h, 2d.')


def _bound_of(text: str, now: datetime, *, end: bool) -> datetime:
    """One end of a period. A day, a month or a year counts whole, so its end is the start of the next."""
    text = text.strip()
    if match := re.fullmatch(r"((?:19|2\d)\d\d)(?:[-/.](\d\d?))?(?:[-/.](\d\d?))?", text):
        with suppress(ValueError):
            start = datetime(int(match[1]), int(match[2] or 1), int(match[3] or 1), tzinfo=now.tzinfo)
            return start + STEP["day" if match[3] else "month" if match[2] else "year"] * end
    for spelt in (text, f"in {text}"):
        if (period := period_in(spelt, now)) and period.phrase.lower() in (spelt.lower(), text.lower()):
            return period.end if end else period.start
    try:
        return moment_of(text, now)
    except BadInput:
        raise BadInput('That is not a time. Give one like 2026-03-04, 2026-03, "last month" or 2d.') from None


def bounds_of(since: str | None, until: str | None, now: datetime) -> tuple[datetime | None, datetime | None]:
    start = _bound_of(since, now, end=False) if since else None
    end = _bound_of(until, now, end=True) if until else None
    if start and end and start >= end:
        raise BadInput("That period ends before it starts.")
    return start, end
