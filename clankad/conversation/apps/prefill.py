"""Tells a prefill from a reply that is to be continued.

A prefill is a start for the reply, with which an app ends every request. It is the app's text, so it is not stored.
"""

from dataclasses import replace

from sqlalchemy import Connection

from clankad.conversation.apps.app_request import AppRequest
from clankad.conversation.apps.chat_matching import ChatMatch
from clankad.conversation.exchange import ReplyLine
from clankad.memory import app_chats
from clankad.memory.tombstones import Hashes

LONGEST = 2000  # Characters.


def with_prefill(db: Connection, request: AppRequest, match: ChatMatch) -> ChatMatch:
    """Add to the tail the hash of any prefill that ends the request, so that it is recognised in a swipe."""
    if request.partial_reply is None:
        return match
    last = request.after[-1].text
    digest = Hashes(db).of("line", last).hex()[:10]
    if match.move == "again":
        is_prefill = app_chats.tail_of(db, match.turn_id).get("prefill") == digest
    else:  # The message is new here, so no reply to it can have begun.
        is_prefill = len(request.after) == 1 and len(last) <= LONGEST and not request.asks_to_continue
    return replace(match, tail=match.tail | {"prefill": digest}) if is_prefill else match


def whole_reply(request: AppRequest, match: ChatMatch, new_text: str) -> tuple[list[ReplyLine], str]:
    """Return what other characters have answered so far, and the reply with any start that it continues.

    A prefill is part of neither.
    """
    so_far = request.replies_so_far[:-1] if "prefill" in match.tail else request.replies_so_far
    if not request.speaker:
        return [], " ".join(filter(None, (*(item.text for item in so_far), new_text)))
    lines = [ReplyLine(item.speaker, item.text) for item in so_far]
    new_text = new_text.removeprefix(f"{request.speaker}: ")  # A model copies that from the history.
    if request.asks_to_continue and lines:
        return lines[:-1], f"{lines[-1].text} {new_text}".strip()
    return lines, new_text
