"""Learns from an imported history, by queueing the usual reflection for each of its messages in turn."""

import math

from sqlalchemy import ColumnElement, Connection

from clankad.companion.companion import Companion
from clankad.errors import ModelError
from clankad.memory import job_queue, learning_progress, transcript, turn_queries, vault_state
from clankad.memory.job_queue import Job
from clankad.memory.transcript import Turn
from clankad.mind.excerpt import MOST_SENTENCES, of_message
from clankad.mind.prompt_prefix import Prefix

AT_ONCE, MOST_FAILING, COUNTED = 50, 3, 500


def _calls_on(db: Connection, turn: Turn) -> int:
    if turn.roleplay:
        return 1
    excerpt = of_message(db, turn)
    needs_model = excerpt.is_worth_a_call or not turn.batch
    return math.ceil(len(excerpt.sentences) / MOST_SENTENCES) if needs_model else 0


def messages_left(db: Connection, batch: int) -> int:
    return turn_queries.count_where(db, learning_progress.unlearnt_in(db, batch))


def calls_for(db: Connection, messages: ColumnElement[bool]) -> int:
    """Estimate the model calls that the messages need. Filler needs none. Past `COUNTED`, an even sample is used."""
    ids = turn_queries.ids_where(db, messages)
    sample = transcript.turns_by_id(db, ids[:: math.ceil(len(ids) / COUNTED) or 1]).values()
    return round(sum(_calls_on(db, turn) for turn in sample) * len(ids) / (len(sample) or 1))


def calls_left(db: Connection, batch: int) -> int:
    return calls_for(db, learning_progress.unlearnt_in(db, batch))


def _next(db: Connection, batch: int) -> tuple[list[Turn], bool]:
    """Return the messages to move past, and whether the last of them needs the model."""
    reflections = job_queue.where(db, learning_progress.is_reflection_job(batch))
    failing = [job for job in reflections if job.error is not None]
    if len(failing) >= MOST_FAILING:
        raise ModelError(f"Learning waits for {len(failing)} messages that failed. {failing[-1].error}")
    turns = learning_progress.next_turns(db, batch, AT_ONCE)
    count = next((count for count, turn in enumerate(turns, 1) if _calls_on(db, turn)), None)
    return turns[:count], count is not None


async def learn(companion: Companion, job: Job, _: Prefix) -> None:
    progress = job.progress or {}
    passed, needs_model = await companion.vault.read(_next, progress["batch"])

    def commit(db: Connection) -> None:
        vault_state.require_unfrozen(db)
        done = progress.get("done", 0) + len(passed)
        if job_queue.advance(db, job, progress | {"done": done} if passed else None) and passed:
            learning_progress.move_past(db, progress["batch"], passed[-1])
            if needs_model:  # Without a conversation, so that it is asked of the persona alone.
                job_queue.insert_job(db, "reflect", turn_id=passed[-1].id)

    await companion.vault.write(commit)
