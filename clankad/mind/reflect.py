"""Reflects on an exchange after the reply: decides what to keep, what has changed, and how the companion feels."""

from dataclasses import replace

from sqlalchemy import Connection

from clankad.companion.companion import Companion
from clankad.memory import job_queue, memories, prompt_cues, roleplays, transcript
from clankad.memory.job_queue import Job
from clankad.memory.memories import quotes_with_role
from clankad.memory.prompt_cues import Cue
from clankad.memory.transcript import Turn
from clankad.memory.write_log import Stamp
from clankad.memory.writer import Writer
from clankad.mind import levels_and_moods, store_claims
from clankad.mind.checks import most_similar
from clankad.mind.excerpt import Excerpt
from clankad.mind.exchange_reader import ForgetRequest, Reader
from clankad.mind.extractor import Extracted
from clankad.mind.prompt_prefix import Prefix
from clankad.mind.reflect_on_story import reflect_on_story
from clankad.reversal import moving
from clankad.text.due_dates import is_reminder
from clankad.text.out_of_character import is_all_out_of_character, out_of_character
from clankad.text.tokens import clip

TITLE_TOKENS = 20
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


def _move_to_a_roleplay(db: Connection, message: Turn, by: Stamp) -> None:
    """Move unmarked fiction out of real life. It is in no world, as the model may be wrong about it."""
    name = message.title and clip(message.title, TITLE_TOKENS)
    scope = moving.roleplay_moved_to(db, message) or roleplays.start_new(db, None, message.at or by.at, name)
    moving.move(db, [message, *transcript.replies_to(db, message)], scope, by)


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


def _queue_reminder_job(db: Connection, excerpt: Excerpt, extracted: Extracted, done: int) -> None:
    # A small model seldom names that request, but it notes its own promise. The job's question decides.
    message, promised = excerpt.message, any(each.kind == "promise" for each in extracted.drafts)
    said = " ".join(each.text for each in excerpt.sentences)
    if promised or extracted.request == "remind" or is_reminder(said):
        job_queue.insert_job(db, "remind", message.conversation_id, message.id, {"sentences": done})


async def _reflect_on_real_life(companion: Companion, job: Job, prefix: Prefix, message: Turn) -> None:
    progress, imported = job.progress or {}, bool(message.batch)
    is_out_of_character = bool(message.roleplay) or is_all_out_of_character(message.text)
    if is_out_of_character:  # A story's prompt leaves no room for the guide to real life.
        prefix = replace(prefix, messages=prefix.messages[:1])
    reader, done = Reader(companion, job, prefix), progress.get("sentences", 0)
    excerpt = await reader.excerpt(message, done)
    extracted = await reader.read(excerpt)
    may_forget = excerpt.sentences and not (imported or done)
    request = await reader.forget_request(excerpt, extracted) if may_forget else None
    may_be_played = progress.get("played", not (is_out_of_character or excerpt.is_known_real))
    is_played = may_be_played and extracted.is_all_roleplay and not request
    following = {"story": 0} if message.roleplay else None
    if excerpt.resume_at:
        following = {"sentences": excerpt.resume_at, "played": is_played}

    def write(db: Connection) -> None:
        writer = Writer(
            db, Stamp("learning" if imported else "reflection", companion.shared.clock(), message.id)
        )
        if is_played and not excerpt.resume_at:  # The job stays, and next reads the exchange as a story.
            if job_queue.is_unchanged(db, job):
                _move_to_a_roleplay(db, message, writer.by)
            return
        if not job_queue.advance(db, job, following):
            return
        rest = _forget(writer, excerpt, extracted, request) if request else extracted
        store_claims.keep_all(writer, excerpt, rest)
        if not imported:
            _queue_reminder_job(db, excerpt, extracted, done)
        if not (imported or done):
            _react(writer, excerpt, rest)

    await companion.vault.write(write)


async def reflect(companion: Companion, job: Job, prefix: Prefix) -> None:
    """Run one step of the job, on as much of the exchange as fits one call.

    Of a message in a role-play, what is out of character is read first.
    """
    message = await companion.vault.read(transcript.get, job.turn_id)
    if message is None or message.dreamt:
        await companion.vault.write(job_queue.advance, job, None)
    elif message.roleplay and ("story" in (job.progress or {}) or not out_of_character(message.text)):
        await reflect_on_story(companion, job, prefix, message)
    else:
        await _reflect_on_real_life(companion, job, prefix, message)
