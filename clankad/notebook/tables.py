"""Reads records from a Markdown file, where they are rows of tables or sections of labelled lines."""

import re
from collections.abc import Iterator
from itertools import pairwise

Record = dict[str, str]  # By label, in lower case. A section has a "heading" too.
_CELL = re.compile(r"((?:\\.|`[^`]*`|[^|])*)\|")
_ANY_CELL = re.compile(r"((?:\\.|[^|])*)\|")
_RULE = re.compile(r"[\s|:]*-[\s|:-]*")
_LABELLED = re.compile(r"[-*\s]*\*\*([^*:]{1,40}):?\*\*:?(.*)|[-*]\s+([A-Za-z /]{1,30}):(.*)")


def _label(text: str) -> str:
    return " ".join(re.sub(r"\(.*?\)|[*_`:?]", " ", text).lower().split())


def _cells(line: str, wanted: int = 0) -> list[str]:
    """Split a row into cells. A bar in backticks counts as text, unless that gives fewer cells than `wanted`."""
    line = line.strip().removeprefix("|").removesuffix("|") + "|"
    found = _CELL.findall(line)
    if len(found) < wanted:  # A backtick may have no partner, so split at every bar.
        found = _ANY_CELL.findall(line)
    cells = [each.strip().replace("\\|", "|") for each in found]
    return [*cells[: wanted - 1], " | ".join(cells[wanted - 1 :])] if 0 < wanted < len(cells) else cells


def _rows(lines: list[str]) -> Iterator[Record]:
    header: list[str] = []
    for line, following in pairwise([*lines, ""]):
        if line.startswith("#"):
            header = []
        elif "|" not in line or _RULE.fullmatch(line):
            continue  # People leave empty lines between rows.
        elif "|" in following and _RULE.fullmatch(following):
            header = list(map(_label, _cells(line)))
        elif header:
            yield dict(zip(header, _cells(line, len(header)), strict=False))


def _sections(lines: list[str]) -> Iterator[Record]:
    record: Record = {}
    label = None
    for line in [*lines, "## "]:
        if heading := re.match(r"#{2,3} (.*)", line):
            if len(record) > 1:
                yield record
            record, label = {"heading": heading[1].strip()}, None
        elif record and (match := _LABELLED.fullmatch(line)):
            label = _label(match[1] or match[3])
            record[label] = (match[2] or match[4] or "").strip()
        elif line.strip() == "---":
            label = None
        elif label:
            record[label] = f"{record[label]}\n{line}"


def records(text: str) -> list[Record]:
    text = re.sub(r"<!--.*?(?:-->|\Z)", "", text, flags=re.DOTALL)  # Comments hold made-up rows.
    lines = [line[:5000] for line in text.splitlines()]
    found = [*_rows(lines), *_sections(lines)]
    return [{label: value.strip() for label, value in each.items() if value.strip(" \n-—")} for each in found]
