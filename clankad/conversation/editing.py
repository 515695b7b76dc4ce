"""Changes a chat without the model: chooses or edits a reply, takes a message back, or prepares for its edit."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection

from clankad.errors import BadInput, Conflict, NotFound
from clankad.memory import chats, job_queue, pictures, reminders, transcript, tree, vault_state
from clankad.memory.transcript import OWNER, Turn
from clankad.memory.write_log import Stamp
from clankad.reversal.retraction import ExchangeChange, log_added_turn

BRANCHED = "That started a new branch. The old one has left this chat, but it is still remembered."


@dataclass(frozen=True)
class PreparedEdit:
    entry: int  # In the log.
    picture: bytes | None  # Of the message that is replaced.
    caption: str | None
    notices: list[str]


def editable_message(db: Connection, turn_id: int) -> Turn:
    """Return that message of the user's, or raise if it can't be changed."""
    message = transcript.require_turn(db, turn_id)
    if message.role != "user":
        raise BadInput("That is a turn of the companion's. Name a message of yours.")
    if message.batch is not None or message.speaker == OWNER:
        raise Conflict("That was not said in a chat here, so it can't be changed like one.")
    if message.old_branch:
        raise Conflict(
            "That message is on an old branch of its chat. Undo the edit that left it there first."
        )
    if message.dreamt and chats.conversation(db, message.conversation_id).ended_at:
        raise Conflict("That dream is over, so it can't be changed.")
    return message


def is_newest(db: Connection, message: Turn) -> bool:
    newest = transcript.newest_message(db, message.conversation)
    return newest is not None and newest.id == message.id


def _changeable(db: Connection, turn_id: int) -> Turn:
    vault_state.require_unfrozen(db)
    return editable_message(db, turn_id)


def prepare_edit(db: Connection, turn_id: int, now: datetime) -> PreparedEdit:
    """Clear a message for its edit. The newest is retracted; an earlier one stays remembered, on an old branch."""
    message = _changeable(db, turn_id)
    conversation = chats.find_open(db, message.conversation)
    if conversation and conversation.dream and not message.dreamt:
        raise Conflict("It is dreaming. Wake it before you edit what was said awake.")
    change = ExchangeChange(db, Stamp("owner", now), "edit-message", message)
    picture = pictures.of_turn(db, message.id)
    caption = caption_turn.text if (caption_turn := transcript.caption_of(db, message)) else None
    if is_newest(db, message):
        change.switch(hide=[message.id])
        return PreparedEdit(change.write_id, picture, caption, [])
    change.branch_off(tree.exchanges_from(db, message, itself=True))
    for reminder in reminders.asked_in(db, [message.id]):  # The new wording asks for its own.
        reminders.cancel(db, reminder, Stamp("owner", now, part_of=change.write_id))
    return PreparedEdit(change.write_id, picture, caption, [BRANCHED])


def choose(db: Connection, turn_id: int, reply_id: int, now: datetime) -> Turn:
    message = _changeable(db, turn_id)
    if reply_id not in [each.id for each in tree.alternatives(db, [turn_id])[turn_id]]:
        raise NotFound("That is not one of this message's replies.")
    if reply_id not in tree.live_replies(db, turn_id):
        ExchangeChange(db, Stamp("owner", now), "choose", message).switch(show=[reply_id])
        job_queue.queue_fresh_reflection(db, message)
    return message


def edit_reply(
    db: Connection, turn_id: int, text: str, speaker: str, now: datetime
) -> tuple[Turn, list[str]]:
    """Replace a reply. The earlier wording stays as an alternative, and later exchanges become an old branch."""
    message = _changeable(db, turn_id)
    if (old := transcript.reply_to(db, message)) and old.text == text:
        return message, []
    change = ExchangeChange(db, Stamp("owner", now), "edit-reply", message)
    later = tree.exchanges_from(db, message, itself=False)
    change.switch(hide=tree.live_replies(db, turn_id))
    change.branch_off(later)
    reply = transcript.add_turn(db, message.conversation_id, "assistant", speaker, text, now, answers=turn_id)
    log_added_turn(db, change.write_id, reply)
    job_queue.queue_fresh_reflection(db, message)
    return message, [BRANCHED] if later else []


def take_back(db: Connection, turn_id: int, now: datetime) -> int:
    """Retract a message and all that came of it, and return the id of the log entry."""
    message = _changeable(db, turn_id)
    change = ExchangeChange(db, Stamp("owner", now), "take-back", message)
    change.switch(hide=[message.id])
    return change.write_id
