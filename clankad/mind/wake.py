"""Wakes from a dream, which leaves a mood, a few fragments, and at most one seared memory of something said awake."""

import math

from pydantic import BaseModel
from sqlalchemy import Connection

from clankad.companion.companion import Companion
from clankad.memory import chats, job_queue, memories, transcript
from clankad.memory.job_queue import Job
from clankad.memory.memories import Evidence, Memory
from clankad.memory.mood import FEELINGS
from clankad.memory.transcript import Turn
from clankad.memory.write_log import Stamp
from clankad.memory.writer import Writer
from clankad.mind import levels_and_moods
from clankad.mind.claims import as_choice
from clankad.mind.model_questions import ask, instruction
from clankad.mind.prompt_prefix import Prefix
from clankad.model.structured import list_of, make_model, one_of
from clankad.recall import shown_log
from clankad.text.tokens import clip, pieces
from clankad.text.words import counted, is_small_talk, sentences, spaced_words

FRAGMENTS, MOMENTS, ECHOES = 3, 10, 4
MOMENT_TOKENS = 40
WHY = "Something that it can't place."  # The reason is shown awake, so it holds nothing of the dream.
_ASK_SEARED = '; "seared" is the number of the real thing that you will now never forget, or 0'


class Waking(BaseModel):
    fragments: list[str]
    mood: str = "neutral"
    seared: int | None = None


def _moments(turns: list[Turn]) -> list[Evidence]:
    """Pick sentences of the user's, spread evenly over the dream."""
    found = [
        Evidence(turn.id, pieces(sentence, MOMENT_TOKENS)[0].strip())
        for turn in turns
        if turn.role == "user"
        for sentence in sentences(turn.text)
        if not is_small_talk(sentence)
    ]
    return found[:: math.ceil(len(found) / MOMENTS) or 1]


def _echoes(db: Connection, turns: list[Turn]) -> list[Memory]:
    """Return the memories behind the echoes. A turn of which nothing was kept may be a joke, so is never seared."""
    messages = [turn for turn in turns if turn.role == "user"]
    echoed = [hit.item for turn in messages for hit in shown_log.for_message(db, turn.id).recalled]
    found: dict[int, Memory] = {}
    for item in echoed:
        for memory in [item] if isinstance(item, Memory) else memories.citing(db, item.id):
            if memory.status == "current" and levels_and_moods.can_be_seared(memory):
                found[memory.id] = memory
    return list(found.values())[-ECHOES:]


def _sear(writer: Writer, echo: Memory) -> bool:
    return memories.require(writer.db, echo.id).status == "current" and writer.raise_level(echo, "seared")


async def wake(companion: Companion, job: Job, prefix: Prefix) -> None:
    assert job.conversation_id
    conversation_id = job.conversation_id
    turns = await companion.vault.read(transcript.turns_of, conversation_id)
    moments, echoes = _moments(turns), await companion.vault.read(_echoes, turns)
    answer = Waking(fragments=[])
    if moments or echoes:
        listed = "".join(f"{n}. {clip(echo.text, MOMENT_TOKENS)}\n" for n, echo in enumerate(echoes, 1))
        offered = [as_choice(each.quote) for each in moments]
        text = instruction(
            "wake",
            moments="\n".join(offered),
            echoes=f"These were real:\n{listed}" if echoes else "",
            feelings=levels_and_moods.FEELING_LIST,
            seared=_ASK_SEARED if echoes else "",
        )
        picks = list_of(one_of(offered or [""]), min(FRAGMENTS, len(moments)))
        fields = {"fragments": picks, "mood": one_of(FEELINGS)}
        if echoes:
            fields["seared"] = one_of(range(len(echoes) + 1))
        answer = await ask(companion, job, prefix, text, Waking, make_model("waking", fields), alone=True)
    chosen = [spaced_words(fragment) for fragment in answer.fragments if spaced_words(fragment).strip()]
    matching = [each for each in moments if any(fragment in spaced_words(each.quote) for fragment in chosen)]
    fragments = matching[:FRAGMENTS]

    def commit(db: Connection) -> None:
        writer = Writer(db, Stamp("waking", companion.shared.clock(), turns[-1].id if turns else None))
        if not job_queue.advance(db, job, None):
            return
        for fragment in fragments:
            writer.add_fragment(fragment)
        levels_and_moods.move_mood(writer, answer.mood, WHY)
        seared = any(_sear(writer, echo) for number, echo in enumerate(echoes, 1) if number == answer.seared)
        kept = counted(len(fragments), "fragment") + (" and one seared memory" if seared else "")
        summary = f"Woke feeling {levels_and_moods.feeling_named(answer.mood)}, with {kept}."
        chats.update_conversation(db, conversation_id, summary=summary)

    await companion.vault.write(commit)
