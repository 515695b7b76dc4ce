"""Looks for a reason to write first, has the model write the message, and stores it exactly once."""

import asyncio
import logging
from contextlib import suppress
from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

from sqlalchemy import Connection

from clankad.companion.companion import Companion, SharedResources
from clankad.companion.registry import Registry
from clankad.conversation.exchange import prefix_of
from clankad.errors import ClankaError, Conflict, ModelError
from clankad.memory import chats, prompt_cues, reminders, unprompted, vault_state, write_log
from clankad.memory.prompt_cues import Cue
from clankad.memory.transcript import Turn
from clankad.memory.write_log import Stamp
from clankad.mind import names_and_numbers
from clankad.model.request import Request
from clankad.proactive import birthday, notifications, reminder_edits, triggers
from clankad.proactive.birthday import Birthday
from clankad.proactive.triggers import Reason, worded
from clankad.recall import shown_log
from clankad.text.dates import spoken
from clankad.text.words import terms

logger = logging.getLogger(__name__)
MESSAGE_TOKENS = 120
REMINDER_WAITS = 60  # Seconds, for the model's own wording.
LOOKS_EVERY, RETRY_AFTER = 20, 300  # In looks of the schedule, for its own initiative.


@dataclass
class _Known:
    """What is kept of a companion between looks."""

    looks_to_skip: int = 0
    candidates: tuple[
        tuple[int, int], ...
    ] = ()  # The memories that were read for a birthday, and their wording.
    birthday: Birthday | None = None


async def _composed(companion: Companion, reason: Reason) -> str:
    """A reminder with an invented name, number or date is refused, since the user may act on it."""
    shared = companion.shared
    talk, (_, now) = await companion.vault.read(
        lambda db: (chats.find_open(db, reason.chat), reminder_edits.users_clock(db, companion))
    )
    awake = talk.id if talk and not talk.dream else None
    prefix = await prefix_of(companion, awake, "chat", cards=True)
    messages = prefix.asking(companion.safe(worded("ask", now=spoken(now), why=reason.why)))
    shared.model_queue.cached = (companion.id, awake) if awake else None
    request = Request(messages, MESSAGE_TOKENS, shared.model_queue.model.settings.temperature)
    text = companion.safe((await shared.model_queue.model.answer(request, lambda _: None)).text).strip()
    if reason.reminder and names_and_numbers.unsaid(
        text, " ".join(each["content"] for each in messages) + " today tonight", now
    ):
        raise ModelError("The model's message had a name, a number or a date that nobody had said.")
    return text


async def _own_wording(companion: Companion, reason: Reason, text: str) -> str | None:
    """None if the model is down or slow. The plain words are added if its own leave the subject out."""
    with suppress(ModelError, Conflict, TimeoutError):
        async with asyncio.timeout(REMINDER_WAITS):
            own = await _composed(companion, reason)
        is_on_it = set(terms(text)).intersection(terms(own))
        return own if is_on_it else f"{own}\n\n{worded('plain_reminder', text=text)}"
    return None


def _may_take_initiative(db: Connection, companion: Companion) -> bool:
    _, now = reminder_edits.users_clock(db, companion)
    is_quiet = triggers.is_quiet_hour(companion.shared.config.current.initiative, now)
    is_settled = vault_state.is_writable(db) and not vault_state.persona_changed(db, companion.soul.persona)
    return is_settled and not is_quiet and bool(triggers.message_to_follow(db))


