"""A whole exchange for a chat app: `begin`, the app's own request with persona and memory added, `finish`."""

from dataclasses import dataclass, replace

from sqlalchemy import Connection

from clankad.companion.companion import Companion
from clankad.conversation import ending
from clankad.conversation.apps import forwarding, placing, prefill
from clankad.conversation.apps.call import Call, Relayed
from clankad.conversation.apps.rewinding import Rewound, rewind
from clankad.conversation.apps.visit import SLEEP, Line, Visit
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
from clankad.conversation.hosted import Hosted
from clankad.conversation.prompt import unrecorded
from clankad.conversation.talk import floor
from clankad.doctor.undo import undo
from clankad.errors import ModelError
from clankad.intake import gate
from clankad.memory import log

BEGUN_ELSEWHERE = "It continued a reply that Clanka has no record of."


@dataclass
class Relay:
    companion: Companion
    hosted: Hosted
    call: Call
    named: str | None  # The app's id for the chat, if it sends one.
    incognito: bool

    async def _generate(self, visit: Visit, system: str, last: str, max_tokens: int | None = None) -> Relayed:
        return await self.call.generate(self.companion.shared.slot.model, visit, system, last, max_tokens)

    async def _unrecorded(self, chat: str, reason: str | None) -> Relayed:
        """Without a reason, the user chose that."""
        unrecorded = self.companion.unrecorded
        if reason is None:
            unrecorded.add_incognito(self.call.visit.newest.text)
            return await self._passed_on(chat)
        unrecorded.add(reason, self.companion.shared.clock())
        relayed = await self._passed_on(chat)
        return replace(relayed, notices=[f"This was not recorded. {reason}", *relayed.notices])

    async def _passed_on(self, chat: str) -> Relayed:
        companion = self.companion
        visit = await companion.vault.read(forwarding.without_what_is_gone, self.call.visit, chat)
        if visit.is_chore:
            return await self._generate(visit, "", visit.newest.text)
        heard, now = gate.hear(visit.typed, companion.soul.front.doctor_token), companion.shared.clock()
        prefix = await prefix_of(companion, None, "host", cards=True)
        last = await companion.search(
            lambda db, search: unrecorded(db, search, heard, now, prefix.room, companion.lore_file.current)
        )
        return await self._generate(visit, prefix.messages[0]["content"], companion.safe(last))

    def _end(self, db: Connection, chat: str) -> str:
        now = self.companion.shared.clock()
        if self.call.visit.typed.strip().lower() == "/quit":
            left = ending.quit_dream(db, chat, now)
            return "The dream is left, and nothing of it is kept." if left else "It is not dreaming."
        if not (ended := ending.end_chat(db, chat, now)):
            return ending.NONE_OPEN
        return "It wakes." if ended[0].dream else "It sleeps on this conversation."

    async def _begin(self, placed: placing.Placed) -> Exchange:
        companion, visit = self.companion, self.call.visit
        in_view = sum(line.is_talk for line in visit.history)

        def write(db: Connection) -> tuple[Rewound, int]:
            require_ready(db, companion)
            return rewind(db, placed, visit, companion.soul.front.name, companion.shared.clock()), log.newest(
                db
            )

        if placed.move != "next":
            heard = gate.hear(visit.typed, companion.soul.front.doctor_token)
            rewound, last_write = await companion.vault.write(write)
            if rewound.again:
                exchange = await prompted(companion, rewound.again, heard, last_write, in_view)
                return replace(exchange, change=rewound.write)
        return await begin(companion, Said(visit.typed, placed.chat, tail=placed.tail, in_view=in_view))

    async def _recorded(self, chat: str) -> Relayed:
        companion, call = self.companion, self.call

        def locate(db: Connection) -> tuple[placing.Placed, Visit]:
            placed = placing.place(db, call.visit, chat, sure=bool(self.named))
            return prefill.with_prefill(db, call.visit, placed), forwarding.without_what_is_gone(
                db, call.visit, chat
            )

        # Again, now that it has the floor: the reply before may only just have been stored.
        placed, visit = await companion.vault.read(locate)
        is_prefilled = "prefill" in placed.tail and not companion.unrecorded.was_incognito(visit.newest.text)
        if visit.partial is not None and placed.move != "again" and not is_prefilled:
            return await self._unrecorded(chat, BEGUN_ELSEWHERE)
        exchange = await self._begin(placed)
        self.hosted.drop(companion, exchange)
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
            if exchange.change:  # The app still shows the reply that this was to replace.
                await undo(companion, exchange.change)
            raise
        notices = exchange.heard.notices + prompt.directions.notices + relayed.notices
        if relayed.tool_calls:  # The app comes back with their results, and the reply follows then.
            self.hosted.keep(companion, exchange)
            return replace(relayed, notices=notices)
        whole = " ".join(filter(None, (prefill.reply_so_far(visit, placed), relayed.text)))
        finished = await finish(
            companion,
            exchange,
            whole,
            stopped=relayed.finish == "stopped",
            cut_off=relayed.finish == "length",
        )
        return replace(relayed, notices=notices + finished.notices)

    async def run(self) -> Relayed:
        companion, visit = self.companion, self.call.visit
        if not visit.is_chore and await froze(companion, Said(visit.typed)):
            return Relayed(FROZEN)
        command = visit.typed.strip().lower() in SLEEP and not visit.is_chore
        follows_last = command or visit.typed.lstrip().startswith("~~")
        try:
            with companion.shared.slot.chatting():
                chat = (
                    self.named
                    or (
                        await companion.vault.read(
                            placing.place, visit, None, sure=False, follows_last=follows_last
                        )
                    ).chat
                )
                if visit.is_chore or self.incognito:
                    return (
                        Relayed("Nothing is recorded in incognito.")
                        if command
                        else await self._unrecorded(chat, None if self.incognito else visit.chore)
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
