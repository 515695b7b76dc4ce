"""Which extractor each model earned in its trial. It is kept on disk, since a trial takes a small machine minutes."""

import asyncio
from contextlib import suppress
from typing import Literal

from pydantic import TypeAdapter, ValidationError

from clanka_client.home import Home, write_private
from clankad.model.builtin import ROOMY, SMALL
from clankad.model.model import Model

Extractor = Literal["claims", "quotes"]
_VERDICTS = TypeAdapter(dict[str, Extractor])


def _key(model: Model) -> str:
    return f"{model.settings.base_url or 'builtin'} {model.backend.name}"


class Trials:
    def __init__(self, home: Home) -> None:
        self._path = home.state_root / "trials.json"
        self._verdicts: dict[str, Extractor] = {}
        with suppress(FileNotFoundError, ValidationError):  # Then each model is tried again.
            self._verdicts = _VERDICTS.validate_json(self._path.read_bytes())

    def of(self, model: Model) -> Extractor | None:
        """The models that come built in are too small for notes, so a first chat doesn't wait for their trial."""
        small = model.settings.base_url is None and model.backend.name in (ROOMY, SMALL)
        return self._verdicts.get(_key(model), "quotes" if small else None)

    async def save(self, model: Model, verdict: Extractor) -> None:
        self._verdicts[_key(model)] = verdict
        await asyncio.to_thread(write_private, self._path, [_VERDICTS.dump_json(self._verdicts, indent=2)])
