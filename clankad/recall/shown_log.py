"""Records which memories and turns the model was shown for each message, so that the user can look them up."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import Connection, delete, insert, select

from clankad.memory import memories, transcript
from clankad.memory.memories import Memory
from clankad.memory.transcript import Turn
from clankad.recall.outdated import OutdatedWords
from clankad.recall.search import Hit
from clankad.vault.schema import recalls


@dataclass(frozen=True)
class ShownItems:
    standing: list[Memory]
    recalled: list[Hit]


def record(
    db: Connection,
    turn_id: int,
    standing: list[int],
    hits: list[Hit],
    last_time: Sequence[Memory | Turn] = (),
) -> None:
    blank: dict[str, object] = dict.fromkeys(("memory_id", "turn_id", "relevance", "factors"))
    blank["for_turn_id"] = turn_id
    rows = [blank | {"standing": True, "memory_id": memory_id} for memory_id in standing]
    rows += [
        blank | {"standing": True, "memory_id" if isinstance(each, Memory) else "turn_id": each.id}
        for each in last_time
    ]
    for hit in hits:
        scores = {"relevance": hit.relevance, "factors": hit.factors}
        rows.append(blank | {"standing": False, f"{hit.source}_id": hit.item.id} | scores)
    db.execute(delete(recalls).where(recalls.c.for_turn_id == turn_id))
    if rows:
        db.execute(insert(recalls), rows)


def for_message(db: Connection, turn_id: int) -> ShownItems:
    rows = db.execute(select(recalls).where(recalls.c.for_turn_id == turn_id).order_by(recalls.c.id)).all()
    shown_memories = memories.by_id(db, [row.memory_id for row in rows if row.memory_id])
    shown_turns = transcript.turns_by_id(db, [row.turn_id for row in rows if row.turn_id])
    if shown_turns and (message := transcript.get(db, turn_id)):
        outdated = OutdatedWords(db, shown_turns.values(), as_of=message.at)
        shown_turns = {key: outdated.without_outdated(turn) or turn for key, turn in shown_turns.items()}
    items = [(row, shown_memories.get(row.memory_id) or shown_turns.get(row.turn_id)) for row in rows]
    return ShownItems(
        [item for row, item in items if row.standing and isinstance(item, Memory)],
        [Hit(item, row.relevance, row.factors) for row, item in items if item and not row.standing],
    )


def for_exchange(db: Connection, turn_id: int) -> ShownItems:
    """Returns what the model was shown for an exchange, given the id of either its message or its reply."""
    turn = transcript.require_turn(db, turn_id, muted_too=True)
    return for_message(db, turn.parent_id if turn.role == "assistant" and turn.parent_id else turn.id)
