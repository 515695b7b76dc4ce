"""The owner's requests to learn from imported batches, to pause that, and to take it back."""

from dataclasses import dataclass, replace

from sqlalchemy import Connection

from clankad import confirm_codes
from clankad.companion.companion import Companion
from clankad.jobs.worker import Worker
from clankad.memory import learning_progress, stores, unlearning, vault_state, write_log
from clankad.memory.write_log import Stamp
from clankad.memory.writer import Writer
from clankad.mind import learn_from_import
from clankad.reversal.plan import Changes, Reversal, TargetState


@dataclass(frozen=True)
class Lesson:
    batches: list[int]
    messages: int  # The user's, that it has not gone through yet.
    calls: int  # To the model, not counting retries and the night's tidying.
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


def _chosen(db: Connection, ids: list[int] | None) -> list[int]:
    for batch in ids or []:
        stores.require_batch(db, batch)
    return sorted(set(ids or stores.batch_ids(db)))


def _lesson(db: Connection, ids: list[int]) -> Lesson:
    chosen = _chosen(db, ids)
    messages, calls = (
        sum(count(db, batch) for batch in chosen)
        for count in (learn_from_import.messages_left, learn_from_import.calls_left)
    )
    # Not of the counts, which fall while one of the batches is being learnt already.
    return Lesson(chosen, messages, calls, confirm_codes.code_for("learn", chosen))


async def start(worker: Worker, companion: Companion, ids: list[int], confirm: str | None) -> Lesson:
    shown = await companion.vault.read(_lesson, ids)
    if confirm is None:
        return shown
    confirm_codes.require(confirm, shown.confirm)

    def write(db: Connection) -> None:
        vault_state.require_unfrozen(db)
        for batch in _chosen(db, ids):
            learning_progress.run(db, batch)

    await companion.vault.write(write)
    worker.hurry()
    return replace(shown, done=True)


async def switch(worker: Worker, companion: Companion, ids: list[int] | None, *, on: bool) -> Switched:
    """Pause, or resume. Without ids, every batch that can be."""

    def write(db: Connection) -> Switched:
        vault_state.require_unfrozen(db, repair=not on)
        chosen = [
            batch
            for batch in _chosen(db, ids)
            if learning_progress.of(db, batch) == ("paused" if on else "running")
        ]
        for batch in chosen:
            (learning_progress.run if on else learning_progress.pause)(db, batch)
        return Switched(chosen)

    with companion.shared.model_queue.held():
        switched = await companion.vault.write(write)
    worker.hurry()
    return switched


async def take_back(companion: Companion, ids: list[int], confirm: str | None) -> Unlearnt:
    """The entries stay, and can be learnt from again."""

    def plan(db: Connection) -> tuple[Reversal, Unlearnt]:
        chosen = _chosen(db, ids)
        reversal = Reversal(db, TargetState(memories=dict(unlearning.without_batches(db, chosen))))
        # Of the batches alone: what it learns from them while the owner reads the preview is to go too.
        return reversal, Unlearnt(
            **vars(reversal.shown), confirm=confirm_codes.code_for("unlearn", companion.id, chosen)
        )

    if confirm is None:
        return (await companion.vault.read(plan))[1]

    def write(db: Connection) -> Unlearnt:
        (reversal, shown), by = plan(db), Stamp("doctor", companion.shared.clock(), repair=True)
        confirm_codes.require(confirm, shown.confirm)
        for batch in ids:
            learning_progress.pause(db, batch)
        places = [(batch, learning_progress.place_of(db, batch)) for batch in ids]
        entry = write_log.record(db, by, "unlearn", before={"places": places}, after={"batches": ids})
        reversal.carry_out(Writer(db, replace(by, part_of=entry)))
        for batch in ids:
            learning_progress.move(db, batch, None)
        return replace(shown, done=True, write=entry)

    return await companion.repair(write)
