"""Which chat a request belongs to, and whether it goes back on that chat's newest exchange.

Apps send no ids for messages, so each conversation keeps short hashes of its newest message and of the few before it.
In doubt nothing is retracted.
"""

import secrets
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from sqlalchemy import Connection, func, select

from clankad.conversation.apps.visit import Visit
from clankad.doctor.retraction import retract
from clankad.errors import Conflict
from clankad.memory import queue, transcript
from clankad.memory.tombstones import Hashes
from clankad.memory.transcript import Turn
from clankad.vault.schema import conversations, turns

LOOKS_BACK, CHATS = 6, 100
_GONE = (
    "That message was erased or rolled back, so it is not answered again. Delete it in the app, and go on."
)


@dataclass(frozen=True)
class Placed:
    chat: str
    tail: dict[str, Any]  # For its conversation to keep.
    move: Literal["next", "again", "edit", "other swipe"] = "next"
    turn_id: int | None = None  # The chat's newest message so far.
    kept_reply: str = ""


def _agree(one: list[str], other: list[str]) -> bool:
    """As far back as both go, since an app trims its history."""
    return all(a == b for a, b in zip(reversed(one), reversed(other), strict=False))


def _is_other_swipe(db: Connection, turn_id: int, kept: str) -> bool:
    """The app may have seen only the start of a reply, or reasoning ahead of it."""
    replies = db.execute(
        select(turns.c.text, turns.c.status).where(turns.c.parent_id == turn_id, turns.c.role == "assistant")
    ).all()
    same = [each for each in replies if each.text == kept] or [
        each for each in replies if each.text.startswith(kept) or kept.endswith(each.text)
    ]
    return bool(same) and all(each.status == "retracted" for each in same)


def place(
    db: Connection, visit: Visit, named: str | None, *, sure: bool, follows_last: bool = False
) -> Placed:
    """`sure` is that the app itself named the chat. With `follows_last`, one with no history joins the last chat."""
    hashes, talk = Hashes(db), [line for line in visit.history if line.is_talk][-LOOKS_BACK - 2 :]
    *before, said = (line.role[0] + hashes.of("line", line.text).hex()[:10] for line in (*talk, visit.newest))
    tail, opening = (
        {"before": before[-LOOKS_BACK:], "said": said},
        not any(line.role == "user" for line in talk),
    )
    last_of_each = (
        select(func.max(conversations.c.id))
        .where(conversations.c.tail.is_not(None))
        .group_by(conversations.c.chat)
    )
    query = select(conversations.c.chat, conversations.c.tail).where(
        conversations.c.chat == named if named else conversations.c.id.in_(last_of_each),
        conversations.c.tail.is_not(None),
    )
    chats = db.execute(query.order_by(conversations.c.last_at.desc()).limit(1 if named else CHATS)).all()
    # The place of the message before this one. Only its reply, if it got one, comes after it.
    previous = max((number for number, line in enumerate(talk) if line.role == "user"), default=0)
    kept = "" if opening or previous == len(talk) - 1 else talk[-1].text
    followed = [each for each in chats if not opening and each.tail["said"] == before[previous]]
    for chat, known in followed:
        if _agree(known["before"], before[:previous]):
            swiped = kept and _is_other_swipe(db, known["turn"], kept)
            return Placed(chat, tail, "other swipe" if swiped else "next", known["turn"], kept)
    for chat, known in chats:
        # Every new chat has the same opening, so that tells nothing unless the app names the chat.
        if (
            known["before"] == before
            if opening
            else len(known["before"]) > 1 and _agree(known["before"], before)
        ):
            if known["said"] == said:
                return Placed(chat, tail, "again", known["turn"])
            if sure or not opening:
                return Placed(chat, tail, "edit", known["turn"])
    joins = followed or (
        chats if follows_last and opening else []
    )  # The first is a chat with an old typo mended.
    return Placed(named or (joins[0].chat if joins else f"app-{secrets.token_hex(4)}"), tail)


def rewind(db: Connection, placed: Placed, visit: Visit, speaker: str, now: datetime) -> Turn | None:
    """Retract what the app has abandoned. Returns the stored message, if it is to be answered again."""
    turn = transcript.one(db, placed.turn_id)
    if placed.move == "again" and (turn is None or turn.text != visit.newest.text):
        raise Conflict(_GONE)
    if turn is None:
        return None
    retract(db, turn, now, message_too=placed.move == "edit")
    if placed.move == "other swipe":
        transcript.add_turn(
            db, turn.conversation_id, "assistant", speaker, placed.kept_reply, now, answers=turn.id
        )
        if not turn.dreamt:
            queue.queue_reflections(db, turn.conversation_id)
    return turn if placed.move == "again" else None
