"""Works out which chat an app's request belongs to, and whether it redoes that chat's newest exchange.

Apps send no ids for messages, so each conversation keeps short hashes of its newest message and of the few before it.
In doubt nothing is retracted.
"""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from sqlalchemy import Connection

from clankad.conversation.apps.app_request import AppHistoryItem, AppRequest
from clankad.memory import app_chats
from clankad.memory.app_chats import Tail
from clankad.memory.tombstones import Hashes

LOOKS_BACK = 6
Move = Literal["next", "again", "edit", "other swipe", "other edit", "branch"]


@dataclass(frozen=True)
class ChatMatch:
    chat: str
    tail: Tail  # Hashes of the newest messages, to be stored with the conversation.
    move: Move
    turn_id: int | None = None  # The stored message that the move is about.
    previous_exchange: Sequence[
        AppHistoryItem
    ] = ()  # The message before this one and its replies, as the app has them.


def _differences(one: list[str], other: list[str]) -> int:
    """Count the positions at which two histories differ, as far back as both go, since an app trims its history."""
    return sum(a != b for a, b in zip(reversed(one), reversed(other), strict=False))


class _Matcher:
    """Compares one request with the chats that apps have had. Each method tries one way in which it may match."""

    def __init__(self, db: Connection, request: AppRequest, named: str | None, sure: bool) -> None:
        self._db, self._request, self._sure = db, request, sure
        self.history = [item for item in request.history if item.is_dialogue][-LOOKS_BACK - 2 :]
        hashes = Hashes(db)
        *self._before, self._newest = (
            item.role[0] + hashes.of("line", item.text_with_speaker).hex()[:10]
            for item in (*self.history, request.newest)
        )
        self.tail = {"before": self._before[-LOOKS_BACK:], "said": self._newest}
        self.chats = app_chats.recent_tails(db, named)

    def first_message(self) -> ChatMatch | None:
        """Match a request with no earlier message. All new chats open alike, so an equal opening proves nothing."""
        for chat, tail in self.chats:
            if tail["before"] != self._before:
                continue
            is_same = tail["said"] == self._newest
            may_repeat = self._sure or self._request.kind != "normal"
            if is_same and (may_repeat or not app_chats.is_answered(self._db, tail["turn"])):
                return ChatMatch(chat, self.tail, "again", tail["turn"])
            if self._sure:
                return ChatMatch(chat, self.tail, "edit", tail["turn"])
        return None

    def later_message(self, previous: int) -> ChatMatch | None:
        """Match a request with a history. `previous` is the index in it of the user's previous message."""
        kept = self.history[previous:]
        followed = [(chat, tail) for chat, tail in self.chats if tail["said"] == self._before[previous]]
        for chat, tail in followed:
            if not _differences(tail["before"], self._before[:previous]):
                swiped = app_chats.is_other_swipe(
                    self._db, tail["turn"], " ".join(item.text for item in kept[1:])
                )
                return ChatMatch(chat, self.tail, "other swipe" if swiped else "next", tail["turn"], kept)
        for chat, tail in self.chats:
            if match := self._going_back(chat, tail, previous, kept):
                return match
        if followed:  # The user has corrected a typo in an older message.
            return ChatMatch(followed[0][0], self.tail, "next")
        names = [chat for chat, _ in self.chats]
        if earlier := app_chats.find_message_pair(self._db, names, kept[0].text, self._request.newest.text):
            return ChatMatch(earlier[0], self.tail, "again", earlier[1])
        return None

    def _going_back(
        self, chat: str, tail: Tail, previous: int, kept: list[AppHistoryItem]
    ) -> ChatMatch | None:
        """Match a second try at that chat's newest message, an edit of it, or a return to an earlier edit."""
        compared = min(len(tail["before"]), len(self._before))
        differing = _differences(tail["before"], self._before)
        # Whatever follows a message, such as a tool's result, shows that it has been here before.
        has_been_here = self._sure and bool(self._request.after)
        if tail["said"] == self._newest and (has_been_here or self._is_same_history(compared, differing)):
            return ChatMatch(chat, self.tail, "again", tail["turn"])
        if compared > 1 and not differing:
            return ChatMatch(chat, self.tail, "edit", tail["turn"])
        agrees_earlier = not _differences(tail["before"], self._before[:previous])
        if agrees_earlier and app_chats.was_edited_away(self._db, tail["turn"], kept[0].text):
            return ChatMatch(chat, self.tail, "other edit", tail["turn"], kept)
        return None

    def _is_same_history(self, compared: int, differing: int) -> bool:
        """Allow one earlier message to have been corrected, if enough others agree or the app named the chat."""
        if compared <= 1:
            return self._sure and not differing
        allowed = 1 if compared > 3 or self._sure else 0
        return differing <= allowed


def match_chat(
    db: Connection, request: AppRequest, named: str | None, *, sure: bool, follows_last: bool = False
) -> ChatMatch:
    """Find the request's chat, and what the request does to it.

    `sure` means that the app itself named the chat. With `follows_last`, a request with no history joins the last chat.
    """
    matcher, new_chat = _Matcher(db, request, named, sure), named or f"app-{secrets.token_hex(4)}"
    user_indexes = [index for index, item in enumerate(matcher.history) if item.role == "user"]
    if not user_indexes:
        chat = matcher.chats[0][0] if follows_last and matcher.chats else new_chat
        return matcher.first_message() or ChatMatch(chat, matcher.tail, "next")
    if match := matcher.later_message(user_indexes[-1]):
        return match
    # The message before was sent without asking for a reply, or is a note of the app's in the user's role.
    if user_indexes[-1] == len(matcher.history) - 1:
        shorter = match_chat(db, replace(request, history=matcher.history[:-1]), named, sure=sure)
        if shorter.move == "next" and shorter.turn_id:
            return replace(shorter, tail=matcher.tail)
    return ChatMatch(new_chat, matcher.tail, "branch")
