"""After a reply, the companion decides what to keep."""

from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel
from sqlalchemy import Connection

from clankad.companion.companion import Companion
from clankad.intake.gate import admit
from clankad.memory import queue, transcript
from clankad.memory.log import Stamp
from clankad.memory.memories import Memory
from clankad.memory.queue import Job
from clankad.memory.writer import Draft, Writer
from clankad.mind import reconcile
from clankad.mind.grounding import Proposal, Refused, ground
from clankad.mind.passages import LONGEST, Passage, passages
from clankad.mind.prefix import Prefix
from clankad.model.structured import record
from clankad.recall import why
from clankad.recall.search import Search
from clankad.text.templates import fill
from clankad.text.tokens import batches, clip, estimate

KNOWN, KNOWN_TOKENS, KNOWN_RELEVANCE = 4, 50, 0.2
PER_CALL = 6
INSTRUCTION_TOKENS = 220 + KNOWN * KNOWN_TOKENS


class Reflection(BaseModel):
    memories: list[Proposal]


@dataclass(frozen=True)
class _Part:
    passages: list[Passage]
    known: list[Memory]
    progress: dict[str, Any] | None  # The job's, once this part is done.


def _next_part(db: Connection, search: Search, job: Job, room: int) -> _Part:
    turn = next(iter(transcript.turns_by_id(db, filter(None, [job.turn_id])).values()), None)
    if turn is None:
        return _Part([], [], None)
    previous = transcript.turns_by_id(db, filter(None, [turn.parent_id])).get(turn.parent_id or 0)
    shown = why.shown_for(db, turn.id)
    recalled = [item.text for item in (*shown.standing, *(hit.item for hit in shown.recalled))]
    done = job.progress["passages"] if job.progress else 0
    left = passages(previous, turn, transcript.reply_to(db, turn), recalled)[done:]
    if not left:
        return _Part([], [], None)
    part = batches(left, room, lambda passage: estimate(passage.offered) + 6)[0][: 2 * PER_CALL]
    hits = [
        hit
        for passage in part
        for hit in search.memories({passage.quote: 1}, 3 * KNOWN)
        if hit.relevance >= KNOWN_RELEVANCE
    ]
    known = {
        hit.item.id: hit.item
        for hit in sorted(hits, key=lambda hit: -hit.score)
        if isinstance(hit.item, Memory) and hit.item.kind != "episode" and hit.item.status == "current"
    }
    return _Part(
        part, list(known.values())[:KNOWN], {"passages": done + len(part)} if len(part) < len(left) else None
    )


def _instruction(part: _Part) -> str:
    lines = [f"{'User' if each.turn.role == 'user' else 'You'}: {each.offered}" for each in part.passages]
    known = "".join(f"{memory.id}. {clip(memory.text, KNOWN_TOKENS)}\n" for memory in part.known)
    links = ', "same_as" and "replaces" (the number of a memory that it repeats, or makes untrue, else 0)'
    return fill(
        "clankad.mind",
        "prompts/reflect.md",
        sentences="\n".join(lines),
        known=known and f"You already remember:\n{known}",
        links=links if known else "",
    )


def _schema(part: _Part) -> dict[str, Any]:
    # Offering the sentences as an enum makes even a weak model's quote exact.
    link = {"type": "integer", "enum": [0, *(memory.id for memory in part.known)]}
    proposal = record(
        quote={"type": "string", "enum": list(dict.fromkeys(each.offered for each in part.passages))},
        kind={
            "type": "string",
            "enum": list(dict.fromkeys(kind for each in part.passages for kind in each.kinds)),
        },
        note={"type": "string", "maxLength": 40 + max(len(each.offered) for each in part.passages)},
        lasting={"type": "boolean"},
        **({"same_as": link, "replaces": link} if part.known else {}),
    )
    most = min(PER_CALL, len(part.passages))
    return record("reflection", memories={"type": "array", "items": proposal, "maxItems": most})


async def reflect(companion: Companion, job: Job, prefix: Prefix) -> None:
    """One step of the job: as much of the exchange as fits one call."""
    shared, token = companion.shared, companion.soul.front.doctor_token
    room = max(LONGEST, prefix.room - INSTRUCTION_TOKENS)
    part = await companion.search(lambda db, search: _next_part(db, search, job, room))
    proposals: list[Proposal] = []
    in_view = ""
    if part.passages:  # Filler and plain questions cost no model call.
        messages = prefix.asking(admit(_instruction(part), token).text)
        answer = await shared.slot.model.fill(
            Reflection, _schema(part), messages, prefix.answer_tokens, job.attempts
        )
        proposals = answer.memories[: 2 * PER_CALL]
        in_view = " ".join(message["content"] for message in messages if message["role"] != "assistant")
    offered = {memory.id for memory in part.known}
    refused: list[tuple[dict[str, str], str]] = []
    kept: list[tuple[Draft, int | None, int | None]] = []

    def check(db: Connection) -> None:
        for proposal in proposals:
            said = {
                key: clip(companion.safe(getattr(proposal, key)), 300) for key in ("quote", "kind", "note")
            }
            try:
                grounded = ground(
                    proposal.model_copy(update=said), part.passages, in_view, companion.nearness
                )
            except Refused as refusal:
                refused.append((said, str(refusal)))
                continue
            if grounded.reworded:
                refused.append(
                    (said, "The note is not a faithful restatement, so the quote is kept in its place.")
                )
            same_as, replaces = (
                link if link in offered else None for link in (proposal.same_as, proposal.replaces)
            )
            for draft in grounded.drafts:
                kept.append(
                    (draft, reconcile.twin_of(db, draft, companion.nearness, same_as, replaces), replaces)
                )

    def decide(db: Connection) -> None:
        writer = Writer(db, Stamp("reflection", shared.clock(), job.turn_id))
        if queue.advance(db, job, part.progress):
            for said, reason in refused:
                writer.refuse(said, reason)
            for draft, twin, replaces in kept:
                reconcile.keep(writer, draft, twin, replaces)

    await companion.vault.read(check)
    await companion.vault.write(decide)
