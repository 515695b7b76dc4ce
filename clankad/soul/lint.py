"""Advice on a soul, beyond whether it can be read."""

import re
from dataclasses import dataclass

from clankad.soul.parse import Finding, ParsedSoul, line_at, read
from clankad.text.tokens import estimate

LONG_PERSONA = 1500
_PLACEHOLDER = re.compile(
    r"\b(?:TODO|FIXME|TBD)\b|\{\{[^{}\n]{1,80}\}\}|(?i:lorem ipsum)"
    r"|(?i:[\[<](?:your|describe|insert|fill in|write|add|name|placeholder)\b[^\]>\n]{0,120}[\]>](?!\())"
)
_VALUES = re.compile(
    r"^(?:#+|\*\*)[^\n]*(?:values|principles|give up)[^\n]*\n\s*[^#\s]|^\W*(?:core )?values\W*:\W*\w",
    re.IGNORECASE | re.MULTILINE,
)


@dataclass(frozen=True)
class Lint:
    findings: list[Finding]
    tokens: int


def _advice(reading: ParsedSoul, tokens: int) -> list[Finding]:
    body = reading.body
    start = line_at(body, len(body) - len(body.lstrip()))
    notes = [
        (line_at(body, match.start()), f"Leftover placeholder: {match[0]}")
        for match in _PLACEHOLDER.finditer(body)
    ]
    if not _VALUES.search(reading.persona):
        notes.append((start, 'No values. Add a "## Values" section with what it won\'t give up.'))
    if tokens > LONG_PERSONA:
        notes.append(
            (start, f"The persona is long: over {LONG_PERSONA} tokens crowds a small model's window.")
        )
    token = reading.config.doctor_token if reading.config else None
    if token and (match := re.search(re.escape(token), body, re.IGNORECASE)):
        notes.append(
            (line_at(body, match.start()), "The doctor token is in the persona; it will be cut out.")
        )
    return [Finding("warning", line, message) for line, message in notes]


def lint(text: str, companion_id: str | None = None) -> Lint:
    reading = read(text, companion_id)
    tokens = estimate(reading.persona)
    findings = reading.findings + (_advice(reading, tokens) if reading.persona else [])
    return Lint(sorted(findings, key=lambda finding: finding.line), tokens)
