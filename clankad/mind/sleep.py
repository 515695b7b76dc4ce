"""Sleeps on a conversation that has ended: settles the mood, raises stale threads, writes the episode, and drifts."""

from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import Connection

from clankad.companion.companion import Companion
from clankad.memory import chats, job_queue, memories, memory_queries, mood, scopes, transcript
from clankad.memory.job_queue import Job
from clankad.memory.memories import LEVELS
from clankad.memory.transcript import Turn
from clankad.memory.write_log import Stamp
from clankad.memory.writer import Writer
from clankad.mind import diary, drift, levels_and_moods
from clankad.mind.prompt_prefix import Prefix
from clankad.text.words import counted


def _for_the_diary(turns: list[Turn]) -> list[Turn]:
    return [each for each in turns if not (each.roleplay or each.retells_a_story)]


def _advance(db: Connection, job: Job, progress: dict[str, Any]) -> None:
    """Save the job's progress. When nothing is left to drift, end the job and write the night's summary."""
    assert job.conversation_id
    job_queue.advance(db, job, progress if progress["to_drift"] else None)
    if not progress["to_drift"]:
        kept = memory_queries.from_conversation(db, job.conversation_id, scopes.REAL)
        parts = [f"kept {counted(len(kept), 'memory', 'memories')}"]
        if progress["rose"]:
            parts.append(f"{counted(progress['rose'], 'open thread')} grew more pressing")
        if progress["drifted"]:
            parts.append(f"{counted(progress['drifted'], 'memory', 'memories')} drifted")
        parts.append(f"feels {progress['mood'] or 'even'}")
        summary = f"Slept on {counted(progress['messages'], 'message')}: {'; '.join(parts)}."
        chats.update_conversation(db, job.conversation_id, summary=summary)


def _raise_stale(writer: Writer, now: datetime, days: float) -> int:
    """Raise each open thread a level for every `days` since it was opened or came due, but never to seared."""
    stale = memory_queries.stale_threads(writer.db, now - timedelta(days=days))
    return sum(writer.raise_level(thread, LEVELS[LEVELS.index(thread.level) + 1]) for thread in stale)


def _settle(db: Connection, companion: Companion, job: Job) -> None:
    """Settle the mood and the threads. This needs no model, so it comes first, in case the model is down."""
    shared = companion.shared
    writer = Writer(db, Stamp("sleep", shared.clock()))
    if job_queue.is_unchanged(db, job):
        felt, settled = mood.current(db).valence or None, levels_and_moods.settle_mood(writer)
        rose = _raise_stale(writer, shared.clock(), shared.config.current.sleep.stale_days)
        job_queue.advance(db, job, {"felt": felt, "mood": settled.in_words, "rose": rose, "page": None})


async def _write_episode(
    companion: Companion, job: Job, prefix: Prefix, conversation_id: int, progress: dict[str, Any]
) -> None:
    every_turn = await companion.vault.read(transcript.turns_of, conversation_id)
    turns = _for_the_diary(every_turn)
    messages = sum(turn.role == "user" and bool(turn.text) for turn in turns)
    page = None
    if messages:
        page = await diary.next_page(
            companion, job, prefix, turns, progress["page"], alone=turns != every_turn
        )

    def commit(db: Connection) -> None:
        writer = Writer(db, Stamp("sleep", companion.shared.clock(), turns[-1].id if turns else None))
        if not job_queue.is_unchanged(db, job):
            return
        if page:
            page.log_refusals(writer)
            if not page.finished:
                job_queue.advance(db, job, progress | {"page": page.progress})
                return
            # An undo may have brought the episode back.
            if page.text and not memories.episode_of(db, conversation_id):
                writer.add(diary.draft(db, turns, page.text, progress["felt"]))
        to_drift = drift.plan(db, conversation_id, companion.soul.config.drift)
        _advance(db, job, progress | {"page": None, "messages": messages, "to_drift": to_drift, "drifted": 0})

    await companion.vault.write(commit)


async def _drift(companion: Companion, job: Job, prefix: Prefix, progress: dict[str, Any]) -> None:
    now_drifting, later = dict(progress["to_drift"][: drift.PER_CALL]), progress["to_drift"][drift.PER_CALL :]
    retellings = await drift.propose(companion, job, prefix, now_drifting)

    def commit(db: Connection) -> None:
        writer = Writer(db, Stamp("sleep", companion.shared.clock()))
        if job_queue.is_unchanged(db, job):
            drifted = progress["drifted"] + drift.apply(writer, retellings, now_drifting)
            _advance(db, job, progress | {"to_drift": later, "drifted": drifted})

    await companion.vault.write(commit)


async def sleep(companion: Companion, job: Job, prefix: Prefix) -> None:
    """Run one step of the job, with at most one call to the model."""
    assert job.conversation_id
    if job.progress is None:
        await companion.vault.write(_settle, companion, job)
    elif "to_drift" in job.progress:
        await _drift(companion, job, prefix, job.progress)
    else:
        await _write_episode(companion, job, prefix, job.conversation_id, job.progress)


async def rewrite(companion: Companion, job: Job, prefix: Prefix) -> None:
    """Run one step of writing a conversation's episode anew, from the turns that an erasure has left of it."""
    assert job.conversation_id
    turns = _for_the_diary(await companion.vault.read(transcript.turns_of, job.conversation_id))
    progress, page = job.progress or {}, None
    if any(turn.role == "user" and turn.text for turn in turns):
        page = await diary.next_page(companion, job, prefix, turns, progress.get("page"), alone=True)

    def commit(db: Connection) -> None:
        writer = Writer(db, Stamp("doctor", companion.shared.clock(), repair=True))
        unfinished = progress | {"page": page.progress} if page and not page.finished else None
        if job_queue.advance(db, job, unfinished) and page:
            page.log_refusals(writer)
            if page.finished and page.text and not memories.episode_of(db, turns[0].conversation_id):
                draft = diary.draft(db, turns, page.text, progress["felt"])
                writer.add(replace(draft, level=progress["level"]))

    await companion.vault.write(commit)
