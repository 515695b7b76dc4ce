"""Holds the two halves of an exchange: `begin` runs before the model, and `finish` after it."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, Literal, NamedTuple

from sqlalchemy import Connection

from clankad.clock import at_utc_offset
from clankad.companion import language_offer
from clankad.companion.companion import Companion
from clankad.companion.shared_world import told_by_others
from clankad.conversation import dreaming, editing, ending, roleplaying, system_prompt
from clankad.conversation.context_window import ContextWindow, Opening
from clankad.conversation.prompt import NO_RETRY, Prompt, ReplyRequest, Retry, build
from clankad.errors import BadInput, Conflict, Frozen, NotDreaming, PersonaChanged
from clankad.intake import gate, markers
from clankad.memory import (
    chats,
    job_queue,
    pictures,
    prompt_cues,
    scopes,
    transcript,
    tree,
    turn_queries,
    vault_state,
    write_log,
)
from clankad.memory.chats import Conversation
from clankad.memory.transcript import Turn
from clankad.memory.unprompted import mark_read
from clankad.memory.write_log import Stamp
from clankad.mind.prompt_prefix import Prefix
from clankad.mind.scenes import SCENE_TOKENS
from clankad.recall import shown_log
from clankad.recall.query import MAX_CHARACTERS
from clankad.recall.search import Search
from clankad.reversal.retraction import log_added_turn, retract

FROZEN = "The memory is frozen and nothing was recorded. `clanka doctor unfreeze` lifts that."
ROLLED_BACK_MEANWHILE = (
    "The memory was rolled back or erased from while this reply was being written. The reply may repeat what went, "
    "so it is not stored."
)
TAKEN_BACK = "The message was taken back while this reply was being written, so the reply is not stored."
Ending = Literal["slept", "woke"]
Purpose = Literal["chat", "host", "job"]  # Whom a prompt is for: a reply, another program's model, or a job.


@dataclass(frozen=True)
class IncomingMessage:
    """A user's message as the client sent it, before the intake gate."""

    text: str
    conversation: str | None = None
    budget: int | None = None
    utc_offset: int | None = None
    tail: dict[str, Any] | None = None  # From a chat app: how to know this place in its history again.
    in_view: int | None = None  # How many earlier messages a client with its own history shows the model.
    time_zone: str | None = None
    picture: bytes | None = None  # As `pictures.to_jpeg` gives it.
    replaces: int | None = None  # The message that this is an edit of.
    being_answered: frozenset[int] = frozenset()  # Messages that a host has yet to reply to.
    roleplay: str | None = None


@dataclass(frozen=True)
class Exchange:
    """A stored message with its prompt, waiting for the reply."""

    turn: Turn
    clean: gate.CleanMessage
    prompt: Prompt
    last_write: int  # The log's newest entry when the exchange began.
    retry: Retry = NO_RETRY
    change: int | None = None  # The log's entry for the reply that this one replaces.


class ReplyLine(NamedTuple):
    """What one character says in a group chat."""

    speaker: str | None
    text: str


@dataclass(frozen=True)
class Finished:
    reply: Turn | None
    ended: Ending | None
    notices: list[str]


def require_ready(db: Connection, companion: Companion) -> None:
    vault_state.require_unfrozen(db)
    if vault_state.persona_changed(db, companion.soul.persona):
        raise PersonaChanged(
            "The persona has changed since this companion's memories were written. `clanka soul diff` shows how. "
            f"Settle it with `clanka soul continue {companion.id}` (keep them), `update` (it reads them again) or "
            "`fork` (start blank); or undo the edit."
        )


def _start(db: Connection, companion: Companion, chat: str | None, scope: int, now: datetime) -> Conversation:
    senses_time = companion.soul.config.time_sense and scope == scopes.REAL
    away = system_prompt.seconds_away(db, now) if senses_time else None
    return chats.start(db, chat, now, **Opening.as_of(db, now, scope)._asdict(), away=away, scope=scope)


def _still_open(db: Connection, companion: Companion, chat: str | None, now: datetime) -> Conversation | None:
    """Return the chat's open conversation. After a laptop wakes, the schedule may not have noticed the quiet spell."""
    conversation = chats.find_open(db, chat)
    if conversation and ending.is_idle(
        conversation, now, companion.shared.config.current.sleep.quiet_minutes
    ):
        ending.abandon(db, conversation, now)
        return None
    return conversation


def _sent_again(
    db: Connection, conversation: Conversation, incoming: IncomingMessage, text: str
) -> Turn | None:
    """Return the stored message that this one repeats, if it got no reply, so that it is stored only once."""
    last = transcript.newest_message(db, conversation.chat)
    if last is None or incoming.picture or incoming.replaces:
        return None
    if last.conversation_id != conversation.id or last.text != text:
        return None
    return None if last.id in incoming.being_answered or tree.live_replies(db, last.id) else last


