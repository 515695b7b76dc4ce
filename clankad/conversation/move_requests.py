"""Handles the owner's requests to move turns: a stretch of a chat, or every chat of an import."""

from dataclasses import dataclass, replace

from sqlalchemy import Connection

from clankad.companion.companion import Companion
from clankad.conversation.roleplaying import start_or_find
from clankad.errors import BadInput, Conflict
from clankad.memory import roleplays, scopes, transcript, turn_queries, vault_state, write_log
from clankad.memory.transcript import Turn
from clankad.memory.write_log import Stamp
from clankad.reversal import moving


@dataclass(frozen=True)
class Moved:
    turns: int
    roleplay: str | None  # Where they are now. None is real life.
    write: int  # Its entry in the log, which `undo` takes.


def _stretch(db: Connection, first_id: int, last_id: int) -> list[Turn]:
    first, last = sorted(
        (transcript.require_turn(db, each) for each in (first_id, last_id)), key=lambda each: each.id
    )
    if first.dreamt or last.dreamt or not (first.chat or first.batch):
        raise Conflict("Only what was said awake, in a chat or an import, can be moved.")
    if first.conversation_id != last.conversation_id and (first.batch or first.chat != last.chat):
        raise BadInput("Those two messages are not in the same chat.")
    if not first.batch and (first.role, last.role) != ("user", "user"):
        raise BadInput("That is a turn of the companion's. Name a message of yours.")
    return turn_queries.stretch(db, first, last)


async def move_stretch(companion: Companion, first_id: int, last_id: int, roleplay: str | None) -> Moved:
    def write(db: Connection) -> Moved:
        vault_state.require_unfrozen(db, repair=True)
        stretch, scope = _stretch(db, first_id, last_id), start_or_find(db, companion, roleplay)
        entry, moved = moving.move(db, stretch, scope, Stamp("owner", companion.shared.clock()))
        if entry is None:
            raise Conflict(
                "Nothing was moved. That is there already, or is all out of character and so stays in real life."
            )
        moving.learn_again(db, moved)
        return Moved(len(moved), scopes.Resolver(db)(scope)[1], entry)

    return await companion.write_and_cancel_jobs(write)


def move_batch(db: Connection, companion: Companion, batch: int, roleplay: str | None) -> None:
    """Move each conversation of an import to that role-play or, without one, to a role-play of its own."""
    by = Stamp("owner", companion.shared.clock())
    by = replace(by, part_of=write_log.record(db, by, "move", after={"batch": batch}))
    for conversation_id in turn_queries.conversations_of_batch(db, batch):
        stretch = [each for each in transcript.turns_of(db, conversation_id) if each.batch]
        if not stretch:
            continue
        if roleplay:
            scope = start_or_find(db, companion, roleplay)
        else:
            first = stretch[0]
            scope = moving.roleplay_moved_to(db, first) or roleplays.start_new(
                db, companion.world, first.at or by.at, first.title
            )
        moving.learn_again(db, moving.move(db, stretch, scope, by, whole_conversation=True)[1])
