"""Builds the records of an export, in order. Each query resumes from a position, so no read outlives a page."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, select, tuple_

from clankad.clock import at_utc_offset
from clankad.memory import cards, memories, scopes, stores
from clankad.memory.memories import Memory
from clankad.model.request import data_url
from clankad.vault.schema import among, conversations, pictures, turns
from clankad.vault.schema import memories as memories_table
from clankad.vault.schema import stores as stores_table

Record = dict[str, Any]
Position = tuple[int, float, int]  # A store or a section, a `sorts_at`, an id.
START: Position = (0, -1, 0)
_PARENT = turns.alias()
_MESSAGES = (
    select(turns, *conversations.c["key", "title", "project"], _PARENT.c.source_id.label("parents_source"))
    .add_columns(_PARENT.c.batch_id.label("parents_batch"), _PARENT.c.at.label("parents_at"))
    .add_columns(pictures.c.jpeg)
    .join_from(turns, conversations)
    .outerjoin(pictures, pictures.c.turn_id == turns.c.id)
    .outerjoin(_PARENT, _PARENT.c.id == turns.c.parent_id)
    .order_by(turns.c.sorts_at, turns.c.id)
)

_SOURCES = (
    select(*turns.c["id", "at", "batch_id", "source_id"], conversations.c.key, stores_table.c.name)
    .join_from(turns, conversations)
    .join(stores_table, stores_table.c.id == turns.c.store_id)
)
_BELIEF_FIELDS = """id kind level feeling text form dates first_text subject lasting status mentions supersedes
    author edited card about happened yearly""".split()


def _id_of(turn_id: int | None, at: datetime | None, batch: int | None, source_id: str | None) -> str | None:
    """Return a turn's export id. An imported one keeps its own, even None, so that a re-import recognises it.

    Any other id includes the time, because every vault has a turn 1.
    """
    return source_id if batch or at is None else f"{turn_id}-{round(at.timestamp() * 1000):x}"


def _message(row: Any, store: str, resolve: scopes.Resolver) -> Record:
    flags = "muted", "stopped", "unmeant", "old_branch", "unprompted"
    optional = {name: getattr(row, name) for name in flags}
    optional["picture"] = data_url(row.jpeg) if row.jpeg else None
    optional["roleplay"] = resolve(row.scope)[1]
    return {
        "conversation": row.key,
        "id": _id_of(row.id, row.at, row.batch_id, row.source_id),
        "role": row.role,
        "speaker": row.speaker,
        "text": row.text,
        "at": at_utc_offset(row.at, row.utc_offset).isoformat() if row.at else None,
        "store": store,
        "title": row.title,
        "project": row.project,
        "parent": _id_of(row.parent_id, row.parents_at, row.parents_batch, row.parents_source),
        "status": "dreamt" if row.status == "live" and scopes.is_dream(row.scope) else row.status,
    } | {name: value for name, value in optional.items() if value}


def messages(
    db: Connection, store: str | None, newest: int, after: Position, limit: int
) -> Iterator[tuple[Position, Record]]:
    """Yield the messages store by store, oldest first in each, up to the turn with the id `newest`."""
    resolve = scopes.Resolver(db)
    for each in [stores.require(db, store)] if store else stores.list_all(db):
        if each.id >= after[0]:
            position = after if each.id == after[0] else START
            ahead = tuple_(turns.c.sorts_at, turns.c.id) > tuple_(*position[1:])
            query = _MESSAGES.where(turns.c.store_id == each.id, ahead, turns.c.id + 0 <= newest)
            with db.execute(query.limit(limit)) as rows:
                yield from (
                    ((each.id, row.sorts_at, row.id), _message(row, each.name, resolve)) for row in rows
                )


def _source(row: Any, quote: str) -> Record:
    """Return a quote's record, which names its message as the archive's export does."""
    message_id = _id_of(row.id, row.at, row.batch_id, row.source_id)
    return {"store": row.name, "conversation": row.key, "id": message_id, "quote": quote}


def _belief(memory: Memory, cited: dict[int, Any]) -> Record:
    record: Record = {"type": "belief"} | {name: getattr(memory, name) for name in _BELIEF_FIELDS}
    for name in ("valid_from", "valid_until", "due_at"):
        at = getattr(memory, name)
        record[name] = at.isoformat() if at else None
    if memory.roleplay:
        record |= {"roleplay": memory.roleplay, "story_kind": memory.story_kind}
    return record | {"evidence": [_source(cited[each.turn], each.quote) for each in memory.evidence]}


def beliefs(db: Connection, after: Position, limit: int) -> Iterator[tuple[Position, Record]]:
    """Yield the cards, then every memory in the order in which it was said, except those that were rolled back."""
    for number, (card, title) in enumerate(cards.TITLES.items(), 1):
        place = (0, 0.0, number)
        if place > after and (lines := cards.lines_of(db, card)):
            texts = [each.text for each in lines]
            yield place, {"type": "card", "card": card, "title": title, "lines": texts}
    dated = db.execute(select(memories_table.c.valid_from, memories_table.c.id).where(memories.exists))
    every_place = ((1, at.timestamp() if at else 0.0, memory_id) for at, memory_id in dated)
    places = sorted(place for place in every_place if place > after)[:limit]
    found = memories.by_id(db, [place[2] for place in places])
    ids = (source.turn for memory in found.values() for source in memory.evidence)
    cited = {row.id: row for row in db.execute(_SOURCES.where(among(turns.c.id, ids)))}
    yield from ((place, _belief(found[place[2]], cited)) for place in places)
