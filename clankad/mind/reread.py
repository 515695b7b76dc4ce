"""For `soul update` and `doctor reinterpret`: the companion reads memories' sources again, as who it is now."""

from dataclasses import replace
from itertools import takewhile
from typing import Any

from sqlalchemy import ColumnElement, Connection, func, select

from clankad.companion.companion import Companion
from clankad.memory import memories as stored
from clankad.memory import queue, state, transcript
from clankad.memory.log import Stamp
from clankad.memory.memories import LEVELS, Memory
from clankad.memory.queue import Job
from clankad.memory.writer import Draft, Writer
from clankad.mind import diary, keeping
from clankad.mind.excerpt import MOST_SENTENCES, Excerpt, of_message, sentences_of
from clankad.mind.prefix import Prefix
from clankad.mind.reading import Reader
from clankad.vault.schema import among, memories


def _unread(db: Connection, job: Job | None) -> list[ColumnElement[bool]]:
    persona = state.persona(db)
    wanted = memories.c.persona_id != (persona.id if persona else None)
    if job and job.progress and "ids" in job.progress:
        wanted = among(memories.c.id, job.progress["ids"])
    return [wanted, stored.is_current, memories.c.level != "seared", memories.c.author == "companion"]


def left(db: Connection, job: Job | None = None) -> int:
    return db.execute(select(func.count()).where(*_unread(db, job))).scalar_one()


def _next(db: Connection, job: Job) -> Memory | None:
    """After a failure another goes first, so that no one memory holds up the rest."""
    halfway = stored.where(db, *_unread(db, job), memories.c.id == (job.progress or {}).get("episode"))
    found = halfway or stored.where(db, *_unread(db, job), limit=1, skip=job.attempts % (left(db, job) or 1))
    return found[0] if found else None


def _excerpt_behind(db: Connection, memory: Memory) -> Excerpt | None:
    """The sentences that it came from, in their conversation."""
    statement = stored.quotes(memory.evidence, "statement")
    turn = transcript.one(db, statement[0].turn)
    message = transcript.one(db, turn.parent_id) if turn and turn.role == "assistant" else turn
    if not (turn and message):
        return None
    whole = of_message(db, message)
    its = [
        each
        for each in sentences_of(turn)
        if any(source.quote in each.text or each.text in source.quote for source in statement)
    ]
    if turn.role == "assistant":
        return replace(whole, said=whole.said[:MOST_SENTENCES], replied=its)
    return replace(
        whole, said=its, earlier=[*whole.earlier, *takewhile(lambda each: each not in its, whole.said)]
    )


async def _read_again(reader: Reader, memory: Memory) -> Draft | None:
    """None if the model makes nothing of its words now, or only picks quotes."""
    excerpt = await reader.companion.vault.read(_excerpt_behind, memory)
    if not (excerpt and reader.prefix.guide):
        return None
    drafts = (await reader.read(excerpt, compare=False)).drafts
    siblings = await reader.companion.vault.read(
        stored.citing, stored.quotes(memory.evidence, "statement")[0].turn
    )
    draft = next(
        (drafts[place] for place, its in keeping.paired(siblings, drafts).items() if its.id == memory.id),
        None,
    )
    return draft and replace(draft, level=min(draft.level, LEVELS[-2], key=LEVELS.index))


async def reread(companion: Companion, job: Job, prefix: Prefix) -> None:
    """One step of the job: one memory. Each names the persona that read it last, so the job resumes anywhere."""
    memory, persona = await companion.vault.read(lambda db: (_next(db, job), state.persona(db)))
    progress: dict[str, Any] = job.progress or {}
    page, draft, said = None, None, []
    if memory and memory.kind == "episode":
        found = await companion.vault.read(transcript.turns_by_id, memory.said_in)
        resumed = progress.get("page") if progress.get("episode") == memory.id else None
        said = [found[each] for each in sorted(found)]
        page = await diary.next_page(companion, job, prefix, said, resumed, alone=True)
    elif memory:
        draft = await _read_again(Reader(companion, job, prefix), memory)

    def commit(db: Connection) -> None:
        writer = Writer(db, Stamp("rereading", companion.shared.clock(), repair=job.kind in queue.REPAIRS))
        if state.persona(db) != persona or not queue.is_as_it_was(db, job):
            return
        if memory and page:
            page.log_refusals(writer)
            if not page.finished:
                queue.advance(db, job, progress | {"episode": memory.id, "page": page.progress})
                return
            rewritten = diary.draft(db, said, page.text, memory.feeling) if page.text and said else None
            writer.reread(memory, rewritten and replace(rewritten, level=memory.level))
        elif memory:
            writer.reread(memory, draft)
        later: dict[str, Any] = {"done": progress.get("done", 0) + 1}
        if "ids" in progress:
            later["ids"] = [each for each in progress["ids"] if not memory or each != memory.id]
        queue.advance(db, job, later if left(db, replace(job, progress=later)) else None)

    await companion.vault.write(commit)
    await companion.vectors.drop_stale([memory.id] if memory else [])
