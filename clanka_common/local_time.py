"""This machine's offset from UTC, and its time zone."""

import time
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import tzlocal


def utc_offset() -> int:
    return time.localtime().tm_gmtoff // 60


def time_zone() -> str | None:
    """This machine's, if it has one with a name."""
    try:
        name = tzlocal.get_localzone_name()
        return ZoneInfo(name).key if name else None
    except (ZoneInfoNotFoundError, ValueError):
        return None
