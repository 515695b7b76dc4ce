"""Gives this machine's offset from UTC, in minutes, and its time zone."""

import time
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import tzlocal


def utc_offset() -> int:
    return time.localtime().tm_gmtoff // 60


def time_zone() -> str | None:
    """Returns the IANA name of this machine's time zone, if it has one."""
    try:
        name = tzlocal.get_localzone_name()
        return ZoneInfo(name).key if name else None
    except (ZoneInfoNotFoundError, ValueError):
        return None
