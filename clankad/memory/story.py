"""Reads what a role-play's prompt needs: its notes, how things stand, its last turns and the user's preferences."""

from collections.abc import Collection
from itertools import chain, zip_longest

from sqlalchemy import ColumnElement, Connection, case, func, select

from clankad.memory import keywords, scopes, transcript
from clankad.memory import memories as stored
from clankad.memory.memories import LEVELS, Memory, StoryKind, is_current, is_real
from clankad.memory.transcript import OWNER, Turn
from clankad.text.words import terms
from clankad.vault.schema import among, conversations, evidence, memories, turns

STATE_KINDS: tuple[StoryKind, ...] = ("location", "present", "possession", "quest")
MOST_OF_A_KIND, MOST_PREFERENCES = 12, 16
_is_played = ~turns.c.old_branch & ((turns.c.role != "other") | (turns.c.batch_id > 0))  # Not a caption.


def notes(db: Connection, scope: int, kinds: Collection[StoryKind], limit: int | None = None) -> list[Memory]:
    """Return a role-play's current notes of those kinds, newest first."""
    wanted = scopes.within(memories, scope), memories.c.story_kind.in_(kinds), is_current
    return stored.where(db, *wanted, limit=limit, newest_first=True)


def present_state(db: Connection, scope: int, most: int | None = MOST_OF_A_KIND) -> list[Memory]:
    """Return where the story is, who is there, what is carried and what is to do. The kinds take turns."""
    by_kind = (notes(db, scope, [kind], most) for kind in STATE_KINDS)
    return list(filter(None, chain(*zip_longest(*by_kind))))


def notes_naming(db: Connection, scope: int, name: str, limit: int) -> list[Memory]:
    """Return the newest current notes that have a name, written the same way."""
    having = (
        among(memories.c.id, keywords.MEMORIES.ids_with_all(db, terms(name))),
        func.instr(memories.c.text, name) > 0,
    )
    wanted = scopes.within(memories, scope), memories.c.story_kind != "scene", is_current
    return stored.where(db, *having, *wanted, limit=limit, newest_first=True)


def last_turns(db: Connection, scope: int, limit: int) -> list[Turn]:
    """Return the end of a role-play, in whichever chat or import it is, oldest first."""
    wanted = scopes.within(turns, scope), _is_played, turns.c.speaker.is_distinct_from(OWNER)
    latest_first = turns.c.sorts_at.desc(), turns.c.id.desc()
    return transcript.live_where(db, *wanted, by=latest_first, limit=limit)[::-1]


def _scenes_of(conversation_id: int) -> list[ColumnElement[bool]]:
    return [memories.c.conversation_id == conversation_id, memories.c.story_kind == "scene", stored.exists]


def scenes_of(db: Connection, conversation_id: int) -> list[Memory]:
    return stored.where(db, *_scenes_of(conversation_id))


def turns_without_scene(db: Connection, conversation_id: int, limit: int) -> list[Turn]:
    """Return the first turns of a conversation's role-plays that no scene tells yet."""
    told = select(evidence.c.turn_id).join(memories).where(*_scenes_of(conversation_id))
    wanted = turns.c.conversation_id == conversation_id, turns.c.scope > scopes.REAL, turns.c.id.not_in(told)
    return transcript.live_where(db, *wanted, _is_played, by=[turns.c.sorts_at, turns.c.id], limit=limit)


def is_users_preference(memory: Memory) -> bool:
    """Tell whether a real memory may be shown in a story. One that is about someone else may not."""
    about_others = any(each.type in ("person", "pet") for each in memory.entities)
    return memory.kind == "preference" and memory.status == "current" and not about_others


def users_preferences(db: Connection) -> list[Memory]:
    """Return the real preferences that a story keeps to. Those said out of character, during one, come first."""
    said_in_play = select(conversations.c.scope > scopes.REAL).where(
        conversations.c.id == memories.c.conversation_id
    )
    level = case({name: rank for rank, name in enumerate(LEVELS)}, value=memories.c.level)
    order = said_in_play.scalar_subquery(), level, memories.c.mentions, memories.c.id
    query = select(memories.c.id).where(memories.c.kind == "preference", is_current, is_real)
    ids = db.scalars(query.order_by(*(each.desc() for each in order)).limit(2 * MOST_PREFERENCES)).all()
    found = stored.by_id(db, ids)
    return [found[each] for each in ids if is_users_preference(found[each])][:MOST_PREFERENCES]
