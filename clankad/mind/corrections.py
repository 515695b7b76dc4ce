"""Applies the owner's corrections to single memories. They are repairs, so they work while the memory is frozen."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial

from sqlalchemy import Connection

from clankad.companion.companion import Companion
from clankad.errors import Conflict
from clankad.intake.gate import clean_text
from clankad.memory import job_queue, log_queries, memories, memory_list, snapshots, vault_state, write_log
from clankad.memory.entities import MAX_ENTITIES, occurs_in, to_stored, without_words
from clankad.memory.memories import OPEN_KINDS, Level, Memory
from clankad.memory.remaining_quotes import marked_corrected, notes_repeating
from clankad.memory.snapshots import Snapshot
from clankad.memory.transcript import Turn, add_owners_note, with_neighbours
from clankad.memory.write_log import Stamp
from clankad.memory.writer import Writer
from clankad.mind import about
from clankad.mind.owner_memories import Remembered
from clankad.mind.subject import subject_of
from clankad.text.dates import dates_in
from clankad.text.due_dates import due_in
from clankad.text.words import one_line


@dataclass(frozen=True)
class Story(Memory):
    turns: list[Turn]  # Its sources, and those next to them.
    history: list[write_log.Write]  # Oldest first.
    earlier: list[Memory]  # What it replaced.
    later: list[Memory]  # What replaced it.


def story(db: Connection, memory_id: int) -> Story:
    memory = memories.require(db, memory_id)
    turns = with_neighbours(db, [source.turn for source in memory.evidence])
    history = log_queries.of_memory(db, memory_id)
    earlier, later = memory_list.predecessors(db, memory), memory_list.successors(db, memory)
    return Story(**vars(memory), turns=turns, history=history, earlier=earlier, later=later)


def _existing(db: Connection, memory_id: int) -> Memory:
    if (memory := memories.require(db, memory_id)).status == "undone":
        raise Conflict(f"Memory {memory_id} was rolled back. `clanka doctor undo` brings it back.")
    return memory


async def _correct(companion: Companion, memory_id: int, change: Callable[[Writer, Memory], None]) -> Memory:
    def write(db: Connection) -> Memory:
        change(Writer(db, Stamp("owner", companion.shared.clock(), repair=True)), _existing(db, memory_id))
        return memories.require(db, memory_id)

    return await companion.write_and_cancel_jobs(write)


def _dates_after_edit(memory: Memory, text: str, now: datetime) -> Snapshot:
    """Work out an edited memory's dates. Unchanged words keep their day, and new ones count from now."""
    before = memory.valid_from or now
    # A memory of format 1 has the day in its text, in brackets.
    dates = dates_in(text, now)
    unbracketed = {each: when for each, when in dates.items() if f"{each} [" not in text.lower()}
    wanted: Snapshot = {"dates": {each: memory.dates.get(each, when) for each, when in unbracketed.items()}}
    same_day = due_in(text, before, planned=True) == due_in(memory.text, before, planned=True)
    if memory.is_open and not same_day and (due := due_in(text, now, planned=True)):
        wanted["due_at"] = due.astimezone(UTC).isoformat()
    return wanted


def _about_after_edit(memory: Memory, text: str, now: datetime) -> Snapshot:
    """Work out whom an edited memory is about and when it happened. What the edit didn't touch stays."""
    kept = without_words(
        memory.entities, lambda words: occurs_in(words, memory.text) and not occurs_in(words, text)
    )
    # Someone whose every name has gone is not the same person, whatever the relation.
    kept = [each for each in kept if each.names or each in memory.entities]
    known = {key for each in kept for key in (*each.names, each.relation)}
    added = [each for each in about.completed([], text) if known.isdisjoint((*each.names, each.relation))]
    wanted: Snapshot = {
        "entities": to_stored([*(about.completed(kept, text) if kept else []), *added][:MAX_ENTITIES])
    }
    find = partial(about.when_it_happened, planned=memory.kind in OPEN_KINDS, lasting=memory.lasting)
    if find(text, now) != find(memory.text, now):
        due_at = due_in(text, now, planned=True) if memory.is_open else None
        happened = find(text, now, due_at=due_at)
        yearly = about.is_yearly(text, happened, planned=memory.is_open) or (memory.yearly and bool(happened))
        wanted |= snapshots.happened_fields(happened) | {"yearly": yearly}
    return wanted


