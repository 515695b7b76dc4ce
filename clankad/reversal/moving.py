"""Moves exchanges between real life and a role-play. What was learnt from them is undone, and learnt again there."""

from collections.abc import Collection
from dataclasses import replace

from sqlalchemy import Connection, func, select

from clankad.memory import chats, job_queue, scopes, transcript, tree, turn_queries, write_log
from clankad.memory.transcript import Turn
from clankad.memory.write_log import Stamp
from clankad.memory.writer import Writer
from clankad.reversal.retraction import unlearn
from clankad.vault.schema import IS_A_MOVE, among, conversations, turns, writes


def was_moved(db: Connection, turn_id: int) -> bool:
    moved = func.json_each(writes.c.after, "$.turns").table_valued("value", joins_implicitly=True)
    return db.scalar(select(writes.c.id).where(IS_A_MOVE, moved.c.value == turn_id).limit(1)) is not None


def roleplay_moved_to(db: Connection, message: Turn) -> int | None:
    """Return the role-play that earlier turns of the conversation belong to or, for a chat app, of the whole chat."""
    nearby = turns.c.conversation_id == message.conversation_id
    if chats.is_from_app(db, message.conversation_id):
        nearby = turns.c.conversation_id.in_(
            select(conversations.c.id).where(conversations.c.chat == message.chat)
        )
    found = transcript.live_where(db, nearby, turns.c.scope > scopes.REAL, by=[turns.c.id.desc()], limit=1)
    return found[0].scope if found else None


def _what_moves(db: Connection, stretch: list[Turn], scope: int) -> tuple[list[int], list[int]]:
    """Return the ids of the turns that change scope, and of the replies that stay because they are out of character.

    Every other try at a reply goes too, and every earlier wording of a message, so that an erasure finds them.
    """
    moving, staying, exchange_scope = [], [], scope
    for turn in stretch:
        if turn.role == "user":
            exchange_scope = scopes.of_message(scope, turn.text)
        if exchange_scope == scope != turn.scope:
            moving += [
                turn.id,
                *(tree.earlier_wordings(db, turn) if turn.chat and turn.role == "user" else ()),
            ]
        elif exchange_scope != scope and turn.role == "user":
            staying += [each.id for each in transcript.replies_to(db, turn)]
    return sorted({*moving, *tree.scopes_of_replies(db, dict.fromkeys(moving, scope))}), staying


def move(
    db: Connection, stretch: list[Turn], scope: int, by: Stamp, *, whole_conversation: bool = False
) -> tuple[int | None, list[int]]:
    """Move turns, which are given in order. Return the log's entry, if anything moved, and the ids that did.

    If `by` is part of an entry already, the move's steps are added to that one.
    """
    moving, staying = _what_moves(db, stretch, scope)
    if not moving:
        return None, []
    entry = by.part_of or write_log.record(db, by, "move", after={"turns": moving})
    writer = Writer(db, replace(by, turn_id=None, repair=True, part_of=entry))
    unlearn(writer, moving)
    writer.set_scope(moving, scope, [stretch[0].conversation_id] if whole_conversation else [])
    for reply_id in staying:
        writer.mark_unmeant(reply_id, "game")  # See `Turn.retells_a_story`.
    job_queue.queue_scenes(db, among(turns.c.id, moving) & transcript.not_imported)
    return entry, moving


def learn_again(db: Connection, turn_ids: Collection[int]) -> None:
    """Queue a reflection on each moved message, unless it is of an import that has not been learnt that far."""
    if not turn_ids:
        return
    learnt = turn_queries.learnt_from(db, min(turn_ids) - 1, max(turn_ids)) & among(turns.c.id, turn_ids)
    for message in transcript.where(db, learnt, by=[turns.c.sorts_at, turns.c.id]):
        if message.batch:
            job_queue.replace_job(db, "reflect", message)
        else:
            job_queue.queue_fresh_reflection(db, message)
    job_queue.queue_scenes(db, learnt)
