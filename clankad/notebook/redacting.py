"""Redacts secrets from a note's text."""

import re

from clankad.intake.gate import CleanText, Gate, joined

_PATTERN_LINE = re.compile(r"(?im)^([-* \t]{0,8}pattern\*{0,2}:.*)$")
_LITERAL = re.compile(r"([\w-]{20,})")


def redact_note_text(gate: Gate, kind: str, text: str) -> CleanText:
    """Redact a note's text. A guard's pattern may itself look like a secret, so only whole keys are redacted in it."""
    if kind != "guard":
        return joined([gate(text)])
    parts = []
    for index, part in enumerate(_PATTERN_LINE.split(text)):
        if index % 2 == 0:  # `split` puts what the pattern matched at the odd indexes.
            parts.append(gate(part))
        else:
            pieces = enumerate(_LITERAL.split(part))
            parts += [gate(piece) if at % 2 else CleanText(piece, []) for at, piece in pieces]
    return joined(parts)
