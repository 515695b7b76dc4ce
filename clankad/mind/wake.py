"""Waking from a dream. It leaves a mood, a few fragments, and at most one seared memory of something said awake."""

from dataclasses import replace

from pydantic import BaseModel
from sqlalchemy import Connection

from clankad.companion.companion import Companion
from clankad.memory import chats, memories, queue, transcript
from clankad.memory.log import Stamp
from clankad.memory.memories import Evidence, Memory
from clankad.memory.mood import FEELINGS
from clankad.memory.queue import Job
from clankad.memory.transcript import Turn
from clankad.memory.writer import Draft, Writer
from clankad.mind import feeling, reconcile
from clankad.mind.asking import ask, instruction, one_of
from clankad.mind.grounding import as_said
from clankad.mind.passages import offered, spelt, statements
from clankad.mind.prefix import Prefix
from clankad.model.structured import record
from clankad.recall import why
from clankad.text.tokens import clip, pieces
from clankad.text.words import counted, is_small_talk, sentences

FRAGMENTS, MOMENTS, ECHOES = 3, 10, 4
MOMENT_TOKENS = 40
WHY = "Something that it can't place."  # The reason is shown awake, so it holds nothing of the dream.


class Waking(BaseModel):
    fragments: list[str]
    mood: str = "neutral"
    seared: int | None = None


def _moments(turns: list[Turn]) -> list[Evidence]:
    """Spread evenly over what happened to it."""
    found = [
        Evidence(turn.id, pieces(sentence, MOMENT_TOKENS)[0].strip())
        for turn in turns
        if turn.role == "user"
        for sentence in sentences(turn.text)
        if not is_small_talk(sentence)
    ]
    return found[:: -(-len(found) // MOMENTS) or 1]


def _searable(db: Connection, echo: Memory | Turn) -> Memory | Draft | None:
    """Its words are those that the user said awake, and meant, and that still hold."""
    if isinstance(echo, Memory):
        return echo if echo.status == "current" and echo.subject != "companion" else None
    ended = any(memory.status not in ("current", "merged") for memory in memories.citing(db, echo.id))
    found = statements(echo) if echo.role == "user" and not (echo.unmeant or ended) else []
    return as_said(max(found, key=lambda each: len(each.quote))) if found else None


def _echoes(db: Connection, turns: list[Turn]) -> list[Memory | Draft]:
    shown = [hit.item for turn in turns if turn.role == "user" for hit in why.shown_for(db, turn.id).recalled]
    return [each for each in (_searable(db, echo) for echo in shown) if each and feeling.can_be_seared(each)][
        -ECHOES:
    ]


def _sear(writer: Writer, echo: Memory | Draft) -> bool:
    memory = reconcile.keep(writer, replace(echo, level="vivid")) if isinstance(echo, Draft) else echo
    still_true = memories.require(writer.db, memory.id).status == "current"
    return still_true and writer.raise_to(memory, "seared")


async def wake(companion: Companion, job: Job, prefix: Prefix) -> None:
    assert job.conversation_id
    conversation_id = job.conversation_id
    turns = await companion.vault.read(transcript.turns_of, conversation_id)
    moments, echoes = _moments(turns), await companion.vault.read(_echoes, turns)
    answer = Waking(fragments=[])
    if moments or echoes:
        listed = "".join(
            f"{number}. {clip(echo.text, MOMENT_TOKENS)}\n" for number, echo in enumerate(echoes, 1)
        )
        text = instruction(
            "wake",
            moments="\n".join(offered(each.quote) for each in moments),
            echoes=listed and f"These were real:\n{listed}",
            feelings=feeling.WORDS,
            seared='; "seared" is the number of the real thing that you will now never forget, or 0'
            * bool(echoes),
        )
        quotes = one_of([offered(each.quote) for each in moments] or [""])
        schema = record(
            "waking",
            fragments={"type": "array", "items": quotes, "maxItems": min(FRAGMENTS, len(moments))},
            mood=one_of(FEELINGS),
            **({"seared": one_of(range(len(echoes) + 1), "integer")} if echoes else {}),
        )
        answer = await ask(companion, job, prefix, text, Waking, schema, alone=True)
    chosen = [spelt(fragment) for fragment in answer.fragments if spelt(fragment).strip()]
    fragments = [each for each in moments if any(fragment in spelt(each.quote) for fragment in chosen)][
        :FRAGMENTS
    ]

    def commit(db: Connection) -> None:
        writer = Writer(db, Stamp("waking", companion.shared.clock(), turns[-1].id if turns else None))
        if not queue.advance(db, job, None):
            return
        for fragment in fragments:
            writer.keep_fragment(fragment)
        feeling.move(writer, answer.mood, WHY)
        seared = any(_sear(writer, echo) for number, echo in enumerate(echoes, 1) if number == answer.seared)
        kept = counted(len(fragments), "fragment") + " and one seared memory" * seared
        chats.note(db, conversation_id, summary=f"Woke feeling {feeling.named(answer.mood)}, with {kept}.")

    await companion.vault.write(commit)
