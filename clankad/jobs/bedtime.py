"""Sleep on request: end the conversation, then wait a while for its episode."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass

from sqlalchemy import Connection

from clankad.companion.companion import Companion
from clankad.conversation import ending
from clankad.conversation.exchange import floor
from clankad.jobs.worker import Worker
from clankad.memory import memories, queue, state, transcript
from clankad.memory.memories import Memory
from clankad.memory.transcript import Conversation

LONGEST_WAIT = 300


@dataclass(frozen=True)
class Slept:
    conversation: str | None
    episode: Memory | None
    pending: bool
    detail: str


async def put_to_sleep(worker: Worker, companion: Companion, conversation: str | None, wait: bool) -> Slept:
    def end(db: Connection) -> tuple[Conversation, int] | None:
        state.require_unfrozen(db)
        talk = transcript.find_open(db, conversation)
        return (talk, ending.end(db, talk, companion.shared.clock())) if talk else None

    async with floor(companion, conversation):
        ended = await companion.vault.write(end)
    if ended is None:
        return Slept(None, None, False, "There is no open conversation to sleep on.")
    talk, job_id = ended
    worker.awaited.add((companion.id, talk.id))
    companion.shared.wake()
    try:
        with suppress(TimeoutError):
            async with asyncio.timeout(LONGEST_WAIT if wait else 0), worker.stepped:
                while (job := await companion.vault.read(queue.get, job_id)) and not job.error:
                    await worker.stepped.wait()
                    await companion.vault.read(state.require_unfrozen)
    finally:
        worker.awaited.discard((companion.id, talk.id))
    if job := await companion.vault.read(queue.get, job_id):
        why = f"will be tried again. {job.error}" if job.error else "is being written in the background."
        return Slept(talk.key, None, True, f"The conversation has ended and is safe. Its episode {why}")
    episode = await companion.vault.read(memories.episode_of, talk.id)
    return Slept(talk.key, episode, False, "The conversation has ended.")
