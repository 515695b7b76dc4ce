"""An export, a page at a time. Its cursor says which snapshot it is of, so the daemon keeps nothing between pages."""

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
from clankad.memory import export_records, log_queries, stores, turn_queries, write_log
from clankad.memory.export_records import START, Place, Record

What = Literal["archive", "history", "beliefs"]
PAGE_CHARACTERS = 4_000_000
# Later turns are simply left out, so talking on doesn't disturb an export. These alter the ones that are in it.
_CHANGING_TURNS = (
    "erase",
    "mute",
    "unmute",
    "retract",
    "unretract",
    "branch",
    "unbranch",
    "unmeant",
    "relabel",
)


@dataclass(frozen=True)
class Wanted:
    what: What
    store: str | None
    as_markdown: bool


class _Cursor(BaseModel):
    opening: str  # Of the vault: a restore changes everything, and logs nothing.
    turn: int = Field(ge=0, lt=2**63)
    write: int = Field(ge=0, lt=2**63)
    place: Place = START
    counts: dict[str, int]


def _resumed(db: Connection, companion: Companion, wanted: Wanted, after: str) -> _Cursor:
    try:
        cursor = _Cursor.model_validate_json(base64.urlsafe_b64decode(after))
        if max(map(abs, cursor.place)) >= 2**62 or ("messages" in cursor.counts) == (
            wanted.what == "beliefs"
        ):
            raise ValueError
    except ValueError:
        raise BadInput("`after` must be the `next` of this export's last page.") from None
    if wanted.what == "beliefs":
        has_changed = log_queries.any_after(db, cursor.write, ["erase"], or_to_a_memory=True)
    else:
        has_changed = log_queries.any_after(db, cursor.write, _CHANGING_TURNS)
    if cursor.opening != companion.opening or has_changed:
        raise HistoryChanged("The history changed while it was being exported. Start over.")
    return cursor


def _records(
    db: Connection, wanted: Wanted, cursor: _Cursor, after: Place, limit: int
) -> Iterator[tuple[Place, Record]]:
    if wanted.what == "beliefs":
        return export_records.beliefs(db, after, limit)
    return export_records.messages(
        db, "conversations" if wanted.what == "history" else wanted.store, cursor.turn, after, limit
    )


def page(
    db: Connection, companion: Companion, wanted: Wanted, after: str | None, limit: int
) -> tuple[list[Record], str | None]:
    """The first begins with a header, and only the last ends with the counts."""
    if wanted.store and wanted.what != "archive":
        raise BadInput("A store can be named only for an export of the archive.")
    found, before, size, more = list[Record](), None, 0, False
    if after:
        cursor = _resumed(db, companion, wanted, after)
        again = next(_records(db, wanted, cursor, (*cursor.place[:2], cursor.place[2] - 1), 1), None)
        before = again and again[1]
    else:
        counts = dict.fromkeys(("cards", "beliefs") if wanted.what == "beliefs" else ("messages",), 0)
        newest = turn_queries.newest_id(db)
        cursor = _Cursor(opening=companion.opening, turn=newest, write=write_log.newest(db), counts=counts)
        about = {"companion": companion.soul.config.name, "what": wanted.what}
        # So that a store which was renamed is still the one that its format goes into.
        renamed = {
            each.name: each.format for each in stores.listed(db) if each.format not in (None, each.name)
        }
        found.append(
            {
                "type": "header",
                "version": VERSION,
                **about,
                **({"formats": renamed} if renamed and wanted.what == "archive" else {}),
                "exported_at": companion.shared.clock().isoformat(),
            }
        )
    for number, (place, record) in enumerate(
        islice(_records(db, wanted, cursor, cursor.place, limit + 1), limit + 1)
    ):
        if more := number == limit or size > PAGE_CHARACTERS:
            break
        found.append(record)
        cursor.place, size, kind = (
            place,
            size + len(record.get("text", "")) + len(record.get("picture", "")),
            f"{record.get('type', 'message')}s",
        )
        cursor.counts[kind] = cursor.counts.get(kind, 0) + 1
    found += [{"type": "counts", **cursor.counts}] * (not more)
    if wanted.as_markdown:
        found = [
            {"markdown": markdown_export.written(*pair)}
            for pair in zip(found, [before, *found], strict=False)
        ]
    return found, base64.urlsafe_b64encode(cursor.model_dump_json().encode()).decode() if more else None
