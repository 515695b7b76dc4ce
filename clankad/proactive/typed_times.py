"""A time still to come, as the owner types it for a reminder."""

import re
from datetime import UTC, datetime, timedelta

from dateutil import parser

from clankad.errors import BadInput

_AHEAD = re.compile(r"(?:in )?(\d{1,6}(?:\.\d+)?) ?(m|min|minutes?|h|hours?|d|days?|w|weeks?)", re.IGNORECASE)
_UNITS = {"m": "minutes", "h": "hours", "d": "days", "w": "weeks"}
_DAY_AND_MONTH = re.compile(r"(?<![\d:./-])(\d\d?)[./-](\d\d?)(?![\d:])")
NOT_A_TIME = 'That is not a time. Give one like "2027-03-04 17:00", 5pm, "Friday 9am" or "in 20 minutes".'
LAST_YEAR = 2200


def time_to_come(text: str, now: datetime) -> datetime:
    """A time of day or a weekday is the next one. A day without a time is at nine in the morning."""
    text = text.strip()
    if (numbers := _DAY_AND_MONTH.search(text)) and max(map(int, numbers.groups())) <= 12:
        raise BadInput(
            "That date could have its day or its month first. Write it like 2027-03-04, or name the month."
        )
    morning = now.replace(hour=9, minute=0, second=0, microsecond=0)
    try:
        if ahead := _AHEAD.fullmatch(text):
            at = now.astimezone(UTC) + timedelta(**{_UNITS[ahead[2][0].lower()]: float(ahead[1])})
        else:
            rest, tomorrow = re.subn(r"(?i)^tomorrow\b", "", text)
            start = morning + timedelta(days=tomorrow)
            at = parser.parse(rest, default=start) if rest or not tomorrow else start
            if at <= now:
                at = parser.parse(rest, default=start + timedelta(days=1))
    except (ValueError, OverflowError):
        raise BadInput(NOT_A_TIME) from None
    if not 1970 < at.year <= LAST_YEAR:
        raise BadInput(NOT_A_TIME)
    return at
