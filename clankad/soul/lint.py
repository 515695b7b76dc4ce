"""Checks a soul for errors, and warns about leftover placeholders, missing values and excess length."""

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


def _advice(parsed: ParsedSoul, tokens: int) -> list[Finding]:
    body = parsed.body
    start = line_at(body, len(body) - len(body.lstrip()))
    notes = [
        (line_at(body, match.start()), f"Leftover placeholder: {match[0]}")
        for match in _PLACEHOLDER.finditer(body)
    ]
    if not _VALUES.search(parsed.persona):
        notes.append((start, 'No values. Add a "## Values" section with what it won\'t give up.'))
    if tokens > LONG_PERSONA:
        message = f"The persona is long: over {LONG_PERSONA} tokens crowds a small model's window."
        notes.append((start, message))
    token = parsed.config.doctor_token if parsed.config else None
    if token and (match := re.search(re.escape(token), body, re.IGNORECASE)):
        message = "The doctor token is in the persona; it will be cut out."
        notes.append((line_at(body, match.start()), message))
    return [Finding("warning", line, message) for line, message in notes]


def lint(text: str, companion_id: str | None = None) -> Lint:
    parsed = read(text, companion_id)
    tokens = estimate(parsed.persona)
    findings = parsed.findings + (_advice(parsed, tokens) if parsed.persona else [])
    return Lint(sorted(findings, key=lambda finding: finding.line), tokens)
