"""Saves llama.cpp's prompt cache for each persona on disk, so that a later start needn't compute it again.

Only the start of the system message is ever saved. It has the persona and Clanka's instructions, and nothing said.
"""

import asyncio
import hashlib
from contextlib import suppress
from pathlib import Path

from clanka_common.home import Home
from clankad.errors import ModelError
from clankad.model.endpoint import Endpoint
from clankad.vault.paths import VaultPaths


class SavedPersonas:
    """Tracks which persona each slot of one server holds. Nothing else may use the server during a call."""

    def __init__(self, home: Home, server: Endpoint, weights: Path) -> None:
        self._home, self._server = home, server
        self._weights = f"{weights.resolve()} {weights.stat().st_mtime_ns}"
        self._loaded: dict[int, str] = {}  # By slot.

    def unload(self, slot: int) -> None:
        """Notes that the slot is about to hold some other prompt."""
        self._loaded.pop(slot, None)

    async def load(self, companion_id: str, slot: int, text: str) -> None:
        """Puts `text` in the slot's cache, from disk if possible. On failure the next request only takes longer."""
        if text == self._loaded.get(slot):
            return
        self.unload(slot)
        with suppress(ModelError, OSError):
            messages = [{"role": "system", "content": text}, {"role": "user", "content": "?"}]
            rendered = (await self._server.post("/apply-template", {"messages": messages}))["prompt"]
            before, found, _ = rendered.partition(text)
            digest = hashlib.sha256(f"{self._weights} {before}{found}".encode()).hexdigest()[:16]
            file = self._home.saved_personas / f"{companion_id}-{digest}.{slot}.bin"
            if found and not await self._restore(slot, file):
                prefill = {"prompt": before + found, "n_predict": 0, "id_slot": slot}
                await self._server.post("/completion", prefill)
                await self._save(slot, file, companion_id)
        self._loaded[slot] = text

    async def _restore(self, slot: int, file: Path) -> bool:
        # A restore that fails empties the slot, which would lose the work of a load that a message interrupted.
        if await asyncio.to_thread(file.exists):
            with suppress(ModelError):  # Cut short, or written by another version of llama.cpp.
                await self._server.post(f"/slots/{slot}?action=restore", {"filename": file.name})
                return True
        return False

    async def _save(self, slot: int, file: Path, companion_id: str) -> None:
        for outdated in VaultPaths(self._home, companion_id).saved_personas():
            if outdated.name.endswith(f".{slot}.bin"):
                outdated.unlink()
        saving = asyncio.create_task(self._server.post(f"/slots/{slot}?action=save", {"filename": file.name}))
        try:
            await asyncio.shield(saving)
        finally:
            # Wait even when cancelled: a message that reached the server before the save would be saved too.
            while not saving.done():
                with suppress(asyncio.CancelledError):
                    await asyncio.wait([saving])
