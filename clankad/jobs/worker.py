"""Runs the companions' queued jobs, one at a time, whenever chat doesn't need the model."""

import asyncio
import logging
from datetime import timedelta
from weakref import WeakKeyDictionary

from sqlalchemy import Connection

from clankad.companion.companion import Companion, SharedResources
from clankad.companion.registry import Registry
from clankad.conversation.captions import caption
from clankad.conversation.exchange import prefix_of
from clankad.errors import Frozen, ModelUnavailable, VaultError, safe_message
from clankad.memory import chats, job_queue, pending_deletions, transcript, vault_state
from clankad.memory.job_queue import Job
from clankad.mind import extractor_trial
from clankad.mind.consolidate import consolidate
from clankad.mind.learn_from_import import learn
from clankad.mind.reflect import reflect
from clankad.mind.reread import reread
from clankad.mind.scenes import write_scenes
from clankad.mind.sleep import rewrite, sleep
from clankad.mind.summarize import summarize
from clankad.mind.upgrade import upgrade
from clankad.mind.wake import wake
from clankad.proactive.reminder_requests import extract_reminders

log = logging.getLogger(__name__)
JOB_STEPS = {
    "reflect": reflect,
    "learn": learn,
    "sleep": sleep,
    "wake": wake,
    "consolidate": consolidate,
    "reread": reread,
    "reinterpret": reread,
    "rewrite": rewrite,
    "upgrade": upgrade,
    "caption": caption,
    "summarize": summarize,
    "scenes": write_scenes,
    "remind": extract_reminders,
}
# These get the persona but no transcript. In a dream, for one, the companion doesn't know that it is dreaming.
WITHOUT_TRANSCRIPT = ("wake", "rewrite", "caption", "scenes")
# The longest wait between tries, in seconds: for a server to come back, and for a model that keeps failing.
OUTAGE_WAIT, FAILURE_WAIT = 300, 6 * 3600


def _conversation_to_extend(db: Connection, job: Job) -> int | None:
    """Return the conversation whose prompt the job's question follows. That prompt must be of the turn's scope."""
    if job.kind in WITHOUT_TRANSCRIPT or job.conversation_id is None:
        return None
    turn = transcript.get(db, job.turn_id)
    is_elsewhere = turn and turn.scope != chats.conversation(db, job.conversation_id).scope
    return None if is_elsewhere else job.conversation_id


class Worker:
    def __init__(self, shared: SharedResources, registry: Registry) -> None:
        self.step_finished = asyncio.Condition()  # Notified after each step of a job.
        # Conversations whose sleep somebody is waiting for.
        self.awaited_conversations: set[tuple[str, int]] = set()
        self._shared = shared
        self._registry = registry
        self._last_model = WeakKeyDictionary[Companion, object]()

    def start_now(self) -> None:
        """Start background work without waiting for a pause in chat, because somebody has asked for it."""
        self._shared.model_queue.mark_chat_idle()
        self._shared.wake_workers()

    async def _next_job(self, companion: Companion) -> Job | None:
        model_queue = self._shared.model_queue
        frozen, archived, being_deleted = await companion.vault.read(
            lambda db: (
                vault_state.is_frozen(db),
                vault_state.is_archived(db),
                pending_deletions.list_all(db),
            )
        )
        if archived or being_deleted:  # A job might make a memory of turns that are about to go.
            return None
        # After a restart, a restore or a change of model, failed jobs are worth a new try.
        if self._last_model.get(companion) is not model_queue.model and not frozen:
            await companion.vault.write(job_queue.retry_now)
            self._last_model[companion] = model_queue.model
        for job in await companion.vault.read(job_queue.due, self._shared.clock()):
            if job.kind not in JOB_STEPS or (frozen and job.kind not in job_queue.REPAIR_KINDS):
                continue
            conversation = (companion.id, job.conversation_id)
            # Any other prompt would evict the chat's from a one-slot server.
            is_cached = conversation == model_queue.cached_conversation
            extends_chat = is_cached and self._shared.extractor is not None and job.kind != "caption"
            if extends_chat or conversation in self.awaited_conversations or model_queue.is_chat_idle:
                return job
        return None

    async def _run_step(self, companion: Companion, job: Job) -> None:
        try:
            if self._shared.extractor is None:
                await extractor_trial.run(self._shared)
            conversation_id = await companion.vault.read(_conversation_to_extend, job)
            prefix = await prefix_of(companion, conversation_id, "job")
            await JOB_STEPS[job.kind](companion, job, prefix)
        except Frozen:
            return
        except Exception as error:
            log.warning("%s job %d of %s failed", job.kind, job.id, companion.id, exc_info=True)
            outage = isinstance(error, ModelUnavailable)
            wait = self._shared.config.current.jobs.retry_seconds * 3 ** min(job.attempts, 20)
            longest = OUTAGE_WAIT if outage else FAILURE_WAIT
            retry_at = self._shared.clock() + timedelta(seconds=min(wait, longest))
            await companion.vault.write(job_queue.fail, job, safe_message(error), retry_at, all_wait=outage)

    async def _run_next_job(self, companion: Companion) -> None:
        model_queue = self._shared.model_queue
        job = await self._next_job(companion)
        if job is None or model_queue.background_task or not model_queue.is_free:
            return
        # If a message cancels the step, the job is still queued.
        await model_queue.in_background(self._run_step(companion, job))
        self._shared.wake_workers()
        async with self.step_finished:
            self.step_finished.notify_all()
        await companion.vault.read(
            companion.people.current
        )  # So that the next message need not work out who is who.

    async def run(self) -> None:
        while True:
            await self._shared.jobs_waiting.wait()
            self._shared.jobs_waiting.clear()
            await self._shared.model_queue.close_retired()
            for companion in self._registry.active():
                try:
                    await self._run_next_job(companion)
                except VaultError:
                    log.warning("the jobs of %s can't be read or written", companion.id)

    async def run_embedding(self) -> None:
        """Embed new text for ever, whenever no reply is being written."""
        while True:
            await self._shared.embedding_waiting.wait()
            self._shared.embedding_waiting.clear()
            # A reply needs the cores, or the server. This loop is woken again when the reply ends.
            if not self._shared.model_queue.is_free:
                continue
            await self._shared.embedder.retry_if_failed()
            for companion in self._registry.active():
                try:
                    writes = companion.vault.transaction_count
                    if await companion.update_search_index():
                        self._shared.embedding_waiting.set()
                    else:
                        companion.activity.indexed_at_write = writes
                except VaultError:
                    log.warning("the vectors of %s can't be read or written", companion.id)
