"""Gets embeddings from an OpenAI-compatible endpoint. Its calls block."""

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
BATCH_SIZE = 32
CHUNK_BYTES, MAX_CHUNKS = 65_536, 256  # A longer answer is cut off, and so refused.
BACKGROUND_TIMEOUT = 60
_BAD_INPUT_STATUSES = (400, 413, 422, 500)  # llama.cpp answers 500 to a text that is too long.
_PROBE_TEXT = "hello"


class _Item(BaseModel):
    index: int = 0
    embedding: list[float] = Field(min_length=1)


class _Answer(BaseModel):
    data: list[_Item]


class _InputRefused(ModelUnavailable):
    """The server refused this input, and might accept another."""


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

    def _request(self, texts: list[str], seconds: float) -> NDArray[np.float32]:
        body = {"model": self._settings.model, "input": [clip(text, MAX_TOKENS) or "…" for text in texts]}
        try:
            with self._http.stream("POST", self._url, json=body, timeout=seconds) as response:
                chunks = response.iter_bytes(CHUNK_BYTES) if response.is_success else iter(())
                content = b"".join(islice(chunks, MAX_CHUNKS))
        except httpx.TimeoutException:
            raise ModelUnavailable(f"{self._url} did not answer within {seconds:g} s.") from None
        except httpx.HTTPError:
            raise ModelUnavailable(f"Can't reach {self._url}. Is its server running?") from None
        if not response.is_success:
            # The server's own message is left out, since it may repeat the text or the key.
            setting = "api_key_env" if response.status_code in (401, 403) else "model` and `base_url"
            advice = f"Check `{setting}` under [embedder]."
            if response.is_server_error:
                advice = "Its own log will say why."
            error_type = _InputRefused if response.status_code in _BAD_INPUT_STATUSES else ModelUnavailable
            raise error_type(f"{self._url} answered {response.status_code}. {advice}")
        try:
            items = sorted(_Answer.model_validate_json(content).data, key=lambda item: item.index)
        except ValidationError:
            items = []
        if len(items) != len(texts) or len({len(item.embedding) for item in items}) != 1:
            raise ModelUnavailable(f"{self._url} did not answer with one embedding for each text.")
        return np.array([item.embedding for item in items], np.float32)

    def embed(self, texts: list[str], *, urgent: bool = False) -> NDArray[np.float32]:
        if urgent:
            return self._request(texts, self._settings.timeout)
        if len(texts) > BATCH_SIZE:
            batches = [texts[start : start + BATCH_SIZE] for start in range(0, len(texts), BATCH_SIZE)]
            return np.concatenate([self.embed(batch) for batch in batches])
        try:
            return self._request(texts, BACKGROUND_TIMEOUT)
        except _InputRefused:
            # One text that the server won't take must not hold up the rest. If it takes none, this raises.
            blank = np.zeros_like(self._request([_PROBE_TEXT], BACKGROUND_TIMEOUT))
            if len(texts) > 1:
                return np.concatenate([self.embed([text]) for text in texts])
        try:
            return self._request(texts, BACKGROUND_TIMEOUT)  # It may have been a temporary fault.
        except _InputRefused:
            return blank
