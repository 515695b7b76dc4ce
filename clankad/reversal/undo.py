"""Reverses one write, or one rollback, and leaves whatever came after it."""

from dataclasses import dataclass, replace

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
    snapshots,
    stores,
    transcript,
    vault_state,
    write_log,
)
from clankad.memory.write_log import Stamp, Write
from clankad.memory.writer import Writer
from clankad.reversal import retraction
from clankad.reversal.plan import Changes, Reversal, TargetState, requeue, wanted_without
from clankad.vault.schema import among, jobs, personas, turns, writes
from clankad.vault.schema import memories as memory_rows

REPAIRS = ("rollback", "edit", "pin", "retire", "mute", "relabel", "unlearn", "upgrade")
_FOR_GOOD = {
    "repair": "A repair only made the indexes and the memories agree with the log.",
    "erased": "What that entry held was erased for good.",
    "erase": "What was erased is gone for good. To undo something older, name its entry.",
    "refuse": "A refusal changed nothing, so there is nothing to undo.",
}


@dataclass(frozen=True)
class Undone(Changes):
    write: int  # Its own entry in the log.
    undid: int
    action: str
    notices: list[str]


def _chosen(db: Connection, write_id: int | None) -> Write:
    if write_id is None:
        undone = select(writes.c.after["write"].as_integer()).where(writes.c.action == "undo")
        typed = (writes.c.actor == "owner") & writes.c.action.in_(
            ("add", "merge", "raise", "resolve", "reminder", *write_log.CHAT_CHANGES)
        )
        later = writes.alias()
        same_reminder = later.c.after["reminder"].as_integer() == writes.c.after["reminder"].as_integer()
        given = select(later.c.id).where(later.c.id > writes.c.id, later.c.actor == "reminder", same_reminder)
        write_id = db.scalar(
            select(func.max(writes.c.id)).where(
                writes.c.action.in_((*REPAIRS, "erase")) | typed,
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
    if found[0].action in _FOR_GOOD:
        raise Conflict(_FOR_GOOD[found[0].action])
    return found[0]


def _disown_source(db: Connection, wanted: TargetState, write: Write) -> None:
    """Undoing what was kept says that it is wrong, so the words that it came from must not stand in for it."""
    if write.action == "add" and write.memory_id and (will := wanted.memories.get(write.memory_id)):
        wanted.memories[write.memory_id] = will | {"evidence": remaining_quotes.corrected(will)}
        for other in remaining_quotes.retelling(db, will):
            wanted.memories[other.id] = snapshots.undone(snapshots.of(db, other.id))


def _reverse_setting(db: Connection, write: Write, by: Stamp) -> bool:
    """The writes that are to neither a memory, the mood nor a turn. Returns whether anything changed."""
    before, after, newest = write.before or {}, write.after or {}, write_log.newest(db)
    if write.action in ("freeze", "unfreeze"):
        vault_state.set_frozen(db, before["frozen"], by)
    elif write.action == "archive" and vault_state.is_archived(db) != before["archived"]:
        vault_state.set_archived(db, before["archived"], by)
    elif write.action == "store":
        for store in (store for store in stores.listed(db) if store.id == before["id"]):
            stores.put(
                db, replace(store, auto_recall=before["auto_recall"], own=before.get("own", store.own)), by
            )
    elif write.action == "reminder":
        reminders.reverse(db, write, by)
    elif write.action == "relabel":
        labels.reverse(db, write, by)
    elif write.action == "continue" and (
        text := db.scalar(select(personas.c.text).where(personas.c.id == before["persona"]))
    ):
        vault_state.continue_as(db, text, by)
    elif write.action == "end":
        talk = chats.conversation(db, after["conversation"])
        if talk.summary is None:
            job_queue.add(db, "wake" if talk.dream else "sleep", talk.id)
            return True
    return write_log.newest(db) > newest


def _hide_turns(db: Connection, by: Stamp, steps: list[Write]) -> None:
    """Something may have been kept since of the turns that are about to be hidden again."""
    turns_moved = Reversal(db, wanted_without(db, [each for each in steps if each.action in _MOVES])[0])
    shown = [turn for each in steps if each.action == "unretract" for turn in (each.after or {})["turns"]]
    replaced = select(turns.c.id).where(
        among(turns.c.id, shown), transcript.said_here, turns.c.role == "user", turns.c.status == "retracted"
    )
    if turns_moved.unretract and db.scalar(replaced.limit(1)):
        raise Conflict("That message has been changed again since. Undo the later change first.")
    if turns_moved.retract:
        retraction.unlearn(Writer(db, by), turns_moved.retract, since=steps[-1].id)


def _catch_up(writer: Writer, reversal: Reversal) -> None:
    """A diary that is back replaces the one written since, and a message that is back gets the jobs that it missed."""
    db = writer.db
    for _, will in reversal.memories:
        if will["kind"] == "episode" and snapshots.existing(will):
            same = memory_rows.c.conversation_id == will["conversation_id"], memory_rows.c.kind == "episode"
            for other in memories.where(db, *same, memories.exists, memory_rows.c.id != will["id"]):
                writer.put("revert", snapshots.undone(snapshots.of(db, other.id)))
    for turn in transcript.turns_by_id(db, reversal.unretract).values():
        if turn.role == "user" and turn.batch is None:
            if not write_log.where(db, writes.c.turn_id == turn.id, writes.c.actor == "reflection"):
                job_queue.reflect_on(db, turn)
            if turn.has_picture and not transcript.caption_of(db, turn):
                job_queue.start_over(db, "caption", turn)


_MOVES = ("retract", "unretract")
_AFTERWARDS = {
    "end": "It sleeps on that conversation after all.",
    "continue": "The earlier persona is the settled one again. Put it back in the soul too.",
    "archive": "Change `archived` in its soul to match.",
}


async def undo(companion: Companion, write_id: int | None) -> Undone:
    def write(db: Connection) -> Undone:
        chosen = _chosen(db, write_id)
        parts = write_log.where(db, writes.c.part_of == chosen.id)
        steps = (
            [chosen, *parts]
            if chosen.memory_id or chosen.action in ("import", "reminder") or not parts
            else parts
        )
        by = Stamp("doctor", companion.shared.clock(), repair=True)
        entry = write_log.record(db, by, "undo", after={"write": chosen.id})
        by = replace(by, part_of=entry)
        settings_changed = [_reverse_setting(db, step, by) for step in steps]
        if chosen.action == "upgrade":
            settings_changed.append(bool(job_queue.drop(db, jobs.c.kind == "upgrade")))
        _hide_turns(db, by, steps)
        wanted, later = wanted_without(db, steps)
        _disown_source(db, wanted, chosen)
        reversal, dropped = Reversal(db, wanted), (chosen.before or {}).get("jobs", [])
        if reversal:
            reversal.carry_out(Writer(db, by))
            _catch_up(Writer(db, by), reversal)
        elif not any(settings_changed) and not (dropped and steps == [chosen]):
            raise Conflict(" ".join(later) or f"Entry {chosen.id} is undone already.")
        requeue(db, dropped)
        learning_progress.put_back(db, (chosen.before or {}).get("places", []))
        job_queue.start_pages_again(db)
        notices = later + [_AFTERWARDS[step.action] for step in steps if step.action in _AFTERWARDS]
        return Undone(
            **vars(reversal.shown), write=entry, undid=chosen.id, action=chosen.action, notices=notices
        )

    return await companion.repair(write, lambda done: bool(done.muted_turns or done.unmuted_turns))
