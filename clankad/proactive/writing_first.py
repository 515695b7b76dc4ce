"""Looks for a reason to write first, has the model write the message, and stores it exactly once."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

from sqlalchemy import Connection

from clankad.companion.companion import Companion, SharedResources
from clankad.companion.registry import Registry
from clankad.conversation.exchange import prefix_of
from clankad.errors import ClankaError, Conflict, ModelError
from clankad.memory import chats, prompt_cues, reminders, scopes, unprompted, vault_state, write_log
from clankad.memory.prompt_cues import Cue
from clankad.memory.transcript import Turn
from clankad.memory.write_log import Stamp
from clankad.mind import names_and_numbers
from clankad.model.request import Request
from clankad.proactive import birthday, notifications, reminder_edits, triggers
from clankad.proactive.birthday import Birthday
from clankad.proactive.triggers import Trigger, prompt_text
from clankad.recall import shown_log
from clankad.text.dates import in_words
from clankad.text.words import terms

log = logging.getLogger(__name__)
MESSAGE_TOKENS = 120
REMINDER_WAIT_SECONDS = 60  # How long a reminder waits for the model to word it.
POLLS_BETWEEN_TRIES, POLLS_AFTER_FAILURE = 20, 300  # For the companion's own initiative.
_WriteFirst = Callable[[Companion], Awaitable[Turn | None]]


@dataclass
class _InitiativeState:
    """What is remembered about a companion between polls."""

    next_try: float = 0  # By the monotonic clock.
    candidates: tuple[tuple[int, int], ...] = ()  # The id and text hash of each memory read for a birthday.
    birthday: Birthday | None = None


async def _compose(companion: Companion, reason: Trigger) -> str:
    """Have the model write the message. Refuse a reminder with an invented detail, since the user may act on it."""
    shared = companion.shared
    conversation, (_, now) = await companion.vault.read(
        lambda db: (chats.find_open(db, reason.chat), reminder_edits.user_zone_and_time(db, companion))
    )
    conversation_id = conversation.id if conversation and conversation.scope == scopes.REAL else None
    prefix = await prefix_of(companion, conversation_id, "chat", cards=True)
    messages = prefix.with_question(companion.redact(prompt_text("ask", now=in_words(now), why=reason.why)))
    shared.model_queue.cached_conversation = (companion.id, conversation_id) if conversation_id else None
    request = Request(messages, MESSAGE_TOKENS, shared.model_queue.model.settings.temperature)
    text = companion.redact((await shared.model_queue.model.answer(request, lambda _: None)).text).strip()
    if reason.reminder:
        prompt = " ".join(each["content"] for each in messages)
        if names_and_numbers.unsupported(text, f"{prompt} today tonight", now):
            raise ModelError("The model's message had a name, a number or a date that nobody had said.")
    return text


async def _word_reminder(companion: Companion, reason: Trigger, text: str) -> str | None:
    """Return the model's wording, or None if it is down or slow. If it omits the subject, the plain text is added."""
    with suppress(ModelError, Conflict, TimeoutError):
        async with asyncio.timeout(REMINDER_WAIT_SECONDS):
            composed = await _compose(companion, reason)
        mentions_subject = set(terms(text)).intersection(terms(composed))
        return composed if mentions_subject else f"{composed}\n\n{prompt_text('plain_reminder', text=text)}"
    return None


def _may_take_initiative(db: Connection, companion: Companion) -> bool:
    _, now = reminder_edits.user_zone_and_time(db, companion)
    is_quiet = triggers.is_quiet_hour(companion.shared.config.current.initiative, now)
    is_settled = vault_state.is_writable(db) and not vault_state.persona_changed(db, companion.soul.persona)
    return is_settled and not is_quiet and bool(triggers.message_to_follow_up(db))


