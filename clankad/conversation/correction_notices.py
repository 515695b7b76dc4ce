"""Tells the user what the companion has taken back at their request, with the first reply after it did so."""

from sqlalchemy import Connection

from clankad.memory import log_queries, transcript
from clankad.memory.transcript import Turn
from clankad.memory.write_log import Write
from clankad.mind.reflect import FORGET_UNCLEAR
from clankad.text.tokens import clip

LOOKS_BACK = 20  # Turns. A reflection may run some exchanges late.
_DONE = {"retire": "Retired", "withdraw": "Took back"}
_FOR_GOOD = "To erase words for good, use `clanka forget`."


def _notice(write: Write) -> str:
    if write.action == "refuse":
        return f"{FORGET_UNCLEAR} {_FOR_GOOD}"
    what = "Set aside what you had just said"
    if write.memory_id:
        what = f"{_DONE[write.action]} #{write.memory_id} {clip((write.after or {})['text'], 40)}"
    return f"{what} (`clanka doctor undo {write.id}` reverses that). {_FOR_GOOD}"


def correction_notices_for(db: Connection, message: Turn) -> list[str]:
    """Return a notice for each correction that a reflection has made since the user's previous message."""
    recent = transcript.latest_waking_turns(db, LOOKS_BACK)
    earlier = [each for each in recent if each.role == "user" and each.id < message.id]
    if not (earlier and (since := earlier[0].at)):
        return []
    return [
        _notice(write)
        for write in log_queries.of_turns(db, [each.id for each in earlier])
        if write.actor == "reflection"
        and (write.action in (*_DONE, "mute") or write.reason == FORGET_UNCLEAR)
        and write.at >= since
    ]
