"""An OpenAI-compatible embeddings endpoint. Calls block."""

from itertools import islice

import httpx
import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field, ValidationError

from clanka_common.tls import verify_for
from clankad.errors import ModelUnavailable
from clankad.model.endpoint import is_local
from clankad.settings import EmbedderSettings
from clankad.text.tokens import clip

MAX_TOKENS = 256
AT_ONCE = 32
CHUNK_BYTES, MOST_CHUNKS = 65_536, 256  # A longer answer is cut off, and so refused.
PATIENT_SECONDS = 60
_ABOUT_THE_INPUT = (400, 413, 422, 500)  # llama.cpp answers 500 to a text that is too long.
_HARMLESS = "hello"


class _Item(BaseModel):
    index: int = 0
    embedding: list[float] = Field(min_length=1)


class _Answer(BaseModel):
    data: list[_Item]


class _Refused(ModelUnavailable):
    """Another text might be accepted."""


class EmbeddingsEndpoint:
    version = ""

    def __init__(self, settings: EmbedderSettings, key: str | None) -> None:
        self._settings = settings
        self._url = f"{settings.base_url}/embeddings"
        self._http = httpx.Client(
            headers={"Authorization": f"Bearer {key}"} if key else {},
            trust_env=not is_local(self._url),
            verify=verify_for(self._url),
        )

    def _ask(self, texts: list[str], seconds: float) -> NDArray[np.float32]:
        body = {"model": self._settings.model, "input": [clip(text, MAX_TOKENS) or "…" for text in texts]}
        try:
            with self._http.stream("POST", self._url, json=body, timeout=seconds) as response:
                chunks = response.iter_bytes(CHUNK_BYTES) if response.is_success else iter(())
                content = b"".join(islice(chunks, MOST_CHUNKS))
        except httpx.TimeoutException:
            raise ModelUnavailable(f"{self._url} did not answer within {seconds:g} s.") from None
        except httpx.HTTPError:
            raise ModelUnavailable(f"Can't reach {self._url}. Is its server running?") from None
        if not response.is_success:
            # Not the server's own words: they may repeat the text or the key.
            setting = "api_key_env" if response.status_code in (401, 403) else "model` and `base_url"
            advice = (
                "Its own log will say why."
                if response.is_server_error
                else f"Check `{setting}` under [embedder]."
            )
            raise (_Refused if response.status_code in _ABOUT_THE_INPUT else ModelUnavailable)(
                f"{self._url} answered {response.status_code}. {advice}"
            )
        try:
            items = sorted(_Answer.model_validate_json(content).data, key=lambda item: item.index)
        except ValidationError:
            items = []
        if len(items) != len(texts) or len({len(item.embedding) for item in items}) != 1:
            raise ModelUnavailable(f"{self._url} did not answer with one embedding for each text.")
        return np.array([item.embedding for item in items], np.float32)

    def embed(self, texts: list[str], *, urgent: bool = False) -> NDArray[np.float32]:
        if urgent:
            return self._ask(texts, self._settings.timeout)
        if len(texts) > AT_ONCE:
            return np.concatenate(
                [self.embed(texts[start : start + AT_ONCE]) for start in range(0, len(texts), AT_ONCE)]
            )
        try:
            return self._ask(texts, PATIENT_SECONDS)
        except _Refused:
            # One text that the server won't take must not hold up the rest. If it takes none, this raises.
            blank = np.zeros_like(self._ask([_HARMLESS], PATIENT_SECONDS))
            if len(texts) > 1:
                return np.concatenate([self.embed([text]) for text in texts])
        try:
            return self._ask(texts, PATIENT_SECONDS)  # It may have been a passing fault.
        except _Refused:
            return blank
