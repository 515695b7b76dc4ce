"""What reversing some writes comes to. Rollback and undo differ only in how they choose the writes."""

from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import Connection, select

from clankad.memory import (
    batch_contents,
    chats,
    job_queue,
    memories,
    mood,
    snapshots,
    transcript,
    tree,
    unlearning,
)
from clankad.memory.memories import Evidence
from clankad.memory.mood import Mood
from clankad.memory.snapshots import Snapshot
from clankad.memory.transcript import Unmeant
from clankad.memory.write_log import Write
from clankad.memory.writer import Writer
from clankad.vault.schema import among, fragments, turns

_FILING = ("filed", "card")  # A night changes these by itself, which must not stand in an undo's way.


@dataclass
class TargetState:
    """By id, how each thing should be. None is not there at all."""

    memories: dict[int, Snapshot | None] = field(default_factory=dict)
    mood: Mood | None = None
    fragments: dict[int, dict[str, Any] | None] = field(default_factory=dict)
    unmeant: dict[int, Unmeant | None] = field(default_factory=dict)
    muted: dict[int, bool] = field(default_factory=dict)
    retracted: dict[int, bool] = field(default_factory=dict)
    old_branch: dict[int, bool] = field(default_factory=dict)

    def take_back(self, write: Write) -> None:
        """Give them newest first."""
        before, after = write.before or {}, write.after or {}
        if write.memory_id:
            self.memories[write.memory_id] = write.before
        elif write.action == "mood":
            self.mood = Mood(**before)
        elif write.action == "fragment":
            self.fragments[(before or after)["id"]] = write.before
        elif write.action == "unmeant":
            self.unmeant[before["turn"]] = before["unmeant"]
        elif write.action in ("mute", "unmute"):
            self.muted |= dict.fromkeys(after["turns"], write.action == "unmute")
        elif write.action in ("retract", "unretract"):
            self.retracted |= dict.fromkeys(after["turns"], write.action == "unretract")
        elif write.action in ("branch", "unbranch"):
            self.old_branch |= dict.fromkeys(after["turns"], write.action == "unbranch")


@dataclass(frozen=True)
class MemoryChange:
    id: int
    before: Snapshot | None
    after: Snapshot | None


@dataclass(frozen=True)
class Changes:
    memories: list[MemoryChange]
    mood: Mood | None  # What it becomes, if it changes.
    fragments: int
    muted_turns: int
    unmuted_turns: int


class Reversal:
    """The difference between what is wanted and what is."""

    def __init__(self, db: Connection, wanted: TargetState) -> None:
        now = {memory_id: snapshots.of(db, memory_id) for memory_id in sorted(wanted.memories)}
        pairs = ((was, wanted.memories[memory_id] or snapshots.undone(was)) for memory_id, was in now.items())
        self.memories = [
            (was, will) for was, will in pairs if snapshots.existing(was) != snapshots.existing(will)
        ]
        self.mood = wanted.mood if wanted.mood != mood.current(db) else None
        there = set(db.scalars(select(fragments.c.id).where(among(fragments.c.id, wanted.fragments))))
        self.fragments = {key: will for key, will in wanted.fragments.items() if (key in there) != bool(will)}
        marked = select(*turns.c["id", "muted", "unmeant", "status", "old_branch"]).where(
            among(turns.c.id, {*wanted.muted, *wanted.unmeant, *wanted.retracted, *wanted.old_branch})
        )
        rows = db.execute(marked.order_by(turns.c.id)).all()
        self.unmeant = {
            row.id: wanted.unmeant[row.id]
            for row in rows
            if wanted.unmeant.get(row.id, row.unmeant) != row.unmeant
        }
        self.mute = [row.id for row in rows if wanted.muted.get(row.id) and not row.muted]
        self.unmute = [row.id for row in rows if row.muted and not wanted.muted.get(row.id, True)]
        self.retract = [row.id for row in rows if wanted.retracted.get(row.id) and row.status != "retracted"]
        self.unretract = [
            row.id for row in rows if row.status == "retracted" and not wanted.retracted.get(row.id, True)
        ]
        self.retract += tree.displaced(db, self.retract, self.unretract)
        self.branch = [row.id for row in rows if wanted.old_branch.get(row.id) and not row.old_branch]
        self.unbranch = [row.id for row in rows if row.old_branch and not wanted.old_branch.get(row.id, True)]
        self.branch += sorted(set(tree.outgrown(db, self.unbranch)).difference(self.branch, self.retract))

    def __bool__(self) -> bool:
        return any(vars(self).values())

    @property
    def shown(self) -> Changes:
        changes = [
            MemoryChange(was["id"], snapshots.existing(was), snapshots.existing(will))
            for was, will in self.memories
        ]
        return Changes(
            changes,
            self.mood,
            len(self.fragments),
            len({*self.mute, *self.retract}),
            len({*self.unmute, *self.unretract} - set(self.mute)),
        )

    def carry_out(self, writer: Writer) -> None:
        for _, will in self.memories:
            writer.put("revert", will)
        if self.mood:
            writer.set_mood(self.mood)
        for fragment_id, fragment in self.fragments.items():
            if fragment:
                writer.keep_fragment(Evidence(fragment["turn"], fragment["text"]), fragment_id)
            else:
                writer.drop_fragment(fragment_id)
        for turn_id, how in self.unmeant.items():
            writer.mark_unmeant(turn_id, how)
        writer.mute(self.mute)
        writer.mute(self.unmute, muted=False)
        writer.retract(self.retract)
        writer.retract(self.unretract, retracted=False)
        writer.branch_off(self.branch)
        writer.branch_off(self.unbranch, old=False)
        tree.recount(writer.db, [*self.retract, *self.unretract, *self.branch, *self.unbranch])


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


def wanted_without(db: Connection, steps: list[Write]) -> tuple[TargetState, list[str]]:
    """How things would be without those writes, and why some of them must stay."""
    wanted, later = TargetState(), []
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


def reverse(writer: Writer, write: Write) -> None:
    """As far as no later write stands in the way."""
    Reversal(writer.db, wanted_without(writer.db, [write])[0]).carry_out(writer)


def requeue(db: Connection, dropped: list[dict[str, Any]]) -> None:
    """The jobs that a rollback dropped, where there is still something for them to do."""
    for job in dropped:
        waiting = [(each.kind, each.conversation_id, each.turn_id) for each in job_queue.where(db)]
        unslept = chats.conversation(db, job["conversation_id"]).summary is None
        if tuple(job.values()) not in waiting and (
            transcript.one(db, job["turn_id"]) if job["turn_id"] else unslept
        ):
            job_queue.insert_job(db, **job)
