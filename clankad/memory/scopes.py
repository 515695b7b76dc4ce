"""Defines scopes, which keep real life, each role-play and each dream apart.

Every conversation, turn and memory has a `scope` column. It is 0 for real life, the id of a role-play, or for a dream
its conversation's id with a minus sign. Every search, list and view passes `within`.
What reads one conversation, or looks rows up by id, gets each row with its scope.
"""

from typing import Any

from sqlalchemy import ColumnElement, Connection, Integer, Table, bindparam, func, literal_column, select

from clankad.text.out_of_character import is_all_out_of_character
from clankad.vault.schema import among, roleplays

REAL = 0
NOWHERE = 2**31 - 1  # The scope of a role-play that has not been started, which holds nothing.
_ZERO = literal_column("0", Integer)  # Written as the partial indexes are, so that SQLite uses them.
# A role-play that was joined to another keeps its rows, and is read as part of that one.
_STORY_ID = func.coalesce(roleplays.c.joined_to, roleplays.c.id)
_STORY_OF_STORED = select(_STORY_ID).where(roleplays.c.id == bindparam("stored")).correlate(None)
_RESOLVED = select(*roleplays.c["id", "name"]).where(roleplays.c.id == _STORY_OF_STORED.scalar_subquery())


def is_roleplay(scope: int) -> bool:
    return scope > REAL


def is_dream(scope: int) -> bool:
    return scope < REAL


def of_dream(conversation_id: int) -> int:
    return -conversation_id


def of_message(conversation_scope: int, text: str) -> int:
    """Return the scope of a message in such a conversation. One that is all out of character is real life."""
    return REAL if is_roleplay(conversation_scope) and is_all_out_of_character(text) else conversation_scope


def within(table: Table, scope: int) -> ColumnElement[bool]:
    """Select the rows of one scope."""
    if not is_roleplay(scope):
        return table.c.scope == scope
    return (table.c.scope != _ZERO) & table.c.scope.in_(select(roleplays.c.id).where(_STORY_ID.is_(scope)))


def in_any_roleplay(table: Table) -> ColumnElement[bool]:
    return (table.c.scope != _ZERO) & (table.c.scope > REAL)


def outside_dreams(table: Table) -> ColumnElement[bool]:
    return table.c.scope >= REAL


def stored_ids(db: Connection, scope: int, *more_roleplays: int) -> list[int]:
    """Return the values that the column has in those scopes."""
    if not is_roleplay(scope):
        return [scope]
    return list(db.scalars(select(roleplays.c.id).where(among(_STORY_ID, [scope, *more_roleplays]))))


class Resolver:
    """Turns the column's values into scopes and the names of role-plays, for the rows of one query."""

    def __init__(self, db: Connection) -> None:
        self._db = db
        self._known: dict[int, tuple[int, str | None]] = {}

    def __call__(self, stored: int) -> tuple[int, str | None]:
        if not is_roleplay(stored):
            return stored, None
        if stored not in self._known:
            self._known[stored] = tuple(self._db.execute(_RESOLVED, {"stored": stored}).one())
        return self._known[stored]

    def as_fields(self, stored: int) -> dict[str, Any]:
        return dict(zip(("scope", "roleplay"), self(stored), strict=True))
