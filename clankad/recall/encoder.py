"""Turns texts and queries into vectors with a loaded embedding model of any kind. Its calls block."""

import math
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import lru_cache
from itertools import chain
from typing import Protocol

import numpy as np
import regex
from numpy.typing import NDArray

from clankad.errors import ModelUnavailable
from clankad.settings import DEFAULT_EMBEDDER, EmbedderSettings
from clankad.text.words import is_question, is_small_talk, sentences

Vector = NDArray[np.int8]
SAME_MODEL_COSINE = 0.98
MAX_PIECES = 8
LIKE_SMALL_TALK, SURELY_SMALL_TALK = 0.33, 0.45  # The first was measured for the default model only.
# Up to here, the thresholds allow for what unrelated texts have in common with each other, and with small talk.
USUAL_FLOOR, USUAL_CHAT_FLOOR = 0.1, 0.15
_QUERY_THREADS = ThreadPoolExecutor(4, "query")
_LATIN, _LETTER = regex.compile(r"\p{Latin}"), regex.compile(r"\p{L}")
# No two of these have anything to do with each other.
_UNRELATED = (
    "My uncle repairs old radios.",
    "The soup needs more salt.",
    "We missed the last ferry.",
    "Her thesis is about glaciers.",
    "I can't remember the tax deadline.",
    "The goalkeeper broke a finger.",
)
_CHAT = """hello there|good morning|good night|see you later|bye for now|thanks a lot|no problem|okay then|sure thing|\
of course|I agree|I don't know|never mind|wait a moment|haha, that's funny|oh no|oh wow|ugh|hooray|good luck|\
that's good to hear|nothing much|are you there?|sorry about that""".split("|")


class EmbeddingModel(Protocol):
    version: str  # Distinguishes it from another model of the same name.

    def embed(self, texts: list[str], *, urgent: bool = False) -> NDArray[np.float32]: ...


def settings_fingerprint(settings: EmbedderSettings) -> str:
    """Returns the settings that affect the vectors, as JSON."""
    return settings.model_dump_json(
        exclude={"enabled", "timeout", "api_key_env", "base_url", "query_prefix"}, exclude_none=True
    )


def _cosines(some: Vector, others: Vector) -> NDArray[np.float32]:
    a, b = some.astype(np.float32), others.astype(np.float32)
    lengths = np.outer(np.linalg.norm(a, axis=1), np.linalg.norm(b, axis=1))
    return np.asarray(a @ b.T / np.maximum(lengths, 1))


def _floor(unrelated: NDArray[np.float32], usual: float) -> np.float32:
    return np.float32(min(max(unrelated.mean() - usual, 0) / (1 - usual), 0.95))


def _statements(text: str) -> list[str]:
    """Splits a text into a few groups of statements. Its greetings and questions would blur the embedding."""
    kept = [each for each in sentences(text) if not (is_question(each) or is_small_talk(each))] or [text]
    step = math.ceil(len(kept) / MAX_PIECES)
    return [" ".join(kept[start : start + step]) for start in range(0, len(kept), step)]


def _to_int8(vectors: NDArray[np.float32]) -> Vector:
    return np.asarray(np.round(vectors * 127 / (np.abs(vectors).max(axis=1, keepdims=True) + 1e-12)), np.int8)


