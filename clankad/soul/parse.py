"""Reads soul.md: TOML front matter between `+++` lines, then the persona."""

import difflib
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, ValidationError

from clankad.errors import BadFile
from clankad.settings import validation_problems
from clankad.text.toml import NotToml, parse_toml
from clankad.watched_files import read_text

MAX_CHARACTERS = 200_000
Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=80)]
Share = Annotated[float, Field(ge=0, le=1)]
_FRONT_MATTER = re.compile(r"\A\s*\+\+\+[ \t]*\n(.*?)^\+\+\+[ \t]*$", re.DOTALL | re.MULTILINE)
_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)


class SoulConfig(BaseModel):
    model_config = ConfigDict(strict=True, frozen=True)

    id: str = Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$")
    name: Name
    # It is cut out of everything said, so it must not be an everyday word or syllable.
    doctor_token: Annotated[str, StringConstraints(strip_whitespace=True, min_length=6)] | None = None
    contrariness: Share = 0.5
    persistence: Share = 0.5
    drift: Share = 0.3
    initiative: Share = 0.0
    tired_at: Share = 0.7
    sleep_at: Share = 0.9
    time_sense: bool = True
    recall_window: int = Field(2, ge=1, le=5)
    pushback_window: int = Field(20, ge=1, le=1000)
    world: str | None = Field(None, pattern=r"^\w[\w '-]{0,63}$")  # The name of a folder in `worlds`.
    archived: bool = False  # Only for listing. The vault's own flag is the one that is enforced.


@dataclass(frozen=True)
class Soul:
    config: SoulConfig
    persona: str


@dataclass(frozen=True)
class Finding:
    severity: Literal["error", "warning"]
    line: int
    message: str


@dataclass(frozen=True)
class ParsedSoul:
    config: SoulConfig | None
    body: str  # Front matter and comments are blanked, so its line numbers are the file's.
    findings: list[Finding]

    @property
    def persona(self) -> str:
        lines = "\n".join(line.rstrip() for line in self.body.split("\n"))
        return re.sub(r"\n{3,}", "\n\n", lines).strip()


def normalize_newlines(text: str) -> str:
    return re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff"))


def line_at(text: str, position: int) -> int:
    return text.count("\n", 0, position) + 1


def split_front_matter(text: str) -> tuple[str | None, str]:
    """Returns the front matter, if any, and the rest. Leading blank lines keep the former's line numbers right."""
    if not (match := _FRONT_MATTER.match(text)):
        return None, text
    return "\n" * (line_at(text, match.start(1)) - 1) + match[1], text[match.end() :]


def _line_of_key(toml: str, key: str) -> int:
    match = re.search(rf"""^[ \t\[]*["']?{re.escape(key)}\b""", toml, re.MULTILINE)
    return line_at(toml, match.start()) if match else 1


def _read_front_matter(toml: str, findings: list[Finding]) -> SoulConfig | None:
    try:
        table = parse_toml(toml)
    except NotToml as error:
        where = re.search(r"at line (\d+)", str(error))
        line = int(where[1]) if where else toml.count("\n")
        findings.append(Finding("error", line, f"The front matter is not valid TOML: {error}."))
        return None
    for key in table:
        if key not in SoulConfig.model_fields:
            near = difflib.get_close_matches(key.lower(), SoulConfig.model_fields, 1)
            hint = f" Did you mean {near[0]}?" if near else ""
            findings.append(Finding("warning", _line_of_key(toml, key), f"Unknown key {key}.{hint}"))
    try:
        soul_config = SoulConfig.model_validate(table)
    except ValidationError as error:
        for key, why in validation_problems(error):
            findings.append(Finding("error", _line_of_key(toml, key), f"{key}: {why}."))
        return None
    if soul_config.tired_at > soul_config.sleep_at:
        findings.append(Finding("warning", _line_of_key(toml, "tired_at"), "tired_at is above sleep_at."))
    return soul_config


def read(text: str, companion_id: str | None = None) -> ParsedSoul:
    """Parses a soul, and returns its errors as findings. `parse` raises them instead."""
    if len(text) > MAX_CHARACTERS:
        message = f"A soul is at most {MAX_CHARACTERS:,} characters."
        return ParsedSoul(None, "", [Finding("error", 1, message)])
    toml, rest = split_front_matter(normalize_newlines(text))
    if toml is None:
        message = "A soul starts with front matter: TOML between two +++ lines."
        return ParsedSoul(None, "", [Finding("error", 1, message)])
    findings: list[Finding] = []
    soul_config = _read_front_matter(toml, findings)
    if soul_config and companion_id and soul_config.id != companion_id:
        message = f'id: must stay "{companion_id}", which ties this soul to its memory.'
        findings.append(Finding("error", _line_of_key(toml, "id"), message))
    rest = "\n" * toml.count("\n") + rest

    def blank(comment: re.Match[str]) -> str:
        if not comment[0].endswith("-->"):
            findings.append(Finding("error", line_at(rest, comment.start()), "This comment is never closed."))
        return "\n" * comment[0].count("\n")

    body = _COMMENT.sub(blank, rest)
    if not body.strip():
        message = "There is no persona. Describe the companion below the front matter."
        findings.append(Finding("error", toml.count("\n") + 1, message))
    return ParsedSoul(soul_config, body, findings)


def parse(text: str, where: object, companion_id: str) -> Soul:
    parsed = read(text, companion_id)
    errors = [finding for finding in parsed.findings if finding.severity == "error"]
    if errors or parsed.config is None:
        raise BadFile(" ".join(f"{where}:{error.line}: {error.message}" for error in errors))
    return Soul(parsed.config, parsed.persona)


def load_soul(path: Path) -> Soul:
    return parse(read_text(path), path, path.stem)


def same_persona(one: str, other: str) -> bool:
    return one.split() == other.split()
