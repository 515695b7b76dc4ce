"""Defines the tables as the code uses them. A change here needs a migration; a test compares the two."""

import json
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import (
    JSON,
    Boolean,
    Column,
    ColumnElement,
    Dialect,
    Float,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    TypeDecorator,
    func,
    select,
    text,
)
from sqlalchemy.schema import SchemaItem


class Timestamp(TypeDecorator[datetime]):
    """A column that stores a datetime as seconds since 1970, UTC."""

    impl = Float
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> float | None:
        return None if value is None else value.timestamp()

    def process_result_value(self, value: float | None, dialect: Dialect) -> datetime | None:
        return None if value is None else datetime.fromtimestamp(value, UTC)


metadata = MetaData()
# Written once, so that a query's text matches its partial index.
NEVER_RECALLED = text("status IN ('merged', 'withdrawn', 'retired', 'undone')")
HAS_ENTITIES = text("entities != '[]'")
IS_A_MOVE = text("action = 'scope'")
_NOT_REAL = text("scope != 0")


def among(column: ColumnElement[Any], values: Iterable[int | str]) -> ColumnElement[bool]:
    """Build an SQL IN condition that takes more values than a statement can have parameters."""
    return column.in_(select(func.json_each(json.dumps(list(values))).table_valued("value")))


def _table(name: str, *items: SchemaItem) -> Table:
    # Ids are never reused: the log and the indexes may outlive a row.
    return Table(name, metadata, Column("id", Integer, primary_key=True), *items, sqlite_autoincrement=True)


def _link(name: str, table: str, *, nullable: bool = True) -> Column[int]:
    return Column(name, Integer, ForeignKey(f"{table}.id"), nullable=nullable, index=True)


def _scope() -> Column[int]:
    return Column("scope", Integer, nullable=False, server_default="0")  # See `memory/scopes.py`.


