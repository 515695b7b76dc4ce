"""What the model was shown for a message, kept so that the user can ask."""

from dataclasses import dataclass

from sqlalchemy import Connection, delete, insert, select

from clankad.memory import memories, transcript
from clankad.memory.memories import Memory
from clankad.recall.outdated import Outdated
from clankad.recall.search import Hit
from clankad.vault.schema import recalls


@dataclass(frozen=True)
class Shown:
    standing: list[Memory]
    recalled: list[Hit]


def record(db: Connection, turn_id: int, standing: list[int], hits: list[Hit]) -> None:
    blank = {"for_turn_id": turn_id, "memory_id": None, "turn_id": None, "relevance": None, "factors": None}
    rows = [blank | {"standing": True, "memory_id": memory_id} for memory_id in standing] + [
        blank
        | {
            "standing": False,
            f"{hit.source}_id": hit.item.id,
            "relevance": hit.relevance,
            "factors": hit.factors,
        }
        for hit in hits
    ]
    db.execute(delete(recalls).where(recalls.c.for_turn_id == turn_id))
    if rows:
        db.execute(insert(recalls), rows)


def shown_for(db: Connection, turn_id: int) -> Shown:
    rows = db.execute(select(recalls).where(recalls.c.for_turn_id == turn_id).order_by(recalls.c.id)).all()
    kept = memories.by_id(db, [row.memory_id for row in rows if row.memory_id])
    said = transcript.turns_by_id(db, [row.turn_id for row in rows if row.turn_id])
    if said and (message := transcript.one(db, turn_id)):
        outdated = Outdated(db, said.values(), as_of=message.at)
        said = {key: outdated.still_true(turn) or turn for key, turn in said.items()}
    items = [(row, kept.get(row.memory_id) or said.get(row.turn_id)) for row in rows]
    return Shown(
        [item for row, item in items if row.standing and isinstance(item, Memory)],
        [Hit(item, row.relevance, row.factors) for row, item in items if item and not row.standing],
    )


def behind(db: Connection, turn_id: int) -> Shown:
    """For a message or for its reply."""
    turn = transcript.require_turn(db, turn_id, muted_too=True)
    return shown_for(db, turn.parent_id if turn.role == "assistant" and turn.parent_id else turn.id)
