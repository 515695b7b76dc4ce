"""Reflects on an exchange after the reply: decides what to keep, what has changed, and how the companion feels."""

from dataclasses import replace

from sqlalchemy import Connection

from clankad.companion.companion import Companion
from clankad.memory import job_queue, memories, prompt_cues, transcript
from clankad.memory.job_queue import Job
from clankad.memory.memories import quotes_with_role
from clankad.memory.prompt_cues import Cue
from clankad.memory.write_log import Actor, Stamp
from clankad.memory.writer import Writer
from clankad.mind import levels_and_moods, store_claims
from clankad.mind.checks import most_similar
from clankad.mind.excerpt import Excerpt
from clankad.mind.exchange_reader import ForgetRequest, Reader
from clankad.mind.extractor import Extracted
from clankad.mind.prompt_prefix import Prefix
from clankad.text.due_dates import is_reminder

FORGET_UNCLEAR = (
    "It is not clear which memory you mean, so none is retired. `clanka memories retire` names one."
)


def _forget(writer: Writer, excerpt: Excerpt, extracted: Extracted, request: ForgetRequest) -> Extracted:
    """Retire what is to be forgotten, so it isn't kept as history. Return the rest, less notes on the request."""
    asking = most_similar(" ".join(each.text for each in request.memories), excerpt.sentences)
    assert asking
    for memory in memories.by_id(writer.db, (each.id for each in request.memories)).values():
        if memory.status == "current":
            writer.retire(memory, [asking.as_evidence("ending")])
    if request.last_exchange:
        writer.mute({each.turn.id for each in excerpt.before})
    elif not request.memories:
        writer.log_refusal({"kind": "forget"}, FORGET_UNCLEAR)
    drafts = [each for each in extracted.drafts if asking.as_evidence("statement") not in each.evidence]
    return replace(extracted, drafts=drafts, mood="neutral")


def mark_fiction(writer: Writer, excerpt: Excerpt, extracted: Extracted) -> None:
    """Mark a message that is all role-play, so that recall says so, and unmark one that is not."""
    whole = excerpt.resume_at is None and all(each.turn != excerpt.message for each in excerpt.earlier)
    if whole and extracted.tone == "role-play" and extracted.is_all_fiction:
        writer.mark_unmeant(excerpt.message.id, "game")
    elif extracted.user_drafts and excerpt.message.unmeant == "game":
        writer.mark_unmeant(excerpt.message.id, None)


def _react(writer: Writer, excerpt: Excerpt, extracted: Extracted) -> None:
    """Queue a requested search and move the mood, which only words said just now can do."""
    if extracted.request == "search":
        prompt_cues.add(writer.db, excerpt.message.id, Cue("search"))
    if excerpt.sentences:
        if extracted.user_drafts:
            cause = quotes_with_role(extracted.user_drafts[0].evidence, "statement")[0].quote
        else:
            cause = max((each.text for each in excerpt.sentences), key=len)
        levels_and_moods.move_mood(writer, extracted.mood, cause)


async def reflect(companion: Companion, job: Job, prefix: Prefix) -> None:
    """Run one step of the job, on as much of the exchange as fits one call."""
    message = await companion.vault.read(transcript.get, job.turn_id)
    if message is None or message.dreamt:
        await companion.vault.write(job_queue.advance, job, None)
        return
    reader, imported = Reader(companion, job, prefix), bool(message.batch)
    done = (job.progress or {}).get("sentences", 0)
    excerpt = await reader.excerpt(message, done)
    extracted = await reader.read(excerpt)
    may_forget = excerpt.sentences and not (imported or done)
    request = await reader.forget_request(excerpt, extracted) if may_forget else None

    def write(db: Connection) -> None:
        actor: Actor = "learning" if imported else "reflection"
        writer = Writer(db, Stamp(actor, companion.shared.clock(), message.id))
        if not job_queue.advance(db, job, {"sentences": excerpt.resume_at} if excerpt.resume_at else None):
            return
        rest = _forget(writer, excerpt, extracted, request) if request else extracted
        store_claims.keep_all(writer, excerpt, rest)
        mark_fiction(writer, excerpt, extracted)
        # A small model seldom names that request, but it notes its own promise. The job's question decides.
        promised = any(each.kind == "promise" for each in extracted.drafts)
        if not imported and (promised or extracted.request == "remind" or is_reminder(message.text)):
            job_queue.insert_job(db, "remind", message.conversation_id, message.id, {"sentences": done})
        if not (imported or done):
            _react(writer, excerpt, rest)

    await companion.vault.write(write)
