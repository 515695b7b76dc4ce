"""Reads a companion's lore: notes on its world, in a file beside its soul, that are shown when their keys occur."""

from functools import cached_property
from pathlib import Path
from typing import Literal

import tomlkit
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from clankad.errors import BadFile
from clankad.settings import validation_problems
from clankad.soul.lore_keys import KeyMatcher
from clankad.text.toml import NotToml, parse_toml
from clankad.watched_files import read_text

MAX_ENTRIES = 5000
UNUSABLE_REASON = "are too many, too large, or no /pattern/ that Clanka can use"


class LoreEntry(BaseModel):
    model_config = ConfigDict(extra="forbid")

    keys: list[str] = []
    text: str = Field(min_length=1)
    always: bool = False
    also: list[str] = []
    needs: Literal["any", "all", "none", "not all"] = "any"  # How many of the keys in `also` must occur too.


class Lore(BaseModel):
    model_config = ConfigDict(extra="forbid")

    entry: list[LoreEntry] = Field([], max_length=MAX_ENTRIES)

    @cached_property
    def keys(self) -> KeyMatcher:
        return KeyMatcher(key for each in self.entry for key in (*each.keys, *each.also))

    @property
    def problems(self) -> list[str]:
        named = ", ".join(key[:40] for key in self.keys.unusable[:5])
        return [f"These keys of its lore {UNUSABLE_REASON}, so they never match: {named}."] if named else []

    def as_toml(self) -> str:
        return tomlkit.dumps(self.model_dump(exclude_defaults=True))

    def matching_texts(self, text: str) -> list[str]:
        if not self.entry:
            return []
        occurs = self.keys.matcher_for(text)

        def matches(entry: LoreEntry) -> bool:
            if not any(map(occurs, entry.keys)):
                return False
            also = list(map(occurs, entry.also))
            is_met = {"any": any(also), "all": all(also), "none": not any(also), "not all": not all(also)}
            return not also or is_met[entry.needs]

        return [entry.text for entry in self.entry if entry.always or matches(entry)]


def load_lore(path: Path) -> Lore:
    try:
        return Lore.model_validate(parse_toml(read_text(path))) if path.exists() else Lore()
    except NotToml as error:
        raise BadFile(f"{path}: {error}.") from None
    except ValidationError as error:
        problems = "; ".join(f"{key}: {why}" for key, why in validation_problems(error)[:5])
        raise BadFile(f"{path}: {problems}.") from None
