"""Reverses one write, or one rollback, and keeps whatever came after it."""

from dataclasses import dataclass, replace
from typing import Any

from sqlalchemy import Connection, func, select

from clankad.companion.companion import Companion
from clankad.errors import Conflict, NotFound
from clankad.memory import (
    chats,
    job_queue,
    labels,
    learning_progress,
    memories,
    remaining_quotes,
    reminders,
    roleplays,
    snapshots,
    stores,
    transcript,
    vault_state,
    write_log,
)
from clankad.memory.write_log import Stamp, Write
from clankad.memory.writer import Writer
from clankad.reversal import moving, retraction
from clankad.reversal.plan import Changes, Reversal, TargetState, requeue_jobs, target_without
from clankad.vault.schema import among, jobs, personas, turns, writes
from clankad.vault.schema import memories as memory_rows

REPAIRS = (
    "rollback",
    "edit",
    "pin",
    "retire",
    "mute",
    "relabel",
    "unlearn",
    "upgrade",
    "person",
    "move",
    "roleplay",
)
_IRREVERSIBLE = {
    "repair": "A repair only made the indexes and the memories agree with the log.",
    "erased": "What that entry held was erased for good.",
    "erase": "What was erased is gone for good. To undo something older, name its entry.",
    "refuse": "A refusal changed nothing, so there is nothing to undo.",
}
_OF_TURNS = ("retract", "unretract", "scope")
_REVERSED_BY = {"reminder": reminders.reverse, "relabel": labels.reverse, "roleplay": roleplays.reverse}
_NOTICES = {
    "end": "It sleeps on that conversation after all.",
    "continue": "The earlier persona is the settled one again. Put it back in the soul too.",
    "archive": "Change `archived` in its soul to match.",
}


@dataclass(frozen=True)
class Undone(Changes):
    write: int  # Its own entry in the log.
    undid: int
    action: str
    notices: list[str]


def _entry_to_undo(db: Connection, write_id: int | None) -> Write:
    """Return the entry to undo: the one with that id, or else the owner's latest change that is not undone yet."""
    if write_id is None:
        undone = select(writes.c.after["write"].as_integer()).where(writes.c.action == "undo")
        changes = "add", "merge", "raise", "resolve", "reminder", *write_log.CHAT_CHANGES
        by_owner = (writes.c.actor == "owner") & writes.c.action.in_(changes)
        later = writes.alias()
        same_reminder = later.c.after["reminder"].as_integer() == writes.c.after["reminder"].as_integer()
        given = select(later.c.id).where(later.c.id > writes.c.id, later.c.actor == "reminder", same_reminder)
        write_id = db.scalar(
            select(func.max(writes.c.id)).where(
                writes.c.action.in_((*REPAIRS, "erase")) | by_owner,
                writes.c.part_of.is_(None),
                writes.c.id.not_in(undone),
                (writes.c.action != "reminder") | ~given.exists(),
            )
        )
        if write_id is None:
            raise NotFound(
                "You have made no change that is still to undo. Name an entry of `clanka doctor log`."
            )
    if not (found := write_log.where(db, writes.c.id == write_id)):
        raise NotFound(f"The log has no entry {write_id}. `clanka doctor log` lists them.")
    if found[0].action in _IRREVERSIBLE:
        raise Conflict(_IRREVERSIBLE[found[0].action])
    return found[0]


def _mark_quotes_corrected(db: Connection, target: TargetState, write: Write) -> None:
    """Mark an undone memory's quotes as corrected. Undoing it says that it is wrong, so they must not replace it."""
    if write.action == "add" and write.memory_id and (snapshot := target.memories.get(write.memory_id)):
        quotes = remaining_quotes.marked_corrected(snapshot)
        target.memories[write.memory_id] = snapshot | {"evidence": quotes}
        for other in remaining_quotes.notes_repeating(db, snapshot):
            target.memories[other.id] = snapshots.as_undone(snapshots.take(db, other.id))


def _reverse_store(db: Connection, before: dict[str, Any], by: Stamp) -> None:
    for store in stores.list_all(db):
        if store.id == before["id"]:
            own = before.get("own", store.own)
            stores.put(db, replace(store, auto_recall=before["auto_recall"], own=own), by)