def _store(
    db: Connection, companion: Companion, incoming: IncomingMessage, clean: gate.CleanMessage, now: datetime
) -> tuple[Turn | None, list[str]]:
    """Store the message, and return its turn and any notices. There is no turn if its dream has timed out."""
    require_ready(db, companion)
    if incoming.conversation and companion.redact(incoming.conversation) != incoming.conversation:
        raise BadInput("That chat's name looks like a credential, and would be stored. Choose another.")
    vault_state.ensure_persona(db, companion.soul.persona, now)
    vault_state.set_time_zone(db, incoming.time_zone)
    if incoming.replaces:
        scope, moved_to = roleplaying.scopes_of_edit(db, incoming.replaces)
    else:
        scope, moved_to = roleplaying.start_or_find(db, companion, incoming.roleplay), None
    edit = editing.prepare_edit(db, incoming.replaces, now) if incoming.replaces else None
    conversation, notices = _still_open(db, companion, incoming.conversation, now), []
    conversation = roleplaying.continued_in(db, conversation, scope, clean, now)
    last = conversation or chats.last_conversation(db, incoming.conversation)
    dreaming.require_valid_markers(clean, conversation, last)
    if not edit and scope == scopes.REAL and dreaming.continues_expired_dream(db, last, clean.text, now):
        return None, []
    if conversation is None and clean.dream:
        conversation = dreaming.begin(db, incoming.conversation, now)
        notices = ["It is dreaming. /sleep wakes it."]
    elif conversation is None:
        conversation = _start(db, companion, incoming.conversation, scope, now)
        notices = ["The dream is over, and it hears this awake."] if last and last.dream else []
    if again := _sent_again(db, conversation, incoming, clean.text):
        turn = replace(again, at=now)
    else:
        turn = transcript.add_turn(db, conversation.id, "user", None, clean.text, now, scope=moved_to)
    tail = incoming.tail | {"turn": turn.id} if incoming.tail else None
    chats.update_conversation(db, conversation.id, budget=incoming.budget, tail=tail)
    mark_read(db, incoming.conversation)
    if picture := incoming.picture or (edit.picture if edit else None):
        turn = pictures.attach(db, turn, picture, edit.caption if edit else None)
    if edit:
        log_added_turn(db, edit.entry, turn)
        notices += edit.notices
    return turn, notices


async def _context_maker(
    companion: Companion, purpose: Purpose
) -> Callable[[Connection, Conversation | None, Opening | None], ContextWindow]:
    shared, model = companion.shared, companion.shared.model_queue.model
    if purpose != "host":
        await model.wait_until_chosen()
    soul, settings, window = companion.soul, shared.config.current, await model.window()
    guided = purpose != "host" and shared.extractor == "claims"
    # A job then has a cache of its own, which holds the guide. Otherwise it extends the chat's prompt.
    has_own_cache = purpose == "job" and model.has_cache_for_jobs

    def make(db: Connection, conversation: Conversation | None, opening: Opening | None) -> ContextWindow:
        context = ContextWindow(
            db, soul, settings, window, conversation, opening, guided=guided, guide_in_system=has_own_cache
        )
        if purpose != "host" and model.state.builtin:
            for_jobs = has_own_cache and bool(context.guide)
            model.register_persona(companion.id, context.fixed_start, for_jobs=for_jobs)
        return context

    return make


async def build_exchange(
    companion: Companion,
    turn: Turn,
    clean: gate.CleanMessage,
    last_write: int,
    in_view: int | None = None,
    *,
    own_request: bool = False,
    retry: Retry = NO_RETRY,
) -> Exchange:
    """Build a stored message's prompt. With `own_request` it is sent as it is, so a reflection can extend it."""
    shared = companion.shared
    shared.model_queue.cached_conversation = (companion.id, turn.conversation_id) if own_request else None
    if (encoder := shared.embedder.encoder) and not turn.dreamt:
        encoder.prefetch_query(companion.redact(turn.text[:MAX_CHARACTERS]))  # While the history is read.
    context_of = await _context_maker(companion, "chat" if own_request else "host")

    def build_prompt(db: Connection, search: Search) -> Prompt:
        conversation = chats.conversation(db, turn.conversation_id)
        request = ReplyRequest(turn, clean, turn.at or shared.clock(), in_view, retry, told)
        context = context_of(db, conversation, None)
        return build(db, search.without_waiting(), context, conversation, request, companion.lore())

    with companion.reply_times.timing("recalling"):
        told = await told_by_others(companion, turn.scope, turn.text)
        prompt = await companion.search(build_prompt, turn.at)
    return Exchange(turn, clean, prompt, last_write, retry)


async def freeze_if_token(companion: Companion, incoming: IncomingMessage) -> bool:
    """Freeze the memory if the message is the doctor token, and tell whether it was."""
    if is_token := gate.is_doctor_token(incoming.text, companion.soul.config.doctor_token):
        await companion.set_frozen(True)
    return is_token


