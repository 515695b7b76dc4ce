"""Lists a chat's past exchanges, each with what was recalled for it and what was kept of it."""

from dataclasses import dataclass

from sqlalchemy import Connection

from clankad.conversation.correction_notices import moved_notice
from clankad.memory import job_queue, log_queries, memories, reminders, tree, turn_queries, write_log
from clankad.memory.memories import Memory
from clankad.memory.transcript import Turn
from clankad.recall import shown_log


@dataclass(frozen=True)
class Kept:
    write: int  # Its entry in the log, which `undo` takes.
    action: str
    memory: Memory  # As it is now.
    undone_by: int | None  # The entry that undid it. Undoing that brings it back.


@dataclass(frozen=True)
class ExchangeRecord:
    id: int  # The message's.
    message: Turn
    reply: Turn | None
    shown: shown_log.ShownItems
    changed: list[int]  # The recalled memories whose text or status has changed since.
    kept: list[Kept]
    reflecting: bool
    error: str | None
    alternatives: list[tree.Alternative]
    caption: str | None
    reminders: list[reminders.Reminder]
    remarks: list[str]
    earlier_replies: list[Turn]


def _decisions(writes: list[write_log.Write]) -> list[write_log.Write]:
    """Pick the writes to show as what was kept of an exchange."""
    made = [each for each in writes if each.actor in ("reflection", "host") and each.action != "file"]
    # Ending the old one is part of keeping the new, and is undone with it.
    replaced = {(each.after or {}).get("supersedes_id") for each in made if each.action == "add"}
    added = {each.memory_id for each in made if each.action == "add"}
    replaced |= {each.memory_id for each in made if (each.after or {}).get("ended_by") in added}
    return [
        each for each in made if each.memory_id and (each.action == "add" or each.memory_id not in replaced)
    ]


def _changed(db: Connection, message: Turn, shown: shown_log.ShownItems) -> list[int]:
    ids = [hit.item.id for hit in shown.recalled if hit.source == "memory"]
    later = log_queries.of_memories_after(db, ids, message.at) if ids and message.at else []
    before = {each.memory_id: each.before or {} for each in reversed(later)}
    changed = []
    for item in [hit.item for hit in shown.recalled]:
        then = before.get(item.id)
        if isinstance(item, Memory) and then and (then["text"], then["status"]) != (item.text, item.status):
            changed.append(item.id)
    return changed


def page(db: Connection, chat: str | None, after: int | None, limit: int) -> list[ExchangeRecord]:
    """Return a page of exchanges, newest first, including dreams and what was rolled back."""
    return of_messages(db, turn_queries.messages_before(db, chat, after, limit))


def cursor_for(db: Connection, chat: str | None, turn_id: int, later: int) -> int:
    """Return the `after` cursor of the page that starts `later` exchanges past that turn's."""
    following = turn_queries.messages_after(db, chat, turn_id, later)
    return (following[-1].id if following else turn_id) + 1


def of_messages(db: Connection, messages: list[Turn]) -> list[ExchangeRecord]:
    ids = [each.id for each in messages]
    children = turn_queries.replies_and_captions(db, ids)
    reply_to = {each.parent_id: each for each in children if not each.is_caption}
    captions = {each.parent_id: each.text for each in children if each.is_caption}
    tries, asked_for = tree.alternatives(db, ids), reminders.asked_in(db, ids)
    writes = log_queries.of_turns(db, ids)
    remarks = [
        (each.turn_id, each.reason if each.reason == reminders.NO_TIME_NOTICE else moved_notice(db, each))
        for each in writes
    ]
    waiting = {job.turn_id: job for job in job_queue.of_turns(db, ids)}
    decided, shown = _decisions(writes), {each: shown_log.for_message(db, each) for each in ids}
    by_id = memories.by_id(db, (each.memory_id or 0 for each in decided))
    undone = log_queries.undone_since(db, decided[0].id) if decided else {}

    def is_of_another_try(write: write_log.Write) -> bool:
        hidden = {each.id for each in tries[write.turn_id or 0]} - {each.id for each in children}
        return any(each["turn"] in hidden for each in (write.after or {}).get("evidence", []))

    return [
        ExchangeRecord(
            message.id,
            message,
            reply_to.get(message.id),
            shown[message.id],
            _changed(db, message, shown[message.id]),
            [
                Kept(each.id, each.action, by_id[each.memory_id], undone.get(each.id))
                for each in decided
                if each.turn_id == message.id and each.memory_id in by_id and not is_of_another_try(each)
            ],
            message.id in waiting,
            waiting[message.id].error if message.id in waiting else None,
            tries[message.id],
            captions.get(message.id),
            [each for each in asked_for if each.turn == message.id],
            list(dict.fromkeys(text for turn_id, text in remarks if text and turn_id == message.id)),
            [each for each in children if each.parent_id == message.id and not each.is_caption][:-1],
        )
        for message in messages
    ]
