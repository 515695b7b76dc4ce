"""Locates one companion's files, and loads and saves its key. Every call here may block."""

import glob
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel, ValidationError

from clanka_common.atomic_files import write_private
from clanka_common.home import Home
from clankad.errors import VaultError
from clankad.vault import keys


class KeyRecord(BaseModel):
    key_store: keys.KeyStore
    mark: str  # The keychain suffix of the home that saved the key.
    recovery_taken: bool = False  # The key has been shown, or a portable backup made.
    rotating: bool = False


@dataclass(frozen=True)
class VaultPaths:
    home: Home
    id: str

    @property
    def soul(self) -> Path:
        return self.home.souls / f"{self.id}.md"

    @property
    def lore(self) -> Path:
        return self.home.souls / f"{self.id}.lore.toml"

    @property
    def cases(self) -> Path:
        return self.home.souls / f"{self.id}.cases.toml"

    @property
    def editable_files(self) -> dict[str, Path]:
        """The files that the companion's owner edits, by name, with the soul last."""
        return {"lore": self.lore, "cases": self.cases, "soul": self.soul}

    @property
    def database(self) -> Path:
        return self.home.data / f"{self.id}.db"

    @property
    def backups(self) -> Path:
        return self.home.backups / self.id

    def saved_personas(self) -> list[Path]:
        """Return the files that the built-in model has computed from the persona. Each is named ID-DIGEST."""
        saved = self.home.saved_personas.glob("*")
        return sorted(path for path in saved if path.name.rsplit("-", 1)[0] == self.id)

    @property
    def key_file(self) -> Path:
        return keys.key_file(self.home, self.id)

    @property
    def key_record_file(self) -> Path:
        return self.database.with_suffix(".json")

    @property
    def next_key_name(self) -> str:
        """The name that a new key is kept under during a rotation."""
        return f"{self.id}.next"

    def files(self) -> list[Path]:
        """Return all of the companion's files that exist, the soul last."""
        found = [*sorted(self.backups.glob("*")), *sorted(self.home.data.glob(f"{glob.escape(self.id)}.*"))]
        last = [self.key_file, keys.key_file(self.home, self.next_key_name), *self.editable_files.values()]
        # Compare the whole stem: "nova.2.db" is not a file of "nova".
        mine = [path for path in found if path.parent == self.backups or path.stem == self.id]
        return mine + self.saved_personas() + [path for path in last if path.exists()]

    def key_record(self) -> KeyRecord:
        try:
            return KeyRecord.model_validate_json(self.key_record_file.read_bytes())
        except (OSError, ValidationError):  # For example, the database was copied by hand without it.
            mark = keys.home_suffix(self.home)
            return KeyRecord(key_store="file" if self.key_file.exists() else "keychain", mark=mark)

    def update_key_record(self, **changes: object) -> None:
        write_private(self.key_record_file, self.key_record().model_copy(update=changes).model_dump_json())

    def load_key(self) -> str:
        record = self.key_record()
        try:
            key = keys.load_database_key(self.home, self.id, record.key_store, record.mark)
        except VaultError as error:
            if self.key_record_file.exists():
                raise
            raise type(error)(
                "If this companion was moved here, `clanka key import` takes its recovery key. "
                f"Otherwise: {error}"
            ) from None
        if record.key_store == "keychain" and record.mark != keys.home_suffix(self.home):
            self._make_own_entry(key)
        return key

    def _make_own_entry(self, key: str) -> None:
        """Give a copied home a keychain entry that is not the original's. A failure is retried at the next opening."""
        if keys.save_in_keychain(self.home, self.id, key):
            self.update_key_record(mark=keys.home_suffix(self.home))

    def save_key(self, key: str, wanted: keys.KeyStore, **changes: object) -> list[str]:
        """Save the key, update the key record with `changes`, and return notices for the owner."""
        store = keys.save(self.home, self.id, key, wanted)
        self.update_key_record(key_store=store, mark=keys.home_suffix(self.home), **changes)
        if store == "keychain":
            self.key_file.unlink(missing_ok=True)
        if store == wanted:
            return []
        return [f"No keychain could be reached, so the key is in a key file: {self.key_file}"]
