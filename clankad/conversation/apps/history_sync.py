"""Makes the transcript agree with the history that an app has gone on from."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection

from clankad.conversation.apps.app_request import AppRequest
from clankad.conversation.apps.chat_matching import ChatMatch
from clankad.errors import Conflict
from clankad.memory import chats, job_queue, tombstones, transcript
from clankad.memory.tombstones import Forgotten
from clankad.memory.transcript import Turn
from clankad.memory.write_log import Stamp
from clankad.reversal.retraction import retract

_GONE = (
    "That message was erased or rolled back, so it is not answered again. Delete it in the app, and go on."
)


@dataclass(frozen=True)
class Rewound:
    again: Turn | None = None  # The stored message, if it is to be answered again.
    write: int | None = None  # The log's entry for what was retracted.


def rewind(db: Connection, placed: ChatMatch, incoming: AppRequest, speaker: str, now: datetime) -> Rewound:
    turn, forgotten = transcript.one(db, placed.turn_id), Forgotten(db, tombstones.listed(db))
    if placed.move == "again" and (turn is None or turn.text != incoming.newest.text):
        raise Conflict(_GONE)
    if placed.move == "branch" and forgotten.bars(
        incoming.newest.text, None
    ):  # It may be an old message, sent again.
        raise Conflict(_GONE)
    if turn is None:
        return Rewound()
    talk, (message, reply) = turn.conversation_id, placed.kept
    if incoming.partial and forgotten.bars(incoming.partial, None) and not forgotten.holds(turn.text):
        raise Conflict(_GONE)
    # Going back further than the newest exchange is a fork, which retracts nothing.
    is_newest = not any(each.role == "user" for each in transcript.turns_of(db, talk, turn.id + 1))
    by = Stamp("app", now)
    write = retract(db, turn, by, "swipe", message_too="edit" in placed.move) if is_newest else None
    if placed.move == "again":
        chats.note(db, talk, tail=placed.tail | {"turn": turn.id})
        return Rewound(turn, write)
    if placed.move == "other edit":
        turn = transcript.add_turn(db, talk, "user", None, message, now)
    if placed.move.startswith("other"):
        if reply and not forgotten.bars(reply, None):
            transcript.add_turn(db, talk, "assistant", speaker, reply, now, answers=turn.id)
        job_queue.reflect_on(db, turn)
    elif turn.dreamt and not transcript.turns_of(db, talk) and not incoming.typed.startswith("~~"):
        chats.note(db, talk, ended_at=now)  # The dream's start was edited away.
    return Rewound()
