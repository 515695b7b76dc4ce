"""A loaded embedding model of any kind, as recall uses it. Calls block."""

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
SAME_MODEL = 0.98
MOST_PIECES = 8
CHATTY, SURELY_CHATTY = 0.33, 0.45  # The first was measured for the default model only.
# Up to here, the thresholds allow for what unrelated texts have in common with each other, and with small talk.
USUAL_FLOOR, USUAL_CHAT_FLOOR = 0.1, 0.15
_QUERIES = ThreadPoolExecutor(4, "query")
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
    version: str  # What tells it from another model of the same name.

    def embed(self, texts: list[str], *, urgent: bool = False) -> NDArray[np.float32]: ...


def identity(settings: EmbedderSettings) -> str:
    """The settings that change the vectors."""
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
    """What a text tells, in pieces. Embedded whole, its greetings and questions would blur that."""
    told = [each for each in sentences(text) if not (is_question(each) or is_small_talk(each))] or [text]
    step = math.ceil(len(told) / MOST_PIECES)
    return [" ".join(told[start : start + step]) for start in range(0, len(told), step)]


def _narrowed(vectors: NDArray[np.float32]) -> Vector:
    return np.asarray(np.round(vectors * 127 / (np.abs(vectors).max(axis=1, keepdims=True) + 1e-12)), np.int8)


class Encoder:
    def __init__(self, settings: EmbedderSettings, model: EmbeddingModel) -> None:
        self._problems: dict[bool, str | None] = {True: None, False: None}  # By whether it was urgent.
        self._settings, self._model = settings, model
        self._size = 0
        # A message is a query again on the next turn, and is compared again in its reflection.
        self._query = lru_cache(32)(
            lambda text: _QUERIES.submit(
                lambda: _narrowed(self._encode([text], settings.query_prefix, True))[0]
            )
        )
        # Some models put any two texts at 0.7. Measured from there, one threshold suits them all.
        asked, told = list(_UNRELATED[::2]), list(_UNRELATED[1::2])
        stored = self.encode_all(told)
        if not stored.any(axis=1).all() or _cosines(stored, stored).min() > SAME_MODEL:
            raise ModelUnavailable(f"The embedder {settings.model} gives the same vector for every text.")
        self.sample = stored[0].tobytes()
        queries = _narrowed(self._encode(asked, settings.query_prefix, False))
        self._floor = _floor(_cosines(queries, stored), USUAL_FLOOR)
        self._chat = _narrowed(self._encode(_CHAT, settings.query_prefix, False).mean(axis=0, keepdims=True))
        self._chat_floor = _floor(_cosines(queries, self._chat), USUAL_CHAT_FLOOR)
        self.name = f"{identity(settings)} {model.version} {self._size}"

    @property
    def problem(self) -> str | None:
        return self._problems[False] or self._problems[True]

    def made(self, name: str | None, sample: bytes | None) -> bool:
        """Whether vectors stored with this name and sample are its own. A server may swap a model under its name."""
        if name != self.name or sample is None:
            return False
        theirs, ours = (np.frombuffer(each, np.int8)[None] for each in (sample, self.sample))
        return bool(_cosines(theirs, ours)[0, 0] >= SAME_MODEL)

    def _unreadable(self, text: str) -> bool:
        """To the default, English model all text in another script means the same."""
        english = self._settings.model == DEFAULT_EMBEDDER
        return english and 2 * len(_LATIN.findall(text, endpos=2000)) <= len(
            _LETTER.findall(text, endpos=2000)
        )

    def _encode(self, texts: list[str], prefix: str, urgent: bool) -> NDArray[np.float32]:
        try:
            found = self._model.embed([prefix + text for text in texts], urgent=urgent)
            if self._size not in (0, found.shape[1]):
                raise ModelUnavailable("The embedder's vectors changed size. Run `clanka doctor reembed`.")
        except ModelUnavailable as error:
            self._problems[urgent] = str(error)
            raise
        self._problems[urgent], self._size = None, found.shape[1]
        found = np.nan_to_num(found) * np.array([[not self._unreadable(text)] for text in texts])
        return np.asarray(found / (np.linalg.norm(found, axis=1, keepdims=True) + 1e-12))

    def encode_all(self, texts: list[str]) -> Vector:
        """For storing. A vector of zeros means that the model can't read the text."""
        pieces = list(map(_statements, texts))
        found = self._encode(list(chain(*pieces)), self._settings.text_prefix, False)
        return _narrowed(np.add.reduceat(found, np.cumsum([0, *map(len, pieces[:-1])])))

    def try_again(self) -> None:
        self.forget_queries()  # The failed ones are among them.
        with suppress(ModelUnavailable):
            for urgent in (False, True):  # The first gives it time to wake up.
                self._encode([_UNRELATED[0]], "", urgent)

    def expect(self, text: str) -> None:
        """Starts on a query that is about to be made. This one doesn't block."""
        if text.strip() and not self.problem:
            self._query(text)

    def query(self, text: str) -> Vector | None:
        """None leaves it to the keywords, as every query is from a failure until `try_again` has worked."""
        if not text.strip() or self.problem:
            return None
        try:
            vector = self._query(text).result()
        except ModelUnavailable:
            return None
        return vector if vector.any() else None

    def forget_queries(self) -> None:
        self._query.cache_clear()

    def meaning(self, cosines: NDArray[np.float32]) -> NDArray[np.float32]:
        """From 0 for unrelated to 1."""
        return np.maximum((cosines - self._floor) / (1 - self._floor) if self._floor else cosines, 0)

    def is_chatty(self, query: Vector) -> bool:
        """Whether it is near to small talk in general."""
        nearness = (_cosines(query[None], self._chat)[0, 0] - self._chat_floor) / (1 - self._chat_floor)
        return bool(nearness >= (CHATTY if self._settings.model == DEFAULT_EMBEDDER else SURELY_CHATTY))

    def nearness(self, one: str, other: str) -> float | None:
        a, b = self.query(one), self.query(other)
        return None if a is None or b is None else float(self.meaning(_cosines(a[None], b[None]))[0, 0])
