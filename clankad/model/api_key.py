"""Saves and loads a model's API key. A saved key is sent only to the endpoint that it was saved for."""

import hashlib
import os
from dataclasses import dataclass

from pydantic import Field

from clanka_common.home import Home
from clankad.settings import EmbedderSettings, ModelSettings
from clankad.vault import keys
from clankad.vault.json_records import JsonRecord

_INDEX = "models.json"


@dataclass(frozen=True)
class _SavedKey:
    store: keys.KeyStore
    mark: str


class _Index(JsonRecord):
    by_url: dict[str, _SavedKey] = Field(default_factory=dict)


def _key_name(base_url: str) -> str:
    return "model-" + hashlib.sha256(base_url.encode()).hexdigest()[:12]


def save(home: Home, base_url: str, key: str, wanted: keys.KeyStore) -> keys.KeyStore:
    path = home.keys / _INDEX
    index = _Index.read(path)
    store = keys.save(home, _key_name(base_url), key, wanted)
    index.by_url[base_url] = _SavedKey(store, keys.home_suffix(home))
    index.write(path)
    return store


def load(home: Home, settings: ModelSettings | EmbedderSettings) -> str | None:
    if settings.api_key_env and (key := os.environ.get(settings.api_key_env, "").strip()):
        return key
    url = settings.base_url or ""
    saved = _Index.read(home.keys / _INDEX).by_url.get(url)
    return keys.load(home, _key_name(url), saved.store, saved.mark) if saved else None
