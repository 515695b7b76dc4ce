"""One message and its reply: `begin`, the model, `finish`."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import datetime

from pydantic import BaseModel, Field
from sqlalchemy import Connection

from clankad.clock import in_offset
from clankad.companion.companion import Companion
from clankad.conversation import ending
from clankad.conversation.context import Context, Prompt, standing_now
from clankad.doctor.freeze import set_frozen
from clankad.errors import ClankaError, Frozen, PersonaChanged, WindowExceeded
from clankad.intake import gate, markers
from clankad.memory import queue, state, transcript
from clankad.memory.transcript import Turn
from clankad.mind.prefix import Prefix
from clankad.recall import why
from clankad.recall.search import Search

FROZEN = "The memory is frozen and nothing was recorded. `clanka doctor unfreeze` lifts that."
WINDOW_TRIES = 3


@dataclass(frozen=True)
class Said:
    text: str
    conversation: str | None = None
    budget: int | None = None
    utc_offset: int | None = None


@dataclass(frozen=True)
class Exchange:
    turn: Turn
    heard: gate.Heard
    prompt: Prompt


class Reply(BaseModel):
    reply: str = ""
    conversation: str | None = None
    turn: int | None = Field(
        None, description="The stored reply; null if it was stopped before its first word."
    )
    message_turn: int | None = Field(None, description="The stored message.")
    stopped: bool = False
    frozen: bool = Field(False, description="The message was the doctor token.")
    notices: list[str] = []


def require_ready(db: Connection, companion: Companion) -> None:
    state.require_unfrozen(db)
    if state.persona_changed(db, companion.soul.persona):
        raise PersonaChanged(
            "The persona has changed since this companion's memories were written. To keep them as they are "
            f"and go on, run `clanka soul continue {companion.id}`; or undo the edit."
        )


def _store(db: Connection, companion: Companion, said: Said, text: str, now: datetime) -> Turn:
    require_ready(db, companion)
    state.first_persona(db, companion.soul.persona, now)
    talk = transcript.find_open(db, said.conversation)
    # After a laptop wakes, a message can arrive before the schedule has noticed the quiet spell.
    if talk and ending.gone_quiet(talk, now, companion.shared.config.current.sleep.quiet_minutes):
        ending.end(db, talk, now)
        talk = None
    if talk is None:
        talk = transcript.start(db, said.conversation, now)
        transcript.note(db, talk.id, standing=standing_now(db))
    transcript.note(db, talk.id, budget=said.budget)
    return transcript.add_turn(db, talk.id, "user", None, text, now)


async def _prompt(companion: Companion, turn: Turn, heard: gate.Heard) -> Exchange:
    shared = companion.shared
    soul, settings, window = companion.soul, shared.config.current, await shared.slot.model.window()

    def build(db: Connection, search: Search) -> Prompt:
        context = Context(db, soul, settings, window, transcript.conversation(db, turn.conversation_id))
        return context.prompt(search, turn, heard, turn.at or shared.clock())

    return Exchange(turn, heard, await companion.search(build, turn.at))


async def _froze(companion: Companion, said: Said) -> bool:
    if is_token := gate.is_doctor_token(said.text, companion.soul.front.doctor_token):
        await set_frozen(companion, True)
    return is_token


async def begin(companion: Companion, said: Said) -> Exchange:
    """Pass the message through the gate, commit it, and build its prompt."""
    if await _froze(companion, said):
        raise Frozen(FROZEN)
    heard = await asyncio.to_thread(gate.hear, said.text, companion.soul.front.doctor_token)
    now = in_offset(companion.shared.clock(), said.utc_offset)
    turn = await companion.vault.write(_store, companion, said, heard.text, now)
    companion.shared.slot.cached = (companion.id, turn.conversation_id)
    return await _prompt(companion, turn, heard)


async def finish(
    companion: Companion, exchange: Exchange, reply: str, *, stopped: bool = False
) -> Turn | None:
    """Commit the reply together with its reflection job."""
    front, heard, turn, prompt = companion.soul.front, exchange.heard, exchange.turn, exchange.prompt
    now = companion.shared.clock().astimezone(turn.at.tzinfo if turn.at else None)

    def write(db: Connection) -> Turn | None:
        state.require_unfrozen(db)
        text = markers.scrub(gate.admit(reply, front.doctor_token).text, heard.asides, heard.text)
        why.record(db, turn.id, prompt.standing, prompt.recalled)
        if prompt.first_in_view:
            transcript.note(db, turn.conversation_id, first_in_view=prompt.first_in_view)
        queue.queue_reflections(db, turn.conversation_id)
        return (
            transcript.add_turn(
                db, turn.conversation_id, "assistant", front.name, text, now, stopped, turn.id
            )
            if text
            else None
        )

    return await companion.vault.write(write)


async def prefix_of(companion: Companion, conversation_id: int | None) -> Prefix:
    """The conversation as chat would send it next; with None, a new one."""
    shared = companion.shared
    soul, settings, window = companion.soul, shared.config.current, await shared.slot.model.window()

    def build(db: Connection) -> Prefix:
        talk = None if conversation_id is None else transcript.conversation(db, conversation_id)
        return Context(db, soul, settings, window, talk).prefix()

    return await companion.vault.read(build)


@asynccontextmanager
async def floor(companion: Companion, conversation: str | None) -> AsyncIterator[str]:
    """One speaker at a time in a chat. Gives the chat's name."""
    chat = await companion.vault.read(transcript.chat_named, conversation)
    async with companion.talking.setdefault(chat, asyncio.Lock()):
        yield chat


