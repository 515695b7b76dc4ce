"""Runs a whole exchange with the daemon's own model: `begin`, the streamed reply, and `finish`."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from typing import TypeVar

from pydantic import BaseModel, Field

from clankad.companion.companion import Companion
from clankad.conversation import roleplaying
from clankad.conversation.archive_commands import Errand
from clankad.conversation.exchange import (
    FROZEN,
    Ending,
    Exchange,
    Finished,
    IncomingMessage,
    begin,
    build_exchange,
    finish,
    freeze_if_token,
)
from clankad.conversation.read_ahead import start_reading_ahead
from clankad.conversation.reply_instructions import Tiredness
from clankad.conversation.replying import CANNOT_SEE, reply_to
from clankad.errors import ClankaError, Conflict, PicturesUnsupported, WindowExceeded
from clankad.memory import chats
from clankad.reversal.undo import undo

T = TypeVar("T")
WINDOW_TRIES = 3
EARLIER_STAYS = "It was stopped before its first word, so the earlier reply stays."


class Reply(BaseModel):
    reply: str = ""
    conversation: str | None = None
    turn: int | None = Field(
        None, description="The stored reply; null if it was stopped before its first word."
    )
    message_turn: int | None = Field(None, description="The stored message.")
    stopped: bool = False
    cut_off: bool = Field(False, description="It reached its length limit.")
    frozen: bool = Field(False, description="The message was the doctor token.")
    tiredness: Tiredness = "rested"
    dreamt: bool = Field(False, description="This exchange was part of a dream.")
    roleplay: str | None = Field(None, description="The role-play that it was part of.")
    ended: Ending | None = Field(None, description="The conversation ended with this reply.")
    errand: Errand | None = Field(
        None, description="What the message asked for. Its route must still be called."
    )
    notices: list[str] = []


@asynccontextmanager
async def chat_lock(companion: Companion, conversation: str | None) -> AsyncIterator[str]:
    """Hold the lock that lets one exchange at a time run in a chat, and yield the chat's name."""
    chat = await companion.vault.read(chats.resolve_name, conversation)
    async with companion.chat_locks.setdefault(chat, asyncio.Lock()):
        yield chat


async def until_stopped(work: Coroutine[None, None, T], stop: asyncio.Event) -> T | None:
    """Return the result of `work`. If `stop` is set first, cancel the work and return None."""
    working, stopping = asyncio.create_task(work), asyncio.create_task(stop.wait())
    try:
        await asyncio.wait([working, stopping], return_when=asyncio.FIRST_COMPLETED)
    finally:
        stopping.cancel()
        working.cancel()
    await asyncio.wait([working])
    return None if working.cancelled() else working.result()


def reply_of(exchange: Exchange, finished: Finished, text: str, stopped: bool, notices: list[str]) -> Reply:
    return Reply(
        reply=text,
        conversation=exchange.turn.conversation,
        turn=finished.reply.id if finished.reply else None,
        message_turn=exchange.turn.id,
        stopped=stopped,
        cut_off=bool(finished.reply and finished.reply.cut_off),
        tiredness=exchange.prompt.instructions.tiredness,
        dreamt=exchange.turn.dreamt,
        roleplay=exchange.turn.roleplay,
        ended=finished.ended,
        errand=exchange.prompt.errand,
        notices=notices + finished.notices,
    )


def _continued(start: str, rest: str) -> str:
    """Join a reply's start to its continuation, in which a small model may have written the start again."""
    if not (start and rest) or rest.startswith(start):
        return rest
    if start.startswith(rest):
        return start
    rest = rest.removeprefix("...").removeprefix("…")  # A model's sign that it is going on.
    return f"{start} {rest}" if rest[:1].isalnum() else start + rest


async def _answer(
    companion: Companion, exchange: Exchange, show: Callable[[str], None] | None, stop: asyncio.Event
) -> Reply:
    streamed, cut_off, notices = "", False, []

    def on_text(text: str) -> None:
        nonlocal streamed
        if show:
            streamed = _continued(exchange.retry.start, text)
            show(streamed)

    async def generate() -> bool:
        nonlocal exchange, streamed, cut_off
        for tries_left in reversed(range(WINDOW_TRIES)):
            try:
                with companion.reply_times.timing_model(on_text) as timed:
                    answer = await reply_to(companion, exchange, timed)
            except WindowExceeded:
                if not tries_left:
                    raise
                # The model now knows its window.
                turn, clean, last_write = exchange.turn, exchange.clean, exchange.last_write
                fitted = await build_exchange(
                    companion, turn, clean, last_write, own_request=True, retry=exchange.retry
                )
                exchange = replace(exchange, prompt=fitted.prompt)
            else:
                streamed = _continued(exchange.retry.start, answer.text)
                notices.extend(answer.warnings)
                if cut_off := answer.finish == "length":
                    notices.append("The reply reached its length limit (`max_reply_tokens` under [model]).")
                break
        return True

    async with restore_reply_on_error(companion, exchange.change):
        stopped = await until_stopped(generate(), stop) is None
        if exchange.change and not streamed:
            await undo(companion, exchange.change)
            return reply_of(exchange, Finished(None, None, [EARLIER_STAYS]), streamed, stopped, [])
        finished = await finish(companion, exchange, streamed, stopped=stopped, cut_off=cut_off)
    return reply_of(exchange, finished, streamed, stopped, exchange.prompt.instructions.notices + notices)


@asynccontextmanager
async def restore_reply_on_error(companion: Companion, change: int | None) -> AsyncIterator[None]:
    """Bring back the reply that another try was to replace, if that try fails."""
    try:
        yield
    except ClankaError:
        if change:
            with suppress(Conflict):  # It has been undone or rolled back meanwhile.
                await undo(companion, change)
        raise


async def run_exchange(
    companion: Companion,
    chat: str | None,
    start: Callable[[], Awaitable[Exchange]],
    show: Callable[[str], None] | None,
    stop: asyncio.Event | None,
) -> Reply:
    """Run one exchange. `show` gets the whole reply so far. Setting `stop` ends the reply and keeps that much."""
    shared = companion.shared
    notices = shared.config.problems + companion.problems
    try:
        with shared.model_queue.chatting():
            notices += await shared.embedder.start_download()
            async with chat_lock(companion, chat):
                exchange = await start()
                notices[:0] = exchange.clean.notices
                reply = await _answer(companion, exchange, show, stop or asyncio.Event())
        if shared.model_queue.model.has_cache_for_jobs and not reply.ended:
            # The reflection won't read this exchange into the chat's cache.
            start_reading_ahead(companion, exchange.turn.conversation_id)
    except ClankaError as error:
        for notice in notices:
            error.add_note(notice)
        raise
    finally:
        shared.wake_workers()
    reply.notices[:0] = notices
    return reply


async def answer_message(
    companion: Companion,
    incoming: IncomingMessage,
    show: Callable[[str], None] | None = None,
    stop: asyncio.Event | None = None,
) -> Reply:
    """Store a user's message, and have the daemon's model reply to it."""
    # Before the lock, so that a reply under way is not stored.
    if await freeze_if_token(companion, incoming):
        return Reply(frozen=True, notices=[FROZEN])
    if incoming.picture and companion.shared.model_queue.model.state.builtin:
        raise PicturesUnsupported(f"{CANNOT_SEE} The message was not stored.")
    incoming = replace(
        incoming, conversation=await roleplaying.chat_for(companion, incoming.conversation, incoming.roleplay)
    )
    return await run_exchange(
        companion, incoming.conversation, lambda: begin(companion, incoming, own_request=True), show, stop
    )
