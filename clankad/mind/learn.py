"""Going through an imported history. This job only hands each message in turn to the usual reflection."""

import math

from sqlalchemy import Connection, func, select

from clankad.companion.companion import Companion
from clankad.errors import ModelError
from clankad.memory import learning, queue, state, transcript
from clankad.memory.queue import Job
from clankad.memory.transcript import Turn
from clankad.mind.offer import MOST_PASSAGES
from clankad.mind.passages import passages
from clankad.mind.prefix import Prefix
from clankad.vault.schema import jobs, turns

AT_ONCE, MOST_FAILING, COUNTED = 50, 3, 2000


def _calls_for(db: Connection, turn: Turn) -> int:
    return math.ceil(len(passages(transcript.one(db, turn.parent_id), turn, None, [])) / MOST_PASSAGES)


def messages_left(db: Connection, batch: int) -> int:
    return db.execute(select(func.count()).where(learning.left_in(db, batch))).scalar_one()


def calls_left(db: Connection, batch: int) -> int:
    """Filler and plain questions cost none. Past `COUNTED` messages, it is worked out from an even sample."""
    ids = db.scalars(select(turns.c.id).where(learning.left_in(db, batch))).all()
    sample = transcript.turns_by_id(db, ids[:: math.ceil(len(ids) / COUNTED) or 1]).values()
    return round(sum(_calls_for(db, turn) for turn in sample) * len(ids) / (len(sample) or 1))


def _next(db: Connection, batch: int) -> tuple[list[Turn], bool]:
    """The messages to pass, and whether the last of them needs the model."""
    failing = queue.where(db, learning.reflections_on(batch), jobs.c.error.is_not(None))
    if len(failing) >= MOST_FAILING:
        raise ModelError(f"Learning waits for {len(failing)} messages that failed. {failing[-1].error}")
    found = learning.next_turns(db, batch, AT_ONCE)
    place = next((place for place, turn in enumerate(found, 1) if _calls_for(db, turn)), None)
    return found[:place], place is not None


async def learn(companion: Companion, job: Job, _: Prefix) -> None:
    progress = job.progress or {}
    passed, telling = await companion.vault.read(_next, progress["batch"])

    def commit(db: Connection) -> None:
        state.require_unfrozen(db)
        done = progress.get("done", 0) + len(passed)
        if queue.advance(db, job, progress | {"done": done} if passed else None) and passed:
            learning.move(db, progress["batch"], passed[-1])
            if telling:  # Without a conversation, so that it is asked of the persona alone.
                queue.insert_job(db, "reflect", turn_id=passed[-1].id)

    await companion.vault.write(commit)
