"""Asks the model again: for another reply, for the rest of one, or after an edit of the message."""

import asyncio
from collections.abc import Callable
from dataclasses import replace

from sqlalchemy import Connection

from clankad.companion.companion import Companion
from clankad.conversation import editing, exchange
from clankad.conversation.exchange import Exchange, IncomingMessage, build_exchange
from clankad.conversation.pipeline import Reply, answer_message, restore_reply_on_error, run_exchange
from clankad.conversation.prompt import Retry
from clankad.errors import Conflict
from clankad.intake import gate
from clankad.memory import transcript, write_log
from clankad.memory.transcript import Turn
from clankad.memory.write_log import Stamp
from clankad.reversal.retraction import retract

Show = Callable[[str], None]


async def _begin_again(companion: Companion, turn_id: int, hint: str, continuing: bool) -> Exchange:
    """Retract the old reply and then build the prompt, so that nothing that came of that reply is in it."""
    clean_hint = gate.clean_text(hint.strip(), companion.soul.config.doctor_token)

    def write(db: Connection) -> tuple[Turn, Turn | None, int | None, int]:
        exchange.require_ready(db, companion)
        message = editing.editable_message(db, turn_id)
        if not editing.is_newest(db, message):
            raise Conflict(
                "Only the newest reply can be asked for again. Edit a message to go on from there."
            )
        reply, by = transcript.reply_to(db, message), Stamp("owner", companion.shared.clock())
        change = retract(db, message, by, "regenerate", message_too=False)
        return message, reply, change, write_log.newest_id(db)

    message, reply, change, last_write = await companion.write_and_cancel_jobs(write)
    clean = gate.CleanMessage(text=message.text, asides=[], notices=clean_hint.notices)
    retry = Retry(clean_hint.text, companion.redact(reply.text) if reply and continuing else "")
    async with restore_reply_on_error(companion, change):
        again = await build_exchange(companion, message, clean, last_write, own_request=True, retry=retry)
    return replace(again, change=change)


async def regenerate(
    companion: Companion,
    turn_id: int,
    hint: str = "",
    show: Show | None = None,
    stop: asyncio.Event | None = None,
    *,
    continuing: bool = False,
) -> Reply:
    """Ask for another reply to the newest message, which need not have one yet."""
    if await exchange.freeze_if_token(companion, IncomingMessage(hint)):
        return Reply(frozen=True, notices=[exchange.FROZEN])
    chat = (await companion.vault.read(editing.editable_message, turn_id)).conversation
    return await run_exchange(
        companion, chat, lambda: _begin_again(companion, turn_id, hint, continuing), show, stop
    )


async def edit(
    companion: Companion,
    turn_id: int,
    incoming: IncomingMessage,
    show: Show | None = None,
    stop: asyncio.Event | None = None,
) -> Reply:
    chat = (await companion.vault.read(editing.editable_message, turn_id)).conversation
    return await answer_message(companion, replace(incoming, conversation=chat, replaces=turn_id), show, stop)
