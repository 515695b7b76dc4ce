"""Tells the user what the companion has taken back or moved to a role-play, with the first reply after it did so."""

from sqlalchemy import Connection

from clankad.memory import log_queries, transcript
from clankad.memory.transcript import Turn
from clankad.memory.write_log import Write
from clankad.mind.reflect import FORGET_UNCLEAR
from clankad.text.tokens import clip
from clankad.text.words import one_line

LOOKS_BACK = 20  # Turns. A reflection may run some exchanges late.
_DONE = {"retire": "Retired", "withdraw": "Took back"}
_FOR_GOOD = "To erase words for good, use `clanka forget`."


def moved_notice(db: Connection, write: Write) -> str | None:
    """Say that a message was taken for fiction, unless the exchange before it is in that role-play too."""
    message = (
        transcript.get(db, write.turn_id) if (write.actor, write.action) == ("reflection", "move") else None
    )
    if not (message and message.roleplay):
        return None
    if any(
        each.scope == message.scope for each in transcript.neighbours(db, message, 1, 0, as_listed=True)[0]
    ):
        return None
    return (
        f'"{clip(one_line(message.text), 12)}" seemed to be a story, so it is kept apart from real life, '
        f'in the role-play "{message.roleplay}". If it was real, `clanka doctor undo {write.id}` moves it back.'
    )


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
    writes = log_queries.of_turns(db, [each.id for each in earlier])
    new = [write for write in writes if write.actor == "reflection" and write.at >= since]
    corrections = [each for each in new if each.action in (*_DONE, "mute") or each.reason == FORGET_UNCLEAR]
    return [*map(_notice, corrections), *filter(None, (moved_notice(db, each) for each in new))]
