"""Handles the owner's requests to learn from imported batches, to pause that, and to take it back."""

from dataclasses import dataclass, replace

from sqlalchemy import Connection

from clankad import confirm_codes
from clankad.companion.companion import Companion
from clankad.conversation.move_requests import move_batch
from clankad.jobs.worker import Worker
from clankad.memory import learning_progress, stores, unlearning, vault_state, write_log
from clankad.memory.write_log import Stamp
from clankad.memory.writer import Writer
from clankad.mind import learn_from_import
from clankad.reversal.plan import Changes, Reversal, TargetState


@dataclass(frozen=True)
class Lesson:
    batches: list[int]
    messages: int  # The user's messages that have not been read yet.
    calls: int  # Model calls, not counting retries and the nightly consolidation.
    confirm: str
    done: bool = False


@dataclass(frozen=True)
class Switched:
    batches: list[int]


@dataclass(frozen=True)
class Unlearnt(Changes):
    confirm: str
    done: bool = False
    write: int | None = None  # Its entry in the log, which `undo` takes.


def _batch_ids(db: Connection, ids: list[int] | None) -> list[int]:
    for batch in ids or []:
        stores.require_batch(db, batch)
    return sorted(set(ids or stores.batch_ids(db)))


def _preview(db: Connection, ids: list[int], roleplay: str | bool) -> Lesson:
    chosen = _batch_ids(db, ids)
    messages = sum(learn_from_import.messages_left(db, batch) for batch in chosen)
    calls = messages if roleplay else sum(learn_from_import.calls_left(db, batch) for batch in chosen)
    # The code leaves out the counts, which fall if one of the batches is being learnt already.
    return Lesson(chosen, messages, calls, confirm_codes.code_for("learn", chosen, roleplay))


async def start(
    worker: Worker, companion: Companion, ids: list[int], confirm: str | None, roleplay: str | bool = False
) -> Lesson:
    """Start learning from batches. Without `confirm`, only preview it.

    With `roleplay`, their chats are first moved to the role-play of that name or, if it is True, each to its own.
    """
    preview = await companion.vault.read(_preview, ids, roleplay)
    if confirm is None:
        return preview
    confirm_codes.require_match(confirm, preview.confirm)

    def write(db: Connection) -> None:
        vault_state.require_unfrozen(db)
        for batch in _batch_ids(db, ids):
            if roleplay:
                move_batch(db, companion, batch, None if roleplay is True else roleplay)
            learning_progress.start(db, batch)

    await (companion.write_and_cancel_jobs if roleplay else companion.vault.write)(write)
    worker.start_now()
    return replace(preview, done=True)


async def pause_or_resume(
    worker: Worker, companion: Companion, ids: list[int] | None, *, on: bool
) -> Switched:
    """Pause or resume learning. Without ids, do so for every batch that can be."""

    def write(db: Connection) -> Switched:
        vault_state.require_unfrozen(db, repair=not on)
        state = "paused" if on else "running"
        change = learning_progress.start if on else learning_progress.pause
        chosen = [batch for batch in _batch_ids(db, ids) if learning_progress.state_of(db, batch) == state]
        for batch in chosen:
            change(db, batch)
        return Switched(chosen)

    with companion.shared.model_queue.reserved():
        switched = await companion.vault.write(write)
    worker.start_now()
    return switched


async def unlearn(companion: Companion, ids: list[int], confirm: str | None) -> Unlearnt:
    """Reverse what was learnt from batches, or preview that. Their entries stay, and can be learnt from again."""

    def plan(db: Connection) -> tuple[Reversal, Unlearnt]:
        chosen = _batch_ids(db, ids)
        reversal = Reversal(db, TargetState(memories=dict(unlearning.without_batches(db, chosen))))
        # The code covers only the batches: what is learnt while the owner reads the preview must go too.
        code = confirm_codes.code_for("unlearn", companion.id, chosen)
        return reversal, Unlearnt(**vars(reversal.changes), confirm=code)

    if confirm is None:
        return (await companion.vault.read(plan))[1]

    def write(db: Connection) -> Unlearnt:
        reversal, preview = plan(db)
        by = Stamp("doctor", companion.shared.clock(), repair=True)
        confirm_codes.require_match(confirm, preview.confirm)
        for batch in ids:
            learning_progress.pause(db, batch)
        places = [(batch, learning_progress.position_of(db, batch)) for batch in ids]
        entry = write_log.record(db, by, "unlearn", before={"places": places}, after={"batches": ids})
        reversal.apply(Writer(db, replace(by, part_of=entry)))
        for batch in ids:
            learning_progress.move_past(db, batch, None)
        return replace(preview, done=True, write=entry)

    return await companion.write_and_cancel_jobs(write)