async def _answer(
    companion: Companion, exchange: Exchange, show: Callable[[str], None], stop: asyncio.Event
) -> Reply:
    model = companion.shared.slot.model
    shown, notices = "", []

    def showing(text: str) -> None:
        nonlocal shown
        shown = text
        show(text)

    async def generate() -> None:
        nonlocal exchange
        for tries_left in reversed(range(WINDOW_TRIES)):
            try:
                answer = await model.reply(exchange.prompt.messages, exchange.prompt.max_tokens, showing)
            except WindowExceeded:
                if not tries_left:
                    raise
                exchange = await _prompt(
                    companion, exchange.turn, exchange.heard
                )  # The model now knows its window.
            else:
                notices.extend(answer.warnings)
                if answer.finish == "length":
                    notices.append("The reply reached its length limit (`max_reply_tokens` under [model]).")
                return

    generating, stopping = asyncio.create_task(generate()), asyncio.create_task(stop.wait())
    try:
        await asyncio.wait([generating, stopping], return_when=asyncio.FIRST_COMPLETED)
    finally:
        stopping.cancel()
        stopped = generating.cancel()
    await asyncio.wait([generating])
    if not generating.cancelled():
        generating.result()
    stored = await finish(companion, exchange, shown, stopped=stopped)
    return Reply(
        reply=shown,
        conversation=exchange.turn.conversation,
        turn=stored.id if stored else None,
        message_turn=exchange.turn.id,
        stopped=stopped,
        notices=exchange.prompt.notices + notices,
    )


async def talk(
    companion: Companion,
    said: Said,
    show: Callable[[str], None] = lambda _: None,
    stop: asyncio.Event | None = None,
) -> Reply:
    """`show` gets the whole reply so far. Setting `stop` ends the reply there, and keeps what was shown."""
    shared = companion.shared
    if await _froze(companion, said):  # Ahead of any reply under way, which it stops from being stored.
        return Reply(frozen=True, notices=[FROZEN])
    notices = shared.config.problems + companion.soul_file.problems
    try:
        with shared.slot.chatting():
            notices += await shared.embedder.fetch()
            async with floor(companion, said.conversation):
                exchange = await begin(companion, said)
                notices[:0] = exchange.heard.notices
                reply = await _answer(companion, exchange, show, stop or asyncio.Event())
    except ClankaError as error:
        for notice in notices:
            error.add_note(notice)
        raise
    finally:
        shared.wake()
    reply.notices[:0] = notices
    return reply
