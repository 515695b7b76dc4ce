"""Changes which turns of an exchange are live, as one log entry, and undoes what came only from the hidden ones."""

from collections.abc import Collection
from dataclasses import replace

from sqlalchemy import Connection, select

from clankad.memory import job_queue, memories, prompt_cues, snapshots, tree, unlearning, write_log
from clankad.memory.transcript import Turn
from clankad.memory.write_log import ChatChange, Stamp, Write
from clankad.memory.writer import Writer
from clankad.reversal.plan import reverse_write
from clankad.vault.schema import among, jobs, turns, writes


def _came_from(write: Write, hidden: Collection[int]) -> bool:
    """Whether a write came from the hidden turns. A mood came from the whole exchange; the user's words stay valid."""
    if write.memory_id is None:
        return write.action == "mood" or write.turn_id in hidden
    cited = (write.after or {}).get("evidence", [])
    return write.action != "add" and any(source["turn"] in hidden for source in cited)


def _any_changed(db: Connection, memory_ids: Collection[int], since: int) -> bool:
    changed = select(writes.c.id).where(among(writes.c.memory_id, memory_ids), writes.c.id > since)
    return db.scalar(changed.limit(1)) is not None


def _write_diary_again(writer: Writer, conversation_id: int, since: int) -> None:
    diary = memories.episode_of(writer.db, conversation_id)
    if diary and _any_changed(writer.db, [diary.id], since):
        writer.put("revert", snapshots.as_undone(snapshots.take(writer.db, diary.id)))
        progress = {"felt": diary.feeling, "level": diary.level}
        job_queue.insert_job(writer.db, "rewrite", conversation_id, progress=progress)


def unlearn(writer: Writer, hidden: Collection[int], since: int = 0) -> None:
    """Undo the memories made from those turns, and what the turns did to the mood and to older memories.

    An undo passes its entry's last step as `since`, because it restores everything up to there by itself.
    """
    db = writer.db
    query = select(*turns.c["id", "role", "parent_id", "conversation_id"]).where(among(turns.c.id, hidden))
    rows = db.execute(query).all()
    message_ids = list(filter(None, (row.id if row.role == "user" else row.parent_id for row in rows)))
    of_exchanges = among(writes.c.turn_id, message_ids) & (writes.c.id > since)
    by_model = writes.c.actor.in_(("reflection", "host", "upgrade"))
    for write in reversed(write_log.where(db, of_exchanges, by_model)):
        if _came_from(write, hidden):
            reverse_write(writer, write)
    for conversation_id in {row.conversation_id for row in rows}:
        _write_diary_again(writer, conversation_id, since)
        job_queue.queue_scenes_of(db, conversation_id)
    reverted = unlearning.without_turns(db, among(turns.c.id, hidden))
    if _any_changed(db, reverted, since):
        for snapshot in reverted.values():
            writer.put("revert", snapshot)
    for job in job_queue.where(db, jobs.c.kind == "reflect", among(jobs.c.turn_id, message_ids)):
        job_queue.advance(db, job, {})  # One that is half done starts again.
    job_queue.restart_diaries(db)


class ExchangeChange:
    """A change to one exchange. Its steps are logged under one entry, which an undo reverses."""

    def __init__(self, db: Connection, by: Stamp, action: ChatChange, message: Turn) -> None:
        by = replace(by, repair=True)
        self.write_id = write_log.record(db, by, action, after={"turn": message.id})
        self._writer, self._message = Writer(db, replace(by, part_of=self.write_id)), message

    def switch(self, hide: Collection[int] = (), show: Collection[int] = ()) -> None:
        db = self._writer.db
        hidden = [*hide, *tree.also_to_hide(db, hide, show)]
        unlearn(self._writer, hidden)
        self._writer.retract(hidden)
        self._writer.retract(show, retracted=False)
        tree.recount_tokens(db, [*hidden, *show])
        # The next reply may be given the same cues, such as to bring up an open thread.
        if not show:
            prompt_cues.record(db, self._message.id, [])

    def branch_off(self, turn_ids: Collection[int]) -> None:
        self._writer.branch_off(turn_ids)
        tree.recount_tokens(self._writer.db, turn_ids)


def log_added_turn(db: Connection, entry: int, turn: Turn) -> None:
    """Log a new turn as a step of that change, so that undoing the change hides it."""
    [change] = write_log.where(db, writes.c.id == entry)
    by = Stamp(change.actor, turn.at or change.at, part_of=entry)
    write_log.record(db, by, "unretract", after={"turns": [turn.id]})


def retract(db: Connection, message: Turn, by: Stamp, action: ChatChange, *, message_too: bool) -> int | None:
    """Hide the message's reply, or the whole exchange. Return the log entry, or None if there was nothing to hide."""
    hidden = [message.id] if message_too else tree.live_replies(db, message.id)
    if not hidden:
        return None
    change = ExchangeChange(db, by, action, message)
    change.switch(hide=hidden)
    return change.write_id
