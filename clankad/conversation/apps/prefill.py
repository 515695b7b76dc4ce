"""Tells a prefill from a reply that is to be continued.

A prefill is a start for the reply, with which an app ends every request. It is the app's text, so it is not stored.
"""

from dataclasses import replace

from sqlalchemy import Connection

from clankad.conversation.apps.app_request import AppRequest
from clankad.conversation.apps.chat_matching import ChatMatch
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


def reply_so_far(request: AppRequest, match: ChatMatch) -> str | None:
    """Return the start of the reply that is being continued, without any prefill."""
    return (replace(request, after=request.after[:-1]) if "prefill" in match.tail else request).partial_reply
