"""Reads the sources of memories again with the present persona, for `soul update` and `doctor reinterpret`."""

from dataclasses import replace
from itertools import takewhile
from typing import Any

from sqlalchemy import Connection

from clankad.companion.companion import Companion
from clankad.memory import job_queue, memories, memory_queries, transcript, vault_state
from clankad.memory.job_queue import Job
from clankad.memory.memories import LEVELS, Memory
from clankad.memory.write_log import Stamp
from clankad.memory.writer import Draft, Writer
from clankad.mind import diary, store_claims
from clankad.mind.excerpt import MOST_SENTENCES, Excerpt, of_message, sentences_of
from clankad.mind.exchange_reader import Reader
from clankad.mind.prompt_prefix import Prefix


def count_left(db: Connection, job: Job | None = None) -> int:
    return memory_queries.count_to_reread(db, (job.progress or {}).get("ids") if job else None)


def _next(db: Connection, job: Job) -> Memory | None:
    """Pick the next memory. After a failure another goes first, so that no one memory holds up the rest."""
    progress, skip = job.progress or {}, job.attempts % (count_left(db, job) or 1)
    return memory_queries.next_to_reread(db, progress.get("ids"), progress.get("episode"), skip)


def _excerpt_behind(db: Connection, memory: Memory) -> Excerpt | None:
    """Make an excerpt of the sentences that the memory came from, in their conversation."""
    statement = memories.quotes_with_role(memory.evidence, "statement")
    turn = transcript.get(db, statement[0].turn)
    message = transcript.get(db, turn.parent_id) if turn and turn.role == "assistant" else turn
    if not (turn and message):
        return None
    whole = of_message(db, message)
    cited = [
        each
        for each in (sentences_of(turn) if turn.role == "assistant" else whole.sentences)
        if any(source.quote in each.text or each.text in source.quote for source in statement)
    ]
    if turn.role == "assistant":
        return replace(whole, sentences=whole.sentences[:MOST_SENTENCES], reply_sentences=cited)
    earlier = [*whole.earlier, *takewhile(lambda each: each not in cited, whole.sentences)]
    return replace(whole, sentences=cited, earlier=earlier)


async def _read_again(reader: Reader, memory: Memory) -> Draft | None:
    """Return a new draft of the memory, or None if the model makes nothing of its words or only picks quotes."""
    excerpt = await reader.companion.vault.read(_excerpt_behind, memory)
    if not (excerpt and reader.prefix.guide):
        return None
    drafts = (await reader.read(excerpt, compare=False)).drafts
    turn_id = memories.quotes_with_role(memory.evidence, "statement")[0].turn
    siblings = await reader.companion.vault.read(memories.citing, turn_id)
    for index, sibling in store_claims.pair_with_existing(siblings, drafts).items():
        if sibling.id == memory.id:
            return replace(drafts[index], level=min(drafts[index].level, LEVELS[-2], key=LEVELS.index))
    return None


async def reread(companion: Companion, job: Job, prefix: Prefix) -> None:
    """Run one step of the job, on one memory. Each records which persona read it, so the job resumes anywhere."""
    memory, persona = await companion.vault.read(lambda db: (_next(db, job), vault_state.persona(db)))
    progress: dict[str, Any] = job.progress or {}
    page, draft, turns = None, None, []
    if memory and memory.kind == "episode":
        found = await companion.vault.read(transcript.turns_by_id, memory.stating_turn_ids)
        resumed = progress.get("page") if progress.get("episode") == memory.id else None
        turns = [found[each] for each in sorted(found)]
        page = await diary.next_page(companion, job, prefix, turns, resumed, alone=True)
    elif memory:
        draft = await _read_again(Reader(companion, job, prefix), memory)

    def commit(db: Connection) -> None:
        is_repair = job.kind in job_queue.REPAIR_KINDS
        writer = Writer(db, Stamp("rereading", companion.shared.clock(), repair=is_repair))
        if vault_state.persona(db) != persona or not job_queue.is_unchanged(db, job):
            return
        if memory and page:
            page.log_refusals(writer)
            if not page.finished:
                job_queue.advance(db, job, progress | {"episode": memory.id, "page": page.progress})
                return
            rewritten = diary.draft(db, turns, page.text, memory.feeling) if page.text and turns else None
            writer.reread(memory, replace(rewritten, level=memory.level) if rewritten else None)
        elif memory:
            writer.reread(memory, draft)
        later: dict[str, Any] = {"done": progress.get("done", 0) + 1}
        if "ids" in progress:
            later["ids"] = [each for each in progress["ids"] if not memory or each != memory.id]
        job_queue.advance(db, job, later if count_left(db, replace(job, progress=later)) else None)

    await companion.vault.write(commit)