def _reworded(writer: Writer, memory: Memory, text: str) -> Snapshot:
    """Store the owner's words as a turn, and make them the memory's statement in place of the wrong ones."""
    now, before = writer.by.at, snapshots.take(writer.db, memory.id)
    note = add_owners_note(writer.db, text, now, memory.scope, repair=True)
    subject = memory.subject if memory.subject == "companion" else subject_of(text)
    cited = before["evidence"] if memory.kind == "episode" else marked_corrected(before)
    earlier = [each for each in cited if each["role"] != "context"]  # The owner's words need none.
    reworded = before | {
        "text": one_line(text),
        "form": "quote",
        "first_text": None,
        "author": "owner",
        "edited": True,
        "evidence": [{"turn": note.id, "quote": text, "role": "statement"}, *earlier],
    }
    if memory.roleplay:  # A story has no dates, and nothing in it is about the user.
        return reworded | {
            "entities": to_stored(without_words(memory.entities, lambda name: not occurs_in(name, text)))
        }
    return reworded | {
        "subject": memory.subject if subject == "other" else subject,
        **_dates_after_edit(memory, text, now),
        **({} if memory.subject == "companion" else _about_after_edit(memory, text, now)),
    }


def _retire_with_it(writer: Writer, others: list[Memory]) -> None:
    """Retire the others as part of the write just made, so that one undo reverses them all."""
    steps = Writer(writer.db, replace(writer.by, part_of=write_log.newest_id(writer.db)))
    for other in others:
        steps.retire(other)


async def edit(companion: Companion, memory_id: int, text: str | None, level: Level | None) -> Remembered:
    clean = clean_text(text or "", companion.soul.config.doctor_token)
    notices = list(clean.notices)

    def change(writer: Writer, memory: Memory) -> None:
        wanted = _reworded(writer, memory, clean.text) if text else snapshots.take(writer.db, memory_id)
        others = notes_repeating(writer.db, snapshots.take(writer.db, memory_id), wanted["text"])
        writer.put("edit", wanted | {"level": level or memory.level})
        _retire_with_it(writer, others)
        notices.extend(f"Memory {each.id} had the old wording too, and is retired." for each in others)

    return Remembered(**vars(await _correct(companion, memory_id, change)), notices=notices)


async def pin_memory(companion: Companion, memory_id: int) -> Memory:
    def change(writer: Writer, memory: Memory) -> None:
        if memory.status != "current":
            raise Conflict(
                f"Memory {memory_id} is {memory.status}, so it can't be pinned. Add it anew instead."
            )
        writer.put("pin", snapshots.take(writer.db, memory_id) | {"level": "seared"})

    return await _correct(companion, memory_id, change)


async def retire(companion: Companion, memory_id: int) -> Memory:
    def change(writer: Writer, memory: Memory) -> None:
        if memory.status != "retired":
            others = notes_repeating(writer.db, snapshots.take(writer.db, memory_id))
            writer.retire(memory)
            _retire_with_it(writer, others)

    return await _correct(companion, memory_id, change)


def _why_protected(memory: Memory) -> str | None:
    if memory.status != "current":
        return f"is {memory.status}"
    if memory.roleplay:
        return "is part of a role-play"
    if memory.author == "owner":
        return "is in your own words"
    return "is seared" if memory.level == "seared" else None


def queue_reinterpreting(db: Connection, memory_ids: list[int]) -> None:
    vault_state.require_unfrozen(db, repair=True)
    for memory in (_existing(db, each) for each in memory_ids):
        if reason := _why_protected(memory):
            raise Conflict(
                f"Memory {memory.id} {reason}, so no model may change it. `clanka memories edit` can."
            )
    job_queue.insert_job(db, "reinterpret", progress={"ids": memory_ids})
