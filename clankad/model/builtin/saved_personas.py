"""What llama.cpp has computed from each persona, kept on disk so that a later start needn't read it again.

Only the start of the system message is ever saved. It has the persona and Clanka's instructions, and nothing said.
"""

import asyncio
import hashlib
from contextlib import suppress
from pathlib import Path

from clanka_client.home import Home
from clankad.errors import ModelError
from clankad.model.endpoint import Endpoint
from clankad.vault.place import Place


class SavedPersonas:
    """Lasts as long as one server does. Nothing else may use the server during a call."""

    def __init__(self, home: Home, server: Endpoint, weights: Path) -> None:
        self._home, self._server = home, server
        self._weights = f"{weights.resolve()} {weights.stat().st_mtime_ns}"
        self._loaded: str | None = None

    def unload(self) -> None:
        """The server is about to read some other prompt."""
        self._loaded = None

    async def load(self, companion_id: str, text: str) -> None:
        """Leaves the server having read `text`. If that fails, the request that follows only takes longer."""
        if text == self._loaded:
            return
        self._loaded = None
        with suppress(ModelError, OSError):
            messages = [{"role": "system", "content": text}, {"role": "user", "content": "?"}]
            rendered = (await self._server.post("/apply-template", {"messages": messages}))["prompt"]
            before, found, _ = rendered.partition(text)
            digest = hashlib.sha256(f"{self._weights} {before}{found}".encode()).hexdigest()[:16]
            file = self._home.saved_personas / f"{companion_id}-{digest}.bin"
            if found and not await self._restore(file):
                await self._read_and_save(before + found, file, companion_id)
        self._loaded = text

    async def _restore(self, file: Path) -> bool:
        with suppress(ModelError):  # Missing, cut short, or written by another version of llama.cpp.
            await self._server.post("/slots/0?action=restore", {"filename": file.name})
            return True
        return False

    async def _read_and_save(self, prompt: str, file: Path, companion_id: str) -> None:
        await self._server.post("/completion", {"prompt": prompt, "n_predict": 0})
        for outdated in Place(self._home, companion_id).saved_personas():
            outdated.unlink()
        saving = asyncio.ensure_future(self._server.post("/slots/0?action=save", {"filename": file.name}))
        try:
            await asyncio.shield(saving)
        finally:
            # Even when cancelled: a message that overtook the order to save would be saved too.
            while not saving.done():
                with suppress(asyncio.CancelledError):
                    await asyncio.wait([saving])
