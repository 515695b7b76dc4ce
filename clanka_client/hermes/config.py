"""A profile's config.yaml. Clanka changes only what is unset, or still as Clanka wrote it."""

import io
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.constructor import DuplicateKeyError
from ruamel.yaml.error import YAMLError

from clanka_client.errors import ClankaError
from clanka_common.atomic_files import write_private

Settings = dict[str, object]  # By dotted key.


class Config:
    def __init__(self, path: Path) -> None:
        self._path, self._yaml = path, YAML()
        self._yaml.preserve_quotes, self._yaml.width = True, 4096
        self._text = path.read_text(encoding="utf-8-sig") if path.exists() else ""
        try:
            loaded = self._yaml.load(self._text)
        except YAMLError as error:
            where = f":{mark.line + 1}" if (mark := getattr(error, "problem_mark", None)) else ""
            fault = "a key is given twice" if isinstance(error, DuplicateKeyError) else "not valid YAML"
            raise ClankaError(f"{path}{where}: {fault}. Mend it first; nothing was changed.") from None
        if not isinstance(loaded, dict | None):
            raise ClankaError(f"{path} does not hold settings. Mend it first; nothing was changed.")
        self._root: Any = {} if loaded is None else loaded
        self._comments = (
            f"{self._text}\n" if loaded is None and self._text.strip() else ""
        )  # YAML would drop them.

    def get(self, key: str) -> Any:
        """A plain value that stands where a section is expected is given too, since it is in the way."""
        found = self._root
        for part in key.split("."):
            found = found.get(part) if isinstance(found, dict) else found
        return None if found == "" else found

    def merge(self, wanted: Settings, written: Settings) -> list[str]:
        """Returns the keys that are left as their owner set them."""
        kept = [key for key, value in wanted.items() if self.get(key) not in (None, value, written.get(key))]
        for key in (key for key in wanted if key not in kept):
            *sections, last = key.split(".")
            place = self._root
            for section in sections:
                place[section] = place.get(section) or {}
                place = place[section]
            place[last] = wanted[key]
        return kept

    def include(self, key: str, item: str) -> None:
        there = self.get(key) or []
        if isinstance(there, list) and item not in there:
            self.merge({key: [*there, item]}, {key: self.get(key)})

    def save(self) -> None:
        self._yaml.dump(self._root, text := io.StringIO())
        write_private(self._path, self._comments + text.getvalue())