def _reverse_setting(db: Connection, write: Write, by: Stamp) -> bool:
    """Reverse a write that is not to a memory, the mood or a turn. Return whether anything changed."""
    before, after, newest = write.before or {}, write.after or {}, write_log.newest_id(db)
    if write.action in ("freeze", "unfreeze"):
        vault_state.set_frozen(db, before["frozen"], by)
    elif write.action == "archive" and vault_state.is_archived(db) != before["archived"]:
        vault_state.set_archived(db, before["archived"], by)
    elif write.action == "store":
        _reverse_store(db, before, by)
    elif write.action in _REVERSED_BY:
        _REVERSED_BY[write.action](db, write, by)
    elif write.action == "continue":
        if text := db.scalar(select(personas.c.text).where(personas.c.id == before["persona"])):
            vault_state.adopt_persona(db, text, by)
    elif write.action == "end":
        conversation = chats.conversation(db, after["conversation"])
        if conversation.summary is None:
            job_queue.queue_closing(db, conversation)
            return True
    return write_log.newest_id(db) > newest


def _unlearn_hidden_turns(db: Connection, by: Stamp, steps: list[Write]) -> None:
    """Undo what has been learnt since from the turns that this undo is about to hide again or move back."""
    reversal = Reversal(db, target_without(db, [each for each in steps if each.action in _OF_TURNS])[0])
    ids = [turn for each in steps if each.action == "unretract" for turn in (each.after or {})["turns"]]
    replaced = select(turns.c.id).where(
        among(turns.c.id, ids), transcript.is_local, turns.c.role == "user", turns.c.status == "retracted"
    )
    if reversal.unretract and db.scalar(replaced.limit(1)):
        raise Conflict("That message has been changed again since. Undo the later change first.")
    if reversal.retract or reversal.moved:
        retraction.unlearn(Writer(db, by), [*reversal.retract, *reversal.moved], since=steps[-1].id)


def _catch_up(writer: Writer, reversal: Reversal) -> None:
    """Let a restored diary replace the one written since, and queue the jobs that a restored message missed."""
    db = writer.db
    for _, new in reversal.memories:
        if new["kind"] == "episode" and snapshots.unless_undone(new):
            same = memory_rows.c.conversation_id == new["conversation_id"], memory_rows.c.kind == "episode"
            cited = {each["turn"] for each in new["evidence"]}
            for other in memories.where(db, *same, memories.exists, memory_rows.c.id != new["id"]):
                # A conversation has one diary entry, but may have many scenes.
                is_a_rival = cited & other.stating_turn_ids or not (new["story_kind"] or other.story_kind)
                if is_a_rival:
                    writer.put("revert", snapshots.as_undone(snapshots.take(db, other.id)))
    moving.learn_again(db, reversal.moved)
    for turn in transcript.turns_by_id(db, reversal.unretract).values():
        if turn.role == "user" and turn.batch is None:
            if not write_log.where(db, writes.c.turn_id == turn.id, writes.c.actor == "reflection"):
                job_queue.queue_fresh_reflection(db, turn)
            if turn.has_picture and not transcript.caption_of(db, turn):
                job_queue.replace_job(db, "caption", turn)


async def undo(companion: Companion, write_id: int | None) -> Undone:
    def write(db: Connection) -> Undone:
        chosen = _entry_to_undo(db, write_id)
        parts = write_log.where(db, writes.c.part_of == chosen.id)
        is_a_step = chosen.memory_id or chosen.action in ("import", "reminder", "roleplay") or not parts
        steps = [chosen, *parts] if is_a_step else parts
        by = Stamp("doctor", companion.shared.clock(), repair=True)
        entry = write_log.record(db, by, "undo", after={"write": chosen.id})
        by = replace(by, part_of=entry)
        settings_changed = [_reverse_setting(db, step, by) for step in steps]
        if chosen.action == "upgrade":
            settings_changed.append(bool(job_queue.drop(db, jobs.c.kind == "upgrade")))
        _unlearn_hidden_turns(db, by, steps)
        target, blocked = target_without(db, steps)
        _mark_quotes_corrected(db, target, chosen)
        reversal, dropped = Reversal(db, target), (chosen.before or {}).get("jobs", [])
        if reversal:
            reversal.apply(Writer(db, by))
            _catch_up(Writer(db, by), reversal)
        elif not any(settings_changed) and not (dropped and steps == [chosen]):
            raise Conflict(" ".join(blocked) or f"Entry {chosen.id} is undone already.")
        requeue_jobs(db, dropped)
        learning_progress.restore_positions(db, (chosen.before or {}).get("places", []))
        job_queue.restart_diaries(db)
        notices = blocked + [_NOTICES[step.action] for step in steps if step.action in _NOTICES]
        return Undone(
            **vars(reversal.changes), write=entry, undid=chosen.id, action=chosen.action, notices=notices
        )

    return await companion.write_and_cancel_jobs(write)
