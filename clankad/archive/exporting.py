"""Exports a companion's data in pages. The cursor names its snapshot, so the daemon keeps nothing between pages."""

import base64
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Literal

from pydantic import BaseModel, Field
from sqlalchemy import Connection

from clankad.archive import markdown_export
from clankad.archive.formats.jsonl import VERSION
from clankad.companion.companion import Companion
from clankad.errors import BadInput, HistoryChanged
from clankad.memory import export_records, log_queries, pending_deletions, stores, turn_queries, write_log
from clankad.memory.export_records import START, Position, Record

ExportKind = Literal["archive", "history", "beliefs"]
PAGE_CHARACTERS = 4_000_000
# The log actions that alter turns in an export. Later turns are simply left out, so chatting doesn't disturb one.
_CHANGING_TURNS = "erase mute unmute retract unretract branch unbranch unmeant relabel scope roleplay".split()


@dataclass(frozen=True)
class ExportOptions:
    what: ExportKind
    store: str | None
    as_markdown: bool


class _Cursor(BaseModel):
    opening: str  # Identifies this opening of the vault, since a restore changes everything and logs nothing.
    turn: int = Field(ge=0, lt=2**63)
    write: int = Field(ge=0, lt=2**63)
    place: Position = START
    counts: dict[str, int]


def _parse_cursor(db: Connection, companion: Companion, options: ExportOptions, after: str) -> _Cursor:
    try:
        cursor = _Cursor.model_validate_json(base64.urlsafe_b64decode(after))
        is_for_beliefs = "messages" not in cursor.counts
        if max(map(abs, cursor.place)) >= 2**62 or is_for_beliefs != (options.what == "beliefs"):
            raise ValueError
    except ValueError:
        raise BadInput("`after` must be the `next` of this export's last page.") from None
    if options.what == "beliefs":
        has_changed = log_queries.any_after(db, cursor.write, ["erase"], or_to_a_memory=True)
    else:
        has_changed = log_queries.any_after(db, cursor.write, _CHANGING_TURNS)
    if cursor.opening != companion.instance_id or has_changed:
        raise HistoryChanged("The history changed while it was being exported. Start over.")
    return cursor


def _records(
    db: Connection, options: ExportOptions, cursor: _Cursor, after: Position, limit: int
) -> Iterator[tuple[Position, Record]]:
    if options.what == "beliefs":
        return export_records.beliefs(db, after, limit)
    store = "conversations" if options.what == "history" else options.store
    return export_records.messages(db, store, cursor.turn, after, limit)


def _header(db: Connection, companion: Companion, what: ExportKind) -> Record:
    header = {"type": "header", "version": VERSION, "companion": companion.soul.config.name, "what": what}
    # So that after an import, a renamed store is still the one that its format goes into.
    renamed = {each.name: each.format for each in stores.list_all(db) if each.format not in (None, each.name)}
    if renamed and what == "archive":
        header["formats"] = renamed
    return header | {"exported_at": companion.shared.clock().isoformat()}


def export_page(
    db: Connection, companion: Companion, options: ExportOptions, after: str | None, limit: int
) -> tuple[list[Record], str | None]:
    """Return a page and the next cursor. The first page starts with a header, and only the last ends with counts."""
    if options.store and options.what != "archive":
        raise BadInput("A store can be named only for an export of the archive.")
    pending_deletions.require_none(db)
    found, previous, size, has_more = list[Record](), None, 0, False
    if after:
        cursor = _parse_cursor(db, companion, options, after)
        last_sent = next(_records(db, options, cursor, (*cursor.place[:2], cursor.place[2] - 1), 1), None)
        previous = last_sent[1] if last_sent else None
    else:
        counts = dict.fromkeys(("cards", "beliefs") if options.what == "beliefs" else ("messages",), 0)
        newest = turn_queries.newest_id(db)
        cursor = _Cursor(
            opening=companion.instance_id, turn=newest, write=write_log.newest_id(db), counts=counts
        )
        found.append(_header(db, companion, options.what))
    records = islice(_records(db, options, cursor, cursor.place, limit + 1), limit + 1)
    for number, (place, record) in enumerate(records):
        if number == limit or size > PAGE_CHARACTERS:
            has_more = True
            break
        found.append(record)
        cursor.place = place
        size += len(record.get("text", "")) + len(record.get("picture", ""))
        kind = f"{record.get('type', 'message')}s"
        cursor.counts[kind] = cursor.counts.get(kind, 0) + 1
    if not has_more:
        found.append({"type": "counts", **cursor.counts})
    if options.as_markdown:
        with_previous = zip(found, [previous, *found], strict=False)
        found = [{"markdown": markdown_export.render_record(*pair)} for pair in with_previous]
    return found, base64.urlsafe_b64encode(cursor.model_dump_json().encode()).decode() if has_more else None
