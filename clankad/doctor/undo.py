"""Reverses one write, or one rollback, and leaves whatever came after it."""

from dataclasses import dataclass, replace

from sqlalchemy import Connection, func, select

from clankad.companion.companion import Companion
from clankad.doctor import relabelling
from clankad.doctor.reversal import Changes, Reversal, Wanted, requeue
from clankad.errors import Conflict, NotFound
from clankad.memory import (
    batch_contents,
    chats,
    learning,
    log,
    memories,
    mood,
    queue,
    snapshots,
    sources,
    state,
    stores,
    unlearning,
)
from clankad.memory.log import Stamp, Write
from clankad.memory.mood import Mood
from clankad.memory.snapshots import Snapshot
from clankad.memory.writer import Writer
from clankad.vault.schema import jobs, personas, turns, writes

REPAIRS = ("rollback", "edit", "pin", "retire", "mute", "relabel", "unlearn", "upgrade")
_FOR_GOOD = {
    "repair": "A repair only made the indexes and the memories agree with the log.",
    "erased": "What that entry held was erased for good.",
    "erase": "What was erased is gone for good. To undo something older, name its entry.",
    "refuse": "A refusal changed nothing, so there is nothing to undo.",
}
_FILING = ("filed", "card")  # A night changes these by itself, which must not stand in an undo's way.


@dataclass(frozen=True)
class Undone(Changes):
    write: int  # Its own entry in the log.
    undid: int
    action: str
    notices: list[str]


def _chosen(db: Connection, write_id: int | None) -> Write:
    if write_id is None:
        undone = select(writes.c.after["write"].as_integer()).where(writes.c.action == "undo")
        typed = (writes.c.actor == "owner") & writes.c.action.in_(("add", "merge", "raise", "resolve"))
        write_id = db.scalar(
            select(func.max(writes.c.id)).where(
                writes.c.action.in_((*REPAIRS, "erase")) | typed,
                writes.c.part_of.is_(None),
                writes.c.id.not_in(undone),
            )
        )
        if write_id is None:
            raise NotFound(
                "You have made no change that is still to undo. Name an entry of `clanka doctor log`."
            )
    if not (found := log.where(db, writes.c.id == write_id)):
        raise NotFound(f"The log has no entry {write_id}. `clanka doctor log` lists them.")
    if found[0].action in _FOR_GOOD:
        raise Conflict(_FOR_GOOD[found[0].action])
    return found[0]


def _without(write: Write, now: Snapshot) -> Snapshot | None:
    """The memory as it is, less this write. None if a later one has changed the same thing."""
    before, after = write.before, write.after
    if write.action == "add" or (before and not snapshots.existing(before)):
        return snapshots.undone(now)
    if before is None or after is None:
        return None
    changed = [name for name in before if before[name] != after[name] and name != "evidence"]
    if any(now[name] not in (before[name], after[name]) for name in changed if name not in _FILING):
        return None
    quotes = [each for each in before["evidence"] if each in now["evidence"] or each not in after["evidence"]]
    quotes += [each for each in now["evidence"] if each not in before["evidence"] + after["evidence"]]
    return now | {name: before[name] for name in changed} | {"evidence": quotes}


def _wanted(db: Connection, steps: list[Write]) -> tuple[Wanted, list[str]]:
    wanted, later = Wanted(), []
    for write in reversed(steps):
        after = write.after or {}
        if write.memory_id:
            if will := _without(
                write, wanted.memories.get(write.memory_id) or snapshots.of(db, write.memory_id)
            ):
                wanted.memories[write.memory_id] = will
            elif write.before and write.after:
                later.append(
                    f"Memory {write.memory_id} has changed again since, so it stays. Undo the later write first."
                )
            else:
                later.append(f"What memory {write.memory_id} was then has been erased, so it stays as it is.")
        elif write.action == "mood" and mood.current(db) not in (Mood(**after), Mood(**write.before or {})):
            later.append("The mood has moved since, so it stays as it is.")
        else:
            wanted.take_back(write)
        if write.action == "import":
            its_alone = (turns.c.batch_id == after["batch"]) & ~batch_contents.is_shared()
            wanted.muted = dict.fromkeys(db.scalars(select(turns.c.id).where(its_alone)), True)
            wanted.memories |= unlearning.without(db, its_alone)
        # What it ended holds again, unless something later has ended it in turn.
        if (
            write.action == "add"
            and write.memory_id
            and snapshots.of(db, write.memory_id)["status"] != "superseded"
        ):
            for ended in memories.ended_by(db, write.memory_id):
                was = wanted.memories.get(ended.id) or snapshots.of(db, ended.id)
                wanted.memories[ended.id] = snapshots.current_again(was)
    return wanted, later


