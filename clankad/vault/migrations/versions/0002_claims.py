"""Format 2: a quote has a role, and a memory says how it is worded and which days its words mean.
An import keeps the names of its files and what it shares with others, and a store says whose past it is.
A chat gains branches, pictures, reminders and messages that the companion writes first.
A memory says whom it is about and when it happened, and the diary has summaries of months and years.
Every conversation, turn and memory has a scope: real life, a role-play or, in place of two flags, a dream.
Turns and memories are grouped in blocks, which a search loads quickly and triggers keep current.

No text changes. The log's copies of memories gain the same fields, so that the log still replays.
"""

import json
import re
from contextlib import suppress
from datetime import UTC, date, datetime
from typing import Any

from alembic import op
from sqlalchemy import Connection

revision = "0002"
down_revision = "0001"

Snapshot = dict[str, Any]
_WRAPPED = re.compile(
    r'(?:The user said|.{1,80} promised|(?P<context>Asked|Correcting) ".*", the user said): ".*"'
)
_DAYS_AND_MONTHS = """Monday Tuesday Wednesday Thursday Friday Saturday Sunday January February March April May June
    July August September October November December""".split()
_COLUMNS = (
    "memories ADD COLUMN form TEXT DEFAULT 'note' NOT NULL",
    "memories ADD COLUMN dates JSON DEFAULT '{}' NOT NULL",
    "memories ADD COLUMN entities JSON DEFAULT '[]' NOT NULL",
    "memories ADD COLUMN happened_from TEXT",
    "memories ADD COLUMN happened_until TEXT",
    "memories ADD COLUMN yearly BOOLEAN DEFAULT '0' NOT NULL",
    "memories ADD COLUMN scope INTEGER DEFAULT '0' NOT NULL",
    "memories ADD COLUMN story_kind TEXT",
    "conversations ADD COLUMN last_time JSON",
    "conversations ADD COLUMN scope INTEGER DEFAULT '0' NOT NULL",
    "turns ADD COLUMN scope INTEGER DEFAULT '0' NOT NULL",
    "evidence ADD COLUMN role TEXT DEFAULT 'statement' NOT NULL",
    "stores ADD COLUMN own BOOLEAN",
    "state ADD COLUMN time_zone TEXT",
    "turns ADD COLUMN cut_off BOOLEAN DEFAULT '0' NOT NULL",
    "turns ADD COLUMN old_branch BOOLEAN DEFAULT '0' NOT NULL",
    "turns ADD COLUMN unprompted TEXT",
    "turns ADD COLUMN unread BOOLEAN DEFAULT '0' NOT NULL",
)
_TABLES = (
    """CREATE TABLE shared_turns (turn_id INTEGER NOT NULL, batch_id INTEGER NOT NULL, PRIMARY KEY (turn_id, batch_id),
    FOREIGN KEY(turn_id) REFERENCES turns (id), FOREIGN KEY(batch_id) REFERENCES batches (id))""",
    "CREATE INDEX ix_shared_turns_batch_id ON shared_turns (batch_id)",
    """CREATE TABLE batch_files (id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, batch_id INTEGER NOT NULL,
    name TEXT NOT NULL, FOREIGN KEY(batch_id) REFERENCES batches (id))""",
    "CREATE INDEX ix_batch_files_batch_id ON batch_files (batch_id)",
    "CREATE INDEX turns_unprompted ON turns (id) WHERE unprompted IS NOT NULL",
    "CREATE INDEX turns_unread ON turns (id) WHERE unread = 1",
    "CREATE TABLE avatar (id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, jpeg BLOB NOT NULL)",
    """CREATE TABLE pictures (turn_id INTEGER NOT NULL, digest BLOB NOT NULL, jpeg BLOB NOT NULL,
    PRIMARY KEY (turn_id), FOREIGN KEY(turn_id) REFERENCES turns (id))""",
    """CREATE TABLE reminders (id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, text TEXT NOT NULL, at FLOAT,
    first_at TEXT NOT NULL, time_zone TEXT NOT NULL, repeat TEXT, turn_id INTEGER, quote TEXT,
    FOREIGN KEY(turn_id) REFERENCES turns (id))""",
    "CREATE INDEX ix_reminders_at ON reminders (at)",
    "CREATE INDEX ix_reminders_turn_id ON reminders (turn_id)",
    """CREATE TABLE summaries (period TEXT NOT NULL, scope INTEGER DEFAULT '0' NOT NULL, text TEXT NOT NULL,
    sources JSON NOT NULL, PRIMARY KEY (period))""",
    "CREATE INDEX memories_with_entities ON memories (id) WHERE entities != '[]'",
    "CREATE INDEX memories_happened ON memories (happened_until, happened_from)",
    "CREATE INDEX memories_yearly ON memories (yearly, status)",
    "CREATE INDEX memories_said ON memories (kind, valid_from)",
)
_SCOPES = (
    """CREATE TABLE roleplays (id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL, world TEXT,
    joined_to INTEGER)""",
    "UPDATE conversations SET scope = -id WHERE dream",
    """UPDATE turns SET scope = -conversation_id, status = replace(status, 'dreamt', 'live')
    WHERE status = 'dreamt' OR conversation_id IN (SELECT id FROM conversations WHERE dream)""",
    "ALTER TABLE conversations DROP COLUMN dream",
    "DROP INDEX turns_inventory",
    "CREATE INDEX turns_inventory ON turns (store_id, status, muted, at, scope, batch_id)",
    "CREATE INDEX turns_of_scope ON turns (scope, sorts_at, id) WHERE scope != 0",
    "CREATE INDEX memories_of_scope ON memories (scope, story_kind, status) WHERE scope != 0",
    "DROP INDEX memories_standing",
    "CREATE INDEX memories_standing ON memories (lasting, filed, status, subject, scope, mentions DESC)",
    "CREATE INDEX writes_moves ON writes (id) WHERE action = 'scope'",
)
_SEARCH_BLOCKS = (
    """CREATE TABLE search_blocks (source TEXT NOT NULL, number INTEGER NOT NULL, version INTEGER NOT NULL,
    speakers JSON, "rows" BLOB, signs BLOB, PRIMARY KEY (source, number))""",
    "CREATE INDEX search_blocks_changed ON search_blocks (source, version, number)",
    'CREATE INDEX search_blocks_unsaved ON search_blocks (source, number) WHERE "rows" IS NULL',
    "INSERT INTO search_blocks (source, number, version) SELECT DISTINCT 'turns', id / 256, 1 FROM turns",
    "INSERT INTO search_blocks (source, number, version) SELECT DISTINCT 'memories', id / 256, 1 FROM memories",
    # Otherwise a large deletion merges the index while chat waits. The scrub that follows merges it on the side.
    "INSERT INTO turn_terms (turn_terms, rank) VALUES ('deletemerge', 0)",
)
# Each table, the source whose blocks it is part of, and the columns that a search depends on.
_IN_SEARCH_BLOCKS = (
    (
        "turns",
        "turns",
        """parent_id, conversation_id, store_id, speaker, at, role, status, muted, scope,
        term_count, telling, asks, dated, wording""",
    ),
    ("turn_vectors", "turns", "vector"),
    ("memories", "memories", "text, valid_from, subject, scope"),
    ("memory_vectors", "memories", "vector"),
)
_TRIGGER = """CREATE TRIGGER {table}_{name} AFTER {event} ON {table} BEGIN
    INSERT INTO search_blocks (source, number, version)
    VALUES ('{source}', {row}.id / 256,
        (SELECT ifnull(max(version), 0) + 1 FROM search_blocks WHERE source = '{source}'))
    ON CONFLICT DO UPDATE SET version = excluded.version, speakers = NULL, "rows" = NULL, signs = NULL;
END"""
_DEFAULTS: Snapshot = {"dates": {}, "yearly": False, "scope": 0, "story_kind": None}


