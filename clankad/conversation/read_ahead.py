"""Loads the models and fills the prompt cache for a chat, while the user is still typing."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass

from clankad.companion.companion import Companion
from clankad.conversation.exchange import prefix_of, require_ready
from clankad.conversation.prompt import likely_start
from clankad.errors import ClankaError
from clankad.memory import chats
from clankad.model.builtin.backend import BUILTIN_NOTICE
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
            request = Request(prefix.asking(likely_start(shared.clock())), 1, 0)
            await shared.model_queue.model.complete(request)
    finally:
        shared.wake()


def start_reading_ahead(companion: Companion, conversation_id: int | None) -> None:
    model_queue = companion.shared.model_queue
    if model_queue.reading_ahead:
        model_queue.reading_ahead.cancel()
    model_queue.reading_ahead = asyncio.create_task(_read_ahead(companion, conversation_id))


async def prepare(companion: Companion, chat: str | None) -> Prepared:
    """Start loading the models, and have the built-in one read the chat so far. It raises what a message would."""
    shared, model_queue = companion.shared, companion.shared.model_queue
    await companion.vault.read(require_ready, companion)
    conversation = await companion.vault.read(chats.find_open, chat)
    conversation_id = conversation.id if conversation else None
    notices = shared.config.problems + companion.problems
    if model_queue.model.state.builtin:
        is_cached = conversation and model_queue.cached == (companion.id, conversation_id)
        is_reflecting_on_it = model_queue.background and is_cached
        is_reading_ahead = model_queue.reading_ahead and not model_queue.reading_ahead.done()
        is_replying = not (model_queue.free or is_reading_ahead)
        notices += [BUILTIN_NOTICE] if companion.place.saved_personas() else [BUILTIN_NOTICE, FIRST_READING]
        model_queue.model.load()
        if not (is_reflecting_on_it or is_replying):
            start_reading_ahead(companion, conversation_id)
    notices += await shared.embedder.fetch()
    if conversation is None:
        return Prepared(None, False, notices)
    return Prepared(conversation.key, bool(conversation.dream), notices)
