"""The owner's corrections of single memories. They are repairs, so they work while the memory is frozen."""

from collections.abc import Callable
from dataclasses import dataclass

from sqlalchemy import Connection

from clankad.companion.companion import Companion
from clankad.errors import Conflict
from clankad.intake.gate import admit
from clankad.memory import browsing, log, memories, queue, snapshots, state, transcript
from clankad.memory.log import Stamp
from clankad.memory.memories import Level, Memory
from clankad.memory.snapshots import Snapshot
from clankad.memory.transcript import Turn
from clankad.memory.writer import Writer
from clankad.mind import reading
from clankad.mind.owner import Remembered
from clankad.text.dates import pin
from clankad.text.due import due_in
from clankad.text.words import one_line
from clankad.vault.schema import writes


@dataclass(frozen=True)
class Story(Memory):
    turns: list[Turn]  # Its sources, and those next to them.
    history: list[log.Write]  # Oldest first.
    earlier: list[Memory]  # What it replaced.
    later: list[Memory]  # What replaced it.


def story(db: Connection, memory_id: int) -> Story:
    memory = memories.require(db, memory_id)
    turns = transcript.around(db, [source.turn for source in memory.evidence])
    return Story(
        **vars(memory),
        turns=turns,
        history=log.where(db, writes.c.memory_id == memory_id),
        earlier=browsing.earlier(db, memory),
        later=browsing.later(db, memory),
    )


def _existing(db: Connection, memory_id: int) -> Memory:
    if (memory := memories.require(db, memory_id)).status == "undone":
        raise Conflict(f"Memory {memory_id} was rolled back. `clanka doctor undo` brings it back.")
    return memory


async def _correct(companion: Companion, memory_id: int, change: Callable[[Writer, Memory], None]) -> Memory:
    def write(db: Connection) -> Memory:
        change(Writer(db, Stamp("owner", companion.shared.clock(), repair=True)), _existing(db, memory_id))
        return memories.require(db, memory_id)

    return await companion.repair(write)


def _reworded(writer: Writer, memory: Memory, said: str) -> Snapshot:
    """The owner's words are stored as a turn, and become its first source."""
    now, was = writer.by.at, snapshots.of(writer.db, memory.id)
    note = transcript.add_owners_note(writer.db, said, now, repair=True)
    due = due_in(said, now, planned=True) if memory.is_open else None
    subject = memory.subject if memory.subject == "companion" else reading.subject_of(said)
    return was | {
        "text": pin(one_line(said), now),
        "first_text": None,
        "author": "owner",
        "edited": True,
        "subject": memory.subject if subject == "other" else subject,
        "due_at": due.isoformat() if due else was["due_at"],
        "evidence": [{"turn": note.id, "quote": said}, *was["evidence"]],
    }


async def edit(companion: Companion, memory_id: int, text: str | None, level: Level | None) -> Remembered:
    said = admit(text or "", companion.soul.front.doctor_token)

    def change(writer: Writer, memory: Memory) -> None:
        wanted = _reworded(writer, memory, said.text) if text else snapshots.of(writer.db, memory_id)
        writer.put("edit", wanted | {"level": level or memory.level})

    return Remembered(**vars(await _correct(companion, memory_id, change)), notices=said.notices)


async def pin_memory(companion: Companion, memory_id: int) -> Memory:
    def change(writer: Writer, memory: Memory) -> None:
        if memory.status != "current":
            raise Conflict(
                f"Memory {memory_id} is {memory.status}, so it can't be pinned. Add it anew instead."
            )
        writer.put("pin", snapshots.of(writer.db, memory_id) | {"level": "seared"})

    return await _correct(companion, memory_id, change)


async def retire(companion: Companion, memory_id: int) -> Memory:
    def change(writer: Writer, memory: Memory) -> None:
        if memory.status != "retired":
            writer.retire(memory)

    return await _correct(companion, memory_id, change)


def queue_reinterpreting(db: Connection, memory_ids: list[int]) -> None:
    state.require_unfrozen(db, repair=True)
    for memory in (_existing(db, each) for each in memory_ids):
        hindrances = {
            f"is {memory.status}": memory.status != "current",
            "is in your own words": memory.author == "owner",
            "is seared": memory.level == "seared",
        }
        if hindrance := next((name for name, applies in hindrances.items() if applies), None):
            raise Conflict(
                f"Memory {memory.id} {hindrance}, so no model may change it. `clanka memories edit` can."
            )
    queue.insert_job(db, "reinterpret", progress={"ids": memory_ids})
