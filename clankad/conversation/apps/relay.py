"""A whole exchange for a chat app: `begin`, the app's own request with persona and memory added, `finish`."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from sqlalchemy import Connection

from clankad.companion.companion import Companion
from clankad.conversation import ending
from clankad.conversation.apps import forwarding, placing
from clankad.conversation.apps.rewinding import Rewound, rewind
from clankad.conversation.apps.visit import SLEEP, Json, Line, Visit
from clankad.conversation.exchange import (
    FROZEN,
    Exchange,
    Said,
    begin,
    finish,
    froze,
    prefix_of,
    prompted,
    require_ready,
)
from clankad.conversation.prompt import unrecorded
from clankad.conversation.talk import floor, until_stopped
from clankad.doctor.undo import undo
from clankad.errors import ModelError, WindowExceeded
from clankad.intake import gate
from clankad.memory import log, state, transcript
from clankad.model.model import Answer
from clankad.model.request import Request

HALVINGS = 6


@dataclass(frozen=True)
class Call:
    visit: Visit
    chat: str | None  # The app's id for it, if it sends one.
    incognito: bool
    max_tokens: int | None
    temperature: float | None
    options: Json  # Sampling settings and tools, passed on as they are.


@dataclass(frozen=True)
class Relayed:
    text: str
    finish: str = "stop"
    tool_calls: list[Json] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)


@dataclass
class Relay:
    companion: Companion
    call: Call
    show: Callable[[str], None]
    stop: asyncio.Event

    async def _generate(self, visit: Visit, system: str, last: str, max_tokens: int | None = None) -> Relayed:
        model, call, shown = self.companion.shared.slot.model, self.call, ""
        system = "\n\n".join(filter(None, (system, visit.system)))
        temperature = model.settings.temperature if call.temperature is None else call.temperature
        limit = call.max_tokens or max_tokens or model.settings.max_reply_tokens

        def showing(text: str) -> None:
            nonlocal shown
            self.show(shown := text)

        async def generate(dropped: int = 0) -> Answer:
            lines = forwarding.lines_for(visit, last, dropped)
            messages, full = forwarding.as_text(system, lines), forwarding.in_full(system, lines)
            try:
                return await model.answer(
                    Request(messages, limit, temperature, None, call.options, full), showing
                )
            except WindowExceeded:
                if dropped == HALVINGS or not len(visit.history) >> dropped:
                    raise
                return await generate(dropped + 1)

        if answer := await until_stopped(generate(), self.stop):
            return Relayed(answer.text, answer.finish, answer.tool_calls, answer.warnings)
        return Relayed(shown, "stopped")

    async def _unrecorded(self, chat: str) -> Relayed:
        companion = self.companion
        visit = await companion.vault.read(forwarding.without_what_is_gone, self.call.visit, chat)
        if visit.is_chore:
            return await self._generate(visit, "", visit.newest.text)
        heard, now = gate.hear(visit.typed, companion.soul.front.doctor_token), companion.shared.clock()
        prefix = await prefix_of(companion, None, cards=True)
        last = await companion.search(
            lambda _, search: unrecorded(search, heard, now, prefix.room, companion.lore_file.current)
        )
        return await self._generate(visit, prefix.messages[0]["content"], companion.safe(last))

    def _end(self, db: Connection, chat: str) -> str:
        state.require_unfrozen(db)
        if not (talk := transcript.find_open(db, chat)):
            return "There is no open conversation to sleep on."
        if self.call.visit.typed.strip().lower() == "/quit":
            if talk.dream:
                ending.leave(db, talk, self.companion.shared.clock(), lapsed=False)
            return "The dream is left, and nothing of it is kept." if talk.dream else "It is not dreaming."
        ending.end(db, talk, self.companion.shared.clock())
        return "It wakes." if talk.dream else "It sleeps on this conversation."

    async def _begin(self, placed: placing.Placed) -> tuple[Exchange, int | None]:
        """With the log's entry for a reply that it has retracted, to answer the same message again."""
        companion, visit = self.companion, self.call.visit

        def write(db: Connection) -> tuple[Rewound, int]:
            require_ready(db, companion)
            return rewind(db, placed, visit, companion.soul.front.name, companion.shared.clock()), log.newest(
                db
            )

        if placed.move != "next":
            heard = gate.hear(visit.typed, companion.soul.front.doctor_token)
            rewound, last_write = await companion.vault.write(write)
            if rewound.again:
                return await prompted(companion, rewound.again, heard, last_write), rewound.write
        return await begin(companion, Said(visit.typed, placed.chat, tail=placed.tail)), None

    async def _recorded(self, chat: str) -> Relayed:
        companion, call = self.companion, self.call

        def locate(db: Connection) -> tuple[placing.Placed, Visit]:
            return placing.place(db, call.visit, chat, sure=bool(call.chat)), forwarding.without_what_is_gone(
                db, call.visit, chat
            )

        # Again, now that it has the floor: the reply before may only just have been stored.
        placed, visit = await companion.vault.read(locate)
        if visit.partial is not None and placed.move != "again":  # It was begun elsewhere: in incognito, say.
            return await self._unrecorded(chat)
        exchange, retraction = await self._begin(placed)
        companion.shared.slot.cached = (
            None  # No reflection can extend the app's prompt, so each waits for a pause.
        )
        (system, *own_history), prompt = exchange.prompt.messages[:-1], exchange.prompt
        if exchange.turn.dreamt:  # Its waking life is hazy, and that goes for the app's too.
            history = [
                Line("user" if each["role"] == "user" else "assistant", each["content"])
                for each in own_history
            ]
            visit = replace(visit, system="", notes="", history=history)
        try:
            relayed = await self._generate(visit, system["content"], prompt.last, prompt.max_tokens)
        except ModelError:
            if retraction:  # The app still shows the reply that this was to replace.
                await undo(companion, retraction)
            raise
        notices = exchange.heard.notices + prompt.directions.notices + relayed.notices
        if relayed.tool_calls:  # The app comes back with their results, and the reply follows then.
            return replace(relayed, notices=notices)
        whole = " ".join(filter(None, (visit.partial, relayed.text)))
        finished = await finish(companion, exchange, whole, stopped=relayed.finish == "stopped")
        return replace(relayed, notices=notices + finished.notices)

    async def run(self) -> Relayed:
        companion, call, visit = self.companion, self.call, self.call.visit
        if await froze(companion, Said(visit.typed)):
            return Relayed(FROZEN)
        command = visit.typed.strip().lower() in SLEEP and not visit.is_chore
        follows_last = command or visit.typed.lstrip().startswith("~~")
        try:
            with companion.shared.slot.chatting():
                chat = (
                    await companion.vault.read(
                        placing.place, visit, call.chat, sure=bool(call.chat), follows_last=follows_last
                    )
                ).chat
                if visit.is_chore or call.incognito:
                    return (
                        Relayed("Nothing is recorded in incognito.")
                        if command
                        else await self._unrecorded(chat)
                    )
                notices = await companion.shared.embedder.fetch()
                async with floor(companion, chat):
                    relayed = (
                        Relayed(await companion.vault.write(self._end, chat))
                        if command
                        else await self._recorded(chat)
                    )
                return replace(relayed, notices=notices + relayed.notices)
        finally:
            companion.shared.wake()
