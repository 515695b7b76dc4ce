"""Reads and saves a soul.md as text, for an editor that can't reach the file."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from clanka_common.atomic_files import write_private
from clankad.errors import BadFile, BadInput, Conflict
from clankad.soul.parse import Soul, parse
from clankad.watched_files import read_text


@dataclass(frozen=True)
class SoulFile:
    path: str
    text: str
    revision: str


def read(path: Path) -> SoulFile:
    text = read_text(path)
    return SoulFile(str(path), text, hashlib.sha256(text.encode()).hexdigest()[:16])


def validate(path: Path, text: str) -> Soul:
    try:
        return parse(text, path.name, path.stem)
    except BadFile as error:
        raise BadInput(f"Not saved. {error}") from None


def write(path: Path, text: str, revision: str) -> SoulFile:
    if read(path).revision != revision:
        raise Conflict(
            "The soul was changed elsewhere meanwhile, so this was not saved. Read it again first."
        )
    write_private(path, text)
    return read(path)