def _disown_source(db: Connection, wanted: Wanted, write: Write) -> None:
    """Undoing what was kept says that it is wrong, so the words that it came from must not stand in for it."""
    if write.action == "add" and write.memory_id and (will := wanted.memories.get(write.memory_id)):
        wanted.memories[write.memory_id] = will | {"evidence": sources.corrected(will)}
        for other in sources.retelling(db, will):
            wanted.memories[other.id] = snapshots.undone(snapshots.of(db, other.id))


def reverse(writer: Writer, write: Write) -> None:
    """As far as no later write stands in the way."""
    Reversal(writer.db, _wanted(writer.db, [write])[0]).carry_out(writer)


def _reverse_setting(db: Connection, write: Write, by: Stamp) -> bool:
    """The writes that are to neither a memory, the mood nor a turn. Returns whether anything changed."""
    before, after, newest = write.before or {}, write.after or {}, log.newest(db)
    if write.action in ("freeze", "unfreeze"):
        state.set_frozen(db, before["frozen"], by)
    elif write.action == "archive" and state.is_archived(db) != before["archived"]:
        state.set_archived(db, before["archived"], by)
    elif write.action == "store":
        for store in (store for store in stores.listed(db) if store.id == before["id"]):
            stores.put(
                db, replace(store, auto_recall=before["auto_recall"], own=before.get("own", store.own)), by
            )
    elif write.action == "relabel":
        relabelling.reverse(db, write, by)
    elif write.action == "continue" and (
        text := db.scalar(select(personas.c.text).where(personas.c.id == before["persona"]))
    ):
        state.continue_as(db, text, by)
    elif write.action == "end":
        talk = chats.conversation(db, after["conversation"])
        if talk.summary is None:
            queue.add(db, "wake" if talk.dream else "sleep", talk.id)
            return True
    return log.newest(db) > newest


_AFTERWARDS = {
    "end": "It sleeps on that conversation after all.",
    "continue": "The earlier persona is the settled one again. Put it back in the soul too.",
    "archive": "Change `archived` in its soul to match.",
}


async def undo(companion: Companion, write_id: int | None) -> Undone:
    def write(db: Connection) -> Undone:
        chosen = _chosen(db, write_id)
        parts = log.where(db, writes.c.part_of == chosen.id)
        steps = [chosen, *parts] if chosen.memory_id or chosen.action == "import" or not parts else parts
        by = Stamp("doctor", companion.shared.clock(), repair=True)
        entry = log.record(db, by, "undo", after={"write": chosen.id})
        by = replace(by, part_of=entry)
        settings_changed = [_reverse_setting(db, step, by) for step in steps]
        if chosen.action == "upgrade":
            settings_changed.append(bool(queue.drop(db, jobs.c.kind == "upgrade")))
        wanted, later = _wanted(db, steps)
        _disown_source(db, wanted, chosen)
        reversal, dropped = Reversal(db, wanted), (chosen.before or {}).get("jobs", [])
        if reversal:
            reversal.carry_out(Writer(db, by))
        elif not any(settings_changed) and not (dropped and steps == [chosen]):
            raise Conflict(" ".join(later) or f"Entry {chosen.id} is undone already.")
        requeue(db, dropped)
        learning.put_back(db, (chosen.before or {}).get("places", []))
        queue.start_pages_again(db)
        notices = later + [_AFTERWARDS[step.action] for step in steps if step.action in _AFTERWARDS]
        return Undone(
            **vars(reversal.shown), write=entry, undid=chosen.id, action=chosen.action, notices=notices
        )

    return await companion.repair(write, lambda done: bool(done.muted_turns or done.unmuted_turns))
