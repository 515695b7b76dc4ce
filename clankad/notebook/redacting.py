"""A note's text through the gate."""

import re

from clankad.intake.gate import CleanText, Gate, joined

_PATTERN_LINE = re.compile(r"(?im)^([-* \t]{0,8}pattern\*{0,2}:.*)$")
_LITERAL = re.compile(r"([\w-]{20,})")


def admit_text(gate: Gate, kind: str, text: str) -> CleanText:
    """A guard against secrets has a pattern that looks like one. There, only a whole key is redacted."""
    parts = []
    for place, part in enumerate(_PATTERN_LINE.split(text) if kind == "guard" else [text]):
        pieces = _LITERAL.split(part) if place % 2 else ["", part]
        parts += [gate(each) if at % 2 else CleanText(each, []) for at, each in enumerate(pieces)]
    return joined(parts)
