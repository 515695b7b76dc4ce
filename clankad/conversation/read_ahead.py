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
from clankad.text.periods import find_period

FIRST_READING = (
    "The model reads the persona before its first reply, and how to take notes before its first memory. "
    "That takes a small machine a minute or two, only this once."
)


@dataclass(frozen=True)
class Prepared:
    conversation: str | None
    dreaming: bool
    notices: list[str]
    roleplay: str | None  # The role-play that the chat was last in, if any.


async def _read_ahead(companion: Companion, conversation_id: int | None) -> None:
    shared, model_queue = companion.shared, companion.shared.model_queue
    if not await model_queue.model.wait_until_loaded():
        return
    try:
        # The first message would meet any failure here again, and report it.
        with model_queue.chatting(), suppress(ClankaError):
            prefix = await prefix_of(companion, conversation_id, "chat", cards=True)
            model_queue.cached_conversation = (companion.id, conversation_id) if conversation_id else None
            request = Request(prefix.with_question(likely_start(shared.clock())), 1, 0)
            await model_queue.model.complete(request)
    finally:
        shared.wake_workers()


def start_reading_ahead(companion: Companion, conversation_id: int | None) -> None:
    model_queue = companion.shared.model_queue
    if model_queue.read_ahead_task:
        model_queue.read_ahead_task.cancel()
    model_queue.read_ahead_task = asyncio.create_task(_read_ahead(companion, conversation_id))


async def prepare(companion: Companion, chat: str | None) -> Prepared:
    """Start loading the models, and have the built-in one read the chat so far. It raises what a message would."""
    shared, model_queue = companion.shared, companion.shared.model_queue
    await companion.vault.read(require_ready, companion)
    conversation = await companion.vault.read(chats.find_open, chat)
    conversation_id = conversation.id if conversation else None
    notices = shared.config.problems + companion.problems
    if model_queue.model.state.builtin:
        is_cached = conversation and model_queue.cached_conversation == (companion.id, conversation_id)
        is_reflecting_on_it = model_queue.background_task and is_cached
        is_reading_ahead = model_queue.read_ahead_task and not model_queue.read_ahead_task.done()
        is_replying = not (model_queue.is_free or is_reading_ahead)
        notices += [BUILTIN_NOTICE] if companion.paths.saved_personas() else [BUILTIN_NOTICE, FIRST_READING]
        model_queue.model.start_loading()
        if not (is_reflecting_on_it or is_replying):
            start_reading_ahead(companion, conversation_id)
    notices += await shared.embedder.start_download()
    # This loads dateparser.
    asyncio.get_running_loop().run_in_executor(None, find_period, "today", shared.clock())
    if conversation is None:
        last = await companion.vault.read(chats.last_conversation, chat)
        return Prepared(None, False, notices, last.roleplay if last else None)
    return Prepared(conversation.key, conversation.dream, notices, conversation.roleplay)
