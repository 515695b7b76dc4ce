"""A time as the owner types it to the doctor."""

import re
from datetime import datetime, timedelta

from dateutil.parser import isoparse

from clankad.errors import BadInput

_AGO = re.compile(r"(\d{1,9}(?:\.\d+)?) ?(s|m|h|d|w)(?: ago)?", re.IGNORECASE)
_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


def moment_of(text: str, now: datetime) -> datetime:
    """ISO 8601, or so long ago. A time without an offset is in that of `now`."""
    try:
        if ago := _AGO.fullmatch(text := text.strip()):
            return now - timedelta(**{_UNITS[ago[2].lower()]: float(ago[1])})
        if re.match(r"\d{4}-\d\d-\d\d", text):
            moment = isoparse(text.upper())
            moment.timestamp()
            return moment if moment.tzinfo else moment.replace(tzinfo=now.tzinfo)
    except (ValueError, OverflowError):
        pass
    raise BadInput('That is not a time. Give one like "2026-03-04 21:05:00", or how long ago: 45m, 6h, 2d.')
