"""The two halves of an exchange: `begin` before the model, and `finish` after it."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, Literal

from sqlalchemy import Connection

from clankad.clock import in_offset
from clankad.companion.companion import Companion
from clankad.conversation import dreaming, editing, ending, opening
from clankad.conversation.context import Context
from clankad.conversation.prompt import NO_RETRY, Prompt, Retry, build
from clankad.doctor.freeze import set_frozen
from clankad.doctor.retraction import log_added, retract
from clankad.errors import BadInput, Conflict, Frozen, NotDreaming, PersonaChanged
from clankad.intake import gate, markers
from clankad.memory import chats, cues, log, pictures, queue, state, transcript, tree, unprompted
from clankad.memory.chats import Conversation
from clankad.memory.log import Stamp
from clankad.memory.transcript import Turn
from clankad.mind.prefix import Prefix
from clankad.recall import why
from clankad.recall.query import MAX_CHARACTERS
from clankad.recall.search import Search

FROZEN = "The memory is frozen and nothing was recorded. `clanka doctor unfreeze` lifts that."
OVERTAKEN = (
    "The memory was rolled back or erased from while this reply was being written. The reply may repeat what went, "
    "so it is not stored."
)
TAKEN_BACK = "The message was taken back while this reply was being written, so the reply is not stored."
Ending = Literal["slept", "woke"]
Purpose = Literal["chat", "host", "job"]  # Whom a prompt is for: a reply, another program's model, or a job.


@dataclass(frozen=True)
class Said:
    text: str
    conversation: str | None = None
    budget: int | None = None
    utc_offset: int | None = None
    tail: dict[str, Any] | None = None  # From a chat app: how to know this place in its history again.
    in_view: int | None = None  # How many earlier messages a client with its own history shows the model.
    time_zone: str | None = None
    picture: bytes | None = None  # As `pictures.prepared` gives it.
    replaces: int | None = None  # The message that this is an edit of.
    being_answered: frozenset[int] = frozenset()  # Messages that a host has yet to reply to.


@dataclass(frozen=True)
class Exchange:
    turn: Turn
    heard: gate.Heard
    prompt: Prompt
    last_write: int  # When it began.
    retry: Retry = NO_RETRY
    change: int | None = None  # The log's entry for the reply that this one replaces.


@dataclass(frozen=True)
class Finished:
    reply: Turn | None
    ended: Ending | None
    notices: list[str]


def require_ready(db: Connection, companion: Companion) -> None:
    state.require_unfrozen(db)
    if state.persona_changed(db, companion.soul.persona):
        raise PersonaChanged(
            "The persona has changed since this companion's memories were written. `clanka soul diff` shows how. "
            f"Settle it with `clanka soul continue {companion.id}` (keep them), `update` (it reads them again) or "
            "`fork` (start blank); or undo the edit."
        )


def _start(db: Connection, companion: Companion, chat: str | None, now: datetime) -> Conversation:
    away = opening.away_until(db, now) if companion.soul.front.time_sense else None
    return chats.start(db, chat, now, standing=opening.standing_now(db), away=away)


def _sent_again(db: Connection, talk: Conversation, said: Said, text: str) -> Turn | None:
    """A message that is sent again because it got no reply was said only once."""
    last = transcript.newest_message(db, talk.chat)
    if last is None or said.picture or said.replaces or (last.conversation_id, last.text) != (talk.id, text):
        return None
    return None if last.id in said.being_answered or tree.live_replies(db, last.id) else last


def _store(
    db: Connection, companion: Companion, said: Said, heard: gate.Heard, now: datetime
) -> tuple[Turn | None, list[str]]:
    require_ready(db, companion)
    if said.conversation and companion.safe(said.conversation) != said.conversation:
        raise BadInput("That chat's name looks like a credential, and would be stored. Choose another.")
    state.first_persona(db, companion.soul.persona, now)
    state.note_time_zone(db, said.time_zone)
    edit = editing.make_way(db, said.replaces, now) if said.replaces else None
    talk, notices = chats.find_open(db, said.conversation), []
    # After a laptop wakes, a message can arrive before the schedule has noticed the quiet spell.
    if talk and ending.gone_quiet(talk, now, companion.shared.config.current.sleep.quiet_minutes):
        ending.leave(db, talk, now)
        talk = None
    last = talk or chats.last_of_chat(db, said.conversation)
    dreaming.require_possible(heard, talk, last)
    if not edit and dreaming.goes_on_unawares(db, last, heard.text, now):
        return None, []
    if talk is None and heard.dream:
        talk, notices = dreaming.begin(db, said.conversation, now), ["It is dreaming. /sleep wakes it."]
    elif talk is None:
        talk = _start(db, companion, said.conversation, now)
        notices = ["The dream is over, and it hears this awake."] * bool(last and last.dream)
    again = _sent_again(db, talk, said, heard.text)
    turn = (
        replace(again, at=now) if again else transcript.add_turn(db, talk.id, "user", None, heard.text, now)
    )
    chats.note(db, talk.id, budget=said.budget, tail=said.tail and said.tail | {"turn": turn.id})
    unprompted.mark_read(db, said.conversation)
    if picture := said.picture or (edit and edit.picture):
        turn = pictures.attach(db, turn, picture, edit.caption if edit else None)
    if edit:
        log_added(db, edit.entry, turn)
        notices += edit.notices
    return turn, notices


async def _context_maker(
    companion: Companion, purpose: Purpose
) -> Callable[[Connection, Conversation | None, list[opening.Standing]], Context]:
    shared, model = companion.shared, companion.shared.slot.model
    if purpose != "host":
        await model.decide()
    soul, settings, window = companion.soul, shared.config.current, await model.window()
    guided = purpose != "host" and shared.extractor == "claims"
    # A job then has a cache of its own, which holds the guide. Otherwise it extends the chat's prompt.
    apart = purpose == "job" and model.has_cache_for_jobs

    def make(db: Connection, talk: Conversation | None, standing: list[opening.Standing]) -> Context:
        context = Context(db, soul, settings, window, talk, standing, guided=guided, guide_in_system=apart)
        if purpose != "host" and model.state.builtin:
            model.expect_persona(companion.id, context.fixed_start, for_jobs=apart and bool(context.guide))
        return context

    return make


async def prompted(
    companion: Companion,
    turn: Turn,
    heard: gate.Heard,
    last_write: int,
    in_view: int | None = None,
    *,
    own_request: bool = False,
    retry: Retry = NO_RETRY,
) -> Exchange:
    """With `own_request` the daemon sends the prompt as it is, so that a reflection can extend it."""
    shared = companion.shared
    shared.slot.cached = (companion.id, turn.conversation_id) if own_request else None
    if (encoder := shared.embedder.encoder) and not turn.dreamt:
        encoder.expect(companion.safe(turn.text[:MAX_CHARACTERS]))  # While the history is read.
    context_of = await _context_maker(companion, "chat" if own_request else "host")

    def look(db: Connection, search: Search) -> Prompt:
        talk = chats.conversation(db, turn.conversation_id)
        return build(
            db,
            search,
            context_of(db, talk, []),
            talk,
            turn,
            heard,
            turn.at or shared.clock(),
            companion.lore_file.current,
            in_view,
            retry,
        )

    return Exchange(turn, heard, await companion.search(look, turn.at), last_write, retry)


async def froze(companion: Companion, said: Said) -> bool:
    if is_token := gate.is_doctor_token(said.text, companion.soul.front.doctor_token):
        await set_frozen(companion, True)
    return is_token


async def begin(companion: Companion, said: Said, *, own_request: bool = False) -> Exchange:
    """Pass the message through the gate, commit it, and build its prompt."""
    if await froze(companion, said):
        raise Frozen(FROZEN)
    heard = await asyncio.to_thread(gate.hear, said.text, companion.soul.front.doctor_token)
    now = in_offset(companion.shared.clock(), said.utc_offset)
    write = companion.repair if said.replaces else companion.vault.write
    last_write, (turn, notices) = await write(
        lambda db: (log.newest(db), _store(db, companion, said, heard, now))
    )
    if turn is None:
        raise NotDreaming(dreaming.LAPSED)
    heard = replace(heard, notices=heard.notices + notices)
    return await prompted(companion, turn, heard, last_write, said.in_view, own_request=own_request)


def _ending(
    db: Connection, exchange: Exchange, talk: Conversation, reply: str
) -> tuple[Ending | None, list[str]]:
    if not talk.dream:
        return ("slept", ["It sleeps on this conversation."]) if exchange.heard.goodnight else (None, [])
    if exchange.heard.goodnight:
        return "woke", ["It wakes."]
    if quote := dreaming.unbearable(db, talk.id, reply):
        return "woke", [f'It could not bear "{quote}", and wakes.']
    return (
        ("woke", ["The dream has run its course, and it wakes."])
        if talk.spent >= exchange.prompt.allowance
        else (None, [])
    )


async def finish(
    companion: Companion, exchange: Exchange, reply: str, *, stopped: bool = False, cut_off: bool = False
) -> Finished:
    """Commit the reply together with its jobs."""
    front, heard, turn, prompt = companion.soul.front, exchange.heard, exchange.turn, exchange.prompt
    now = companion.shared.clock().astimezone(turn.at.tzinfo if turn.at else None)

    def write(db: Connection) -> Finished:
        state.require_unfrozen(db)
        if log.taken_back_since(db, exchange.last_write):
            raise Conflict(OVERTAKEN)
        if tree.is_retracted(db, turn.id):
            raise Conflict(TAKEN_BACK)
        text = markers.scrub(companion.safe(reply), heard.asides, heard.text)
        why.record(db, turn.id, prompt.standing, prompt.recalled)
        # A question that it was stopped from asking is still to be asked.
        cues.record(db, turn.id, [] if stopped else prompt.directions.cues)
        if prompt.first_in_view:
            chats.note(db, turn.conversation_id, first_in_view=prompt.first_in_view)
        queue.reflect_on(db, turn)
        stored = None
        if text:
            # An undo may have brought another reply back meanwhile.
            change = (
                retract(db, turn, Stamp("owner", now), "regenerate", message_too=False) or exchange.change
            )
            stored = transcript.add_turn(
                db,
                turn.conversation_id,
                "assistant",
                front.name,
                text,
                now,
                stopped,
                turn.id,
                cut_off=cut_off,
            )
            if change:
                log_added(db, change, stored)
        talk = chats.conversation(db, turn.conversation_id)
        # A host's reply may come after its conversation has slept.
        ended, notices = (None, []) if talk.ended_at else _ending(db, exchange, talk, text)
        if ended:
            ending.end(db, talk, now)
        return Finished(stored, ended, notices)

    return await companion.vault.write(write)


async def prefix_of(
    companion: Companion, conversation_id: int | None, purpose: Purpose, *, cards: bool = False
) -> Prefix:
    """The conversation so far. With None, the persona, and the cards if wanted."""
    context_of = await _context_maker(companion, purpose)

    def read(db: Connection) -> Prefix:
        talk = None if conversation_id is None else chats.conversation(db, conversation_id)
        return context_of(db, talk, opening.standing_now(db) if cards else []).prefix()

    return await companion.vault.read(read)
