"""Tells the user what the companion has taken back at their request, with the first reply after it did so."""

from sqlalchemy import Connection

from clankad.memory import log, transcript
from clankad.memory.log import Write
from clankad.memory.transcript import Turn
from clankad.mind.reflect import UNCLEAR
from clankad.text.tokens import clip
from clankad.vault.schema import writes

LOOKS_BACK = 20  # Turns. A reflection may run some exchanges late.
_DONE = {"retire": "Retired", "withdraw": "Took back"}
_FOR_GOOD = "To erase words for good, use `clanka forget`."


def _notice(write: Write) -> str:
    if write.action == "refuse":
        return f"{UNCLEAR} {_FOR_GOOD}"
    what = "Set aside what you had just said"
    if write.memory_id:
        what = f"{_DONE[write.action]} #{write.memory_id} {clip((write.after or {})['text'], 40)}"
    return f"{what} (`clanka doctor undo {write.id}` reverses that). {_FOR_GOOD}"


def confirmations(db: Connection, message: Turn) -> list[str]:
    earlier = [
        each for each in transcript.last_awake(db, LOOKS_BACK) if each.role == "user" and each.id < message.id
    ]
    if not earlier:
        return []
    asked_for = writes.c.action.in_((*_DONE, "mute")) | (writes.c.reason == UNCLEAR)
    since = writes.c.turn_id.in_([each.id for each in earlier]) & (writes.c.at >= earlier[0].at)
    return list(map(_notice, log.where(db, since, writes.c.actor == "reflection", asked_for)))
