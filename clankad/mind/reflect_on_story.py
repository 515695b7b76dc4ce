"""Reflects on an exchange of a role-play: decides what the story keeps, and what in it has changed."""

import asyncio
from dataclasses import replace
from functools import partial

from sqlalchemy import Connection

from clankad.companion.companion import Companion
from clankad.memory import job_queue, memories, story, transcript
from clankad.memory.job_queue import Job
from clankad.memory.memories import Memory
from clankad.memory.memory_queries import newest_source
from clankad.memory.transcript import Turn
from clankad.memory.write_log import Stamp
from clankad.memory.writer import Writer
from clankad.mind import quote_fallback, store_claims, story_extractor
from clankad.mind.excerpt import Excerpt, of_story_exchange, related_memories
from clankad.mind.exchange_reader import MOST_SAID_TOKENS, RESERVED_TOKENS, Reader
from clankad.mind.extractor import Extracted
from clankad.mind.model_questions import ask
from clankad.mind.prompt_prefix import Prefix
from clankad.recall.people_named import people_in
from clankad.recall.search import Search
from clankad.text.tokens import estimate

MOST_KNOWN, CANDIDATES = 5, 15


def _room_for_sentences(prefix: Prefix) -> int:
    """A story's exchange is long. Rather than be read in many calls, it is read without the transcript before it."""
    return min(MOST_SAID_TOKENS, max(0, prefix.room_alone - RESERVED_TOKENS))


def _may_change(search: Search, excerpt: Excerpt) -> list[Memory]:
    """Return the notes that these words may end or repeat: the most similar, then those on anyone they name."""
    found = related_memories(search, {each.text: 1 for each in excerpt.sentences}, set(), CANDIDATES)
    for person in people_in(search.people, " ".join(each.text for each in excerpt.sentences)).people:
        about = sorted(search.people.memory_ids(search.db, person))[-CANDIDATES:]
        found += reversed(memories.by_id(search.db, about).values())
    turn_ids = {each.turn.id for each in excerpt.sentences}
    changeable = {
        each.id: each
        for each in found
        # An event stays true, and code ends a location.
        if each.story_kind not in ("event", "location")
        and each.status == "current"
        and not each.stating_turn_ids <= turn_ids
    }
    return list(changeable.values())[:MOST_KNOWN]


async def _pick_quotes(reader: Reader, excerpt: Excerpt) -> Extracted:
    if not (offered := quote_fallback.candidates(excerpt)):
        return Extracted()
    text, schema = quote_fallback.question_on(offered, "story_quotes")
    answer = await ask(
        reader.companion,
        reader.job,
        reader.prefix,
        text,
        quote_fallback.PickedQuotes,
        schema,
        alone=estimate(text) > reader.prefix.room,
    )
    return quote_fallback.check_answer(answer, excerpt, story_extractor.quoted_draft)


async def _take_notes(reader: Reader, excerpt: Excerpt) -> Extracted:
    companion, prefix = reader.companion, reader.prefix
    question, guide = story_extractor.question_on(excerpt), story_extractor.guide()
    schema, alone = story_extractor.answer_schema(excerpt), estimate(question) > prefix.room
    if guide not in prefix.messages[0]["content"]:
        question = f"{guide}\n\n{question}"
    answer = await ask(
        companion, reader.job, prefix, question, story_extractor.StoryAnswer, schema, alone=alone
    )
    name = companion.soul.config.name
    check = partial(
        story_extractor.check_answer, answer, excerpt, name, companion.similarity, companion.redact
    )
    extracted = await asyncio.to_thread(check)
    news = " ".join(each.text for each in extracted.drafts or excerpt.sentences)
    if (confirmed := await reader.confirmed(answer.old, excerpt.known, news)) != answer.old:
        answer.old = confirmed  # A note may have passed only for the ending that it brought.
        extracted = await asyncio.to_thread(check)
    return extracted


def end_earlier_locations(writer: Writer, scope: int) -> None:
    """Leave only the latest location current, since a story is in one place at a time."""
    found = story.notes(writer.db, scope, ["location"])
    in_order = sorted(found, key=lambda each: (newest_source(writer.db, each.evidence), each.id))
    for earlier in in_order[:-1]:
        if not writer.refusal_reason(earlier, "end"):
            writer.end(earlier, "superseded", in_order[-1].said_at, by=in_order[-1].id)


async def reflect_on_story(companion: Companion, job: Job, prefix: Prefix, message: Turn) -> None:
    """Run one step of the job, on as much of the exchange as fits one call."""
    reader, done = Reader(companion, job, prefix), (job.progress or {}).get("story", 0)

    def look(db: Connection, search: Search) -> Excerpt:
        excerpt = of_story_exchange(db, message, _room_for_sentences(prefix), done)
        has_use_for_notes = prefix.guide and excerpt.sentences
        return replace(
            excerpt, known=_may_change(search.in_scope(message.scope), excerpt) if has_use_for_notes else []
        )

    excerpt, extracted = await companion.search(look), Extracted()
    if excerpt.is_worth_a_call:
        extracted = await (_take_notes if prefix.guide else _pick_quotes)(reader, excerpt)

    def write(db: Connection) -> None:
        writer = Writer(
            db, Stamp("learning" if message.batch else "reflection", companion.shared.clock(), message.id)
        )
        if not job_queue.advance(db, job, {"story": excerpt.resume_at} if excerpt.resume_at else None):
            return
        store_claims.keep_all(writer, excerpt, extracted)
        end_earlier_locations(writer, message.scope)
        if message.batch:  # An import's scenes are written once its last message has been read.
            later = transcript.neighbours(db, message, 0, transcript.MOST_REPLIES)[1]
            if not any(each.role == "user" for each in later):
                job_queue.queue_scenes_of(db, message.conversation_id)

    await companion.vault.write(write)
