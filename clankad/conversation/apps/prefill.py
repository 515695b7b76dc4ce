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


def with_prefill(db: Connection, incoming: AppRequest, placed: ChatMatch) -> ChatMatch:
    """If the request ends in a prefill, its hash joins the tail, so that it is known again in a swipe."""
    if incoming.partial is None:
        return placed
    last = incoming.after[-1].text
    digest = Hashes(db).of("line", last).hex()[:10]
    if placed.move == "again":
        is_prefill = app_chats.tail_of(db, placed.turn_id).get("prefill") == digest
    else:  # The message is new here, so no reply to it can have begun.
        is_prefill = len(incoming.after) == 1 and len(last) <= LONGEST and not incoming.asks_to_continue
    return replace(placed, tail=placed.tail | {"prefill": digest}) if is_prefill else placed


def reply_so_far(incoming: AppRequest, placed: ChatMatch) -> str | None:
    return (replace(incoming, after=incoming.after[:-1]) if "prefill" in placed.tail else incoming).partial