def _form(memory: Snapshot) -> str:
    if memory["author"] == "owner":
        return "quote"
    return "wrapped" if memory["kind"] != "episode" and _WRAPPED.fullmatch(memory["text"]) else "note"


def _roles(memory: Snapshot) -> list[str]:
    """Format 1 kept quotes in order: the statement, its context, repeats, and the words that ended it."""
    count = len(memory["evidence"])
    if memory["kind"] == "episode":
        return ["statement"] * count
    wrapped = _WRAPPED.fullmatch(memory["text"])
    has_context = bool(wrapped and wrapped["context"] and not memory["edited"])
    roles = ["statement", "context"] if has_context else ["statement"]
    said = len(roles) + memory["mentions"] - 1 + bool(memory["edited"])
    for quote in memory["evidence"][len(roles) :]:  # An edit's own words were put first.
        roles.append(
            "corrected" if memory["edited"] and quote["turn"] < memory["evidence"][0]["turn"] else "repeat"
        )
    if memory["status"] in ("resolved", "retired") and count > said:
        roles[count - 1] = "ending"
    return roles[:count]


def _entities(memory: Snapshot) -> list[Snapshot]:
    """Format 1 knew of at most one person, by a relation such as "sister". A name may follow that in the text."""
    relation = memory["subject"]
    named = re.search(
        rf"(?i:\b{re.escape(relation)}),? (?:(?:is )?(?:called|named) )?([A-Z][a-z]+)\b", memory["text"]
    )
    if relation in ("user", "other", "companion") or not re.search(
        rf"(?i)\b{re.escape(relation)}\b", memory["text"]
    ):
        return []
    is_a_date = named and named[1] in _DAYS_AND_MONTHS
    entity_type = "pet" if relation in ("cat", "dog") else "person"
    return [
        {
            "names": [named[1]] if named and not is_a_date else [],
            "relation": relation,
            "type": entity_type,
            "person": None,
            "renamed": "",
        }
    ]