class Encoder:
    def __init__(self, settings: EmbedderSettings, model: EmbeddingModel) -> None:
        self._problems: dict[bool, str | None] = {True: None, False: None}  # By whether it was urgent.
        self._settings, self._model = settings, model
        self._dimensions = 0
        # A message is a query again on the next turn, and is compared again in its reflection.
        self._start_query = lru_cache(32)(lambda text: _QUERY_THREADS.submit(self._encode_query, text))
        # Some models score any two texts at 0.7. With that floor subtracted, one threshold suits all models.
        query_texts, stored_texts = list(_UNRELATED[::2]), list(_UNRELATED[1::2])
        stored = self.encode_all(stored_texts)
        if not stored.any(axis=1).all() or _cosines(stored, stored).min() > SAME_MODEL_COSINE:
            raise ModelUnavailable(f"The embedder {settings.model} gives the same vector for every text.")
        self.sample = stored[0].tobytes()
        queries = _to_int8(self._encode(query_texts, settings.query_prefix, False))
        self._floor = _floor(_cosines(queries, stored), USUAL_FLOOR)
        self._chat = _to_int8(self._encode(_CHAT, settings.query_prefix, False).mean(axis=0, keepdims=True))
        self._chat_floor = _floor(_cosines(queries, self._chat), USUAL_CHAT_FLOOR)
        self.name = f"{settings_fingerprint(settings)} {model.version} {self._dimensions}"

    @property
    def problem(self) -> str | None:
        return self._problems[False] or self._problems[True]

    def is_source_of(self, name: str | None, sample: bytes | None) -> bool:
        """Whether this encoder made the vectors with this name and sample. A server may swap models under one name."""
        if name != self.name or sample is None:
            return False
        theirs, ours = (np.frombuffer(each, np.int8)[None] for each in (sample, self.sample))
        return bool(_cosines(theirs, ours)[0, 0] >= SAME_MODEL_COSINE)

    def _unreadable(self, text: str) -> bool:
        """Whether the text is mostly in a non-Latin script, all of which is alike to the default English model."""
        if self._settings.model != DEFAULT_EMBEDDER:
            return False
        return 2 * len(_LATIN.findall(text, endpos=2000)) <= len(_LETTER.findall(text, endpos=2000))

    def _encode(self, texts: list[str], prefix: str, urgent: bool) -> NDArray[np.float32]:
        try:
            vectors = self._model.embed([prefix + text for text in texts], urgent=urgent)
            if self._dimensions not in (0, vectors.shape[1]):
                raise ModelUnavailable("The embedder's vectors changed size. Run `clanka doctor reembed`.")
        except ModelUnavailable as error:
            self._problems[urgent] = str(error)
            raise
        self._problems[urgent], self._dimensions = None, vectors.shape[1]
        vectors = np.where([[self._unreadable(text)] for text in texts], 0, np.nan_to_num(vectors))
        return np.asarray(vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-12))

    def _encode_query(self, text: str) -> Vector:
        return np.asarray(_to_int8(self._encode([text], self._settings.query_prefix, True))[0])

    def encode_all(self, texts: list[str]) -> Vector:
        """Returns a vector to store for each text. A vector of zeros means that the model can't read the text."""
        pieces = list(map(_statements, texts))
        vectors = self._encode(list(chain(*pieces)), self._settings.text_prefix, False)
        return _to_int8(np.add.reduceat(vectors, np.cumsum([0, *map(len, pieces[:-1])])))

    def try_again(self) -> None:
        self.forget_queries()  # The failed ones are among them.
        with suppress(ModelUnavailable):
            for urgent in (False, True):  # The first gives it time to wake up.
                self._encode([_UNRELATED[0]], "", urgent)

    def prefetch_query(self, text: str) -> None:
        """Starts embedding a query that is about to be made, without blocking."""
        if text.strip() and not self.problem:
            self._start_query(text)

    def query(self, text: str) -> Vector | None:
        """Returns the query's vector, or None to search by keyword, as after a failure until `try_again` works."""
        if not text.strip() or self.problem:
            return None
        try:
            vector = self._start_query(text).result()
        except ModelUnavailable:
            return None
        return vector if vector.any() else None

    def forget_queries(self) -> None:
        self._start_query.cache_clear()

    def rescale(self, cosines: NDArray[np.float32]) -> NDArray[np.float32]:
        """Rescales cosines to similarities, from 0 for unrelated texts to 1."""
        return np.maximum((cosines - self._floor) / (1 - self._floor) if self._floor else cosines, 0)

    def is_like_small_talk(self, query: Vector) -> bool:
        """Whether the query is close in meaning to small talk in general."""
        nearness = (_cosines(query[None], self._chat)[0, 0] - self._chat_floor) / (1 - self._chat_floor)
        threshold = LIKE_SMALL_TALK if self._settings.model == DEFAULT_EMBEDDER else SURELY_SMALL_TALK
        return bool(nearness >= threshold)

    def similarity(self, one: str, other: str) -> float | None:
        a, b = self.query(one), self.query(other)
        return None if a is None or b is None else float(self.rescale(_cosines(a[None], b[None]))[0, 0])
