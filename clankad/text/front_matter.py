"""Reads the front matter that note apps put above Markdown."""

import re
import tomllib

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from clankad.text.words import valid_unicode

Fields = dict[str, str | list[str]]
_FRONT = re.compile(r"\A\s*(---|\+\+\+)[ \t]*\n(.{1,20000}?)\n(?:\1|\.\.\.)[ \t]*(?:\n|\Z)", re.DOTALL)
_FIELD = re.compile(r"^([\w -]+?) ?[:=](.*)", re.MULTILINE)


def _value(value: object) -> str | list[str]:
    if isinstance(value, list):
        return [valid_unicode(each) for each in value if isinstance(each, str)]
    return "" if isinstance(value, dict) else valid_unicode(str(value))


def _fields(fence: str, text: str) -> Fields:
    try:
        # The base loader makes every value a string, and builds no object.
        found = tomllib.loads(text) if fence == "+++" else YAML(typ="base", pure=True).load(text)
    except (YAMLError, ValueError, TypeError, RecursionError, AssertionError):
        # It may have been typed by hand, as in `title: A: B`.
        found = dict(_FIELD.findall(text)) if _FIELD.match(text) else {}
    pairs = found.items() if isinstance(found, dict) else ()
    return {re.sub(r"[\W_]", "", str(key)).lower(): _value(value) for key, value in pairs}


def split_front_matter(text: str) -> tuple[Fields, str]:
    """Return the YAML or TOML fields and the rest. Keys are in lower case, without spaces, hyphens and underscores.

    If the text between the two fences is prose, there are no fields.
    """
    front = _FRONT.match(text)
    fields = _fields(front[1], front[2]) if front else {}
    return fields, text[front.end() :] if front and fields else text
