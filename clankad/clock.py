"""Defines the clock, which tests can replace, and converts UTC offsets."""

from collections.abc import Callable
from datetime import datetime, timedelta, timezone

Clock = Callable[[], datetime]


def system_clock() -> datetime:
    return datetime.now().astimezone()


def utc_offset_minutes(moment: datetime) -> int:
    """Return the moment's offset in minutes east of UTC."""
    return round((moment.utcoffset() or timedelta()).total_seconds() / 60)


def at_utc_offset(moment: datetime, minutes: int | None) -> datetime:
    return moment if minutes is None else moment.astimezone(timezone(timedelta(minutes=minutes)))
