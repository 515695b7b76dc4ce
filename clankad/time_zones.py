"""The user's time zone, which an offset alone can't tell: it changes with daylight saving."""

from datetime import datetime, timedelta, timezone, tzinfo
from typing import Annotated
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import AfterValidator, Field

from clanka_common.local_time import time_zone
from clankad.clock import offset_of


def _known(name: str) -> str:
    try:
        return ZoneInfo(name.strip()).key
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError("must be the name of a time zone, like Europe/London") from None


ZoneName = Annotated[str, Field(max_length=64), AfterValidator(_known)]


def zone_named(name: str) -> tzinfo:
    """A zone's name, or minutes east of UTC, as `zone_for` gives them."""
    return timezone(timedelta(minutes=int(name))) if name.lstrip("-").isdigit() else ZoneInfo(name)


def zone_for(
    moment: datetime, configured: str | None, last_named: str | None, *, is_users: bool = True
) -> str:
    """The configured zone, else the one that a client last named, else this machine's.

    With `is_users` the moment is as the user's clock showed it, and a zone that disagrees is passed over.
    """
    if configured or (last_named and not is_users):
        return configured or last_named or ""
    known = filter(None, (last_named, time_zone()))
    agreeing = (name for name in known if moment.astimezone(ZoneInfo(name)).utcoffset() == moment.utcoffset())
    return next(agreeing, str(offset_of(moment)))
