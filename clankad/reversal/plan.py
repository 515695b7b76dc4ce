"""Works out and applies the effect of reversing some writes. Rollback and undo differ only in which they choose."""

from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import Connection, Table, select

from clankad.memory import batch_contents, chats, job_queue, mood, snapshots, transcript, tree, unlearning
from clankad.memory.memories import Evidence, ended_by
from clankad.memory.mood import Mood
from clankad.memory.snapshots import Snapshot
from clankad.memory.transcript import Unmeant
from clankad.memory.write_log import Write
from clankad.memory.writer import Writer
from clankad.vault.schema import among, conversations, fragments, turns

_FILING = ("filed", "card")  # Nightly consolidation changes these by itself, which must not block an undo.


@dataclass
class TargetState:
    """The state that each thing should end up in, by id. None means that it should not exist."""

    memories: dict[int, Snapshot | None] = field(default_factory=dict)
    mood: Mood | None = None
    fragments: dict[int, dict[str, Any] | None] = field(default_factory=dict)
    unmeant: dict[int, Unmeant | None] = field(default_factory=dict)
    muted: dict[int, bool] = field(default_factory=dict)
    retracted: dict[int, bool] = field(default_factory=dict)
    old_branch: dict[int, bool] = field(default_factory=dict)
    turn_scopes: dict[int, int] = field(default_factory=dict)
    conversation_scopes: dict[int, int] = field(default_factory=dict)

    def take_back(self, write: Write) -> None:
        """Aim for the state before that write. Pass the writes newest first."""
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
        elif write.action == "scope":
            self.turn_scopes |= dict.fromkeys(after.get("turns", ()), before["scope"])
            self.conversation_scopes |= dict.fromkeys(after.get("conversations", ()), before["scope"])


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
    moved_turns: int  # To or from a role-play.


def _differing_scopes(db: Connection, table: Table, wanted: dict[int, int]) -> dict[int, int]:
    rows = db.execute(select(table.c.id, table.c.scope).where(among(table.c.id, wanted)).order_by(table.c.id))
    return {row.id: wanted[row.id] for row in rows if wanted[row.id] != row.scope}


class Reversal:
    """The difference between a target state and the present one. It is false if there is none."""

    def __init__(self, db: Connection, target: TargetState) -> None:
        now = {memory_id: snapshots.take(db, memory_id) for memory_id in sorted(target.memories)}
        pairs = (
            (old, target.memories[memory_id] or snapshots.as_undone(old)) for memory_id, old in now.items()
        )
        self.memories = [
            (old, new) for old, new in pairs if snapshots.unless_undone(old) != snapshots.unless_undone(new)
        ]
        self.mood = target.mood if target.mood != mood.current(db) else None
        stored = set(db.scalars(select(fragments.c.id).where(among(fragments.c.id, target.fragments))))
        self.fragments = {key: new for key, new in target.fragments.items() if (key in stored) != bool(new)}
        turn_ids = {*target.muted, *target.unmeant, *target.retracted, *target.old_branch}
        columns = turns.c["id", "muted", "unmeant", "status", "old_branch"]
        rows = db.execute(select(*columns).where(among(turns.c.id, turn_ids)).order_by(turns.c.id)).all()
        differing = [row.id for row in rows if target.unmeant.get(row.id, row.unmeant) != row.unmeant]
        self.unmeant = {turn_id: target.unmeant[turn_id] for turn_id in differing}
        self.mute = [row.id for row in rows if target.muted.get(row.id) and not row.muted]
        self.unmute = [row.id for row in rows if row.muted and not target.muted.get(row.id, True)]
        self.retract = [row.id for row in rows if target.retracted.get(row.id) and row.status != "retracted"]
        retracted = [row.id for row in rows if row.status == "retracted"]
        self.unretract = [turn_id for turn_id in retracted if not target.retracted.get(turn_id, True)]
        self.retract += tree.also_to_hide(db, self.retract, self.unretract)
        self.branch = [row.id for row in rows if target.old_branch.get(row.id) and not row.old_branch]
        self.unbranch = [row.id for row in rows if row.old_branch and not target.old_branch.get(row.id, True)]
        self.branch += sorted(set(tree.newer_branch(db, self.unbranch)).difference(self.branch, self.retract))
        self.moved = _differing_scopes(db, turns, target.turn_scopes)
        self.moved |= tree.scopes_of_replies(db, self.moved)
        self.moved_conversations = _differing_scopes(db, conversations, target.conversation_scopes)

    def __bool__(self) -> bool:
        return any(vars(self).values())

    @property
    def changes(self) -> Changes:
        changes = [
            MemoryChange(old["id"], snapshots.unless_undone(old), snapshots.unless_undone(new))
            for old, new in self.memories
        ]
        hidden = {*self.mute, *self.retract}
        restored = {*self.unmute, *self.unretract} - set(self.mute)
        return Changes(changes, self.mood, len(self.fragments), len(hidden), len(restored), len(self.moved))

    def apply(self, writer: Writer) -> None:
        for _, new in self.memories:
            writer.put("revert", new)
        if self.mood:
            writer.set_mood(self.mood)
        for fragment_id, fragment in self.fragments.items():
            if fragment:
                writer.add_fragment(Evidence(fragment["turn"], fragment["text"]), fragment_id)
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
        for scope in sorted({*self.moved.values(), *self.moved_conversations.values()}):
            turn_ids = [key for key, wanted in self.moved.items() if wanted == scope]
            writer.set_scope(
                turn_ids, scope, [key for key, to in self.moved_conversations.items() if to == scope]
            )
        tree.recount_tokens(writer.db, [*self.retract, *self.unretract, *self.branch, *self.unbranch])


