"""The records of an export, in order. Each query goes on from a place, so that no read outlives a page."""

from collections.abc import Iterator
from dataclasses import asdict
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, select, tuple_

from clankad.clock import in_offset
from clankad.memory import cards, memories, stores
from clankad.memory.memories import Memory
from clankad.vault.schema import conversations, turns
from clankad.vault.schema import memories as memories_table

Record = dict[str, Any]
Place = tuple[int, float, int]  # A store or a section, a `sorts_at`, an id.
START: Place = (0, -1, 0)
_PARENT = turns.alias()
_MESSAGES = (
    select(turns, *conversations.c["key", "title", "project"], _PARENT.c.source_id.label("parents_source"))
    .add_columns(_PARENT.c.batch_id.label("parents_batch"), _PARENT.c.at.label("parents_at"))
    .join_from(turns, conversations)
    .outerjoin(_PARENT, _PARENT.c.id == turns.c.parent_id)
    .order_by(turns.c.sorts_at, turns.c.id)
)


def _id_of(turn_id: int | None, at: datetime | None, batch: int | None, source_id: str | None) -> str | None:
    """An import that came without ids stays so, or it would not be known again. Every vault has a turn 1."""
    return source_id if batch or at is None else f"{turn_id}-{round(at.timestamp() * 1000):x}"


def _message(row: Any, store: str) -> Record:
    return {
        "conversation": row.key,
        "id": _id_of(row.id, row.at, row.batch_id, row.source_id),
        "role": row.role,
        "speaker": row.speaker,
        "text": row.text,
        "at": row.at and in_offset(row.at, row.utc_offset).isoformat(),
        "store": store,
        "title": row.title,
        "project": row.project,
        "parent": _id_of(row.parent_id, row.parents_at, row.parents_batch, row.parents_source),
        "status": row.status,
    } | {name: value for name in ("muted", "unmeant") if (value := getattr(row, name))}


def messages(
    db: Connection, store: str | None, newest: int, after: Place, limit: int
) -> Iterator[tuple[Place, Record]]:
    """Store by store, each oldest first, as far as the turn `newest`."""
    for its in [stores.require(db, store)] if store else stores.listed(db):
        if its.id >= after[0]:
            ahead = tuple_(turns.c.sorts_at, turns.c.id) > tuple_(
                *(after if its.id == after[0] else START)[1:]
            )
            query = _MESSAGES.where(turns.c.store_id == its.id, ahead, turns.c.id + 0 <= newest)
            with db.execute(query.limit(limit)) as rows:
                yield from (((its.id, row.sorts_at, row.id), _message(row, its.name)) for row in rows)


def _belief(memory: Memory) -> Record:
    moments = {
        name: (at := getattr(memory, name)) and at.isoformat()
        for name in ("valid_from", "valid_until", "due_at")
    }
    return {"type": "belief", **asdict(memory), **moments}


def beliefs(db: Connection, after: Place, limit: int) -> Iterator[tuple[Place, Record]]:
    """The cards, then every memory by when it was said. What was rolled back was never concluded."""
    for number, (card, title) in enumerate(cards.TITLES.items(), 1):
        if (place := (0, 0.0, number)) > after and (lines := cards.lines_of(db, card)):
            yield (
                place,
                {"type": "card", "card": card, "title": title, "lines": [each.text for each in lines]},
            )
    dated = db.execute(select(memories_table.c.valid_from, memories_table.c.id).where(memories.exists))
    places = sorted(
        place for at, memory in dated if (place := (1, at.timestamp() if at else 0.0, memory)) > after
    )[:limit]
    found = memories.by_id(db, [place[2] for place in places])
    yield from ((place, _belief(found[place[2]])) for place in places)
