"""A whole exchange for a chat app: `begin`, the app's own request with persona and memory added, `finish`."""

from dataclasses import dataclass, replace

from sqlalchemy import Connection

from clankad.companion.companion import Companion
from clankad.conversation import ending
from clankad.conversation.apps import chat_matching, model_request, prefill
from clankad.conversation.apps.app_request import SLEEP, AppHistoryItem, AppRequest
from clankad.conversation.apps.history_sync import Rewound, rewind
from clankad.conversation.apps.model_call import ModelCall, Relayed
from clankad.conversation.exchange import (
    FROZEN,
    Exchange,
    IncomingMessage,
    begin,
    finish,
    froze,
    prefix_of,
    prompted,
    require_ready,
)
from clankad.conversation.host_exchanges import HostExchanges
from clankad.conversation.pipeline import chat_lock
from clankad.conversation.prompt import unrecorded
from clankad.errors import ModelError
from clankad.intake import gate
from clankad.memory import write_log
from clankad.reversal.undo import undo

BEGUN_ELSEWHERE = "It continued a reply that Clanka has no record of."


@dataclass
class Relay:
    companion: Companion
    hosted: HostExchanges
    call: ModelCall
    named: str | None  # The app's id for the chat, if it sends one.
    incognito: bool

    async def _generate(
        self, incoming: AppRequest, system: str, last: str, max_tokens: int | None = None
    ) -> Relayed:
        return await self.call.generate(
            self.companion.shared.model_queue.model, incoming, system, last, max_tokens
        )

    async def _unrecorded(self, chat: str, reason: str | None) -> Relayed:
        """Without a reason, the user chose that."""
        unrecorded = self.companion.unrecorded
        if reason is None:
            unrecorded.add_incognito(self.call.incoming.newest.text)
            return await self._passed_on(chat)
        unrecorded.add(reason, self.companion.shared.clock())
        relayed = await self._passed_on(chat)
        return replace(relayed, notices=[f"This was not recorded. {reason}", *relayed.notices])

    async def _passed_on(self, chat: str) -> Relayed:
        companion = self.companion
        incoming = await companion.vault.read(model_request.without_what_is_gone, self.call.incoming, chat)
        if incoming.is_chore:
            return await self._generate(incoming, "", incoming.newest.text)
        clean, now = (
            gate.clean_message(incoming.typed, companion.soul.config.doctor_token),
            companion.shared.clock(),
        )
        prefix = await prefix_of(companion, None, "host", cards=True)
        last = await companion.search(
            lambda db, search: unrecorded(db, search, clean, now, prefix.room, companion.lore_file.current)
        )
        return await self._generate(incoming, prefix.messages[0]["content"], companion.safe(last))

    def _end(self, db: Connection, chat: str) -> str:
        now = self.companion.shared.clock()
        if self.call.incoming.typed.strip().lower() == "/quit":
            left = ending.quit_dream(db, chat, now)
            return "The dream is left, and nothing of it is kept." if left else "It is not dreaming."
        if not (ended := ending.end_chat(db, chat, now)):
            return ending.NONE_OPEN
        return "It wakes." if ended[0].dream else "It sleeps on this conversation."

    async def _begin(self, placed: chat_matching.ChatMatch) -> Exchange:
        companion, incoming = self.companion, self.call.incoming
        in_view = sum(line.is_talk for line in incoming.history)

        def write(db: Connection) -> tuple[Rewound, int]:
            require_ready(db, companion)
            return rewind(
                db, placed, incoming, companion.soul.config.name, companion.shared.clock()
            ), write_log.newest(db)

        if placed.move != "next":
            clean = gate.clean_message(incoming.typed, companion.soul.config.doctor_token)
            rewound, last_write = await companion.vault.write(write)
            if rewound.again:
                exchange = await prompted(companion, rewound.again, clean, last_write, in_view)
                return replace(exchange, change=rewound.write)
        return await begin(
            companion, IncomingMessage(incoming.typed, placed.chat, tail=placed.tail, in_view=in_view)
        )

    async def _recorded(self, chat: str) -> Relayed:
        companion, call = self.companion, self.call

        def locate(db: Connection) -> tuple[chat_matching.ChatMatch, AppRequest]:
            placed = chat_matching.match_chat(db, call.incoming, chat, sure=bool(self.named))
            return prefill.with_prefill(db, call.incoming, placed), model_request.without_what_is_gone(
                db, call.incoming, chat
            )

        # Again, now that it has the floor: the reply before may only just have been stored.
        placed, incoming = await companion.vault.read(locate)
        is_prefilled = "prefill" in placed.tail and not companion.unrecorded.was_incognito(
            incoming.newest.text
        )
        if incoming.partial is not None and placed.move != "again" and not is_prefilled:
            return await self._unrecorded(chat, BEGUN_ELSEWHERE)
        exchange = await self._begin(placed)
        self.hosted.drop(companion, exchange)
        (system, *own_history), prompt = exchange.prompt.messages[:-1], exchange.prompt
        if exchange.turn.dreamt:  # Its waking life is hazy, and that goes for the app's too.
            history = [
                AppHistoryItem("user" if each["role"] == "user" else "assistant", each["content"])
                for each in own_history
            ]
            incoming = replace(incoming, system="", notes="", history=history)
        try:
            relayed = await self._generate(incoming, system["content"], prompt.last, prompt.max_tokens)
        except ModelError:
            if exchange.change:  # The app still shows the reply that this was to replace.
                await undo(companion, exchange.change)
            raise
        notices = exchange.clean.notices + prompt.directions.notices + relayed.notices
        if relayed.tool_calls:  # The app comes back with their results, and the reply follows then.
            self.hosted.keep(companion, exchange)
            return replace(relayed, notices=notices)
        whole = " ".join(filter(None, (prefill.reply_so_far(incoming, placed), relayed.text)))
        finished = await finish(
            companion,
            exchange,
            whole,
            stopped=relayed.finish == "stopped",
            cut_off=relayed.finish == "length",
        )
        return replace(relayed, notices=notices + finished.notices)

    async def run(self) -> Relayed:
        companion, incoming = self.companion, self.call.incoming
        if not incoming.is_chore and await froze(companion, IncomingMessage(incoming.typed)):
            return Relayed(FROZEN)
        command = incoming.typed.strip().lower() in SLEEP and not incoming.is_chore
        follows_last = command or incoming.typed.lstrip().startswith("~~")
        try:
            with companion.shared.model_queue.chatting():
                chat = (
                    self.named
                    or (
                        await companion.vault.read(
                            chat_matching.match_chat, incoming, None, sure=False, follows_last=follows_last
                        )
                    ).chat
                )
                if incoming.is_chore or self.incognito:
                    return (
                        Relayed("Nothing is recorded in incognito.")
                        if command
                        else await self._unrecorded(chat, None if self.incognito else incoming.chore)
                    )
                notices = await companion.shared.embedder.fetch()
                async with chat_lock(companion, chat):
                    relayed = (
                        Relayed(await companion.vault.write(self._end, chat))
                        if command
                        else await self._recorded(chat)
                    )
                return replace(relayed, notices=notices + relayed.notices)
        finally:
            companion.shared.wake()