def _memory_without(write: Write, now: Snapshot) -> Snapshot | None:
    """Return the memory as it would be without that write, or None if a later write changed the same field."""
    before, after = write.before, write.after
    if write.action == "add" or (before and not snapshots.unless_undone(before)):
        return snapshots.as_undone(now)
    if before is None or after is None:
        return None
    changed = [name for name in before if before[name] != after[name] and name != "evidence"]
    if any(now[name] not in (before[name], after[name]) for name in changed if name not in _FILING):
        return None
    quotes = [each for each in before["evidence"] if each in now["evidence"] or each not in after["evidence"]]
    quotes += [each for each in now["evidence"] if each not in before["evidence"] + after["evidence"]]
    return now | {name: before[name] for name in changed} | {"evidence": quotes}


def target_without(db: Connection, steps: list[Write]) -> tuple[TargetState, list[str]]:
    """Return the state without those writes, and a notice for each write that can't be reversed."""
    target, notices = TargetState(), []
    for write in reversed(steps):
        after = write.after or {}
        if write.memory_id:
            now = target.memories.get(write.memory_id) or snapshots.take(db, write.memory_id)
            if reverted := _memory_without(write, now):
                target.memories[write.memory_id] = reverted
            elif write.before and write.after:
                notices.append(
                    f"Memory {write.memory_id} has changed again since, so it stays. Undo the later write first."
                )
            else:
                notices.append(
                    f"What memory {write.memory_id} was then has been erased, so it stays as it is."
                )
        elif write.action == "mood" and mood.current(db) not in (Mood(**after), Mood(**write.before or {})):
            notices.append("The mood has moved since, so it stays as it is.")
        else:
            target.take_back(write)
        if write.action == "import":
            only_in_batch = (turns.c.batch_id == after["batch"]) & ~batch_contents.is_shared()
            target.muted = dict.fromkeys(db.scalars(select(turns.c.id).where(only_in_batch)), True)
            target.memories |= unlearning.without_turns(db, only_in_batch)
        # The memories that an added one ended are current again, unless it has been superseded itself.
        added = write.memory_id if write.action == "add" else None
        if added and snapshots.take(db, added)["status"] != "superseded":
            for ended in ended_by(db, added):
                snapshot = target.memories.get(ended.id) or snapshots.take(db, ended.id)
                target.memories[ended.id] = snapshots.as_current(snapshot)
    return target, notices


def reverse_write(writer: Writer, write: Write) -> None:
    """Reverse one write, as far as later writes allow."""
    Reversal(writer.db, target_without(writer.db, [write])[0]).apply(writer)


def requeue_jobs(db: Connection, dropped: list[dict[str, Any]]) -> None:
    """Queue the jobs that a rollback dropped again, if they still have something to do."""
    for job in dropped:
        waiting = [(each.kind, each.conversation_id, each.turn_id) for each in job_queue.where(db)]
        unslept = chats.conversation(db, job["conversation_id"]).summary is None
        has_work = transcript.get(db, job["turn_id"]) is not None if job["turn_id"] else unslept
        if has_work and tuple(job.values()) not in waiting:
            job_queue.insert_job(db, **job)
