"""Works out the user's time zone. An offset alone is not enough, since it changes with daylight saving."""

from datetime import datetime, timedelta, timezone, tzinfo
from typing import Annotated
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import AfterValidator, Field

from clanka_common.local_time import time_zone
from clankad.clock import utc_offset_minutes


def _validate_name(name: str) -> str:
    try:
        return ZoneInfo(name.strip()).key
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError("must be the name of a time zone, like Europe/London") from None


ZoneName = Annotated[str, Field(max_length=64), AfterValidator(_validate_name)]


def parse_zone(name: str) -> tzinfo:
    """Parse what `choose_zone` returns: a zone's name, or minutes east of UTC."""
    return timezone(timedelta(minutes=int(name))) if name.lstrip("-").isdigit() else ZoneInfo(name)


def choose_zone(
    moment: datetime, configured: str | None, last_named: str | None, *, on_users_clock: bool = True
) -> str:
    """Return the configured zone, else the one that a client last named, else this machine's.

    With `on_users_clock` the moment has the user's own offset, and a zone that disagrees with it is skipped.
    If no zone agrees, the result is the moment's offset in minutes.
    """
    if configured:
        return configured
    if last_named and not on_users_clock:
        return last_named
    known = filter(None, (last_named, time_zone()))
    agreeing = (name for name in known if moment.astimezone(ZoneInfo(name)).utcoffset() == moment.utcoffset())
    return next(agreeing, str(utc_offset_minutes(moment)))
