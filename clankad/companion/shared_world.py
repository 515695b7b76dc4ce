"""Asks the other companions of a world what they remember. Nothing of it is copied into this companion's database."""

import asyncio
import logging

from clankad.companion.companion import Companion
from clankad.errors import VaultError
from clankad.memory import roleplays, scopes
from clankad.recall.query import is_only_small_talk
from clankad.recall.search import Hit, best_first
from clankad.recall.story_recall import MOST_TOLD_BY_OTHERS, told_in_world

log = logging.getLogger(__name__)


async def _told_by(other: Companion, world: str, query: str) -> list[Hit]:
    try:
        return await other.search(lambda _, search: told_in_world(search, world, query))
    except VaultError:  # It is being restored or removed, which must not fail this companion's reply.
        log.warning("%s could not be asked about its world", other.id)
        return []


async def told_by_others(companion: Companion, scope: int, query: str) -> list[Hit]:
    """Return what matches in the role-plays of others, if this role-play is in a world that they were all granted."""
    world = companion.world
    if not (world and scopes.is_roleplay(scope)) or scope == scopes.NOWHERE:
        return []
    others = [
        each for each in companion.shared.opened.values() if each is not companion and each.world == world
    ]
    if not others or is_only_small_talk(query, companion.soul.config.name):
        return []
    if (await companion.vault.read(roleplays.require, scope)).world != world:
        return []
    found = await asyncio.gather(*(_told_by(each, world, query) for each in others))
    return best_first(hit for hits in found for hit in hits)[:MOST_TOLD_BY_OTHERS]