state = _table(
    "state",
    Column("frozen", Boolean, nullable=False),
    Column("archived", Boolean, nullable=False, server_default="0"),
    Column("embedder", Text),
    Column("embedder_sample", LargeBinary),
    Column("consolidated_at", Timestamp),
    Column("hash_key", LargeBinary, nullable=False),
    Column("time_zone", Text),  # The user's time zone, as a client last reported it.
)
avatar = _table("avatar", Column("jpeg", LargeBinary, nullable=False))
personas = _table(
    "personas",
    Column("text", Text, nullable=False),
    Column("at", Timestamp, nullable=False),
)
stores = _table(
    "stores",
    Column("name", Text, nullable=False, unique=True),
    Column("auto_recall", Boolean, nullable=False),
    Column("format", Text),  # Imports in this format go here by default, even after a rename.
    Column("own", Boolean),  # Its imports are this companion's own past. Null until the owner has said.
)
batches = _table(
    "batches",
    Column("at", Timestamp, nullable=False),
    Column("learnt_to", JSON(none_as_null=True)),  # The `sorts_at` and the id of the last turn learnt from.
)
roleplays = _table(
    "roleplays",
    Column("name", Text, nullable=False),
    Column("world", Text),  # Other companions in this world may recall it.
    Column("joined_to", Integer),  # The role-play that the owner has made it part of.
)
conversations = _table(
    "conversations",
    _link("store_id", "stores", nullable=False),
    Column("key", Text, nullable=False),
    Column("chat", Text, index=True),  # A chat has one open conversation at a time. Null for an import.
    Column("title", Text),
    Column("project", Text),
    Column("last_at", Timestamp),
    Column("ended_at", Timestamp),
    _scope(),
    Column("spent", Integer, nullable=False, server_default="0"),  # Estimated tokens, of all its turns.
    # Marks a dream that timed out without the user knowing.
    Column("lapsed", Boolean, nullable=False, server_default="0"),
    Column("summary", Text),  # Written by the sleep that ended it.
    # The memories in the system message, stored so that the prompt's prefix is the same in every request.
    Column("standing", JSON),
    # Links to what its prompt tells of the conversation before, or of the story so far.
    Column("last_time", JSON(none_as_null=True)),
    Column("tail", JSON(none_as_null=True)),  # For a chat app, hashes of its last few messages.
    Column("away", Float),  # Seconds since the previous conversation.
    Column("budget", Integer),
    Column("first_in_view", Integer, nullable=False, server_default="0"),
    Column("queued_to", Integer, nullable=False, server_default="0"),  # The last turn given a reflection.
    Index("conversations_of_apps", "chat", sqlite_where=text("tail IS NOT NULL")),
    Index("conversations_key", "store_id", "key", unique=True),
    Index(
        "conversations_open", "chat", unique=True, sqlite_where=text("chat IS NOT NULL AND ended_at IS NULL")
    ),
)
turns = _table(
    "turns",
    _link("conversation_id", "conversations", nullable=False),
    _link("parent_id", "turns"),
    _link("store_id", "stores", nullable=False),
    Column("batch_id", Integer, ForeignKey("batches.id")),
    Column("source_id", Text),
    Column("identity", LargeBinary),  # The hash by which an imported turn is recognised as a duplicate.
    Column("role", Text, nullable=False),
    Column("speaker", Text),
    Column("text", Text, nullable=False),
    Column("at", Timestamp),
    Column("utc_offset", Integer),
    # The latest time so far in its imported conversation or in all live chats, or 0. Sorting by it keeps their order.
    Column("sorts_at", Float, nullable=False),
    Column("status", Text, nullable=False, server_default="live"),
    Column("stopped", Boolean, nullable=False, server_default="0"),
    Column("unmeant", Text),  # A joke, a slip or part of a game.
    Column("muted", Boolean, nullable=False, server_default="0"),  # Listed, and used for nothing else.
    Column("cut_off", Boolean, nullable=False, server_default="0"),  # By the limit on a reply's length.
    Column("old_branch", Boolean, nullable=False, server_default="0"),  # Recalled, but no longer in its chat.
    Column("unprompted", Text),  # Why the companion wrote first.
    Column("unread", Boolean, nullable=False, server_default="0"),
    _scope(),
    # Derived from the text, for ranking.
    Column("term_count", Integer, nullable=False),
    Column("telling", Integer, nullable=False),
    Column("asks", Integer, nullable=False),
    Column("dated", Boolean, nullable=False),
    Column("wording", Integer, nullable=False),
    Index("turns_of_batch", "batch_id", "sorts_at", "id"),
    Index("turns_in_order", "store_id", "sorts_at", "id"),
    Index("turns_unprompted", "id", sqlite_where=text("unprompted IS NOT NULL")),
    Index("turns_unread", "id", sqlite_where=text("unread = 1")),
    Index("turns_inventory", "store_id", "status", "muted", "at", "scope", "batch_id"),
    Index("turns_of_scope", "scope", "sorts_at", "id", sqlite_where=_NOT_REAL),
    Index(
        "turns_identity",
        "conversation_id",
        "identity",
        unique=True,
        sqlite_where=text("identity IS NOT NULL"),
    ),
)
pictures = Table(
    "pictures",
    metadata,
    Column("turn_id", Integer, ForeignKey("turns.id"), primary_key=True),
    Column("digest", LargeBinary, nullable=False),  # SHA-256, by which an erasure finds its copies.
    Column("jpeg", LargeBinary, nullable=False),
)
reminders = _table(
    "reminders",
    Column("text", Text, nullable=False),
    Column("at", Timestamp, index=True),  # When it is next due. Null once it is over.
    Column("first_at", Text, nullable=False),  # The time on the user's clock that its repeats count from.
    Column("time_zone", Text, nullable=False),
    Column("repeat", Text),
    _link("turn_id", "turns"),  # The message that asked for it.
    Column("quote", Text),  # The sentence that asked for it.
)
# A turn belongs to the batch that added it. These are the later batches that had it too.
shared_turns = Table(
    "shared_turns",
    metadata,
    Column("turn_id", Integer, ForeignKey("turns.id"), primary_key=True),
    Column("batch_id", Integer, ForeignKey("batches.id"), primary_key=True, index=True),
)
batch_files = _table(
    "batch_files",
    _link("batch_id", "batches", nullable=False),
    Column("name", Text, nullable=False),
)
memories = _table(
    "memories",
    Column("kind", Text, nullable=False),
    Column("level", Text, nullable=False, server_default="normal"),
    Column("feeling", Float),
    Column("subject", Text, nullable=False),
    Column("text", Text, nullable=False),
    Column("lasting", Boolean, nullable=False),
    Column("status", Text, nullable=False, server_default="current"),
    Column("mentions", Integer, nullable=False, server_default="1"),
    Column("valid_from", Timestamp),
    Column("valid_until", Timestamp),
    Column("utc_offset", Integer),
    _link("supersedes_id", "memories"),
    Column("ended_by", Integer),  # The memory that was found to supersede it only after both were kept.
    _link("persona_id", "personas"),
    _link("conversation_id", "conversations"),
    Column("author", Text, nullable=False),
    Column("edited", Boolean, nullable=False, server_default="0"),  # By the owner.
    Column("first_text", Text),  # The wording before it began to drift.
    Column("due_at", Timestamp),
    Column("rose_at", Timestamp),  # When being left open last raised its level.
    Column("card", Text),
    Column("filed", Boolean, nullable=False, server_default="0"),  # Consolidation has seen it as it is now.
    Column("form", Text, nullable=False, server_default="note"),
    Column("dates", JSON, nullable=False, server_default="{}"),
    Column("entities", JSON, nullable=False, server_default="[]"),  # Whom and what it is about.
    Column("happened_from", Text),  # The first and the last day of when it happened, in ISO 8601.
    Column("happened_until", Text),
    Column("yearly", Boolean, nullable=False, server_default="0"),
    _scope(),
    Column("story_kind", Text),  # What it is in a role-play, such as a character or a possession.
    Index("memories_of_scope", "scope", "story_kind", "status", sqlite_where=_NOT_REAL),
    Index("memories_with_entities", "id", sqlite_where=HAS_ENTITIES),
    Index("memories_happened", "happened_until", "happened_from"),
    Index("memories_yearly", "yearly", "status"),
    Index("memories_said", "kind", "valid_from"),
    Index("memories_card", "card", "status"),
    Index("memories_set_aside", "status", sqlite_where=NEVER_RECALLED),
    Index("memories_edited", "edited", "status"),
    Index("memories_filed", "filed"),
    Index("memories_kind", "kind", "status"),
    Index("memories_lasting", "lasting", "filed", "status"),
)
Index(
    "memories_standing",
    *memories.c["lasting", "filed", "status", "subject", "scope"],
    memories.c.mentions.desc(),
)
evidence = _table(
    "evidence",
    _link("memory_id", "memories", nullable=False),
    _link("turn_id", "turns", nullable=False),
    Column("quote", Text, nullable=False),
    Column("role", Text, nullable=False, server_default="statement"),
)
summaries = Table(
    "summaries",
    metadata,
    Column("period", Text, primary_key=True),  # A month such as 2025-07, a year, or a chapter's key.
    _scope(),
    Column("text", Text, nullable=False),
    Column("sources", JSON, nullable=False),  # The ids of its diary entries or its scenes.
)
# What the model was shown for one message: links, not copies, so that there is no second text to erase.
recalls = _table(
    "recalls",
    _link("for_turn_id", "turns", nullable=False),
    _link("memory_id", "memories"),
    _link("turn_id", "turns"),
    Column("standing", Boolean, nullable=False),
    Column("relevance", Float),
    Column("factors", JSON),
)
# The instructions that the model was given with one message, so that none is repeated too often.
cues = _table(
    "cues",
    _link("for_turn_id", "turns", nullable=False),
    Column("cue", Text, nullable=False),
    _link("memory_id", "memories"),
)
# Quotes kept from dreams. They are not memories, so recall outside a dream can never find them.
fragments = _table(
    "fragments",
    _link("turn_id", "turns", nullable=False),
    Column("text", Text, nullable=False),
)
moods = _table(
    "moods",
    Column("at", Timestamp, nullable=False),
    Column("valence", Float, nullable=False),
    Column("energy", Float, nullable=False),
    Column("warmth", Float, nullable=False),
    Column("why", Text, nullable=False),
    _link("turn_id", "turns"),
)
jobs = _table(
    "jobs",
    Column("kind", Text, nullable=False),
    _link("conversation_id", "conversations"),
    _link("turn_id", "turns"),
    Column("progress", JSON),
    Column("attempts", Integer, nullable=False, server_default="0"),
    Column("error", Text),
    Column("retry_at", Timestamp),
)
writes = _table(
    "writes",
    Column("at", Timestamp, nullable=False, index=True),
    Column("actor", Text, nullable=False),
    Column("action", Text, nullable=False),
    Column("memory_id", Integer, index=True),
    Column("turn_id", Integer, index=True),
    Column("before", JSON),
    Column("after", JSON),
    Column("reason", Text),
    Column("part_of", Integer, index=True),
    Index("writes_moves", "id", sqlite_where=IS_A_MOVE),
)
tombstones = _table(
    "tombstones",
    Column("kind", Text, nullable=False),
    Column("digest", LargeBinary, nullable=False),
    Column("erasure", Text, nullable=False),
    Column("words", Integer),
    Column("lead", Integer),
    Column("spans", JSON),
)


def _vectors(name: str, parent: str) -> Table:
    return Table(
        name,
        metadata,
        Column("id", Integer, ForeignKey(f"{parent}.id"), primary_key=True),
        Column("vector", LargeBinary, nullable=False),
        Index(f"{name}_id", "id"),  # So that counting them doesn't read them.
    )


turn_vectors = _vectors("turn_vectors", "turns")
memory_vectors = _vectors("memory_vectors", "memories")
# See `memory/search_blocks.py`. Triggers on turns, memories and their vectors keep it current.
search_blocks = Table(
    "search_blocks",
    metadata,
    Column("source", Text, primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("version", Integer, nullable=False),
    Column("speakers", JSON(none_as_null=True)),
    Column("rows", LargeBinary),
    Column("signs", LargeBinary),
    Index("search_blocks_changed", "source", "version", "number"),
    Index("search_blocks_unsaved", "source", "number", sqlite_where=text('"rows" IS NULL')),
)
