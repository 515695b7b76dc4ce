"""A conversation that is imported again may have changed. The turns that its newer version lacks are retracted."""

from dataclasses import dataclass, field, replace
from typing import Any

from sqlalchemy import Connection, func, select, update

from clankad.memory import log, unlearning
from clankad.memory.log import Stamp
from clankad.memory.writer import Writer
from clankad.text.words import words
from clankad.vault.schema import among, conversations, turns, writes

SHARED_WORDS = 0.5  # Of two notes with one name, for the second to be an edit of the first.


@dataclass
class Version:
    """One conversation as one file has it."""

    format: str
    title: str | None
    known: set[int] = field(default_factory=set)  # Its turns that were here already.
    added: set[int] = field(default_factory=set)
    latest: float = 0  # The time of its last message.
    is_new: bool = False  # The conversation was not here before.


def _is_same_conversation(version: Version, title: str | None, rows: list[Any], lacking: list[Any]) -> bool:
    """Some formats give a conversation an id. In the others, two different ones can have the same key."""
    if version.format in ("chatgpt", "claude"):
        return True
    if version.format == "claude-code":  # A session may go on in another file.
        return bool(version.known) and min(version.known) == rows[0].id
    if version.title is None or version.title != title:
        return False
    if version.known or version.format != "notes":
        return bool(version.known)
    old = {word for row in lacking for word in words(row.text)}
    new = {word for row in rows if row.id in version.added for word in words(row.text)}
    return len(old & new) > SHARED_WORDS * max(len(old), len(new)) or old <= new


def _writer(db: Connection, batch: int, by: Stamp) -> Writer:
    """Its writes are part of the import's entry in the log, so that undoing the import reverses them."""
    return Writer(db, replace(by, repair=True, part_of=db.scalar(_entry_of(batch))))


def _entry_of(batch: int) -> Any:
    its = writes.c.action == "import", writes.c.after["batch"].as_integer() == batch
    return select(func.max(writes.c.id)).where(*its)


def revise(db: Connection, conversation: int, version: Version, batch: int, by: Stamp) -> int:
    """Returns how many of the turns that were here it has retracted."""
    its = select(*turns.c["id", "at", "text", "status", "identity"]).where(
        turns.c.conversation_id == conversation
    )
    rows = list(db.execute(its.where(turns.c.batch_id > 0).order_by(turns.c.id)))
    live = [row for row in rows if row.status == "live" and row.id not in version.added]
    # One that has lost erased words may have lost its identity too, so no file can be said to lack it.
    lacking = [row for row in live if row.id not in version.known and row.identity]
    title = db.scalar(select(conversations.c.title).where(conversations.c.id == conversation))
    if not live or not _is_same_conversation(version, title, rows, lacking):
        return 0
    writer, latest = _writer(db, batch, by), max(row.at.timestamp() if row.at else 0 for row in live)
    if (
        version.latest < latest and version.format != "notes"
    ):  # An older file: what it adds was replaced since.
        writer.retract(version.added if version.known and lacking else [])
        return 0
    if version.title:
        db.execute(
            update(conversations).where(conversations.c.id == conversation).values(title=version.title)
        )
    gone = [row.id for row in lacking]
    for will in unlearning.without(db, among(turns.c.id, gone)).values():
        writer.put("revert", will)
    writer.retract(gone)
    writer.retract(
        version.known, retracted=False
    )  # The user went back to an earlier branch, and on from there.
    return len(gone)


def restore_replaced(db: Connection, batch: int, by: Stamp) -> None:
    """Brings back the turns that a batch replaced, once it is deleted."""
    if entry := db.scalar(_entry_of(batch)):
        for write in log.where(db, writes.c.part_of == entry, writes.c.action == "retract"):
            replaced = select(turns.c.id).where(among(turns.c.id, (write.after or {})["turns"]))
            Writer(db, replace(by, repair=True)).retract(db.scalars(replaced).all(), retracted=False)
