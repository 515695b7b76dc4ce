"""Defines an open companion, and the resources that all companions share."""

import asyncio
import secrets
from collections import defaultdict, deque
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cache
from typing import TypeVar
from weakref import WeakValueDictionary

from sqlalchemy import Connection

from clanka_common.home import Home
from clankad.clock import Clock
from clankad.companion.activity import Activity
from clankad.companion.reply_times import ReplyTimes
from clankad.companion.unrecorded_requests import UnrecordedRequests
from clankad.errors import ModelUnavailable, VaultError
from clankad.intake.gate import clean_text
from clankad.memory import scopes, vault_state
from clankad.memory.people import DirectoryCache
from clankad.memory.transcript import Turn
from clankad.memory.write_log import Stamp
from clankad.model.builtin import choice
from clankad.model.builtin.backend import BuiltinBackend
from clankad.model.model_queue import ModelQueue
from clankad.model.trial_results import Extractor, TrialResults
from clankad.recall.embedder import Embedder
from clankad.recall.recollection import recollect
from clankad.recall.search import Hit, RecentMatches, Search
from clankad.recall.search_index import SearchIndex
from clankad.settings import Config, RecallSettings
from clankad.soul.lore import Lore
from clankad.soul.parse import Soul
from clankad.soul.world_lore import WorldLore
from clankad.vault.database import Vault
from clankad.vault.paths import VaultPaths
from clankad.watched_files import WatchedFile

T = TypeVar("T")


@dataclass
class SharedResources:
    """The settings, model, embedder and wake-up events that all companions of one daemon share."""

    home: Home
    config: Config
    clock: Clock

    def __post_init__(self) -> None:
        choice.keep_earlier_default(self.home, self.config.current)
        self.model_queue = ModelQueue(self.home, self.config)
        self.opened: dict[str, Companion] = {}  # By id. The registry opens and closes them.
        self.world_lore = cache(lambda name: WorldLore(self.home.worlds, name))
        self.trials = TrialResults(self.home)
        self.jobs_waiting = asyncio.Event()  # Set when there may be a job to run.
        self.embedding_waiting = asyncio.Event()  # Set when there may be text without a vector.
        self.maintenance_waiting = asyncio.Event()  # Set when there may be a scrub or a backup to do.
        # By companion, the open clients that asked to hear when it writes first.
        self.listeners: defaultdict[str, set[Callable[[Turn], None]]] = defaultdict(set)
        self.renew_embedder()

    @property
    def embedder(self) -> Embedder:
        if self._embedder.settings != self.config.current.embedder:
            self.renew_embedder()
        return self._embedder

    @property
    def extractor(self) -> Extractor | None:
        """The extractor in use, or None while the model has yet to take its trial."""
        chosen = self.config.current.memory.extractor
        return self.trials.extractor_for(self.model_queue.model) if chosen == "auto" else chosen

    def renew_embedder(self) -> None:
        self._embedder: Embedder = Embedder(self.home, self.config.current.embedder, self.wake_companions)

    async def announce_downloads(self) -> list[str]:
        """Start the embedder's download if it is needed, and return notices about any downloads."""
        backend = self.model_queue.model.backend
        notices = await self.embedder.start_download()
        return [*notices, backend.download_notice] if isinstance(backend, BuiltinBackend) else notices

    def wake_companions(self) -> None:
        """Have every companion looked at, idle ones too, after a change that they all share."""
        for companion in self.opened.values():
            companion.activity.wake()
        self.wake_workers()

    def wake_workers(self) -> None:
        """Tell every background loop to look for work."""
        self.jobs_waiting.set()
        self.embedding_waiting.set()
        self.maintenance_waiting.set()


