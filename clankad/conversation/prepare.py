"""Getting ready for a chat while the user is still finding their first words."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass

from clankad.companion.companion import Companion
from clankad.conversation.exchange import prefix_of, require_ready
from clankad.errors import ClankaError
from clankad.memory import chats
from clankad.model.builtin import NOTICE
from clankad.model.request import Request

_warming: set[asyncio.Task[None]] = set()


@dataclass(frozen=True)
class Prepared:
    conversation: str | None
    dreaming: bool
    notices: list[str]


async def _warm(companion: Companion, conversation_id: int | None) -> None:
    # The first message would meet any failure here again, and report it.
    with suppress(ClankaError):
        prefix = await prefix_of(companion, conversation_id, cards=True)
        await companion.shared.slot.model.complete(Request(prefix.asking("It is"), 1, 0))


async def prepare(companion: Companion, conversation: str | None) -> Prepared:
    """Refuses as a message would. Starts what has to load, and has the built-in model read the persona."""
    shared = companion.shared
    await companion.vault.read(require_ready, companion)
    talk = await companion.vault.read(chats.find_open, conversation)
    model = shared.slot.model
    notices = shared.config.problems + companion.problems + [NOTICE] * bool(model.state.builtin)
    if model.load():
        _warming.add(task := asyncio.create_task(_warm(companion, talk.id if talk else None)))
        task.add_done_callback(_warming.discard)
    return Prepared(
        talk.key if talk else None, bool(talk and talk.dream), notices + await shared.embedder.fetch()
    )
