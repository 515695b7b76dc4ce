"""Parses dates as people and their apps write them. A date that could mean two days stays unknown."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime

from dateutil import parser

from clankad.archive.formats.items import PLAUSIBLE_YEARS

_NUMBERS = re.compile(r"\W*(\d\d?)([./-])(\d\d?)\2\d{2,4}")
_EPOCH = re.compile(r"(\d{10})(?:\d{3}|\.\d+)?")
_DEFAULTS = datetime(2001, 1, 1), datetime(2002, 3, 2)  # noqa: DTZ001 - two, to show which parts were not given


def is_day_first(dates: Iterable[str]) -> bool | None:
    """Return whether a file's dates put the day first, or None if unclear. One 23/01 or dotted date says they do."""
    found = [(int(m[1]), m[2], int(m[3])) for each in dates if (m := _NUMBERS.match(each))]
    day_first = any(first > 12 or mark == "." for first, mark, _ in found)
    month_first = any(second > 12 for *_, second in found)
    return None if day_first == month_first else day_first


def parse_datetime(given: str, day_first: bool | None = None) -> datetime | None:
    """Parse a date or time. Return None if it is unreadable, incomplete or ambiguous."""
    given = given.strip()[:100]
    orders = (False, True) if day_first is None else (day_first, day_first)
    with suppress(ValueError, ArithmeticError):
        if epoch := _EPOCH.fullmatch(given):
            first = other = datetime.fromtimestamp(int(epoch[1])).astimezone()
        else:
            year_first = re.match(r"\d{4}", given) is not None
            first, other = (
                parser.parse(given, default=default, dayfirst=order and not year_first)
                for default, order in zip(_DEFAULTS, orders, strict=True)
            )
        if first == other and first.year in PLAUSIBLE_YEARS:
            # dateutil takes any offset, and an impossible one fails only when it is asked for.
            return first.astimezone() if first.utcoffset() is None else first
    return None
