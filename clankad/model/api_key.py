"""The model's API key. A saved key goes only to the endpoint that it was saved for."""

import hashlib
import json
import os

from clanka_client.home import Home, write_private
from clankad.settings import EmbedderSettings, ModelSettings
from clankad.vault import keys


def _name(home: Home, base_url: str) -> str:
    return "model-" + hashlib.sha256(f"{home.keys} {base_url}".encode()).hexdigest()[:12]


def _saved(home: Home) -> dict[str, tuple[str, keys.Store]]:
    index = home.keys / "models.json"
    return dict(json.loads(index.read_bytes())) if index.exists() else {}


def save(home: Home, base_url: str, key: str, wanted: keys.Store) -> keys.Store:
    name = _name(home, base_url)
    store = keys.save(home, name, key, wanted)
    write_private(home.keys / "models.json", json.dumps(_saved(home) | {base_url: (name, store)}))
    return store


def load(home: Home, settings: ModelSettings | EmbedderSettings) -> str | None:
    if settings.api_key_env and (key := os.environ.get(settings.api_key_env, "").strip()):
        return key
    saved = _saved(home).get(settings.base_url or "")
    return keys.load(home, *saved) if saved else None
