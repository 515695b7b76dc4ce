"""Downloads and loads the configured embedding model. Without it, recall works by keyword."""

import asyncio
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Literal, TypeVar

from clanka_common.home import Home
from clankad.errors import ClankaError
from clankad.model import api_key, hub, local_embeddings
from clankad.model.embeddings import EmbeddingsEndpoint
from clankad.recall.encoder import Encoder, settings_fingerprint
from clankad.settings import DEFAULT_EMBEDDER, EmbedderSettings

T = TypeVar("T")
DOWNLOAD_AGAIN_SECONDS = 600
LOAD_SECONDS = 5


@dataclass(frozen=True)
class EmbedderState:
    model: str
    state: Literal["off", "not_loaded", "loading", "downloading", "ready", "failed"]
    detail: str


async def in_daemon_thread(work: Callable[[], T]) -> T:
    """Runs `work` in a daemon thread. In an executor, a stalled download or server would keep Clanka from stopping."""
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:  # noqa: BLE001 - raised again in the caller
            future.set_exception(error)

    threading.Thread(target=run, name="embedder", daemon=True).start()
    return await asyncio.wrap_future(future)


class Embedder:
    """Loads the encoder in the background, and downloads it only where the user can be told."""

    def __init__(self, home: Home, settings: EmbedderSettings, on_ready: Callable[[], None]) -> None:
        self.settings = settings
        self.encoder: Encoder | None = None
        self._home = home
        self._on_ready = on_ready
        self._loading: asyncio.Task[None] | None = None
        self._downloading: asyncio.Task[None] | None = None
        self._error: str | None = None
        self._wait_until = 0.0
        self._failed_at = float("-inf")

    @property
    def name(self) -> str:
        """The name that its vectors are stored under. Until it has loaded, only the start of that is known."""
        return self.encoder.name if self.encoder else settings_fingerprint(self.settings)

    @property
    def state(self) -> EmbedderState:
        name, keyword_only = self.settings.model, "Recall is by keyword only"
        error = self.encoder.problem if self.encoder else self._error
        if not self.settings.enabled:
            return EmbedderState(name, "off", f"{keyword_only}: the embedder is switched off.")
        if self._downloading and not self._downloading.done():
            return EmbedderState(name, "downloading", f"{keyword_only} until the embedder has downloaded.")
        if error:
            return EmbedderState(name, "failed", f"{keyword_only}. {error}")
        if self.encoder:
            return EmbedderState(name, "ready", "Recall is by keyword and meaning.")
        if self._loading and not self._loading.done():
            return EmbedderState(name, "loading", f"{keyword_only} until the embedder has loaded.")
        return EmbedderState(name, "not_loaded", f"{keyword_only} until a chat downloads the embedder.")

    def _make_encoder(self, download: bool) -> Encoder | None:
        settings = self.settings
        if settings.base_url:
            return Encoder(settings, EmbeddingsEndpoint(settings, api_key.load(self._home, settings)))
        folder = local_embeddings.find(settings) or (
            local_embeddings.download(settings) if download else None
        )
        return Encoder(settings, local_embeddings.LocalModel(settings, folder)) if folder else None

    async def _load_encoder(self, download: bool) -> None:
        try:
            self.encoder = await in_daemon_thread(lambda: self._make_encoder(download))
        except ClankaError as error:
            self._error, self._failed_at = str(error), time.monotonic()
        if self.encoder:
            self._on_ready()

    async def load(self) -> Encoder | None:
        """Returns the encoder, unless it needs a download. Waits only during the first seconds of loading."""
        if self.settings.enabled and not self.encoder:
            if not self._loading:
                seconds = self.settings.timeout if self.settings.base_url else LOAD_SECONDS
                self._wait_until = time.monotonic() + seconds
                self._loading = asyncio.create_task(self._load_encoder(download=False))
            await asyncio.wait([self._loading], timeout=max(0, self._wait_until - time.monotonic()))
        return self.encoder

    async def retry_if_failed(self) -> None:
        """Tries a failed server again. It is called in the background, so no reply waits for it."""
        if self.encoder and self.encoder.problem:
            await in_daemon_thread(self.encoder.try_again)
        elif self.settings.base_url and self.state.state == "failed":
            await self._load_encoder(download=False)

    async def start_download(self) -> list[str]:
        """Starts the download if one is needed, and returns the notice that announces it."""
        name = self.settings.model
        if await self.load() or self.settings.base_url or hub.is_folder(name):
            return []
        failed_recently = time.monotonic() - self._failed_at < DOWNLOAD_AGAIN_SECONDS
        if failed_recently or self.state.state not in ("not_loaded", "failed"):
            return []
        self._downloading = asyncio.create_task(self._load_encoder(download=True))
        size = " (24 MB)" if name == DEFAULT_EMBEDDER else ""
        return [f"Downloading the embedding model {name}{size} from Hugging Face, for recall by meaning."]

    async def wait(self) -> list[str]:
        """Waits until the model has loaded or failed, however long that takes, and returns any download notice."""
        await self.load()
        if self._loading:
            await asyncio.wait([self._loading])
        notices = await self.start_download()
        if self._downloading:
            await asyncio.wait([self._downloading])
        return notices
