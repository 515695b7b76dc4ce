"""Lists, creates and opens the companions of one home folder."""

import asyncio
import secrets
import time
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass

from clanka_common.atomic_files import write_private
from clankad.companion.companion import Companion, SharedResources
from clankad.errors import BadFile, BadInput, Conflict, NotFound, VaultError, VaultUnreadable
from clankad.intake.gate import Gate, clean_text
from clankad.soul import editing
from clankad.soul.lore import load_lore
from clankad.soul.parse import Soul, load_soul
from clankad.soul.write import compose, new_id
from clankad.vault import backups, keys, rotation
from clankad.vault.database import Vault
from clankad.vault.paths import VaultPaths
from clankad.watched_files import WatchedFile

KEYCHAIN_SECONDS = 30
RECOVERY_NOTICE = (
    "Without its key this memory can't be opened. `clanka key show` prints a recovery key to keep somewhere safe, "
    "and `clanka backup` writes a copy that needs only a passphrase."
)


@dataclass(frozen=True)
class ListedCompanion:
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
    key_store: keys.KeyStore
    notices: list[str]


class Registry:
    def __init__(self, shared: SharedResources) -> None:
        self.opened = shared.opened
        self._shared = shared
        self._home = shared.home
        self._souls: dict[str, WatchedFile[Soul]] = {}
        self._open_locks: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._naming_lock = asyncio.Lock()

    def _soul(self, companion_id: str) -> WatchedFile[Soul]:
        if companion_id not in self._souls:
            self._souls[companion_id] = WatchedFile(self.paths(companion_id).soul, load_soul)
        return self._souls[companion_id]

    def _describe(self, companion_id: str) -> ListedCompanion:
        path = str(self.paths(companion_id).soul)
        try:
            soul = self._soul(companion_id)
        except BadFile as error:
            return ListedCompanion(companion_id, companion_id, path, [str(error)])
        config = soul.current.config
        return ListedCompanion(companion_id, config.name, path, soul.problems, config.archived)

    def ids(self) -> list[str]:
        # A database whose soul has gone is listed too, so that the companion doesn't just vanish.
        files = [*self._home.souls.glob("*.md"), *self._home.data.glob("*.db")]
        return sorted({file.stem for file in files if not file.name.startswith(".")})

    def listed(self) -> list[ListedCompanion]:
        return [self._describe(companion_id) for companion_id in self.ids()]

    def gate(self) -> Gate:
        """Return an intake gate that redacts every companion's doctor token, for text that belongs to none of them."""
        tokens = []
        for companion_id in self.ids():
            with suppress(BadFile):
                tokens.append(self._soul(companion_id).current.config.doctor_token)
        return lambda text: clean_text(text, *tokens)

    def redact(self, text: str) -> str:
        return self.gate()(text).text

    def find_id(self, id_or_name: str) -> str:
        """Return the id of the companion that has this id or name."""
        if id_or_name in self.opened or id_or_name in self.ids():
            return id_or_name
        named = [each.id for each in self.listed() if each.name.casefold() == id_or_name.casefold()]
        if len(named) > 1:
            raise Conflict(f"Several companions have that name. Use an id: {', '.join(named)}.")
        if not named:
            raise NotFound("There is no companion with that id or name. `clanka list` shows them.")
        return named[0]

    def paths(self, companion_id: str) -> VaultPaths:
        return VaultPaths(self._home, companion_id)

    async def load_key(self, paths: VaultPaths) -> str:
        """Load a vault's key. Call it only while the vault is closed, since it completes an interrupted rotation."""

        def load() -> str:
            rotation.finish(paths)
            return paths.load_key()

        try:
            async with asyncio.timeout(KEYCHAIN_SECONDS):
                return await asyncio.to_thread(load)
        except TimeoutError:
            raise VaultError("The keychain did not answer. Unlock it and try again.") from None

    async def _open(self, companion_id: str) -> Companion:
        soul, paths, shared = self._soul(companion_id), self.paths(companion_id), self._shared
        key = await self.load_key(paths)

        def back_up() -> None:
            backups.take(paths, key, "migration", shared.clock(), shared.config.current.backup.keep)

        lore = await asyncio.to_thread(WatchedFile, paths.lore, load_lore)
        return Companion(shared, soul, lore, await asyncio.to_thread(Vault, paths.database, key, back_up))

    def active(self) -> list[Companion]:
        """Return the open companions that may have background work."""
        return [each for each in self.opened.values() if not each.activity.is_idle]

    async def get(self, id_or_name: str) -> Companion:
        """Return a companion for a client's request."""
        companion = await self.open(id_or_name)
        companion.activity.requested_at = time.monotonic()
        return companion

    async def open(self, id_or_name: str) -> Companion:
        """Return a companion, opening it if need be. A failure is not remembered, so the next request tries again."""
        async with self._open_locks[self.find_id(id_or_name)]:
            companion_id = self.find_id(id_or_name)  # It may have been removed meanwhile.
            path, cached = self.paths(companion_id).database, self.opened.get(companion_id)
            if cached and not cached.vault.is_same_file:
                # Going on would write to a file that nobody can find again.
                await asyncio.to_thread(self.opened.pop(companion_id).vault.close)
            if not path.exists():
                raise VaultUnreadable(
                    f"The database {path} is missing. Put it back, or bring back a backup with `clanka restore`; "
                    "Clanka won't start an empty memory in its place. To make a new companion from this soul, use "
                    "`clanka init NAME --from FILE`."
                )
            if companion_id not in self.opened:
                self.opened[companion_id] = await self._open(companion_id)
            return self.opened[companion_id]

    def _busy_lock(self, companion_id: str) -> asyncio.Lock | None:
        companion = self.opened.get(companion_id)
        locks = (*companion.chat_locks.values(), companion.files_lock) if companion else ()
        return next((lock for lock in locks if lock.locked()), None)

    @asynccontextmanager
    async def _when_idle(self, companion_id: str) -> AsyncIterator[None]:
        """Wait until no reply or backup is running, then keep new requests out. Until then they are let in."""
        while True:
            async with self._open_locks[companion_id]:
                if not (busy := self._busy_lock(companion_id)):
                    yield
                    return
            async with busy:
                pass
            await asyncio.sleep(0)  # A lock reads as free until the next in line has woken.

    @asynccontextmanager
    async def keep_closed(self, companion_id: str) -> AsyncIterator[VaultPaths]:
        """Keep a companion closed during work on its files. Running replies finish first, and new requests wait."""
        async with self._when_idle(companion_id):
            if companion := self.opened.get(companion_id):
                async with AsyncExitStack() as locks:
                    for lock in (*companion.chat_locks.values(), companion.files_lock):
                        await locks.enter_async_context(lock)
                    del self.opened[companion_id]
                    with self._shared.model_queue.reserved():
                        await asyncio.to_thread(companion.vault.close)
            try:
                yield self.paths(companion_id)
            finally:
                self._souls.pop(companion_id, None)
                self._shared.wake_workers()

    def require_unused_name(self, name: str, instead_of: str | None = None) -> None:
        if not name.isprintable():
            raise BadInput("A name is one line of printable text.")
        for other in self.listed():
            if other.id != instead_of and name.casefold() in (other.name.casefold(), other.id):
                raise Conflict(f"There is a companion of that name already ({other.id}). Choose another.")

    def _create(
        self, name: str, adopted: str | None, instead_of: str | None, lore: str, trusted: bool
    ) -> Created:
        self.require_unused_name(name, instead_of)
        companion_id = new_id(name)
        soul = compose(companion_id, name, adopted, trusted=trusted)
        key, paths = secrets.token_hex(32), self.paths(companion_id)
        # The key first: a database must never exist without it.
        notices = paths.save_key(key, self._shared.config.current.keys.store)
        Vault.create(paths.database, key)
        if lore:
            write_private(paths.lore, lore)
        write_private(paths.soul, soul)
        key_store = paths.key_record().key_store
        return Created(companion_id, name, str(paths.soul), key_store, [*notices, RECOVERY_NOTICE])

    async def create(
        self,
        name: str,
        adopted: str | None,
        instead_of: str | None = None,
        lore: str = "",
        *,
        trusted: bool = True,
    ) -> Created:
        async with self._naming_lock:
            return await asyncio.to_thread(self._create, name, adopted, instead_of, lore, trusted)

    async def rewrite_soul(self, companion_id: str, text: str, revision: str) -> editing.SoulFile:
        """Replace a companion's soul.md, if the file is still at this revision."""

        def write() -> editing.SoulFile:
            path = self.paths(companion_id).soul
            name = editing.validate(path, text).config.name
            if name != self._describe(companion_id).name:
                self.require_unused_name(name, companion_id)
            return editing.write(path, text, revision)

        async with self._naming_lock:
            return await asyncio.to_thread(write)

    def close(self) -> None:
        for companion in self.opened.values():
            companion.vault.close()
