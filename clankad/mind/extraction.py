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
from clankad.mind.excerpt import MOST_NEIGHBOURS, Excerpt, in_mind, of_exchange, related
from clankad.mind.extractor import Extracted
from clankad.mind.model_questions import ask, instruction
from clankad.mind.prompt_prefix import Prefix
from clankad.model.structured import model_of
from clankad.recall.search import Search
from clankad.text.tokens import clip
from clankad.text.words import one_line

RESERVED_TOKENS, MOST_SAID_TOKENS = 500, 600  # For all else in the question; for the user's sentences.
MOST_TO_FORGET = 8


@dataclass(frozen=True)
class ForgetRequest:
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
            found = of_exchange(db, message, room, done)
            return (
                replace(found, known=in_mind(db, search, found))
                if self.prefix.guide and found.said
                else found
            )

        return await self.companion.search(look)

    async def _pick_quotes(self, excerpt: Excerpt) -> Extracted:
        if not (offered := quote_fallback.candidates(excerpt)):
            return Extracted()
        text, wanted = quote_fallback.question_on(offered)
        return quote_fallback.checked(
            await ask(self.companion, self.job, self.prefix, text, quote_fallback.Picked, wanted), excerpt
        )

    async def _neighbours(self, notes: list[str], excerpt: Excerpt) -> list[Memory]:
        """A message seldom resembles the fact that it ends. A note on it does."""

        def look(db: Connection, search: Search) -> list[Memory]:
            own = [
                each
                for each in memories.citing(db, excerpt.message.id)
                if each.said_in == {excerpt.message.id}
            ]
            queries = dict.fromkeys(notes, 1.0)
            return related(search, queries, {each.id for each in (*excerpt.known, *own)}, MOST_NEIGHBOURS)

        return await self.companion.search(look) if notes else []

    async def _confirmed(self, said: dict[str, str], known: list[Memory], new: str) -> dict[str, str]:
        """Among its other work, a small model takes an addition for a change. Asked only that, it errs less."""
        verdicts, wanted = dict(said), model_of("confirm", {"stopped_being_true": Literal["yes", "no"]})
        for old in dict.fromkeys(claims.key_of(each) for each in known if each.kind not in OPEN_KINDS):
            if verdicts.get(old, "").strip().lower() == "no longer true":
                text = instruction("confirm", old=old, new=new)
                answer = await ask(self.companion, self.job, self.prefix, text, claims.Confirmation, wanted)
                if answer.stopped_being_true.strip().lower() != "yes":
                    verdicts[old] = "still true"
        return verdicts

    async def read(self, excerpt: Excerpt, *, compare: bool = True) -> Extracted:
        """One call. Short ones follow if it ends a fact, or if its notes bring up memories that the message did not."""
        if not self.prefix.guide:
            return await self._pick_quotes(excerpt)
        if not excerpt.is_worth_a_call:
            return Extracted()
        companion, question = self.companion, self.prefix.with_guide(extractor.question_on(excerpt))
        answer = await ask(
            companion, self.job, self.prefix, question, claims.Answer, claims.answer_to(excerpt)
        )
        facts = answer.user.facts[: claims.MOST_FACTS]
        notes = [clip(each.note, claims.LONGEST_NOTE) for each in facts if each.is_worth_keeping]
        near = await self._neighbours(notes, excerpt)
        known, name = [*excerpt.known, *near], companion.soul.config.name
        check = partial(extractor.checked, answer, excerpt, known, name, companion.nearness, companion.safe)
        found = await asyncio.to_thread(check)
        if found.tone in claims.FICTION:
            return found
        new = " ".join(each.text for each in found.of_user or excerpt.said)
        if (confirmed := await self._confirmed(answer.old, excerpt.known, new)) != answer.old:
            answer.old = confirmed  # A note may have passed only for the ending that it brought.
            found = await asyncio.to_thread(check)
        # A server that takes no schema has not shown the model the known memories either.
        unjudged = [each for each in excerpt.known if each.id not in found.verdicts]
        near = unjudged + near if found.of_user else unjudged
        if not (compare and near):
            return found
        text = instruction("compare", new=new, old=" ".join(map(claims.key_of, near)))
        wanted = model_of("compare", {"old": claims.verdicts_on(near)})
        judged = await ask(companion, self.job, self.prefix, text, claims.Verdicts, wanted)
        confirmed = await self._confirmed(judged.old, near, new)
        return replace(found, verdicts=found.verdicts | claims.by_memory(confirmed, near))

    async def forget_request(self, excerpt: Excerpt, found: Extracted) -> ForgetRequest | None:
        """What the message asks it to forget. A model that says so is asked again, of each memory."""
        message = excerpt.message.text
        if found.request != "forget" if self.prefix.guide else forget_patterns.meant_by(message, []) is None:
            return None
        known = await self.companion.search(lambda db, search: in_mind(db, search, excerpt, MOST_TO_FORGET))
        last = next((each.turn for each in reversed(excerpt.before) if each.turn.role == "user"), None)
        unkept = (
            last
            if last and last != excerpt.message and not any(last.id in m.said_in for m in known)
            else None
        )
        if not self.prefix.guide:
            return ForgetRequest(forget_patterns.meant_by(message, known) or [])
        said = claims.as_choice(clip(unkept.text, claims.KEY_TOKENS)) if unkept else None
        old = list(dict.fromkeys(filter(None, (*map(claims.key_of, known), said))))
        if not old:
            return ForgetRequest()
        text = instruction(
            "forget", message=clip(one_line(message), MOST_SAID_TOKENS // 2), old=" ".join(old)
        )
        wanted = model_of("forget", {"old": model_of("old", dict.fromkeys(old, Literal["keep", "forget"]))})
        answer = await ask(self.companion, self.job, self.prefix, text, claims.Verdicts, wanted)
        chosen = {key for key, verdict in answer.old.items() if verdict.strip().lower() == "forget"}
        return ForgetRequest([each for each in known if claims.key_of(each) in chosen], said in chosen)
