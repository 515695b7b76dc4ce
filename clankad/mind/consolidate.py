"""Files new memories on cards each night, and compares each with the few older memories nearest to it."""

import re
from collections import Counter

from pydantic import BaseModel
from sqlalchemy import Connection

from clankad.companion.companion import Companion
from clankad.memory import cards, job_queue, memories, memory_queries, people
from clankad.memory.job_queue import Job
from clankad.memory.memories import BELIEF_KINDS, LEVELS, OWN_KINDS, Card, Memory
from clankad.memory.write_log import Stamp
from clankad.memory.writer import Writer
from clankad.mind import claims, reconcile
from clankad.mind.claims import ENDING_VERDICTS
from clankad.mind.excerpt import MOST_NEIGHBOURS, related_memories
from clankad.mind.model_questions import ask_per_memory, instruction, memory_key
from clankad.mind.prompt_prefix import Prefix
from clankad.model.structured import make_model, one_of
from clankad.recall.search import Search

PER_CALL, TOKENS_EACH = 4, 220
USERS_CARDS: list[Card] = [card for card in cards.TITLES if card != "own"]
_VITAL = re.compile(
    r"\b(?:(?:my|user['’]s) name(?: is|['’]s)|call me|I['’]?m called|allergic|pronouns)\b", re.IGNORECASE
)


class Filing(BaseModel):
    card: str
    old: dict[str, str] = {}


def count_left(db: Connection) -> int:
    return memory_queries.count_unfiled(db)


def _batch(
    db: Connection, search: Search, job: Job, size: int, compare: bool
) -> list[tuple[Memory, list[Memory]]]:
    """Return the next unfiled memories, each with the older ones to compare it with."""
    # After a failure it takes them one at a time, in turn, so that one that the model chokes on holds up no other.
    new = memory_queries.unfiled(db, limit=job.attempts + 1 if job.attempts else size)
    found = []
    if new and job.attempts:
        new = [new[job.attempts % len(new)]]
    for memory in new:
        near = related_memories(search, {memory.text: 1}, {memory.id}, MOST_NEIGHBOURS) if compare else []
        # Each pair is judged once, and the companion's words never judge the user's.
        is_own = memory.subject == "companion"
        comparable = [each for each in near if (each.subject == "companion") == is_own]
        older = [each for each in comparable if each.id < memory.id]
        found.append((memory, [each for each in older if each.stating_turn_ids != memory.stating_turn_ids]))
    return found


def _instruction(batch: list[tuple[Memory, list[Memory]]]) -> str:
    lines = [
        f"{memory_key(memory.id)}: {claims.key_of(memory)}"
        + (f" Old: {' '.join(map(claims.key_of, near))}" if near else "")
        for memory, near in batch
    ]
    old = f" {instruction('consolidate_old')}" if any(near for _, near in batch) else ""
    return instruction("consolidate", newer="\n".join(lines), old=old)


def _schema(near: list[Memory]) -> type[BaseModel]:
    card = {"card": one_of([*USERS_CARDS, "none"])}
    return make_model("filing", card | {"old": claims.verdicts_schema(near)} if near else card)


def _is_vital(memory: Memory) -> bool:
    return memory.subject == "user" and bool(_VITAL.search(memory.statement))


def _card_for(memory: Memory, proposed: str) -> Card | None:
    if memory.kind not in BELIEF_KINDS:
        return "own" if memory.kind in OWN_KINDS and memory.lasting else None
    if _is_vital(memory):
        return "self"
    card = next((card for card in USERS_CARDS if card == proposed.strip().lower()), None)
    if memory.author == "owner" and memory.lasting:
        card = card or "self"
    has_someone = memory.subject != "user" and any(each.relation for each in memory.entities)
    if card in ("self", "ways") and (has_someone or memory.subject not in ("user", "other")):
        card = "people"
    return card if memory.lasting or card in ("projects", "decisions") else None


def _not_anyones_only_line(db: Connection, lines: list[Memory]) -> list[Memory]:
    directory = people.directory(db, [each.id for each in lines])
    about = {each.id: directory.alive_in([each.id]) for each in lines}
    counts = Counter(person for each in about.values() for person in each)
    return [each for each in lines if all(counts[person] > 1 for person in about[each.id])]


def _make_room(writer: Writer, card: Card) -> None:
    """Take the least important memory off a full card. The first things learnt outlast later ones."""
    lines = cards.lines_of(writer.db, card)
    if len(lines) > cards.MAX_LINES[card]:
        spare = _not_anyones_only_line(writer.db, lines) if card == "people" else lines
        first = lines[: len(lines) // 2] if card in ("self", "people") else []

        def weight(memory: Memory) -> tuple[bool, bool, int, int]:
            strength = LEVELS.index(memory.level) + min(memory.mentions, 3)
            return _is_vital(memory), memory in first, strength, memory.id

        if spare or len(lines) > cards.MAX_PEOPLE:
            writer.file(min(spare or lines, key=weight), None)


def _file(writer: Writer, memory_id: int, filing: Filing, near: list[Memory]) -> None:
    for other_id, verdict in claims.verdicts_by_id(filing.old, near).items():
        memory, other = memories.current(writer.db, memory_id), memories.current(writer.db, other_id)
        if not (memory and other) or other.id == memory.id:
            continue
        if verdict == "said again" and reconcile.may_repeat(other, memory):
            memory_id = reconcile.merge(writer, memory, other)
        elif verdict in ENDING_VERDICTS and memory.subject != "companion":
            reconcile.resolve_conflict(writer, memory, other, "no longer true")
    if memory := memories.current(writer.db, memory_id):
        card = memory.card or _card_for(memory, filing.card)
        writer.file(memory, card)
        if card:
            _make_room(writer, card)


async def consolidate(companion: Companion, job: Job, prefix: Prefix) -> None:
    """Run one step of the job, which files a few new memories."""
    size = max(1, min(PER_CALL, prefix.room_alone // TOKENS_EACH - 1, prefix.answer_tokens // TOKENS_EACH))
    batch = await companion.search(lambda db, search: _batch(db, search, job, size, bool(prefix.guide)))
    schemas = {memory.id: _schema(near) for memory, near in batch}
    filings = (
        await ask_per_memory(companion, job, prefix, _instruction(batch), Filing, schemas) if batch else {}
    )

    def commit(db: Connection) -> None:
        writer = Writer(db, Stamp("consolidation", companion.shared.clock()))
        if job_queue.is_unchanged(db, job):
            for memory, near in batch:
                _file(writer, memory.id, filings[memory.id], near)
            done = (job.progress or {}).get("done", 0) + len(batch)
            job_queue.advance(db, job, {"done": done} if count_left(db) else None)

    await companion.vault.write(commit)
