"""Stores which extractor each model qualified for in its trial, since a trial takes a small machine minutes."""

import asyncio
from contextlib import suppress
from typing import Literal

from pydantic import TypeAdapter, ValidationError

from clanka_common.atomic_files import write_private
from clanka_common.home import Home
from clankad.model.builtin.catalog import KNOWN_MODELS
from clankad.model.model import Model

Extractor = Literal["claims", "quotes"]
_VERDICTS = TypeAdapter(dict[str, Extractor])


def _key(model: Model) -> str:
    return f"{model.settings.base_url or 'builtin'} {model.backend.name}"


class TrialResults:
    def __init__(self, home: Home) -> None:
        self._path = home.state_root / "trials.json"
        self._verdicts: dict[str, Extractor] = {}
        with suppress(FileNotFoundError, ValidationError):  # Then each model is tried again.
            self._verdicts = _VERDICTS.validate_json(self._path.read_bytes())

    def extractor_for(self, model: Model) -> Extractor | None:
        known = None if model.settings.base_url else KNOWN_MODELS.get(model.backend.name)
        return self._verdicts.get(_key(model), known.extractor if known else None)

    async def save(self, model: Model, verdict: Extractor) -> None:
        self._verdicts[_key(model)] = verdict
        await asyncio.to_thread(write_private, self._path, [_VERDICTS.dump_json(self._verdicts, indent=2)])
