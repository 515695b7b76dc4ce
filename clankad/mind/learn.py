"""Going through an imported history. This job only hands each message in turn to the usual reflection."""

import math
from dataclasses import replace
from datetime import datetime, timedelta

from sqlalchemy import Connection, func, select

from clankad.companion.companion import Companion
from clankad.errors import ModelError
from clankad.memory import cards, keywords, learning, memories, queue, state, transcript
from clankad.memory.memories import OPEN_KINDS, Memory
from clankad.memory.queue import Job
from clankad.memory.transcript import Turn
from clankad.memory.writer import Draft, Writer
from clankad.mind import reading, reconcile
from clankad.mind.offer import MOST_PASSAGES
from clankad.mind.passages import passages
from clankad.mind.prefix import Prefix
from clankad.vault.schema import jobs, turns

AT_ONCE, MOST_FAILING, COUNTED = 50, 3, 2000
LONG_OVER = timedelta(days=30)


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


def _in_hindsight(draft: Draft, now: datetime) -> Draft:
    """Nobody wants to be asked how an exam of two years ago went. Nor may a later word be unable to change it."""
    when = draft.due_at or draft.said
    if draft.kind in OPEN_KINDS and (when is None or now - when > LONG_OVER):
        draft = replace(draft, kind="fact", due_at=None)
    return replace(draft, level="vivid") if draft.level == "seared" else draft


def keep(writer: Writer, draft: Draft, twin: int | None, replaces: int | None, known: list[Memory]) -> None:
    """As `reconcile.keep`. But the model is not asked what has ended the new memory, so code looks for that."""
    kept = reconcile.keep(writer, _in_hindsight(draft, writer.by.at), twin, replaces)
    if kept.status != "current" or kept.evidence != draft.evidence:
        return
    near = keywords.MEMORIES.best(writer.db, reading.topic(reading.unframed(kept.text)), reconcile.NEIGHBOURS)
    others = memories.by_id(writer.db, {*near, *(each.id for each in (*known, *cards.standing(writer.db)))})
    for other in sorted(
        others.values(), key=lambda each: each.valid_from.timestamp() if each.valid_from else 0
    ):
        holds = other.kind != "episode" and other.status in ("current", "superseded")
        if (
            holds
            and other.evidence[0].turn != kept.evidence[0].turn
            and reconcile.yields_to(writer, kept, other)
        ):
            return
