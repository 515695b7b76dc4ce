"""Tells a prefill from a reply that is to be continued.

A prefill is a start for the reply, with which an app ends every request. It is the app's text, so it is not stored.
"""

from dataclasses import replace

from sqlalchemy import Connection, select

from clankad.conversation.apps.placing import Placed
from clankad.conversation.apps.visit import Visit
from clankad.memory.tombstones import Hashes
from clankad.vault.schema import conversations, turns

LONGEST = 2000  # Characters.


def with_prefill(db: Connection, visit: Visit, placed: Placed) -> Placed:
    """If the request ends in a prefill, its hash joins the tail, so that it is known again in a swipe."""
    if visit.partial is None:
        return placed
    last = visit.after[-1].text
    digest = Hashes(db).of("line", last).hex()[:10]
    if placed.move == "again":
        tail = db.scalar(select(conversations.c.tail).join(turns).where(turns.c.id == placed.turn_id))
        is_prefill = (tail or {}).get("prefill") == digest
    else:  # The message is new here, so no reply to it can have begun.
        is_prefill = len(visit.after) == 1 and len(last) <= LONGEST and not visit.asks_to_continue
    return replace(placed, tail=placed.tail | {"prefill": digest}) if is_prefill else placed


def reply_so_far(visit: Visit, placed: Placed) -> str | None:
    return (replace(visit, after=visit.after[:-1]) if "prefill" in placed.tail else visit).partial