async def begin(companion: Companion, incoming: IncomingMessage, *, own_request: bool = False) -> Exchange:
    """Pass the message through the gate, commit it, and build its prompt."""
    if await freeze_if_token(companion, incoming):
        raise Frozen(FROZEN)
    write = companion.write_and_cancel_jobs if incoming.replaces else companion.vault.write
    with companion.reply_times.timing("storing_message"):
        clean = await asyncio.to_thread(gate.clean_message, incoming.text, companion.soul.config.doctor_token)
        now = at_utc_offset(companion.shared.clock(), incoming.utc_offset)
        last_write, (turn, notices) = await write(
            lambda db: (write_log.newest_id(db), _store(db, companion, incoming, clean, now))
        )
    if turn is None:
        raise NotDreaming(dreaming.TIMED_OUT)
    clean = replace(
        clean, notices=clean.notices + notices + await language_offer.offer(companion, clean.text)
    )
    return await build_exchange(companion, turn, clean, last_write, incoming.in_view, own_request=own_request)


def _ending(
    db: Connection, exchange: Exchange, conversation: Conversation, reply: str
) -> tuple[Ending | None, list[str]]:
    if not conversation.dream:
        return ("slept", ["It sleeps on this conversation."]) if exchange.clean.goodnight else (None, [])
    if exchange.clean.goodnight:
        return "woke", ["It wakes."]
    if quote := dreaming.unbearable_quote(db, conversation.id, reply):
        return "woke", [f'It could not bear "{quote}", and wakes.']
    if conversation.spent >= exchange.prompt.allowance:
        return "woke", ["The dream has run its course, and it wakes."]
    return None, []


def _retract_other_reply(db: Connection, message: Turn, now: datetime) -> int | None:
    """Retract a reply that an undo has brought back meanwhile, and return the log's entry for that.

    A chat app may branch from an older message. The reply that the other branch followed from stays.
    """
    if not (tree.live_replies(db, message.id) and turn_queries.is_last_message(db, message)):
        return None
    return retract(db, message, Stamp("owner", now), "regenerate", message_too=False)


def _scene_is_over(conversation: Conversation, prompt: Prompt) -> bool:
    """Tell whether a role-play's conversation is long enough to close. The next one opens with a fresh recap."""
    return bool(conversation.roleplay) and conversation.spent >= max(prompt.allowance, SCENE_TOKENS)


async def finish(
    companion: Companion,
    exchange: Exchange,
    reply: str,
    *,
    stopped: bool = False,
    cut_off: bool = False,
    speaker: str | None = None,
    earlier: Sequence[ReplyLine] = (),
) -> Finished:
    """Commit the reply together with its jobs. In a group chat it has a `speaker`, and others answered `earlier`."""
    name, clean, turn, prompt = companion.soul.config.name, exchange.clean, exchange.turn, exchange.prompt
    now = companion.shared.clock().astimezone(turn.at.tzinfo if turn.at else None)

    def write(db: Connection) -> Finished:
        vault_state.require_unfrozen(db)
        if write_log.taken_back_since(db, exchange.last_write):
            raise Conflict(ROLLED_BACK_MEANWHILE)
        if tree.is_retracted(db, turn.id):
            raise Conflict(TAKEN_BACK)
        text = markers.scrub_asides(companion.redact(reply), clean.asides, clean.text)
        shown_log.record(db, turn.id, prompt.standing, prompt.recalled, prompt.last_time)
        # A question that it was stopped from asking is still to be asked.
        prompt_cues.record(db, turn.id, [] if stopped else prompt.instructions.cues)
        if prompt.first_in_view:
            chats.update_conversation(db, turn.conversation_id, first_in_view=prompt.first_in_view)
        job_queue.queue_fresh_reflection(db, turn)
        lines = [each for each in (*earlier, ReplyLine(speaker or name, text)) if each.text]
        change, stored = (_retract_other_reply(db, turn, now) if lines else None) or exchange.change, None
        for line in lines:
            is_last = line is lines[-1]
            stored = transcript.add_turn(
                db,
                turn.conversation_id,
                "assistant",
                line.speaker or tree.speaker_of_try(db, turn.id, line.text) or name,
                line.text,
                now,
                stopped and is_last,
                turn.id,
                cut_off=cut_off and is_last,
                unmeant="game" if prompt.has_story and not turn.roleplay else None,
            )
            if change:
                log_added_turn(db, change, stored)
        conversation = chats.conversation(db, turn.conversation_id)
        # A host's reply may come after its conversation has slept.
        ended, notices = (None, []) if conversation.ended_at else _ending(db, exchange, conversation, text)
        if ended or (not conversation.ended_at and _scene_is_over(conversation, prompt)):
            ending.end(db, conversation, now)
        return Finished(stored, ended, notices)

    with companion.reply_times.timing("storing_reply"):
        return await companion.vault.write(write)


async def prefix_of(
    companion: Companion, conversation_id: int | None, purpose: Purpose, *, cards: bool = False
) -> Prefix:
    """Return the conversation's prompt so far. With no conversation, it is the persona, and the cards if wanted."""
    context_of = await _context_maker(companion, purpose)

    def read(db: Connection) -> Prefix:
        conversation = None if conversation_id is None else chats.conversation(db, conversation_id)
        opening = Opening.as_of(db, companion.shared.clock()) if cards and not conversation else None
        return context_of(db, conversation, opening).prefix()

    return await companion.vault.read(read)
