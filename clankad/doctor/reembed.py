"""Computes a companion's vectors again with the embedding model that is configured now."""

from dataclasses import dataclass

from clankad.companion.companion import Companion
from clankad.errors import Conflict
from clankad.memory.stored_vectors import count_unembedded


@dataclass(frozen=True)
class Reembedding:
    model: str
    unembedded: int
    notices: list[str]


async def reembed(companion: Companion) -> Reembedding:
    """Start embedding everything again. The old vectors are deleted only once the model is known to work."""
    shared = companion.shared
    shared.renew_embedder()
    embedder = shared.embedder
    notices = await embedder.wait()
    if not embedder.encoder:
        raise Conflict(f"Nothing was changed. {embedder.state.detail}")
    await companion.search_index.reset(embedder.encoder)
    left = await companion.vault.read(count_unembedded, embedder.name)
    shared.wake_workers()
    return Reembedding(embedder.settings.model, left, notices)
