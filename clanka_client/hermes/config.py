"""Edits a profile's config.yaml. Clanka changes only settings that are unset, or still as Clanka wrote them."""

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
        # The YAML library would drop the comments of a file that has nothing else.
        self._comments = f"{self._text}\n" if loaded is None and self._text.strip() else ""

    def get(self, key: str) -> Any:
        """Returns a dotted key's value. If a plain value is where a section should be, it returns that value."""
        found = self._root
        for part in key.split("."):
            found = found.get(part) if isinstance(found, dict) else found
        return None if found == "" else found

    def merge(self, wanted: Settings, written: Settings) -> list[str]:
        """Sets `wanted`, except keys that the user has changed from what was last `written`. Returns those keys."""
        kept = [key for key, value in wanted.items() if self.get(key) not in (None, value, written.get(key))]
        for key in wanted:
            if key in kept:
                continue
            *sections, last = key.split(".")
            parent = self._root
            for section in sections:
                parent[section] = parent.get(section) or {}
                parent = parent[section]
            parent[last] = wanted[key]
        return kept

    def include(self, key: str, item: str) -> None:
        """Adds an item to the list at that key, unless it is there already."""
        items = self.get(key) or []
        if isinstance(items, list) and item not in items:
            self.merge({key: [*items, item]}, {key: self.get(key)})

    def save(self) -> None:
        self._yaml.dump(self._root, text := io.StringIO())
        write_private(self._path, self._comments + text.getvalue())
