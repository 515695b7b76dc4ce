"""The companions of one home: listing, creating and opening them."""

import asyncio
import secrets
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel, ValidationError

from clanka_client.home import write_private
from clankad.companion.companion import Companion, Shared
from clankad.errors import BadFile, BadInput, Conflict, NotFound, VaultError
from clankad.settings import Watched
from clankad.soul.parse import Soul, load_soul
from clankad.soul.write import compose, new_id
from clankad.vault import keys
from clankad.vault.database import Vault

KEYCHAIN_SECONDS = 30


class KeyRecord(BaseModel):
    key_store: keys.Store


@dataclass(frozen=True)
class Listed:
    id: str
    name: str
    soul: str
    problems: list[str]
    archived: bool = False


@dataclass(frozen=True)
class Created:
    id: str
    name: str
    soul: str
    key_store: keys.Store
    notices: list[str]


class Roster:
    def __init__(self, shared: Shared) -> None:
        self.opened: dict[str, Companion] = {}
        self._shared = shared
        self._home = shared.home
        self._souls: dict[str, Watched[Soul]] = {}
        self._opening: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._creating = asyncio.Lock()

    def _soul_path(self, companion_id: str) -> Path:
        return self._home.souls / f"{companion_id}.md"

    def _database(self, companion_id: str) -> Path:
        return self._home.data / f"{companion_id}.db"

    def _soul(self, companion_id: str) -> Watched[Soul]:
        if companion_id not in self._souls:
            self._souls[companion_id] = Watched(self._soul_path(companion_id), load_soul)
        return self._souls[companion_id]

    def _listed(self, companion_id: str) -> Listed:
        path = str(self._soul_path(companion_id))
        try:
            soul = self._soul(companion_id)
        except BadFile as error:
            return Listed(companion_id, companion_id, path, [str(error)])
        return Listed(companion_id, soul.current.front.name, path, soul.problems, soul.current.front.archived)

    def ids(self) -> list[str]:
        # A database whose soul has gone is listed too, so that it can't pass for no companion at all.
        files = [*self._home.souls.glob("*.md"), *self._home.data.glob("*.db")]
        return sorted({file.stem for file in files if not file.name.startswith(".")})

    def listed(self) -> list[Listed]:
        return [self._listed(companion_id) for companion_id in self.ids()]

    def find(self, wanted: str) -> str:
        """The id for an id or a name."""
        if wanted in self.opened or wanted in self.ids():
            return wanted
        named = [each.id for each in self.listed() if each.name.casefold() == wanted.casefold()]
        if len(named) > 1:
            raise Conflict(f"Several companions have that name. Use an id: {', '.join(named)}.")
        if not named:
            raise NotFound("There is no companion with that id or name. `clanka list` shows them.")
        return named[0]

    def key_store(self, companion_id: str) -> keys.Store:
        record = self._database(companion_id).with_suffix(".json")
        try:
            return KeyRecord.model_validate_json(record.read_bytes()).key_store
        except (OSError, ValidationError):  # Copied by hand without it, say.
            return "file" if keys.key_file(self._home, companion_id).exists() else "keychain"

    async def _open(self, companion_id: str) -> Companion:
        soul = self._soul(companion_id)
        try:
            async with asyncio.timeout(KEYCHAIN_SECONDS):
                store = self.key_store(companion_id)
                key = await asyncio.to_thread(keys.load_database_key, self._home, companion_id, store)
        except TimeoutError:
            raise VaultError("The keychain did not answer. Unlock it and try again.") from None
        except VaultError as error:
            if self._database(companion_id).with_suffix(".json").exists():
                raise
            where = keys.key_file(self._home, companion_id)
            raise VaultError(
                f"If this companion was restored, its key belongs in {where}. Otherwise: {error}"
            ) from None
        return Companion(
            self._shared, soul, await asyncio.to_thread(Vault, self._database(companion_id), key)
        )

    async def get(self, wanted: str) -> Companion:
        """A failure is not remembered, so the next request tries again."""
        companion_id = self.find(wanted)
        async with self._opening[companion_id]:
            path, known = self._database(companion_id), self.opened.get(companion_id)
            if known and not known.vault.in_place:
                # Going on would write to a file that nobody can find again.
                await asyncio.to_thread(self.opened.pop(companion_id).vault.close)
            if not path.exists():
                raise VaultError(
                    f"The database {path} is missing. Put it back; Clanka won't start an empty memory in its "
                    "place. To make a new companion from this soul, use `clanka init NAME --from FILE`."
                )
            if companion_id not in self.opened:
                self.opened[companion_id] = await self._open(companion_id)
            return self.opened[companion_id]

    def require_free(self, name: str, instead_of: str | None = None) -> None:
        if not name.isprintable():
            raise BadInput("A name is one line of printable text.")
        for other in self.listed():
            if other.id != instead_of and name.casefold() in (other.name.casefold(), other.id):
                raise Conflict(f"There is a companion of that name already ({other.id}). Choose another.")

    def _create(self, name: str, adopted: str | None, instead_of: str | None) -> Created:
        self.require_free(name, instead_of)
        companion_id = new_id(name)
        soul = compose(companion_id, name, adopted)
        key, wanted = secrets.token_hex(32), self._shared.config.current.keys.store
        # The key first: a database must never exist without it.
        store = keys.save(self._home, companion_id, key, wanted)
        database, path = self._database(companion_id), self._soul_path(companion_id)
        write_private(database.with_suffix(".json"), KeyRecord(key_store=store).model_dump_json())
        Vault.create(database, key)
        write_private(path, soul)
        where = keys.key_file(self._home, companion_id)
        notices = (
            [] if store == wanted else [f"No keychain could be reached, so the key is in a key file: {where}"]
        )
        return Created(companion_id, name, str(path), store, notices)

    async def create(self, name: str, adopted: str | None, instead_of: str | None = None) -> Created:
        async with self._creating:
            return await asyncio.to_thread(self._create, name, adopted, instead_of)

    def close(self) -> None:
        for companion in self.opened.values():
            companion.vault.close()