def _store(db: Connection, companion: Companion, reason: Trigger, text: str, last_write: int) -> Turn | None:
    """Store the message, unless its reason has gone meanwhile.

    The reason is marked as dealt with in the same transaction, so that a crash neither loses nor repeats the message.
    """
    reminder = reason.reminder
    _, now = reminder_edits.user_zone_and_time(db, companion)
    if reminder:
        is_unchanged = reminders.get(db, reminder.id) == reminder
        is_current = is_unchanged and not write_log.taken_back_since(db, last_write)
    else:
        is_current = write_log.newest_id(db) == last_write and _may_take_initiative(db, companion)
    if not is_current:
        return None
    if reason.was_due:
        text += "\n\n" + prompt_text("late", when=reason.was_due)
    turn = unprompted.add(db, reason.chat, reason.occasion, companion.soul.config.name, text, now)
    shown_log.record(db, turn.id, [], reason.sources)
    if reason.occasion == "thread":
        prompt_cues.add(db, turn.id, Cue("due", reason.sources[0].item.id))
    if reminder:
        by = Stamp("reminder", now, turn.id)
        entry = reminders.mark_given(db, reminder, by)
        reminder_edits.close_threads(db, reminder, replace(by, part_of=entry))
    return turn


class ProactiveMessages:
    def __init__(self, shared: SharedResources, registry: Registry) -> None:
        self._shared, self._registry = shared, registry
        self._states = WeakKeyDictionary[Companion, _InitiativeState]()

    async def _remind(self, companion: Companion) -> Turn | None:
        def due(db: Connection) -> tuple[Trigger | None, int]:
            reason = (
                triggers.reminder_trigger(db, self._shared.clock()) if vault_state.is_writable(db) else None
            )
            return reason, write_log.newest_id(db)

        reason, last_write = await companion.vault.read(due)
        if not (reason and (reminder := reason.reminder)):
            return None
        # Chat goes first: wait a while for a running reply, and let a new message cancel the wording.
        model_queue, composed = self._shared.model_queue, None
        if model_queue.is_free:
            composed = await model_queue.in_background(_word_reminder(companion, reason, reminder.text))
        elif (self._shared.clock() - reminder.at).total_seconds() < REMINDER_WAIT_SECONDS:
            return None
        text = composed or prompt_text("plain_reminder", text=reminder.text)
        return await companion.vault.write(_store, companion, reason, text, last_write)

    async def _take_initiative(self, companion: Companion, state: _InitiativeState) -> Turn | None:
        def look(db: Connection) -> tuple[Trigger | None, int]:
            _, now = reminder_edits.user_zone_and_time(db, companion)
            reason = triggers.initiative_trigger(db, companion.soul.config.initiative, state.birthday, now)
            return reason, write_log.newest_id(db)

        if not await companion.vault.read(_may_take_initiative, companion):
            return None
        found = await birthday.candidate_memories(companion)
        candidates = tuple((each.id, hash(each.text)) for each in found)
        if candidates != state.candidates:
            state.birthday, state.candidates = await birthday.extract(companion, found), candidates
        reason, last_write = await companion.vault.read(look)
        if reason is None:
            return None
        text = await _compose(companion, reason)
        return await companion.vault.write(_store, companion, reason, text, last_write)

    async def _take_initiative_if_idle(self, companion: Companion) -> Turn | None:
        """Try to take the initiative now and then, but only when neither chat nor a job needs the model."""
        state, model_queue = self._states.setdefault(companion, _InitiativeState()), self._shared.model_queue
        poll_seconds = self._shared.config.current.jobs.poll_seconds
        if (
            time.monotonic() < state.next_try
            or model_queue.background_task
            or not (model_queue.is_free and model_queue.is_chat_idle)
        ):
            return None
        state.next_try = time.monotonic() + POLLS_AFTER_FAILURE * poll_seconds
        turn = await model_queue.in_background(self._take_initiative(companion, state))
        state.next_try = time.monotonic() + POLLS_BETWEEN_TRIES * poll_seconds
        return turn

    async def _try_writing(self, companion: Companion, write: _WriteFirst) -> None:
        try:
            if turn := await write(companion):
                self._shared.wake_workers()
                await notifications.notify(companion, turn)
        except ClankaError as error:
            log.warning("%s could not write first: %s", companion.id, type(error).__name__)

    async def give_reminders(self) -> None:
        while True:
            await asyncio.sleep(self._shared.config.current.jobs.poll_seconds)
            for companion in self._registry.active():
                await self._try_writing(companion, self._remind)

    async def take_initiative(self) -> None:
        while True:
            await asyncio.sleep(self._shared.config.current.jobs.poll_seconds)
            for companion in self._registry.active():
                if companion.soul.config.initiative:
                    await self._try_writing(companion, self._take_initiative_if_idle)