def _day(memory: Snapshot) -> str | None:
    """Return the day that a plan is due, or the one that format 1 wrote in brackets after a word like "yesterday"."""
    if due := memory["due_at"]:
        seconds = datetime.fromisoformat(due).timestamp() if isinstance(due, str) else due
        day = datetime.fromtimestamp(seconds + 60 * (memory["utc_offset"] or 0), UTC).date()
        return str(day) if day.year < 2999 else None
    bracketed = (
        re.search(r"\[([12]\d{3}-\d\d-\d\d)\]", memory["text"]) if memory["kind"] != "episode" else None
    )
    with suppress(ValueError):
        return str(date.fromisoformat(bracketed[1])) if bracketed else None
    return None


def _new_fields(memory: Snapshot) -> Snapshot:
    day = _day(memory)
    return {"form": _form(memory), "entities": _entities(memory), "happened_from": day, "happened_until": day}


def _upgraded(stored: str | None) -> str | None:
    if not (memory := json.loads(stored or "null")):
        return stored
    quotes = [each | {"role": role} for each, role in zip(memory["evidence"], _roles(memory), strict=True)]
    return json.dumps(memory | _new_fields(memory) | _DEFAULTS | {"evidence": quotes})


def _upgrade_memories(db: Connection) -> None:
    for row in db.exec_driver_sql("SELECT * FROM memories").mappings().all():
        quotes = db.exec_driver_sql(
            "SELECT id, turn_id AS turn FROM evidence WHERE memory_id = ? ORDER BY id", (row["id"],)
        )
        memory = {**row, "evidence": quotes.mappings().all()}
        fields = _new_fields(memory)
        db.exec_driver_sql(
            "UPDATE memories SET form = ?, entities = ?, happened_from = ?, happened_until = ? WHERE id = ?",
            (
                fields["form"],
                json.dumps(fields["entities"]),
                fields["happened_from"],
                fields["happened_until"],
                row["id"],
            ),
        )
        for quote, role in zip(memory["evidence"], _roles(memory), strict=True):
            db.exec_driver_sql("UPDATE evidence SET role = ? WHERE id = ?", (role, quote["id"]))


def _add_search_blocks(db: Connection) -> None:
    for statement in _SEARCH_BLOCKS:
        db.exec_driver_sql(statement)
    for table, source, columns in _IN_SEARCH_BLOCKS:
        events = (
            ("added", "INSERT", "NEW"),
            ("changed", f"UPDATE OF {columns}", "NEW"),
            ("deleted", "DELETE", "OLD"),
        )
        for name, event, row in events:
            db.exec_driver_sql(_TRIGGER.format(table=table, source=source, name=name, event=event, row=row))


def upgrade() -> None:
    db = op.get_bind()
    for column in _COLUMNS:
        db.exec_driver_sql(f"ALTER TABLE {column}")
    for statement in (*_TABLES, *_SCOPES):
        db.exec_driver_sql(statement)
    _upgrade_memories(db)
    _add_search_blocks(db)
    entries = db.exec_driver_sql('SELECT id, "before", "after" FROM writes WHERE memory_id IS NOT NULL')
    for entry, before, after in entries.all():
        db.exec_driver_sql(
            'UPDATE writes SET "before" = ?, "after" = ? WHERE id = ?',
            (_upgraded(before), _upgraded(after), entry),
        )
    # A reflection that was half done counted its place in sentences that are now divided differently.
    db.exec_driver_sql("UPDATE jobs SET progress = NULL WHERE kind = 'reflect'")
