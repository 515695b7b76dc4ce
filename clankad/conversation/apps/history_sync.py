"""Makes the stored transcript agree with an app's history after a swipe or an edit in the app."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection

from clankad.conversation.apps.app_request import AppHistoryItem, AppRequest
from clankad.conversation.apps.chat_matching import ChatMatch
from clankad.conversation.exchange import ReplyLine
from clankad.errors import Conflict
from clankad.memory import chats, job_queue, transcript, tree, turn_queries
from clankad.memory.tombstones import Forgotten
from clankad.memory.transcript import Turn
from clankad.memory.write_log import Stamp
from clankad.reversal.retraction import retract

_GONE = (
    "That message was erased or rolled back, so it is not answered again. Delete it in the app, and go on."
)


@dataclass(frozen=True)
class SyncResult:
    message: Turn | None = None  # The stored message, if it is to be answered again.
    write: int | None = None  # The log's entry for what was retracted.


def _lines(replies: Sequence[AppHistoryItem], *, in_group: bool) -> list[ReplyLine]:
    """Return replies in a row as they are stored: as one, unless each is another character's."""
    if in_group:
        return [ReplyLine(item.speaker, item.text) for item in replies]
    return [ReplyLine(None, " ".join(item.text for item in replies))]


def sync_history(
    db: Connection, match: ChatMatch, request: AppRequest, speaker: str, now: datetime
) -> SyncResult:
    """Retract what the app has replaced, and store the swipe or edit that it has gone back to."""
    turn, forgotten = transcript.get(db, match.turn_id), Forgotten.load(db)
    if match.move == "again" and (turn is None or turn.text != request.newest.text):
        raise Conflict(_GONE)
    # The start of a branch may be an old message, sent again.
    if match.move == "branch" and forgotten.blocks(request.newest.text, None):
        raise Conflict(_GONE)
    if turn is None:
        return SyncResult()
    conversation_id = turn.conversation_id
    continues_erased = request.partial_reply and forgotten.blocks(request.partial_reply, None)
    if continues_erased and not forgotten.occurs_in(turn.text):
        raise Conflict(_GONE)
    # Going back further than the newest exchange is a fork, which retracts nothing.
    is_newest = turn_queries.is_last_message(db, turn)
    by = Stamp("app", now)
    entry = retract(db, turn, by, "swipe", message_too="edit" in match.move) if is_newest else None
    if match.move == "again":
        chats.update_conversation(db, conversation_id, tail=match.tail | {"turn": turn.id})
        return SyncResult(turn, entry)
    if match.move == "other edit":
        turn = transcript.add_turn(db, conversation_id, "user", None, match.previous_exchange[0].text, now)
    starts_dream = request.incoming_text.startswith("~~")
    if match.move.startswith("other"):
        lines = _lines(match.previous_exchange[1:], in_group=bool(request.speaker))
        for who, reply in (each for each in lines if each.text and not forgotten.blocks(each.text, None)):
            name = who or tree.speaker_of_try(db, turn.id, reply) or speaker
            transcript.add_turn(db, conversation_id, "assistant", name, reply, now, answers=turn.id)
        job_queue.queue_fresh_reflection(db, turn)
    elif turn.dreamt and not transcript.turns_of(db, conversation_id) and not starts_dream:
        chats.update_conversation(db, conversation_id, ended_at=now)  # The dream's start was edited away.
    return SyncResult()
