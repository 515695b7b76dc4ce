"""Finds the sets of memories that recall and the background jobs need."""

from collections.abc import Collection, Iterable, Sequence
from datetime import datetime

from sqlalchemy import ColumnElement, Connection, Float, case, false, func, select, true

from clankad.memory import memories as stored
from clankad.memory import prompt_cues, reminders, scopes, vault_state
from clankad.memory.memories import Evidence, Memory, quotes_with_role
from clankad.vault.schema import NEVER_RECALLED, among, evidence, fragments, memories, recalls, turns
from clankad.vault.schema import reminders as reminder_rows

_UNFILED = (memories.c.filed == false(), stored.is_current, stored.is_real)


def with_status(db: Connection, ids: Iterable[int], statuses: Collection[str], scope: int) -> list[Memory]:
    wanted = among(memories.c.id, ids), memories.c.status.in_(statuses)
    return stored.where(db, *wanted, scopes.within(memories, scope))


def current_among(
    db: Connection, ids: set[int], preferred: Collection[int], most: int
) -> tuple[list[Memory], int]:
    """Return the current ones that are preferred or among the `most` firmest and newest, and how many are current."""
    firmest = memories.c.lasting.desc(), memories.c.id.desc()
    current = db.scalars(
        select(memories.c.id).where(among(memories.c.id, ids), stored.is_current).order_by(*firmest)
    ).all()
    wanted = [each for place, each in enumerate(current) if place < most or each in preferred]
    return stored.where(db, among(memories.c.id, wanted)), len(current)


def stated_in(db: Connection, turn_ids: list[int]) -> dict[int, list[int]]:
    """Map each of these turns to the ids of the memories that it states."""
    found: dict[int, list[int]] = {}
    stating = among(evidence.c.turn_id, turn_ids), evidence.c.role.in_(stored.STATING_ROLES)
    for turn_id, memory_id in db.execute(select(evidence.c.turn_id, evidence.c.memory_id).where(*stating)):
        found.setdefault(turn_id, []).append(memory_id)
    return found


def turns_of_withdrawn(db: Connection) -> set[int]:
    """Return the ids of the turns that state something which the user later called a mistake."""
    stating = select(evidence.c.turn_id).join(memories).where(evidence.c.role.in_(stored.STATING_ROLES))
    return set(db.scalars(stating.where(NEVER_RECALLED, memories.c.status == "withdrawn")))


def edited_by_owner(db: Connection, scope: int) -> list[Memory]:
    wanted = memories.c.edited == true(), stored.exists, memories.c.kind != "episode"
    return stored.where(db, *wanted, scopes.within(memories, scope))


def from_conversation(db: Connection, conversation_id: int, scope: int) -> list[Memory]:
    """Return the memories of one conversation, without its diary entry."""
    in_conversation = (memories.c.conversation_id == conversation_id) & scopes.within(memories, scope)
    return stored.where(db, in_conversation, memories.c.kind != "episode", stored.exists)


def count_unfiled(db: Connection) -> int:
    return db.execute(select(func.count()).where(*_UNFILED)).scalar_one()


def unfiled(db: Connection, limit: int) -> list[Memory]:
    """Return the memories that nightly consolidation has not looked at yet."""
    return stored.where(db, *_UNFILED, limit=limit)


def stale_threads(db: Connection, cutoff: datetime) -> list[Memory]:
    """Return the open threads below vivid that were opened, came due and last rose in level before the cutoff."""
    return stored.where(
        db,
        prompt_cues.is_open_thread,
        memories.c.level.in_(("faint", "normal")),
        func.coalesce(memories.c.rose_at, memories.c.valid_from) <= cutoff,
        memories.c.due_at.is_(None) | (memories.c.due_at <= cutoff),
    )


def any_seared_since(db: Connection, since: datetime) -> bool:
    is_seared = memories.c.level == "seared"
    return bool(
        stored.where(db, is_seared, stored.exists, stored.is_real, memories.c.valid_from > since, limit=1)
    )


_RECALLED = (
    select(recalls.c.memory_id).join(turns, turns.c.id == recalls.c.for_turn_id).where(~recalls.c.standing)
)


def recalled_in(db: Connection, conversation_id: int) -> list[Memory]:
    """Return the real memories recalled for any message of that conversation. Those on the cards don't count."""
    ids = set(db.scalars(_RECALLED.where(turns.c.conversation_id == conversation_id))) - {None}
    return stored.where(db, among(memories.c.id, ids), stored.is_real)


def count_conversations_recalling(db: Connection, memory_id: int) -> int:
    count = _RECALLED.with_only_columns(func.count(turns.c.conversation_id.distinct()))
    return db.execute(count.where(recalls.c.memory_id == memory_id)).scalar_one()


def _to_reread(db: Connection, ids: list[int] | None) -> list[ColumnElement[bool]]:
    persona = vault_state.persona(db)
    persona_id = persona.id if persona else None
    wanted = memories.c.persona_id != persona_id if ids is None else among(memories.c.id, ids)
    return [
        wanted,
        stored.is_current,
        stored.is_real,
        memories.c.level != "seared",
        memories.c.author == "companion",
    ]


def count_to_reread(db: Connection, ids: list[int] | None) -> int:
    """Count the memories to reread, among `ids` or else among all that were written under an earlier persona."""
    return db.execute(select(func.count()).where(*_to_reread(db, ids))).scalar_one()


def next_to_reread(db: Connection, ids: list[int] | None, begun: int | None, skip: int) -> Memory | None:
    """Return the memory that was `begun`, if it is still to do, and otherwise the first after `skip` others."""
    found = stored.where(db, *_to_reread(db, ids), memories.c.id == begun)
    found = found or stored.where(db, *_to_reread(db, ids), limit=1, skip=skip)
    return found[0] if found else None


def newest_source(db: Connection, sources: Sequence[Evidence]) -> tuple[float, int]:
    """Return the time and the id of the newest source turn. An import counts by its own date, or as oldest if none."""
    # Rewording a memory doesn't make it news, so the owner's edit doesn't count.
    edited = any(each.role == "corrected" for each in sources)
    quotes = quotes_with_role(sources, "corrected" if edited else "statement", "repeat")
    turn_ids = [each.turn for each in quotes]
    at = case((turns.c.batch_id.is_(None), turns.c.sorts_at), else_=func.coalesce(turns.c.at.cast(Float), 0))
    cited = db.execute(select(at, turns.c.id).where(among(turns.c.id, turn_ids)))
    return max(((seconds, turn) for seconds, turn in cited), default=(0, 0))


def threads_of_reminder(db: Connection, reminder_id: int) -> list[Memory]:
    """Return the open threads that were made from the request for that reminder."""
    behind = memories.c.id.in_(reminders.memories_from_request(reminder_rows.c.id == reminder_id))
    return stored.where(db, prompt_cues.is_open_thread, behind)


def newest_fragments(db: Connection, limit: int) -> list[tuple[int, str]]:
    """Return the id and the text of the newest dream fragments."""
    newest = select(fragments.c.id, fragments.c.text).order_by(fragments.c.id.desc())
    return list(db.execute(newest.limit(limit)))