def _store(db: Connection, companion: Companion, reason: Reason, text: str, last_write: int) -> Turn | None:
    """With the record that its reason is dealt with, so that no kill can lose it or double it."""
    reminder, (_, now) = reason.reminder, reminder_edits.users_clock(db, companion)
    if reminder:
        still_holds = reminders.one(db, reminder.id) == reminder and not write_log.taken_back_since(
            db, last_write
        )
    else:
        still_holds = write_log.newest(db) == last_write and _may_take_initiative(db, companion)
    if not still_holds:
        return None
    if reason.meant_for:
        text += "\n\n" + worded("late", when=reason.meant_for)
    turn = unprompted.add(db, reason.chat, reason.occasion, companion.soul.config.name, text, now)
    shown_log.record(db, turn.id, [], reason.sources)
    if reason.occasion == "thread":
        prompt_cues.add(db, turn.id, Cue("due", reason.sources[0].item.id))
    if reminder:
        by = Stamp("reminder", now, turn.id)
        reminder_edits.close_threads(
            db, reminder, replace(by, part_of=reminders.mark_given(db, reminder, by))
        )
    return turn


class WritingFirst:
    def __init__(self, shared: SharedResources, registry: Registry) -> None:
        self._shared, self._roster = shared, registry
        self._known = WeakKeyDictionary[Companion, _Known]()

    async def _remind(self, companion: Companion) -> Turn | None:
        def due(db: Connection) -> tuple[Reason | None, int]:
            return triggers.reminder_due(db, self._shared.clock()) if vault_state.is_writable(
                db
            ) else None, write_log.newest(db)

        (reason, last_write), model_queue = await companion.vault.read(due), self._shared.model_queue
        if not (reason and (reminder := reason.reminder)):
            return None
        # Chat goes first: a reply under way is waited for a while, and a new message cancels the wording.
        if not model_queue.free and (self._shared.clock() - reminder.at).total_seconds() < REMINDER_WAITS:
            return None
        own = (
            await model_queue.in_background(_own_wording(companion, reason, reminder.text))
            if model_queue.free
            else None
        )
        text = own or worded("plain_reminder", text=reminder.text)
        return await companion.vault.write(_store, companion, reason, text, last_write)

    async def _take_initiative(self, companion: Companion, known: _Known) -> Turn | None:
        def look(db: Connection) -> tuple[Reason | None, int]:
            _, now = reminder_edits.users_clock(db, companion)
            return triggers.of_its_own(
                db, companion.soul.config.initiative, known.birthday, now
            ), write_log.newest(db)

        if not await companion.vault.read(_may_take_initiative, companion):
            return None
        found = await birthday.candidates(companion)
        if (candidates := tuple((each.id, hash(each.text)) for each in found)) != known.candidates:
            known.birthday, known.candidates = await birthday.read_from(companion, found), candidates
        reason, last_write = await companion.vault.read(look)
        if reason is None:
            return None
        text = await _composed(companion, reason)
        return await companion.vault.write(_store, companion, reason, text, last_write)

    async def _in_the_background(self, companion: Companion) -> Turn | None:
        """Its own initiative gives way to chat and to every job."""
        known, model_queue = self._known.setdefault(companion, _Known()), self._shared.model_queue
        known.looks_to_skip -= 1
        if known.looks_to_skip > 0 or model_queue.background or not (model_queue.free and model_queue.paused):
            return None
        known.looks_to_skip = RETRY_AFTER
        turn = await model_queue.in_background(self._take_initiative(companion, known))
        known.looks_to_skip = LOOKS_EVERY
        return turn

    async def _look(self, companion: Companion, *, for_reminders: bool) -> None:
        try:
            if turn := await (self._remind if for_reminders else self._in_the_background)(companion):
                self._shared.wake()
                await notifications.announce(companion, turn)
        except ClankaError as error:
            logger.warning("%s could not write first: %s", companion.id, type(error).__name__)

    async def give_reminders(self) -> None:
        while True:
            await asyncio.sleep(self._shared.config.current.jobs.poll_seconds)
            for companion in list(self._roster.opened.values()):
                await self._look(companion, for_reminders=True)

    async def take_initiative(self) -> None:
        while True:
            await asyncio.sleep(self._shared.config.current.jobs.poll_seconds)
            for companion in list(self._roster.opened.values()):
                if companion.soul.config.initiative:
                    await self._look(companion, for_reminders=False)
