"""Parses TOML, and raises one error for every way in which that can fail."""

import tomllib
from typing import Any


class NotToml(Exception):
    pass


def parse_toml(text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise NotToml(str(error)) from None
    except (ValueError, RecursionError):
        raise NotToml("A value is too long, or nested too deeply") from None
