"""Treats a chat's turns as a tree. Each try at a reply is a child of its message, and one of them is live.

Only in a group chat are there more, one for each character who answers.
"""

from collections.abc import Collection
from dataclasses import dataclass

from sqlalchemy import Connection, func, select

from clankad.memory import chats, transcript
from clankad.memory.transcript import Turn
from clankad.text.tokens import PER_MESSAGE, estimate
from clankad.vault.schema import among, conversations, evidence, recalls, turns, writes

_is_shown = turns.c.status != "retracted"


@dataclass(frozen=True)
class Alternative:
    id: int
    text: str


def alternatives(db: Connection, message_ids: Collection[int]) -> dict[int, list[Alternative]]:
    """Return every try at each message's reply, oldest first. A try that was rolled back is left out."""
    replies = among(turns.c.parent_id, message_ids), turns.c.role == "assistant"
    tries = select(*turns.c["parent_id", "id", "text"]).where(*replies, ~turns.c.muted | _is_shown)
    found: dict[int, list[Alternative]] = {each: [] for each in message_ids}
    for message_id, *alternative in db.execute(tries.order_by(turns.c.id)):
        found[message_id].append(Alternative(*alternative))
    return found


def live_replies(db: Connection, message_id: int) -> list[int]:
    replies = select(turns.c.id).where(turns.c.parent_id == message_id, turns.c.role == "assistant")
    return list(db.scalars(replies.where(_is_shown)))


def speaker_of_try(db: Connection, message_id: int, text: str) -> str | None:
    """Return who gave that reply to the message before, if anyone did."""
    same = select(turns.c.speaker).where(turns.c.parent_id == message_id, turns.c.text == text)
    speaker: str | None = db.scalar(same.order_by(turns.c.id.desc()).limit(1))
    return speaker


def is_retracted(db: Connection, turn_id: int) -> bool:
    return bool(db.scalar(select(turns.c.status == "retracted").where(turns.c.id == turn_id)))


def also_to_hide(db: Connection, hiding: Collection[int], showing: Collection[int]) -> list[int]:
    """Return the turns that must be hidden too: whatever came from a hidden message, and a shown reply's rivals."""
    if not (hiding or showing):
        return []
    messages = select(turns.c.id).where(among(turns.c.id, hiding), turns.c.role == "user")
    answered = select(turns.c.parent_id).where(among(turns.c.id, showing), turns.c.role == "assistant")
    found = select(turns.c.id).where(
        transcript.not_imported,
        _is_shown,
        (turns.c.parent_id.in_(messages) & (turns.c.role != "user"))
        | (turns.c.parent_id.in_(answered) & (turns.c.role == "assistant")),
    )
    derived_memories = select(evidence.c.memory_id).where(
        among(evidence.c.turn_id, hiding), evidence.c.role == "statement"
    )
    sourced = select(recalls.c.for_turn_id).where(
        among(recalls.c.turn_id, hiding) | recalls.c.memory_id.in_(derived_memories)
    )
    unprompted = select(turns.c.id).where(turns.c.id.in_(sourced), turns.c.unprompted.is_not(None), _is_shown)
    return sorted({*db.scalars(found), *db.scalars(unprompted)}.difference(hiding))


def earlier_wordings(db: Connection, message: Turn) -> list[int]:
    """Return the ids of the messages that this one replaced, by one edit after another."""
    before = (
        turns.c.conversation_id == message.conversation_id,
        turns.c.role == "user",
        turns.c.id < message.id,
    )
    last_shown = db.scalar(select(func.max(turns.c.id)).where(*before, _is_shown)) or 0
    if not (hidden := db.scalars(select(turns.c.id).where(*before, turns.c.id > last_shown)).all()):
        return []
    edited = writes.c.after["turn"].as_integer()
    return list(
        db.scalars(
            select(edited).where(writes.c.action.in_(("edit-message", "swipe")), among(edited, hidden))
        )
    )


def scopes_of_replies(db: Connection, moving: dict[int, int]) -> dict[int, int]:
    """Map every try at a reply to the moving messages, and their captions, to the scope that the message gets."""
    children = among(turns.c.parent_id, moving), turns.c.role != "user", transcript.not_imported
    return {
        row.id: moving[row.parent_id]
        for row in db.execute(select(turns.c.id, turns.c.parent_id).where(*children))
    }


def newer_branch(db: Connection, rejoining: Collection[int]) -> list[int]:
    """Return the turns of the newer branch, which leave the live path when those of an old branch rejoin it."""
    if not rejoining:
        return []
    messages = among(turns.c.id, rejoining), turns.c.role == "user"
    last = transcript.where(db, *messages, by=[turns.c.id.desc()], limit=1)
    return exchanges_from(db, last[0], itself=False) if last else []


def exchanges_from(db: Connection, message: Turn, *, itself: bool) -> list[int]:
    """Return the turns of the chat's live path from that message on. Unprompted turns are left out, and so stay."""
    in_chat = select(conversations.c.id).where(conversations.c.chat == message.chat)
    is_later = turns.c.id >= message.id if itself else turns.c.id > message.id
    later = select(turns.c.id).where(turns.c.conversation_id.in_(in_chat), turns.c.role == "user", is_later)
    messages = list(db.scalars(later.where(_is_shown, ~turns.c.old_branch)))
    # Other tries go too, so that an undo which brings one back puts it beside its message.
    replies = select(turns.c.id).where(among(turns.c.parent_id, messages), turns.c.role != "user")
    return [*messages, *db.scalars(replies)]


def recount_tokens(db: Connection, moved: Collection[int]) -> None:
    """Recompute the token count and the first turn in view of each conversation whose live path those turns changed."""
    affected = select(turns.c.conversation_id).where(among(turns.c.id, moved), transcript.not_imported)
    for conversation_id in db.scalars(affected.distinct()).all():
        path = [each for each in transcript.turns_of(db, conversation_id) if not each.old_branch]
        first = chats.conversation(db, conversation_id).first_in_view
        first_in_view = first if any(each.id >= first for each in path) else 0
        spent = sum(estimate(each.text) + PER_MESSAGE for each in path)
        chats.update_conversation(db, conversation_id, spent=spent, first_in_view=first_in_view)
