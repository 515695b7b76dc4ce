"""Turns text into vectors with a small local ONNX model. Recall works without it, by keyword."""

import asyncio
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Literal

import numpy as np
import regex
from numpy.typing import NDArray

from clankad.errors import ModelUnavailable
from clankad.model import hub
from clankad.settings import EmbedderSettings

Vector = NDArray[np.int8]
FILES = ["onnx/model_quantized.onnx", "tokenizer.json"]
MAX_TOKENS = 256
RETRY_SECONDS = 600
LOAD_SECONDS = 5
_LATIN, _LETTER = regex.compile(r"\p{Latin}"), regex.compile(r"\p{L}")


def cosine(one: Vector, other: Vector) -> float:
    a, b = one.astype(np.float32), other.astype(np.float32)
    return float(a @ b / (np.linalg.norm(a) * np.linalg.norm(b) or 1))


class Encoder:
    """A loaded model. Calls block."""

    def __init__(self, name: str, folder: Path) -> None:
        import onnxruntime
        from tokenizers import Tokenizer, Truncation

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # The chat model may need the other cores.
        options.enable_cpu_mem_arena = False
        self.name = name
        self._session = onnxruntime.InferenceSession(folder / FILES[0], options, ["CPUExecutionProvider"])
        self._inputs = [each.name for each in self._session.get_inputs()]
        self._tokenizer = Tokenizer.from_file(str(folder / FILES[1])).compile()
        self._truncation = Truncation(MAX_TOKENS)
        # A message is a query again on the next turn, and is compared again in its reflection.
        self.encode = lru_cache(32)(self._encode)

    def _encode(self, text: str) -> Vector:
        text = text[: MAX_TOKENS * 8]
        encoded = self._tokenizer.encode(text, padding=None, truncation=self._truncation)
        ids = np.array([encoded.ids], dtype=np.int64)
        feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        mean = self._session.run(None, {name: feed[name] for name in self._inputs})[0][0].mean(axis=0)
        if 2 * len(_LATIN.findall(text)) <= len(_LETTER.findall(text)):
            # To an English model all text in another script means the same. Leave it to the keywords.
            return np.zeros(len(mean), np.int8)
        return np.asarray(np.round(mean * 127 / np.abs(mean).max()), np.int8)

    def encode_all(self, texts: list[str]) -> Vector:
        return np.stack([self._encode(text) for text in texts])


@dataclass(frozen=True)
class EmbedderState:
    model: str
    state: Literal["off", "not_loaded", "loading", "downloading", "ready", "failed"]
    detail: str


def _complete(folder: Path) -> bool:
    return all((folder / name).exists() for name in FILES)


class Embedder:
    """Loads the encoder in the background, and downloads it only where the user can be told."""

    def __init__(self, settings: EmbedderSettings, on_ready: Callable[[], None]) -> None:
        self.settings = settings
        self.encoder: Encoder | None = None
        self._on_ready = on_ready
        self._loading: asyncio.Task[None] | None = None
        self._downloading: asyncio.Task[None] | None = None
        self._error: str | None = None
        self._failed_at = float("-inf")

    @property
    def state(self) -> EmbedderState:
        name = self.settings.model
        if not self.settings.enabled:
            return EmbedderState(name, "off", "Recall is by keyword only: the embedder is switched off.")
        if self.encoder:
            return EmbedderState(name, "ready", "Recall is by keyword and meaning.")
        if self._downloading and not self._downloading.done():
            return EmbedderState(
                name, "downloading", "Recall is by keyword only until the embedder has downloaded."
            )
        if self._error:
            return EmbedderState(name, "failed", f"Recall is by keyword only. {self._error}")
        if self._loading and not self._loading.done():
            return EmbedderState(name, "loading", "Recall is by keyword only until the embedder has loaded.")
        return EmbedderState(
            name, "not_loaded", "Recall is by keyword only until a chat downloads the embedder."
        )

    def _make(self, download: bool) -> Encoder | None:
        name = self.settings.model
        folder = hub.find(name, FILES, _complete)
        if folder is None and download:
            folder = hub.download(name, FILES, _complete, lambda *_: None)
        try:
            return Encoder(name, folder) if folder else None
        except Exception as error:  # noqa: BLE001 - onnxruntime's errors have no base class of their own
            raise ModelUnavailable(f"The embedder {name} did not load: {str(error)[:200]}") from None

    async def _bring_up(self, download: bool) -> None:
        made: Future[Encoder | None] = Future()
        made.set_running_or_notify_cancel()

        def make() -> None:
            try:
                made.set_result(self._make(download))
            except ModelUnavailable as error:
                made.set_exception(error)

        # Not an executor's thread: a stalled download must not keep the daemon from stopping.
        threading.Thread(target=make, name="embedder", daemon=True).start()
        try:
            self.encoder = await asyncio.wrap_future(made)
        except ModelUnavailable as error:
            self._error, self._failed_at = str(error), time.monotonic()
        if self.encoder:
            self._on_ready()

    async def load(self) -> Encoder | None:
        """The encoder, if it is on this machine."""
        if self.settings.enabled and not self.encoder:
            self._loading = self._loading or asyncio.create_task(self._bring_up(download=False))
            await asyncio.wait([self._loading], timeout=LOAD_SECONDS)
        return self.encoder

    async def fetch(self) -> list[str]:
        """Start the download if one is needed, and return its announcement."""
        await self.load()
        if (
            self.state.state not in ("not_loaded", "failed")
            or time.monotonic() - self._failed_at < RETRY_SECONDS
        ):
            return []
        self._downloading = asyncio.create_task(self._bring_up(download=True))
        size = " (24 MB)" if self.settings.model == EmbedderSettings().model else ""
        return [
            f"Downloading the embedding model {self.settings.model}{size} from Hugging Face, for recall by meaning."
        ]
