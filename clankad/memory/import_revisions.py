"""A conversation that is imported again may have changed. The turns that its newer version lacks are retracted."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from sqlalchemy import Connection, select, update

from clankad.memory import unlearning, write_log
from clankad.memory.write_log import Stamp
from clankad.memory.writer import Writer
from clankad.text.words import words
from clankad.vault.schema import among, conversations, turns, writes

SHARED_WORDS = 0.5  # Of an old note's words, for a note of the same name to be an edit of it.


@dataclass
class Version:
    """One conversation as one file has it."""

    format: str
    title: str | None
    known: set[int] = field(default_factory=set)  # Its turns that were here already.
    added: set[int] = field(default_factory=set)
    latest: float = 0  # The time of its last message.
    is_new: bool = False  # The conversation was not here before.
    has_retracted: bool = False  # One of its known turns had been replaced.

    @property
    def may_revise(self) -> bool:
        return not self.is_new and (bool(self.added) or self.has_retracted or self.format == "notes")


class Revised(NamedTuple):
    replaced: int = 0  # Turns that were here.
    outdated: int = 0  # Turns of the file's, which proved to be the older version.


def import_entry(db: Connection, batch: int) -> int | None:
    """In the log. A revision is part of it, so that undoing the import reverses that too."""
    its = writes.c.action == "import", writes.c.after["batch"].as_integer() == batch
    entry: int | None = db.scalar(select(writes.c.id).where(*its).order_by(writes.c.id.desc()).limit(1))
    return entry


def _of_the_same_note(version: Version, rows: list[Any], lacking: list[Any]) -> list[Any]:
    """Those that came in with a part that it still has, or that have mostly its words."""
    its = [row for row in rows if row.id in version.known or row.id in version.added]
    batches, its_words = {row.batch_id for row in its}, {word for row in its for word in words(row.text)}

    def is_alike(text: str) -> bool:
        return len(its_words.intersection(words(text))) > SHARED_WORDS * len(set(words(text)))

    return [row for row in lacking if row.batch_id in batches or is_alike(row.text)]


def _lacking(version: Version, title: str | None, rows: list[Any], batch: int) -> list[Any] | None:
    """The live turns that the file no longer has. None if it may be another conversation with the same key."""
    # One that has lost erased words may have lost its identity too, so no file can be said to lack it.
    present = version.known | version.added
    found = [row for row in rows if row.status == "live" and row.id not in present and row.identity]
    if version.format in ("chatgpt", "claude"):  # These give each conversation an id.
        return found
    if version.format == "claude-code":  # A session may go on in another file.
        return found if rows[0].id in version.known else None
    found = [
        row for row in found if row.batch_id != batch
    ]  # A namesake in the same import is no older version.
    if version.title is None or version.title != title:
        return None
    if version.format == "notes":
        return _of_the_same_note(version, rows, found)
    return found if len(version.known) > len(found) else None  # A shared greeting is too little.


def unlearn(db: Connection, turn_ids: list[int], by: Stamp) -> None:
    if turn_ids:
        for will in unlearning.without(db, among(turns.c.id, turn_ids)).values():
            Writer(db, by).put("revert", will)


def revise(db: Connection, conversation: int, version: Version, batch: int, by: Stamp) -> Revised:
    its = turns.c.conversation_id == conversation, turns.c.batch_id + 0 > 0
    columns = turns.c["id", "batch_id", "at", "text", "status", "identity"]
    rows = list(db.execute(select(*columns).where(*its).order_by(turns.c.id)))
    this = conversations.c.id == conversation
    lacking = _lacking(version, db.scalar(select(conversations.c.title).where(this)), rows, batch)
    # A chat that adds nothing may be an older copy. A note has no such order, so its latest import stands.
    if lacking is None or (lacking and not version.added and version.format != "notes"):
        return Revised()
    writer = Writer(db, by)
    latest = max((row.at.timestamp() for row in lacking if row.at), default=0)
    if version.latest < latest and version.format != "notes":
        outdated = version.added if version.known else set()
        writer.retract(outdated)
        return Revised(outdated=len(outdated))
    if version.title:
        db.execute(update(conversations).where(this).values(title=version.title))
    unlearn(db, gone := [row.id for row in lacking], by)
    writer.retract(gone)
    writer.retract(version.known, retracted=False)  # The user may have gone back to an earlier version.
    return Revised(replaced=len(gone))


def restore_replaced(db: Connection, batch: int, by: Stamp) -> None:
    """Brings back the turns that a deleted batch had replaced, unless a later one has a part in their conversation."""
    later = turns.alias()
    has_later = select(later.c.id).where(
        later.c.conversation_id == turns.c.conversation_id, later.c.batch_id + 0 > batch
    )
    if entry := import_entry(db, batch):
        for write in write_log.where(db, writes.c.part_of == entry, writes.c.action == "retract"):
            replaced = select(turns.c.id).where(
                among(turns.c.id, (write.after or {})["turns"]), ~has_later.exists()
            )
            Writer(db, replace(by, repair=True)).retract(db.scalars(replaced).all(), retracted=False)
