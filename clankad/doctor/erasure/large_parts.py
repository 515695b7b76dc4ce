"""Deletes a large part of the archive a slice at a time, so that chat can write between the slices.

The first transaction erases the memories and stores the tombstones. What is left is noted in the scrub's job, which
hides it from every search and outlives a crash.
"""

from dataclasses import asdict
from typing import Any

from sqlalchemy import Connection, select

from clankad.doctor.erasure import archive_parts
from clankad.doctor.erasure.archive_parts import ArchiveParts
from clankad.doctor.erasure.scans import Scans
from clankad.memory import batch_contents, pending_deletions
from clankad.memory.write_log import Stamp
from clankad.vault.database import Vault
from clankad.vault.schema import among, evidence, turns

SLICE = 1000  # Turns.


def first_slice(db: Connection, parts: ArchiveParts) -> ArchiveParts:
    """Return the turns that memories cite."""
    cited = select(turns.c.id).where(parts.turns_to_erase, turns.c.id.in_(select(evidence.c.turn_id)))
    return ArchiveParts([], [], sorted(db.scalars(cited)))


def leave_for_later(db: Connection, parts: ArchiveParts) -> None:
    """Note the parts in the scrub's job, which must have been queued."""
    pending_deletions.add(db, asdict(parts))


def _rehearse(db: Connection, parts: ArchiveParts, scans: Scans) -> list[int]:
    """Return the ids of the turns to erase, newest first, so that no reply outlives the turn that it follows."""
    return sorted(archive_parts.rehearse(db, parts, scans), reverse=True)


async def finish(vault: Vault, noted: dict[str, Any], by: Stamp) -> None:
    """Delete what is left of parts that were noted in the scrub's job."""
    shares = [(batch, store) for batch, store in noted["shares"]]
    parts, scans = ArchiveParts(shares, noted["conversation_ids"], noted["turn_ids"]), Scans()

    def delete_slice(db: Connection, ids: list[int]) -> None:
        query = select(turns.c.id).where(among(turns.c.id, ids))
        if parts.shares:  # Another import may have come to hold some of them.
            query = query.where(~batch_contents.is_shared(parts.shares))
        archive_parts.remove(db, ArchiveParts([], [], list(db.scalars(query))), by, scans)

    def delete_rest(db: Connection) -> None:
        if pending_deletions.remove(db, noted):
            archive_parts.remove(db, parts, by, scans)

    ids = await vault.read(_rehearse, parts, scans)
    for start in range(0, len(ids), SLICE):
        await vault.write(delete_slice, ids[start : start + SLICE])
    await vault.write(delete_rest)
