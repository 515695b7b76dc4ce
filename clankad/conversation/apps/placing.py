"""Which chat a request belongs to, and whether it goes back on that chat's newest exchange.

Apps send no ids for messages, so each conversation keeps short hashes of its newest message and of the few before it.
In doubt nothing is retracted.
"""

import secrets
from dataclasses import dataclass, replace
from typing import Any, Literal

from sqlalchemy import Connection, func, select

from clankad.conversation.apps.visit import Visit
from clankad.memory.tombstones import Hashes
from clankad.vault.schema import conversations, turns

LOOKS_BACK, CHATS = 6, 100
Move = Literal["next", "again", "edit", "other swipe", "other edit", "branch"]
Tail = dict[str, Any]


@dataclass(frozen=True)
class Placed:
    chat: str
    tail: Tail  # For its conversation to keep.
    move: Move
    turn_id: int | None = None  # The stored message that the move is about.
    kept: tuple[str, str] = ("", "")  # The exchange before this one, as the app has it.


def _differences(one: list[str], other: list[str]) -> int:
    """As far back as both go, since an app trims its history."""
    return sum(a != b for a, b in zip(reversed(one), reversed(other), strict=False))


def _is_other_swipe(db: Connection, turn_id: int, kept: str) -> bool:
    """The app may have seen only the start of a reply, or reasoning ahead of it."""
    replies = db.execute(
        select(turns.c.text, turns.c.status).where(turns.c.parent_id == turn_id, turns.c.role == "assistant")
    ).all()
    same = [each for each in replies if each.text == kept]
    same = same or [each for each in replies if each.text.startswith(kept) or kept.endswith(each.text)]
    return bool(kept and same) and all(each.status == "retracted" for each in same)


def _was_edited_away(db: Connection, turn_id: int, text: str) -> bool:
    its = select(turns.c.conversation_id).where(turns.c.id == turn_id).scalar_subquery()
    earlier = select(turns.c.id).where(
        turns.c.conversation_id == its,
        turns.c.status == "retracted",
        turns.c.role == "user",
        turns.c.text == text,
    )
    return db.scalar(earlier.limit(1)) is not None


def _is_answered(db: Connection, turn_id: int) -> bool:
    return db.scalar(select(turns.c.id).where(turns.c.parent_id == turn_id).limit(1)) is not None


def _said_earlier(db: Connection, chats: list[str], previous: str, text: str) -> tuple[str, int] | None:
    """The chat and the turn, if these two messages followed each other in a conversation that is still open."""
    asked, reply = turns.alias(), turns.alias()
    found = (
        select(conversations.c.chat, turns.c.id)
        .join_from(conversations, turns)
        .join(reply, reply.c.id == turns.c.parent_id)
        .join(asked, asked.c.id == reply.c.parent_id)
        .where(conversations.c.chat.in_(chats), conversations.c.ended_at.is_(None), turns.c.status == "live")
        .where(turns.c.role == "user", turns.c.text == text, asked.c.text == previous)
    )
    return db.execute(found.limit(1)).first()


def _chats(db: Connection, named: str | None) -> list[tuple[str, Tail]]:
    of_apps = conversations.c.tail.is_not(None)
    last_of_each = select(func.max(conversations.c.id)).where(of_apps).group_by(conversations.c.chat)
    query = select(conversations.c.chat, conversations.c.tail).where(
        of_apps, conversations.c.chat == named if named else conversations.c.id.in_(last_of_each)
    )
    return list(db.execute(query.order_by(conversations.c.last_at.desc()).limit(1 if named else CHATS)))


def place(
    db: Connection, visit: Visit, named: str | None, *, sure: bool, follows_last: bool = False
) -> Placed:
    """`sure` is that the app itself named the chat. With `follows_last`, one with no history joins the last chat."""
    hashes, talk = Hashes(db), [line for line in visit.history if line.is_talk][-LOOKS_BACK - 2 :]
    *before, said = (line.role[0] + hashes.of("line", line.text).hex()[:10] for line in (*talk, visit.newest))
    tail, chats = {"before": before[-LOOKS_BACK:], "said": said}, _chats(db, named)
    new_chat = named or f"app-{secrets.token_hex(4)}"
    asked = [number for number, line in enumerate(talk) if line.role == "user"]
    if not asked:
        # Every new chat has the same opening, so that alone tells nothing.
        for chat, known in (each for each in chats if each[1]["before"] == before):
            if known["said"] == said and (
                sure or visit.kind != "normal" or not _is_answered(db, known["turn"])
            ):
                return Placed(chat, tail, "again", known["turn"])
            if sure:
                return Placed(chat, tail, "edit", known["turn"])
        return Placed(chats[0][0] if follows_last and chats else new_chat, tail, "next")
    previous = asked[-1]
    kept = talk[previous].text, " ".join(line.text for line in talk[previous + 1 :])
    followed = [(chat, known) for chat, known in chats if known["said"] == before[previous]]
    for chat, known in followed:
        if not _differences(known["before"], before[:previous]):
            return Placed(
                chat,
                tail,
                "other swipe" if _is_other_swipe(db, known["turn"], kept[1]) else "next",
                known["turn"],
                kept,
            )
    for chat, known in chats:
        # One earlier message may have been mended. The two of the first exchange can't spare that.
        compared, differing = min(len(known["before"]), len(before)), _differences(known["before"], before)
        alike = differing <= (compared > 3 or sure) if compared > 1 else sure and not differing
        # Whatever follows a message, such as a tool's result, shows that it has been here before.
        if known["said"] == said and (alike or (sure and visit.after)):
            return Placed(chat, tail, "again", known["turn"])
        if compared > 1 and not differing:
            return Placed(chat, tail, "edit", known["turn"])
        if not _differences(known["before"], before[:previous]) and _was_edited_away(
            db, known["turn"], kept[0]
        ):
            return Placed(chat, tail, "other edit", known["turn"], kept)
    if followed:  # With an old typo mended.
        return Placed(followed[0][0], tail, "next")
    if earlier := _said_earlier(db, [chat for chat, _ in chats], kept[0], visit.newest.text):
        return Placed(earlier[0], tail, "again", earlier[1])
    if (
        previous == len(talk) - 1
    ):  # Sent without asking for a reply, or a note of the app's in the user's role.
        shorter = place(db, replace(visit, history=talk[:-1]), named, sure=sure)
        if shorter.move == "next" and shorter.turn_id:
            return replace(shorter, tail=tail)
    return Placed(new_chat, tail, "branch")
