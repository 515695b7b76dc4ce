"""Ends a conversation or a dream on request, and waits a while for the result."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass

from sqlalchemy import Connection

from clankad.companion.companion import Companion
from clankad.conversation import ending
from clankad.conversation.pipeline import chat_lock
from clankad.errors import NotFound
from clankad.jobs.worker import Worker
from clankad.memory import chats, job_queue, memories, vault_state, write_log
from clankad.memory.memories import Memory
from clankad.memory.write_log import Stamp

MAX_WAIT_SECONDS = 300


@dataclass(frozen=True)
class Slept:
    conversation: str | None
    episode: Memory | None
    pending: bool
    woke: bool  # It was a dream that ended.
    summary: str | None  # One line on what the sleep did, once it is done.
    detail: str


async def _wait_for_step(worker: Worker) -> None:
    with suppress(TimeoutError):  # A repair may drop the job, and then no step comes.
        async with asyncio.timeout(1):
            await worker.step_finished.wait()


async def put_to_sleep(worker: Worker, companion: Companion, chat: str | None, wait: bool) -> Slept:
    async with chat_lock(companion, chat):
        ended = await companion.vault.write(ending.end_chat, chat, companion.shared.clock())
    if ended is None:
        return Slept(None, None, False, False, None, ending.NONE_OPEN)
    conversation, job_id = ended
    worker.awaited_conversations.add((companion.id, conversation.id))
    companion.shared.wake_workers()
    try:
        with suppress(TimeoutError):
            async with asyncio.timeout(MAX_WAIT_SECONDS if wait else 0), worker.step_finished:
                while (job := await companion.vault.read(job_queue.get, job_id)) and not job.error:
                    await _wait_for_step(worker)
                    await companion.vault.read(vault_state.require_unfrozen)
    finally:
        worker.awaited_conversations.discard((companion.id, conversation.id))
    return await companion.vault.read(_outcome, conversation.id, job_id)


def _outcome(db: Connection, conversation_id: int, job_id: int) -> Slept:
    conversation, job = chats.conversation(db, conversation_id), job_queue.get(db, job_id)
    episode = memories.episode_of(db, conversation.id, conversation.scope)
    detail = "The dream is over." if conversation.dream else "The conversation has ended."
    if job:
        what = "The rest of its sleep" if episode else "Its episode"
        if conversation.dream:
            what = "Its waking"
        how = f"will be tried again. {job.error}" if job.error else "goes on in the background."
        detail = f"{detail[:-1]} and is safe. {what} {how}"
    return Slept(conversation.key, episode, job is not None, conversation.dream, conversation.summary, detail)


@dataclass(frozen=True)
class DreamLeft:
    dream: str | None  # The conversation that was a dream, if there was one.


async def quit_dream(companion: Companion, chat: str | None) -> DreamLeft:
    async with chat_lock(companion, chat):
        left = await companion.vault.write(ending.quit_dream, chat, companion.shared.clock())
    return DreamLeft(left.key if left else None)


@dataclass(frozen=True)
class Ended:
    conversation: str


async def end_without_sleep(companion: Companion, chat: str | None) -> Ended:
    def end(db: Connection) -> Ended:
        vault_state.require_unfrozen(db, repair=True)
        if not (conversation := chats.find_open(db, chat)):
            others = ", ".join(each.key for each in chats.open_conversations(db))
            if others:
                raise NotFound(f"That chat has no open conversation. Open are: {others}.")
            raise NotFound("No conversation is open.")
        now = companion.shared.clock()
        chats.update_conversation(db, conversation.id, ended_at=now)
        write_log.record(db, Stamp("owner", now), "end", after={"conversation": conversation.id})
        return Ended(conversation.key)

    async with chat_lock(companion, chat):
        return await companion.vault.write(end)
