"""A companion's lore: notes on its world, in a file beside its soul, that come up by their keys."""

from functools import lru_cache
from pathlib import Path
from typing import Annotated, Literal

import regex
import tomlkit
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from clankad.errors import BadFile
from clankad.settings import reasons
from clankad.text.phrases import tokens
from clankad.text.toml import NotToml, table_of
from clankad.watched import read_text

MOST_ENTRIES, LONGEST_KEY, SCANNED, PATTERN_SECONDS = 5000, 500, 4000, 0.01
_PATTERN = regex.compile(r"/(.+)/([a-z]*)", regex.DOTALL)


@lru_cache(20_000)
def _compiled(key: str) -> "regex.Pattern[str] | str":
    if match := _PATTERN.fullmatch(key):
        return regex.compile(match[1], regex.IGNORECASE if "i" in match[2] else 0)
    return f" {' '.join(tokens(key))} "


def is_usable(key: str) -> bool:
    try:
        return len(key) <= LONGEST_KEY and bool(_compiled(key))
    except regex.error:
        return False


def _usable(key: str) -> str:
    if not is_usable(key):
        raise ValueError(f"is not a valid /pattern/, or is over {LONGEST_KEY} characters")
    return key


Key = Annotated[str, AfterValidator(_usable)]


class Entry(BaseModel):
    model_config = ConfigDict(extra="forbid")

    keys: list[Key] = []
    text: str = Field(min_length=1)
    always: bool = False
    also: list[Key] = []
    needs: Literal["any", "all", "none", "not all"] = "any"  # Of those in `also`.


class Lore(BaseModel):
    model_config = ConfigDict(extra="forbid")

    entry: list[Entry] = Field([], max_length=MOST_ENTRIES)

    def as_toml(self) -> str:
        return tomlkit.dumps(self.model_dump(exclude_defaults=True))

    def brought_up_by(self, said: str) -> list[str]:
        said = said[-SCANNED:] if self.entry else ""
        spelt = f" {' '.join(tokens(said))} "

        def found(key: str) -> bool:
            if isinstance(wanted := _compiled(key), str):
                return bool(wanted.strip()) and wanted in spelt
            try:
                return wanted.search(said, timeout=PATTERN_SECONDS) is not None
            except TimeoutError:  # A stranger's pattern must not hold up a reply.
                return False

        def allowed(entry: Entry) -> bool:
            also = list(map(found, entry.also))
            return (
                not also
                or {"any": any(also), "all": all(also), "none": not any(also), "not all": not all(also)}[
                    entry.needs
                ]
            )

        return [
            each.text for each in self.entry if each.always or (any(map(found, each.keys)) and allowed(each))
        ]


def load_lore(path: Path) -> Lore:
    try:
        return Lore.model_validate(table_of(read_text(path))) if path.exists() else Lore()
    except NotToml as error:
        raise BadFile(f"{path}: {error}.") from None
    except ValidationError as error:
        raise BadFile(
            f"{path}: " + "; ".join(f"{key}: {why}" for key, why in reasons(error)[:5]) + "."
        ) from None
