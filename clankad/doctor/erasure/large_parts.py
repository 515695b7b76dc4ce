"""Deletes a large part of the archive a slice at a time, so that chat can write between the slices.

The first transaction erases the memories, stores the tombstones and puts the turns out of use. What is left to delete
is noted in the scrub's job, which outlives a crash.
"""

from sqlalchemy import Connection, select, update

from clankad.doctor.erasure import archive_parts
from clankad.doctor.erasure.archive_parts import ArchiveParts
from clankad.doctor.erasure.scans import Scans
from clankad.memory import pending_deletions
from clankad.memory.pending_deletions import PendingDeletion
from clankad.memory.write_log import Stamp
from clankad.vault.database import Vault
from clankad.vault.schema import among, conversations, evidence, turns

SLICE = 1000  # Turns.


def cited_turns(db: Connection, parts: ArchiveParts) -> ArchiveParts:
    """Return the turns that memories cite."""
    cited = select(turns.c.id).where(parts.turns_to_erase, turns.c.id.in_(select(evidence.c.turn_id)))
    return ArchiveParts([], [], sorted(db.scalars(cited)))


def leave_for_later(db: Connection, parts: ArchiveParts, by: Stamp) -> None:
    """Put the parts out of use, and note them in the scrub's job, which must have been queued.

    An import's turns can be too many to mute, so searches leave out its store instead.
    """
    named = ArchiveParts([], parts.conversation_ids, parts.turn_ids)
    db.execute(update(turns).where(named.turns_to_erase).values(muted=True))
    archive_parts.blank_conversations(db, among(conversations.c.id, parts.conversation_ids), by)
    shares = [[batch, store] for batch, store in parts.shares]
    noted = PendingDeletion(shares=shares, conversation_ids=parts.conversation_ids, turn_ids=parts.turn_ids)
    pending_deletions.add(db, noted)


async def finish(vault: Vault, pending: PendingDeletion, by: Stamp) -> None:
    """Delete what is left. The newest turns go first, so that no reply outlives the turn that it follows."""
    shares = [(batch, store) for batch, store in pending["shares"]]
    parts, scans = ArchiveParts(shares, pending["conversation_ids"], pending["turn_ids"]), Scans()

    def delete_rest(db: Connection) -> None:
        if pending_deletions.remove(db, pending):
            archive_parts.remove(db, parts, by, scans)

    ids = sorted(await vault.read(archive_parts.prescan, parts, scans), reverse=True)
    for start in range(0, len(ids), SLICE):
        await vault.write(archive_parts.remove, ArchiveParts([], [], ids[start : start + SLICE]), by, scans)
    await vault.write(delete_rest)
