"""The owner's request to have the past read again. Without `confirm` it is a preview."""

from dataclasses import dataclass, replace

from sqlalchemy import Connection, func, select

from clankad.companion.companion import Companion
from clankad.doctor import previews
from clankad.errors import Conflict
from clankad.jobs.worker import Worker
from clankad.memory import log, queue, state
from clankad.memory.log import Stamp
from clankad.mind import learn, upgrade
from clankad.vault.schema import jobs, turns


@dataclass(frozen=True)
class Upgrade:
    messages: int  # The user's.
    calls: int  # To the model, not counting retries and comparisons with older memories.
    confirm: str
    done: bool = False
    write: int | None = None  # Its entry in the log. Undoing that takes all of it back.


def _plan(db: Connection, companion: Companion) -> tuple[dict[str, int], Upgrade]:
    state.require_unfrozen(db)
    if queue.where(db, jobs.c.kind == "upgrade"):
        raise Conflict("It is reading its past again already. `clanka jobs` shows how far it is.")
    if companion.shared.extractor == "quotes":
        raise Conflict(upgrade.TOO_WEAK)
    progress = {"until": db.scalar(select(func.max(turns.c.id))) or 0}
    calls = learn.calls_for(db, upgrade.to_read(db, progress))
    # Not of the counts, which grow while the owner talks.
    return progress, Upgrade(
        upgrade.messages_left(db, progress), calls, previews.code_for("upgrade", companion.id)
    )


async def start(worker: Worker, companion: Companion, confirm: str | None) -> Upgrade:
    progress, shown = await companion.vault.read(_plan, companion)
    if confirm is None:
        return shown
    previews.require(confirm, shown.confirm)

    def write(db: Connection) -> int | None:
        state.require_unfrozen(db)
        if not shown.messages or queue.where(db, jobs.c.kind == "upgrade"):
            return None
        entry = log.record(
            db, Stamp("owner", companion.shared.clock()), "upgrade", after={"messages": shown.messages}
        )
        queue.insert_job(db, "upgrade", progress=progress | {"entry": entry})
        return entry

    entry = await companion.vault.write(write)
    worker.hurry()
    return replace(shown, done=True, write=entry)
