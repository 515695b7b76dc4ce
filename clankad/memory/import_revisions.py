"""Handles a conversation that is imported again with changes, by retracting the turns that its newer version lacks."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from sqlalchemy import Connection, select, update

from clankad.memory import unlearning, write_log
from clankad.memory.write_log import Stamp
from clankad.memory.writer import Writer
from clankad.text.words import words
from clankad.vault.schema import among, conversations, turns, writes

MIN_SHARED_WORDS = 0.5  # A same-named note is an edit if it has more than this share of the old one's words.


@dataclass
class Version:
    """The version of one conversation that one imported file holds."""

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


def import_write_id(db: Connection, batch: int) -> int | None:
    """Return the id of the import's log entry. A revision is part of it, so undoing the import reverses that too."""
    wanted = writes.c.action == "import", writes.c.after["batch"].as_integer() == batch
    entry: int | None = db.scalar(select(writes.c.id).where(*wanted).order_by(writes.c.id.desc()).limit(1))
    return entry


def _of_the_same_note(version: Version, rows: list[Any], lacking: list[Any]) -> list[Any]:
    """Return the lacking turns that were imported with a part that the note still has, or mostly share its words."""
    present = [row for row in rows if row.id in version.known or row.id in version.added]
    batches = {row.batch_id for row in present}
    note_words = {word for row in present for word in words(row.text)}

    def is_alike(text: str) -> bool:
        return len(note_words.intersection(words(text))) > MIN_SHARED_WORDS * len(set(words(text)))

    return [row for row in lacking if row.batch_id in batches or is_alike(row.text)]


def _lacking(version: Version, title: str | None, rows: list[Any], batch: int) -> list[Any] | None:
    """Return the live turns that the file no longer has, or None if it may be another conversation with that key."""
    # A turn that had words erased may have lost its identity too, so it never counts as lacking.
    present = version.known | version.added
    found = [row for row in rows if row.status == "live" and row.id not in present and row.identity]
    if version.format in ("chatgpt", "claude"):  # These give each conversation an id.
        return found
    if version.format == "claude-code":  # A session may go on in another file.
        return found if rows[0].id in version.known else None
    # A conversation of the same name in the same import is not an older version.
    found = [row for row in found if row.batch_id != batch]
    if version.title is None or version.title != title:
        return None
    if version.format == "notes":
        return _of_the_same_note(version, rows, found)
    return found if len(version.known) > len(found) else None  # A shared greeting is too little.


def unlearn(db: Connection, turn_ids: list[int], by: Stamp) -> None:
    if turn_ids:
        for snapshot in unlearning.without_turns(db, among(turns.c.id, turn_ids)).values():
            Writer(db, by).put("revert", snapshot)


def revise(db: Connection, conversation: int, version: Version, batch: int, by: Stamp) -> Revised:
    """Retract the turns that a newer version lacks or, if the file proves to be older, those that it has added."""
    imported = turns.c.conversation_id == conversation, turns.c.batch_id + 0 > 0
    columns = turns.c["id", "batch_id", "at", "text", "status", "identity"]
    rows = list(db.execute(select(*columns).where(*imported).order_by(turns.c.id)))
    this = conversations.c.id == conversation
    lacking = _lacking(version, db.scalar(select(conversations.c.title).where(this)), rows, batch)
    # A chat that adds nothing may be an older copy. A note has no such order, so its latest import wins.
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
    gone = [row.id for row in lacking]
    unlearn(db, gone, by)
    writer.retract(gone)
    writer.retract(version.known, retracted=False)  # The user may have gone back to an earlier version.
    return Revised(replaced=len(gone))


def restore_replaced(db: Connection, batch: int, by: Stamp) -> None:
    """Restore the turns that a deleted batch had replaced, unless a later batch added to their conversation."""
    later = turns.alias()
    has_later = select(later.c.id).where(
        later.c.conversation_id == turns.c.conversation_id, later.c.batch_id + 0 > batch
    )
    if entry := import_write_id(db, batch):
        for write in write_log.where(db, writes.c.part_of == entry, writes.c.action == "retract"):
            retracted = (write.after or {})["turns"]
            replaced = select(turns.c.id).where(among(turns.c.id, retracted), ~has_later.exists())
            Writer(db, replace(by, repair=True)).retract(db.scalars(replaced).all(), retracted=False)