class Companion:
    def __init__(
        self, shared: SharedResources, soul: WatchedFile[Soul], lore: WatchedFile[Lore], vault: Vault
    ) -> None:
        self.id = soul.path.stem
        self.shared = shared
        self.soul_file = soul
        self.lore_file = lore
        self.paths = VaultPaths(shared.home, self.id)
        self.vault = vault
        self.files_lock = asyncio.Lock()  # See `lock_files`.
        self.instance_id = secrets.token_hex(8)  # It differs after a restart or a restore.
        self.running_imports = 0  # How many are running.
        self.backup_error: str | None = None
        self.unrecorded = UnrecordedRequests()
        self.search_index = SearchIndex(vault)
        self.activity = Activity(vault)
        self.reply_times = ReplyTimes()
        self.people = DirectoryCache()
        self.evaluation_lock = asyncio.Lock()
        self.cases_lock = asyncio.Lock()  # Held while the saved recall cases are edited.
        self._recent: RecentMatches = deque(maxlen=16)
        self.uploaded_pictures: dict[str, bytes] = {}  # Pictures that no message has used yet, oldest first.
        self.language_was_offered = False
        self.webhook_error: str | None = None
        self.chat_locks = WeakValueDictionary[str, asyncio.Lock]()  # A lock for each chat.

    @property
    def soul(self) -> Soul:
        return self.soul_file.current

    @property
    def world(self) -> str | None:
        """The world that its soul is granted, in lower case."""
        name = self.soul.config.world
        return name.casefold() if name else None

    def lore(self) -> list[Lore]:
        """Return its own lore and its world's. It blocks."""
        return [
            self.lore_file.current,
            *([self.shared.world_lore(self.world).current()] if self.world else []),
        ]

    @property
    def problems(self) -> list[str]:
        """The errors in the files that the owner edits: the soul and the lore."""
        of_world = self.shared.world_lore(self.world).problems if self.world else []
        return self.soul_file.problems + self.lore_file.problems + self.lore_file.current.problems + of_world

    def redact(self, text: str) -> str:
        """Return the text with credentials and the doctor token redacted."""
        return clean_text(text, self.soul.config.doctor_token).text

    @asynccontextmanager
    async def lock_files(self) -> AsyncIterator[None]:
        """Keep the key and the files as they are, during work on the backups or on the whole database."""
        async with self.files_lock:
            if self.vault.closed:
                raise VaultError(f"{self.vault.path} was closed. Try again.")
            yield

    async def set_frozen(self, frozen: bool) -> None:
        """Freeze or unfreeze. Every write checks this in its own transaction, so running work stops too."""
        await self.vault.write(vault_state.set_frozen, frozen, Stamp("owner", self.shared.clock()))
        self.shared.wake_workers()

    async def write_and_cancel_jobs(self, write: Callable[[Connection], T]) -> T:
        """Run a write that may invalidate a running job. The job is cancelled, and repeats its step afterwards."""
        try:
            with self.shared.model_queue.reserved():
                result = await self.vault.write(write)
                self._recent.clear()
                return result
        finally:
            self.shared.wake_workers()

    def similarity(self, one: str, other: str) -> float | None:
        """Return how close two texts are in meaning, from 0 to 1, or None without an embedder. It blocks."""
        encoder = self.shared.embedder.encoder
        return encoder.similarity(self.redact(one), self.redact(other)) if encoder else None

    async def search(self, run: Callable[[Connection, Search], T], now: datetime | None = None) -> T:
        """Call `run` in a read transaction, with a `Search` of this companion."""
        encoder = await self.shared.embedder.load()
        settings, moment = self.shared.config.current.recall, now or self.shared.clock()

        def read(db: Connection) -> T:
            name = self.soul.config.name
            search = Search(
                db, self.search_index, encoder, settings, moment, self.redact, self._recent, name, self.people
            )
            return run(db, search)

        return await self.vault.read(read)

    async def recall(
        self, query: str, limit: int | None, now: datetime, settings: RecallSettings, scope: int = scopes.REAL
    ) -> list[Hit]:
        """Return what the query would recall in a new conversation, and the near misses. It changes nothing."""
        most = limit or settings.limit
        hits = await self.search(
            lambda _, search: recollect(search.with_settings(settings).in_scope(scope), [query], most).hits,
            now,
        )
        # In a chat, the list for a person or a period may be longer than the limit. One that is asked for is not.
        extra = [hit for hit in hits if not hit.skip_reason][limit:] if limit else []
        return [replace(hit, skip_reason="over the limit") if hit in extra else hit for hit in hits]

    async def update_search_index(self) -> bool:
        """Take one step to load, save or embed what is new, and return whether there was any to take."""
        if await self.search_index.load_some():
            return True
        return (not self.running_imports and await self.search_index.save_some()) or await self.embed_new()

    async def embed_new(self) -> bool:
        """Embed one batch of new text, and return whether there was any."""
        if self.running_imports:  # Keywords first: they are a hundred times as fast, and need the same cores.
            return False
        encoder = await self.shared.embedder.load()
        try:
            return encoder is not None and await self.search_index.embed_some(encoder, self.redact)
        except ModelUnavailable:  # The embedder's state shows it, and the next poll tries again.
            return False
