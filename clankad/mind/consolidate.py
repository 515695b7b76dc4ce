"""The night's tidying. It looks only at what is new, and at the few older memories nearest to each."""

import asyncio
import re
from typing import Any

from pydantic import BaseModel
from sqlalchemy import Connection, false, func, select

from clankad.companion.companion import Companion
from clankad.memory import cards, queue
from clankad.memory import memories as stored
from clankad.memory.log import Stamp
from clankad.memory.memories import BELIEF_KINDS, LEVELS, Card, Memory
from clankad.memory.queue import Job
from clankad.memory.writer import Writer
from clankad.mind import reading, reconcile
from clankad.mind.asking import ask_of_each, instruction, label, one_of
from clankad.mind.prefix import Prefix
from clankad.model.structured import record
from clankad.recall.search import Search, best_first, current_among
from clankad.text.tokens import clip
from clankad.vault.schema import memories

PER_CALL, NEIGHBOURS, NEAR_ENOUGH = 6, 3, 0.25
LINE_TOKENS, TOKENS_EACH = 50, 220
_VITAL = re.compile(
    r"\b(?:(?:my|user['’]s) name(?: is|['’]s)|call me|I['’]?m called|allergic|pronouns)\b", re.IGNORECASE
)
_UNFILED = (memories.c.filed == false(), stored.is_current)


class Filing(BaseModel):
    card: str
    same_as: int | None = None
    conflicts_with: int | None = None


def left(db: Connection) -> int:
    return db.execute(select(func.count()).where(*_UNFILED)).scalar_one()


def _batch(db: Connection, search: Search, job: Job, size: int) -> list[tuple[Memory, list[Memory]]]:
    # After a failure it takes them one at a time, in turn, so that one that the model chokes on holds up no other.
    new = stored.where(db, *_UNFILED, limit=job.attempts + 1 if job.attempts else size)
    found = []
    for memory in [new[job.attempts % len(new)]] if new and job.attempts else new:
        hits = best_first(search.memories({reading.unframed(memory.text): 1}, 4 * NEIGHBOURS))
        others = [each for each in current_among(hits, NEAR_ENOUGH) if each.id != memory.id]
        found.append((memory, others[:NEIGHBOURS]))
    return found


def _instruction(batch: list[tuple[Memory, list[Memory]]]) -> str:
    def dated(memory: Memory) -> str:
        return (f"({memory.valid_from:%Y-%m-%d}) " if memory.valid_from else "") + clip(
            memory.text, LINE_TOKENS
        )

    others = {each.id: each for _, near in batch for each in near}
    older = "".join(f"{memory.id}. {dated(memory)}\n" for memory in others.values())
    links = (
        '; and "same_as" and "conflicts_with", the number of a memory that it repeats, or contradicts, else 0'
    )
    return instruction(
        "consolidate",
        older=older and f"You remember:\n{older}",
        newer="\n".join(f"{label(memory.id)}: {dated(memory)}" for memory, _ in batch),
        links=links * bool(others),
    )


def _schema(near: list[Memory]) -> dict[str, Any]:
    link = one_of([0, *(each.id for each in near)], "integer")
    return record(
        card=one_of([*cards.TITLES, "none"]), **({"same_as": link, "conflicts_with": link} if near else {})
    )


def _is_vital(memory: Memory) -> bool:
    return memory.subject == "user" and bool(_VITAL.search(memory.evidence[0].quote))


def _card_for(memory: Memory, proposed: str) -> Card | None:
    if memory.kind not in BELIEF_KINDS:
        return None
    if _is_vital(memory):
        return "self"
    card = next((card for card in cards.TITLES if card == proposed.strip().lower()), None)
    if memory.author == "owner" and memory.lasting:
        card = card or "self"
    if card in ("self", "ways") and memory.subject != "user":
        card = "people"
    return card if memory.lasting or card in ("projects", "decisions") else None


def _make_room(writer: Writer, card: Card) -> None:
    """A full card drops its slightest line, which stays a memory. The first things learnt outlast later ones."""
    lines = cards.lines_of(writer.db, card)
    if len(lines) > cards.LINES[card]:
        first = lines[: len(lines) // 2] if card in ("self", "people") else []

        def weight(memory: Memory) -> tuple[bool, bool, int, int]:
            return (
                _is_vital(memory),
                memory in first,
                LEVELS.index(memory.level) + min(memory.mentions, 3),
                memory.id,
            )

        writer.file(min(lines, key=weight), None)


def _file(writer: Writer, memory_id: int, filing: Filing, twin: int | None, offered: list[Memory]) -> None:
    def current(wanted: int | None) -> Memory | None:
        found = stored.one(writer.db, wanted)
        return found if found and found.status == "current" else None

    if (memory := current(memory_id)) and (other := current(twin)):
        memory_id = reconcile.unite(writer, memory, other)
    rival = filing.conflicts_with if filing.conflicts_with in [each.id for each in offered] else None
    if (memory := current(memory_id)) and (other := current(rival)) and other.id != memory.id:
        reconcile.settle(writer, memory, other)
    if memory := current(memory_id):
        card = memory.card or _card_for(memory, filing.card)
        writer.file(memory, card)
        if card:
            _make_room(writer, card)


async def consolidate(companion: Companion, job: Job, prefix: Prefix) -> None:
    """One step of the job: a few new memories."""
    size = max(1, min(PER_CALL, prefix.room_alone // TOKENS_EACH - 1))
    batch = await companion.search(lambda db, search: _batch(db, search, job, size))
    schemas = {memory.id: _schema(near) for memory, near in batch}
    filings = await ask_of_each(companion, job, prefix, _instruction(batch), Filing, schemas) if batch else {}

    def twins() -> dict[int, int | None]:
        return {
            memory.id: next(
                (
                    each.id
                    for each in near
                    if reconcile.are_twins(
                        each, memory, each.id == filings[memory.id].same_as, companion.nearness
                    )
                ),
                None,
            )
            for memory, near in batch
        }

    found = await asyncio.to_thread(twins)

    def commit(db: Connection) -> None:
        writer = Writer(db, Stamp("consolidation", companion.shared.clock()))
        if queue.is_as_it_was(db, job):
            for memory, near in batch:
                _file(writer, memory.id, filings[memory.id], found[memory.id], near)
            done = (job.progress or {}).get("done", 0) + len(batch)
            queue.advance(db, job, {"done": done} if left(db) else None)

    await companion.vault.write(commit)
