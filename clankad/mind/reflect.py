"""After a reply, the companion decides what to keep, what is settled, and how it feels."""

from dataclasses import dataclass, field, replace
from typing import Any

from pydantic import BaseModel
from sqlalchemy import Connection

from clankad.companion.companion import Companion
from clankad.memory import memories, queue
from clankad.memory.log import Stamp
from clankad.memory.memories import LEVELS, Memory
from clankad.memory.mood import FEELINGS
from clankad.memory.queue import Job
from clankad.memory.writer import Draft, Writer
from clankad.mind import feeling, hindsight, reconcile, retiring
from clankad.mind.asking import ask, instruction, one_of
from clankad.mind.grounding import Proposal, Refused, as_said, ground
from clankad.mind.offer import KNOWN, Part, next_part
from clankad.mind.passages import LONGEST, offered, spelt
from clankad.mind.prefix import Prefix
from clankad.model.structured import record
from clankad.text.tokens import clip

KNOWN_TOKENS = 50
PER_CALL = 6
INSTRUCTION_TOKENS = 300 + KNOWN * KNOWN_TOKENS


class Settled(BaseModel):
    thread: int
    quote: str


class Reflection(BaseModel):
    memories: list[Proposal]
    settled: list[Settled] = []
    mood: str = "neutral"
    why: str = ""


@dataclass
class _Checked:
    refused: list[tuple[dict[str, str], str]] = field(default_factory=list)
    kept: list[tuple[Draft, int | None, int | None]] = field(
        default_factory=list
    )  # Its twin; what it replaces.


def _threads(part: Part) -> list[Memory]:
    return list({thread.id: thread for closing in part.closings for thread in closing.threads}.values())


def _instruction(part: Part) -> str:
    lines = [f"{'User' if each.turn.role == 'user' else 'You'}: {each.offered}" for each in part.passages]
    shown = {memory.id: memory for memory in (*_threads(part), *part.known)}
    known = "".join(f"{memory.id}. {clip(memory.text, KNOWN_TOKENS)}\n" for memory in shown.values())
    links = ', "same_as" and "replaces" (the number of a memory that it repeats, or makes untrue, else 0)'
    settles = (
        ' "settled" lists open matters now closed: "thread" (its number) and "quote" (the closing sentence).'
    )
    return instruction(
        "reflect",
        sentences="\n".join(lines) or "(none)",
        known=known and f"You already remember:\n{known}",
        links=links * bool(part.known),
        settles=settles * bool(part.closings),
        feelings=feeling.WORDS,
    )


def _schema(part: Part) -> dict[str, Any]:
    # Offering the sentences as an enum makes even a weak model's quote exact.
    link, quotes = (
        one_of([0, *(memory.id for memory in part.known)], "integer"),
        [each.offered for each in part.passages],
    )
    proposal = record(
        quote=one_of(quotes or [""]),
        kind=one_of([kind for each in part.passages for kind in each.kinds] or ["fact"]),
        note={"type": "string", "maxLength": 40 + max(map(len, quotes), default=0)},
        lasting={"type": "boolean"},
        level=one_of(LEVELS),
        **({"same_as": link, "replaces": link} if part.known else {}),
    )
    settled = record(
        thread=one_of((thread.id for thread in _threads(part)), "integer"),
        quote=one_of(offered(closing.source.quote) for closing in part.closings),
    )
    return record(
        "reflection",
        memories={"type": "array", "items": proposal, "maxItems": min(PER_CALL, len(quotes))},
        **(
            {"settled": {"type": "array", "items": settled, "maxItems": len(_threads(part))}}
            if part.closings
            else {}
        ),
        mood=one_of(FEELINGS),
        why={"type": "string", "maxLength": 60},
    )


def _check(db: Connection, companion: Companion, part: Part, answer: Reflection, in_view: str) -> _Checked:
    checked, known = _Checked(), {memory.id for memory in part.known}
    for proposal in answer.memories[: 2 * PER_CALL]:
        said = {key: clip(companion.safe(getattr(proposal, key)), 300) for key in ("quote", "kind", "note")}
        try:
            grounded = ground(proposal.model_copy(update=said), part.passages, in_view, companion.nearness)
        except Refused as refusal:
            checked.refused.append((said, str(refusal)))
            continue
        if grounded.reworded:
            checked.refused.append(
                (said, "The note is not a faithful restatement, so the quote is kept in its place.")
            )
        same_as, replaces = (
            link if link in known else None for link in (proposal.same_as, proposal.replaces)
        )
        for draft in grounded.drafts:
            felt = replace(
                draft, level=feeling.level_named(proposal.level), feeling=feeling.valence_of(answer.mood)
            )
            checked.kept.append(
                (felt, reconcile.twin_of(db, felt, companion.nearness, same_as, replaces), replaces)
            )
    return checked


def _settle(writer: Writer, part: Part, settled: Settled, quote: str) -> None:
    for closing in part.closings:
        if (
            spelt(quote).strip()
            and spelt(quote) in spelt(closing.source.quote)
            and settled.thread in (each.id for each in closing.threads)
        ):
            thread = memories.one(writer.db, settled.thread)
            if thread and thread.is_open:
                writer.end(thread, "resolved", closing.at, [closing.source])
            return
    writer.refuse({"id": settled.thread, "quote": quote}, "Nothing said shows that the thread is settled.")


def _take_back(writer: Writer, part: Part, job: Job) -> None:
    """On the user's word alone: a weak model must not leave a known falsehood standing."""
    if part.in_play and job.turn_id:
        writer.mark_unmeant(job.turn_id, "game")
    if part.retire and job.turn_id:
        retiring.carry_out(writer, part.retire, job.turn_id)
    if part.joke:
        writer.mark_unmeant(part.joke.turn, "joke")
        reconcile.withdraw(writer, part.joke)
    for passage in part.passages:
        if passage.corrects:
            writer.mark_unmeant(passage.corrects.turn, "slip")
            for slip in reconcile.withdraw(writer, passage.corrects):
                reconcile.keep(writer, as_said(passage, slip.kind, slip.lasting))


async def reflect(companion: Companion, job: Job, prefix: Prefix) -> None:
    """One step of the job: as much of the exchange as fits one call."""
    room = max(LONGEST, prefix.room - INSTRUCTION_TOKENS)
    part = await companion.search(lambda db, search: next_part(db, search, job, room))
    answer, text = Reflection(memories=[]), _instruction(part)
    if part.passages or part.closings or part.felt:  # Filler and plain questions cost no model call.
        answer = await ask(companion, job, prefix, text, Reflection, _schema(part))
    in_view = " ".join(
        message["content"] for message in prefix.asking(text) if message["role"] != "assistant"
    )
    checked = await companion.vault.read(_check, companion, part, answer, in_view)

    def decide(db: Connection) -> None:
        writer = Writer(
            db, Stamp("learning" if part.imported else "reflection", companion.shared.clock(), job.turn_id)
        )
        if not queue.advance(db, job, part.progress):
            return
        _take_back(writer, part, job)
        for settled in answer.settled[:PER_CALL]:
            _settle(writer, part, settled, clip(companion.safe(settled.quote), 300))
        for said, reason in checked.refused:
            writer.refuse(said, reason)
        for draft, twin, replaces in checked.kept:
            levelled = replace(draft, level=feeling.allowed_level(db, draft))
            if part.imported:
                hindsight.keep(writer, levelled, twin, replaces, part.known)
            else:
                reconcile.keep(writer, levelled, twin, replaces)
        if part.felt:
            feeling.move(writer, answer.mood, feeling.reason(companion.safe(answer.why[:300]), part.felt))

    await companion.vault.write(decide)
