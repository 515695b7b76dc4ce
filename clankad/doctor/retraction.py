"""An exchange that a chat app has abandoned: its turns are hidden, and what came only from them is undone."""

from dataclasses import replace
from datetime import datetime

from sqlalchemy import Connection, select

from clankad.doctor.undo import reverse
from clankad.memory import chats, log, memories, queue, snapshots
from clankad.memory.log import Stamp, Write
from clankad.memory.transcript import Turn
from clankad.memory.writer import Writer
from clankad.vault.schema import jobs, turns, writes


def _came_of(write: Write, gone: list[int]) -> bool:
    """The mood came of the exchange as a whole. What the user said still stands under another reply."""
    cited = (write.after or {}).get("evidence", [])
    return write.action == "mood" or any(source["turn"] in gone for source in cited)


def retract(db: Connection, message: Turn, now: datetime, *, message_too: bool) -> int | None:
    """Returns its entry in the log. If the message stays, it is reflected on again with its next reply."""
    replies = select(turns.c.id).where(
        turns.c.parent_id == message.id, turns.c.role == "assistant", turns.c.status != "retracted"
    )
    if not (gone := [*[message.id] * message_too, *db.scalars(replies)]):
        return None
    by = Stamp("app", now, repair=True)
    writer = Writer(db, replace(by, part_of=log.record(db, by, "swipe", after={"turn": message.id})))
    for write in reversed(
        log.where(db, writes.c.turn_id == message.id, writes.c.actor.in_(("reflection", "host", "upgrade")))
    ):
        if message_too or _came_of(write, gone):
            reverse(writer, write)
    for diary in memories.citing(db, gone[0]):
        if diary.kind == "episode":
            writer.put("revert", snapshots.undone(snapshots.of(db, diary.id)))
            queue.insert_job(
                db, "rewrite", message.conversation_id, progress={"felt": diary.feeling, "level": diary.level}
            )
    writer.retract(gone)
    queue.drop(db, jobs.c.turn_id == message.id)
    queue.start_pages_again(db)
    chats.note(db, message.conversation_id, queued_to=message.id - 1)
    return writer.by.part_of
