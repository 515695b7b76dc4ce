"""Has the model read an excerpt, with whichever extractor suits it. Nothing is written here."""

import asyncio
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Literal

from sqlalchemy import Connection

from clankad.companion.companion import Companion
from clankad.memory import memories
from clankad.memory.job_queue import Job
from clankad.memory.memories import OPEN_KINDS, Memory
from clankad.memory.transcript import Turn
from clankad.mind import claims, extractor, forget_patterns, quote_fallback
from clankad.mind.checks import verbatim_draft
from clankad.mind.excerpt import MOST_NEIGHBOURS, Excerpt, known_memories, of_exchange, related_memories
from clankad.mind.extractor import Extracted
from clankad.mind.model_questions import ask, instruction
from clankad.mind.prompt_prefix import Prefix
from clankad.model.structured import make_model
from clankad.recall.search import Search
from clankad.reversal.moving import was_moved
from clankad.text.tokens import clip
from clankad.text.words import one_line

RESERVED_TOKENS, MOST_SAID_TOKENS = 500, 600  # For all else in the question; for the user's sentences.
MOST_TO_FORGET = 8


@dataclass(frozen=True)
class ForgetRequest:
    """What a user's message asks the companion to forget."""

    memories: list[Memory] = field(default_factory=list)
    last_exchange: bool = False  # Nothing was kept of it, so it is the turns that are set aside.


@dataclass(frozen=True)
class Reader:
    companion: Companion
    job: Job
    prefix: Prefix

    async def excerpt(self, message: Turn, done: int = 0) -> Excerpt:
        room = min(MOST_SAID_TOKENS, max(0, self.prefix.room - RESERVED_TOKENS))

        def look(db: Connection, search: Search) -> Excerpt:
            excerpt = of_exchange(db, message, room, done)
            if not message.roleplay and was_moved(db, message.id):
                excerpt = replace(excerpt, is_known_real=True, fiction_before=[])
            if self.prefix.guide and excerpt.sentences:
                return replace(excerpt, known=known_memories(db, search, excerpt))
            return excerpt

        return await self.companion.search(look)

    async def _pick_quotes(self, excerpt: Excerpt) -> Extracted:
        if not (offered := quote_fallback.candidates(excerpt)):
            return Extracted()
        text, schema = quote_fallback.question_on(offered)
        answer = await ask(self.companion, self.job, self.prefix, text, quote_fallback.PickedQuotes, schema)
        return quote_fallback.check_answer(answer, excerpt, partial(verbatim_draft, excerpt))

    async def _neighbours(self, notes: list[str], excerpt: Excerpt) -> list[Memory]:
        """Find memories like the notes. A message seldom resembles the fact that it ends, but a note on it does."""

        def look(db: Connection, search: Search) -> list[Memory]:
            message_id = excerpt.message.id
            own = [each for each in memories.citing(db, message_id) if each.stating_turn_ids == {message_id}]
            excluded = {each.id for each in (*excerpt.known, *own)}
            return related_memories(search, dict.fromkeys(notes, 1.0), excluded, MOST_NEIGHBOURS)

        return await self.companion.search(look) if notes else []

    async def confirmed(self, proposed: dict[str, str], known: list[Memory], new: str) -> dict[str, str]:
        """Ask again about each "no longer true". Among other work, a small model takes an addition for a change."""
        verdicts, schema = dict(proposed), make_model("confirm", {"stopped_being_true": Literal["yes", "no"]})
        for old in dict.fromkeys(claims.key_of(each) for each in known if each.kind not in OPEN_KINDS):
            if verdicts.get(old, "").strip().lower() == "no longer true":
                text = instruction("confirm", old=old, new=new)
                answer = await ask(self.companion, self.job, self.prefix, text, claims.Confirmation, schema)
                if answer.stopped_being_true.strip().lower() != "yes":
                    verdicts[old] = "still true"
        return verdicts

    async def read(self, excerpt: Excerpt, *, compare: bool = True) -> Extracted:
        """Extract in one call. Short ones follow if a fact ends, or if the notes bring up further memories."""
        if not self.prefix.guide:
            return await self._pick_quotes(excerpt)
        if not excerpt.is_worth_a_call:
            return Extracted()
        companion, question = self.companion, self.prefix.with_guide(extractor.question_on(excerpt))
        schema = claims.answer_schema(excerpt)
        answer = await ask(companion, self.job, self.prefix, question, claims.Answer, schema)
        facts = answer.user.facts[: claims.MOST_FACTS]
        notes = [clip(each.note, claims.LONGEST_NOTE) for each in facts if each.is_worth_keeping]
        near = await self._neighbours(notes, excerpt)
        known, name = [*excerpt.known, *near], companion.soul.config.name
        check = partial(
            extractor.check_answer, answer, excerpt, known, name, companion.similarity, companion.redact
        )
        extracted = await asyncio.to_thread(check)
        if extracted.tone in claims.FICTION:
            return extracted
        new = " ".join(each.text for each in extracted.user_drafts or excerpt.sentences)
        if (confirmed := await self.confirmed(answer.old, excerpt.known, new)) != answer.old:
            answer.old = confirmed  # A note may have passed only for the ending that it brought.
            extracted = await asyncio.to_thread(check)
        # A server that takes no schema has not shown the model the known memories either.
        unjudged = [each for each in excerpt.known if each.id not in extracted.verdicts]
        near = unjudged + near if extracted.user_drafts else unjudged
        if not (compare and near):
            return extracted
        text = instruction("compare", new=new, old=" ".join(map(claims.key_of, near)))
        schema = make_model("compare", {"old": claims.verdicts_schema(near)})
        judged = await ask(companion, self.job, self.prefix, text, claims.Verdicts, schema)
        confirmed = await self.confirmed(judged.old, near, new)
        return replace(extracted, verdicts=extracted.verdicts | claims.verdicts_by_id(confirmed, near))

    async def forget_request(self, excerpt: Excerpt, extracted: Extracted) -> ForgetRequest | None:
        """Return what the message asks to forget, if anything. The model is asked about each memory it may mean."""
        text = excerpt.message.text
        if self.prefix.guide:
            is_requested = extracted.request == "forget"
        else:
            is_requested = forget_patterns.memories_meant(text, []) is not None
        if not is_requested:
            return None
        known = await self.companion.search(
            lambda db, search: known_memories(db, search, excerpt, MOST_TO_FORGET)
        )
        if not self.prefix.guide:
            return ForgetRequest(forget_patterns.memories_meant(text, known) or [])
        last = next((each.turn for each in reversed(excerpt.before) if each.turn.role == "user"), None)
        last_key = None
        if last and last != excerpt.message and not any(last.id in each.stating_turn_ids for each in known):
            last_key = claims.as_choice(clip(last.text, claims.KEY_TOKENS))
        old = list(dict.fromkeys(filter(None, (*map(claims.key_of, known), last_key))))
        if not old:
            return ForgetRequest()
        clipped = clip(one_line(text), MOST_SAID_TOKENS // 2)
        question = instruction("forget", message=clipped, old=" ".join(old))
        verdicts = make_model("old", dict.fromkeys(old, Literal["keep", "forget"]))
        schema = make_model("forget", {"old": verdicts})
        answer = await ask(self.companion, self.job, self.prefix, question, claims.Verdicts, schema)
        chosen = {key for key, verdict in answer.old.items() if verdict.strip().lower() == "forget"}
        return ForgetRequest([each for each in known if claims.key_of(each) in chosen], last_key in chosen)
