"""Tells whether this machine is south of the equator, where summer starts in December."""

from functools import cache
from importlib.resources import files

from clanka_common.local_time import time_zone


@cache
def _southern_zones() -> set[str]:
    lines = files("tzdata").joinpath("zoneinfo/zone.tab").read_text("utf-8").splitlines()
    rows = (line.split("\t") for line in lines if not line.startswith("#"))
    return {name for _, coordinates, name, *_ in rows if coordinates.startswith("-")}


def is_southern() -> bool:
    return time_zone() in _southern_zones()
