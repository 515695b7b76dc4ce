"""Reads a companion's past again with today's extractor: the job behind `clanka memories upgrade`."""

from dataclasses import replace
from typing import Any

from sqlalchemy import ColumnElement, Connection

from clankad.companion.companion import Companion
from clankad.errors import ModelError, ModelUnavailable
from clankad.memory import job_queue, memories, turn_queries
from clankad.memory.job_queue import Job
from clankad.memory.write_log import Stamp
from clankad.memory.writer import Writer
from clankad.mind import store_claims
from clankad.mind.excerpt import Excerpt
from clankad.mind.exchange_reader import Reader
from clankad.mind.extractor import Extracted
from clankad.mind.prompt_prefix import Prefix

TRIES = 3  # Then a message that the model chokes on is passed over, and the log says so.
TOO_WEAK = "This model only picks quotes, so reading again would gain nothing. See `clanka model check`."


def to_read(db: Connection, progress: dict[str, Any]) -> ColumnElement[bool]:
    """Select the user's messages that are left, from its own chats and from imports that it has learnt from."""
    return turn_queries.learnt_from(db, progress.get("after", 0), progress["until"]) & turn_queries.is_real


def messages_left(db: Connection, progress: dict[str, Any]) -> int:
    return turn_queries.count_where(db, to_read(db, progress))


def _mark_fiction(writer: Writer, excerpt: Excerpt, extracted: Extracted) -> None:
    """Mark a message that is all role-play, so that recall says so, and unmark one that is not.

    It is not moved to a role-play, since an upgrade must be undone without asking a model.
    """
    whole = excerpt.resume_at is None and all(each.turn != excerpt.message for each in excerpt.earlier)
    if whole and extracted.is_all_roleplay:
        writer.mark_unmeant(excerpt.message.id, "game")
    elif extracted.user_drafts and excerpt.message.unmeant == "game":
        writer.mark_unmeant(excerpt.message.id, None)


def _write(writer: Writer, excerpt: Excerpt, extracted: Extracted) -> None:
    """Store the new reading. A memory that it misses stays, unless it was fiction."""
    for memory_id, draft in store_claims.keep_all(writer, excerpt, extracted).items():
        memory = memories.require(writer.db, memory_id)
        statement_turns = {each.turn for each in memories.quotes_with_role(memory.evidence, "statement")}
        first_said = draft.evidence[0].turn in statement_turns
        if first_said and memory.text != draft.text and not writer.refusal_reason(memory, "reread"):
            writer.reread(memory, replace(draft, level=memory.level, feeling=memory.feeling))
    if extracted.is_all_fiction:
        for memory in memories.citing(writer.db, excerpt.message.id):
            if memory.stating_turn_ids != {excerpt.message.id}:
                continue
            in_excerpt = any(memory.statement in each.text for each in excerpt.sentences)
            is_current_quote = memory.status == "current" and memory.form != "note"
            if in_excerpt and is_current_quote and not writer.refusal_reason(memory, "withdraw"):
                writer.end(memory, "withdrawn", None)
    _mark_fiction(writer, excerpt, extracted)


async def upgrade(companion: Companion, job: Job, prefix: Prefix) -> None:
    """Run one step of the job, on one message or as much of it as fits one call."""
    progress, reader = job.progress or {}, Reader(companion, job, prefix)
    if not prefix.guide:
        stop = f"clanka doctor undo {companion.id} {progress['entry']}"
        raise ModelError(f"{TOO_WEAK} It goes on with a better model, or `{stop}` stops it.")
    message = await companion.vault.read(lambda db: turn_queries.first_where(db, to_read(db, progress)))
    if not message:
        await companion.vault.write(job_queue.advance, job, None)
        return
    excerpt = await reader.excerpt(message, progress.get("sentences", 0))
    try:
        extracted = await reader.read(excerpt)
    except ModelError as error:
        if isinstance(error, ModelUnavailable) or job.attempts + 1 < TRIES:
            raise
        extracted = Extracted(refused=[({"kind": "message"}, "The model could not read this message again.")])
    if extracted.request == "forget":  # That was done at the time, and a note on it would name the thing.
        extracted = Extracted()
    later = {"sentences": excerpt.resume_at}
    if excerpt.resume_at is None:
        later = {"sentences": 0, "after": message.id, "done": progress.get("done", 0) + 1}

    def write(db: Connection) -> None:
        writer = Writer(db, Stamp("upgrade", companion.shared.clock(), message.id, part_of=progress["entry"]))
        if job_queue.advance(db, job, progress | later):
            _write(writer, excerpt, extracted)

    await companion.vault.write(write)
