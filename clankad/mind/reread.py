"""For `soul update` and `doctor reinterpret`: the companion reads memories' sources again, as who it is now."""

from dataclasses import replace
from typing import Any

from pydantic import BaseModel
from sqlalchemy import ColumnElement, Connection, func, select

from clankad.companion.companion import Companion
from clankad.memory import memories as stored
from clankad.memory import queue, state, transcript
from clankad.memory.log import Stamp
from clankad.memory.memories import LEVELS, Memory
from clankad.memory.mood import FEELINGS
from clankad.memory.queue import Job
from clankad.memory.writer import Writer
from clankad.mind import diary, feeling, reading
from clankad.mind.asking import ask_of_each, instruction, label, one_of
from clankad.mind.prefix import Prefix
from clankad.model.structured import record
from clankad.text.dates import pin
from clankad.text.tokens import clip
from clankad.text.words import one_line
from clankad.vault.schema import among, memories

PER_CALL, TOKENS_EACH = 4, 150


class Reading(BaseModel):
    note: str = ""
    level: str
    feeling: str


def _unread(db: Connection, job: Job | None) -> list[ColumnElement[bool]]:
    persona = state.persona(db)
    wanted = memories.c.persona_id != (persona.id if persona else None)
    if job and job.progress and "ids" in job.progress:
        wanted = among(memories.c.id, job.progress["ids"])
    return [wanted, stored.is_current, memories.c.level != "seared", memories.c.author == "companion"]


def left(db: Connection, job: Job | None = None) -> int:
    return db.execute(select(func.count()).where(*_unread(db, job))).scalar_one()


def _next(db: Connection, job: Job, size: int) -> list[Memory]:
    """Some facts, or one episode. After a failure another goes first, so that no one memory holds up the rest."""
    if halfway := stored.where(db, *_unread(db, job), memories.c.id == (job.progress or {}).get("episode")):
        return halfway
    found = stored.where(
        db, *_unread(db, job), limit=1 if job.attempts else 4 * size, skip=job.attempts % (left(db, job) or 1)
    )
    return (
        found[:1]
        if found and found[0].kind == "episode"
        else [each for each in found if each.kind != "episode"][:size]
    )


def _wording(memory: Memory, note: str) -> str:
    """As in a reflection, a note must restate its quote. Otherwise the memory goes back to its first wording."""
    first, quote = memory.first_text or memory.text, memory.evidence[0].quote
    stands_alone = (
        memory.subject != "companion"
        and not first.startswith(("Asked ", "Correcting "))
        and reading.in_third_person(note)
    )
    return pin(note, memory.valid_from) if stands_alone and reading.restates(note, quote) else first


async def _readings(
    companion: Companion, job: Job, prefix: Prefix, batch: list[Memory]
) -> dict[int, Reading]:
    quotes = {each.id: clip(one_line(each.evidence[0].quote), TOKENS_EACH - 30) for each in batch}
    schemas = {
        memory_id: record(
            note={"type": "string", "maxLength": 40 + len(quote)},
            level=one_of(LEVELS[:-1]),
            feeling=one_of(FEELINGS),
        )
        for memory_id, quote in quotes.items()
    }
    text = instruction(
        "reread",
        quotes="\n".join(f"{label(each)}: {quote}" for each, quote in quotes.items()),
        feelings=feeling.WORDS,
    )
    return await ask_of_each(companion, job, prefix, text, Reading, schemas)


async def reread(companion: Companion, job: Job, prefix: Prefix) -> None:
    """One step of the job. Each memory names the persona that read it last, so it resumes anywhere."""
    size = max(1, min(PER_CALL, prefix.room_alone // TOKENS_EACH - 1, prefix.answer_tokens // TOKENS_EACH))
    batch, persona = await companion.vault.read(lambda db: (_next(db, job, size), state.persona(db)))
    progress: dict[str, Any] = job.progress or {}
    page, readings = None, {}
    if batch and batch[0].kind == "episode":
        said = await companion.vault.read(
            transcript.turns_by_id, [source.turn for source in batch[0].evidence]
        )
        resumed = progress.get("page") if progress.get("episode") == batch[0].id else None
        page = await diary.next_page(
            companion, job, prefix, [said[each] for each in sorted(said)], resumed, alone=True
        )
    elif batch:
        readings = await _readings(companion, job, prefix, batch)

    def commit(db: Connection) -> None:
        writer = Writer(db, Stamp("rereading", companion.shared.clock(), repair=job.kind in queue.REPAIRS))
        if state.persona(db) != persona or not queue.is_as_it_was(db, job):
            return
        done = progress.get("done", 0)
        if page:
            page.log_refusals(writer)
            if not page.finished:
                queue.advance(db, job, progress | {"episode": batch[0].id, "page": page.progress})
                return
            writer.reread(batch[0], page.text or batch[0].text, batch[0].level, batch[0].feeling)
        for memory in batch * bool(readings):
            read = readings[memory.id]
            level = min(feeling.level_named(read.level), LEVELS[-2], key=LEVELS.index)
            writer.reread(
                memory,
                _wording(memory, companion.safe(one_line(read.note))),
                level,
                feeling.valence_of(read.feeling),
            )
        later: dict[str, Any] = {"done": done + len(batch)}
        if "ids" in progress:
            later["ids"] = sorted(set(progress["ids"]) - {memory.id for memory in batch})
        queue.advance(db, job, later if left(db, replace(job, progress=later)) else None)

    await companion.vault.write(commit)
    await companion.vectors.drop_stale([memory.id for memory in batch])
