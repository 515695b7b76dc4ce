"""Getting ready for a chat while the user is still finding their first words."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass

from clankad.companion.companion import Companion
from clankad.conversation.exchange import prefix_of, require_ready
from clankad.conversation.prompt import likely_start
from clankad.errors import ClankaError
from clankad.memory import chats
from clankad.model.builtin.backend import NOTICE
from clankad.model.request import Request

FIRST_READING = (
    "The model reads the persona before its first reply, and how to take notes before its first memory. "
    "That takes a small machine a minute or two, only this once."
)


@dataclass(frozen=True)
class Prepared:
    conversation: str | None
    dreaming: bool
    notices: list[str]


async def _read_ahead(companion: Companion, conversation_id: int | None) -> None:
    shared = companion.shared
    if not await shared.model_queue.model.loaded():
        return
    try:
        # The first message would meet any failure here again, and report it.
        with shared.model_queue.chatting(), suppress(ClankaError):
            prefix = await prefix_of(companion, conversation_id, "chat", cards=True)
            shared.model_queue.cached = (companion.id, conversation_id) if conversation_id else None
            await shared.model_queue.model.complete(
                Request(prefix.asking(likely_start(shared.clock())), 1, 0)
            )
    finally:
        shared.wake()


def start_reading_ahead(companion: Companion, conversation_id: int | None) -> None:
    model_queue = companion.shared.model_queue
    if model_queue.reading_ahead:
        model_queue.reading_ahead.cancel()
    model_queue.reading_ahead = asyncio.create_task(_read_ahead(companion, conversation_id))


async def prepare(companion: Companion, conversation: str | None) -> Prepared:
    """Refuses as a message would. Starts what has to load, and has the built-in model read the conversation."""
    shared, model_queue = companion.shared, companion.shared.model_queue
    await companion.vault.read(require_ready, companion)
    talk = await companion.vault.read(chats.find_open, conversation)
    notices = shared.config.problems + companion.problems
    if model_queue.model.state.builtin:
        is_reflecting_on_it = (
            model_queue.background and talk and model_queue.cached == (companion.id, talk.id)
        )
        is_replying = not model_queue.free and (
            model_queue.reading_ahead is None or model_queue.reading_ahead.done()
        )
        notices += [NOTICE] if companion.place.saved_personas() else [NOTICE, FIRST_READING]
        model_queue.model.load()
        if not (is_reflecting_on_it or is_replying):
            start_reading_ahead(companion, talk.id if talk else None)
    return Prepared(
        talk.key if talk else None, bool(talk and talk.dream), notices + await shared.embedder.fetch()
    )
