"""Handles the owner's request to read past messages again with today's extractor."""

from dataclasses import dataclass, replace

from sqlalchemy import Connection

from clankad import confirm_codes
from clankad.companion.companion import Companion
from clankad.errors import Conflict
from clankad.jobs.worker import Worker
from clankad.memory import job_queue, turn_queries, vault_state, write_log
from clankad.memory.write_log import Stamp
from clankad.mind import learn_from_import, upgrade


@dataclass(frozen=True)
class Upgrade:
    messages: int  # The user's messages that it would read.
    calls: int  # Model calls, not counting retries and comparisons with older memories.
    confirm: str
    done: bool = False
    write: int | None = None  # Its entry in the log. Undoing that takes all of it back.


def _plan(db: Connection, companion: Companion) -> tuple[dict[str, int], Upgrade]:
    vault_state.require_unfrozen(db)
    if job_queue.of_kind(db, "upgrade"):
        raise Conflict("It is reading its past again already. `clanka jobs` shows how far it is.")
    if companion.shared.extractor == "quotes":
        raise Conflict(upgrade.TOO_WEAK)
    progress = {"until": turn_queries.newest_id(db)}
    calls = learn_from_import.calls_for(db, upgrade.to_read(db, progress))
    # The code leaves out the counts, which grow while the owner chats.
    code = confirm_codes.code_for("upgrade", companion.id)
    return progress, Upgrade(upgrade.messages_left(db, progress), calls, code)


async def start(worker: Worker, companion: Companion, confirm: str | None) -> Upgrade:
    """Queue the upgrade. Without `confirm`, only preview it."""
    progress, preview = await companion.vault.read(_plan, companion)
    if confirm is None:
        return preview
    confirm_codes.require_match(confirm, preview.confirm)

    def write(db: Connection) -> int | None:
        vault_state.require_unfrozen(db)
        if not preview.messages or job_queue.of_kind(db, "upgrade"):
            return None
        by = Stamp("owner", companion.shared.clock())
        entry = write_log.record(db, by, "upgrade", after={"messages": preview.messages})
        job_queue.insert_job(db, "upgrade", progress=progress | {"entry": entry})
        return entry

    entry = await companion.vault.write(write)
    worker.start_now()
    return replace(preview, done=True, write=entry)
