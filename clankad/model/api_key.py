"""The model's API key. A saved key goes only to the endpoint that it was saved for."""

import hashlib
import os
from dataclasses import dataclass

from pydantic import Field

from clanka_common.home import Home
from clankad.settings import EmbedderSettings, ModelSettings
from clankad.vault import keys
from clankad.vault.json_records import Record

_INDEX = "models.json"


@dataclass(frozen=True)
class _Kept:
    store: keys.Store
    mark: str


class _Index(Record):
    by_url: dict[str, _Kept] = Field(default_factory=dict)


def _name(base_url: str) -> str:
    return "model-" + hashlib.sha256(base_url.encode()).hexdigest()[:12]


def save(home: Home, base_url: str, key: str, wanted: keys.Store) -> keys.Store:
    index = _Index.read(path := home.keys / _INDEX)
    store = keys.save(home, _name(base_url), key, wanted)
    index.by_url[base_url] = _Kept(store, keys.mark_of(home))
    index.write(path)
    return store


def load(home: Home, settings: ModelSettings | EmbedderSettings) -> str | None:
    if settings.api_key_env and (key := os.environ.get(settings.api_key_env, "").strip()):
        return key
    kept = _Index.read(home.keys / _INDEX).by_url.get(url := settings.base_url or "")
    return keys.load(home, _name(url), kept.store, kept.mark) if kept else None
