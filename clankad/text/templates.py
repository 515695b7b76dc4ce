"""Loads the prompt templates that ship in a package, and fills them in."""

import tomllib
from functools import cache
from importlib.resources import files
from string import Template


@cache
def _text(package: str, name: str) -> str:
    return files(package).joinpath(name).read_text(encoding="utf-8").strip()


@cache
def _phrases(package: str, name: str) -> dict[str, str]:
    return tomllib.loads(_text(package, name))


def fill(package: str, name: str, /, **values: object) -> str:
    """Return a Markdown file of the package, with its `$names` filled in."""
    return Template(_text(package, name)).substitute(values)


def fill_entry(package: str, name: str, key: str, /, **values: object) -> str:
    """Return one entry of a TOML file of the package, with its `$names` filled in."""
    return Template(_phrases(package, name)[key]).substitute(values)
