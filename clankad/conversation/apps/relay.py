"""Runs a whole exchange for a chat app: `begin`, the app's own request with persona and memory added, and `finish`."""

from dataclasses import dataclass, replace

from sqlalchemy import Connection

from clankad.companion.companion import Companion
from clankad.conversation import ending, roleplaying
from clankad.conversation.apps import chat_matching, model_request, prefill
from clankad.conversation.apps.app_request import END_COMMANDS, AppHistoryItem, AppRequest
from clankad.conversation.apps.history_sync import SyncResult, sync_history
from clankad.conversation.apps.model_call import AppReply, ModelCall
from clankad.conversation.exchange import (
    FROZEN,
    Exchange,
    IncomingMessage,
    begin,
    build_exchange,
    finish,
    freeze_if_token,
    prefix_of,
    require_ready,
)
from clankad.conversation.host_exchanges import HostExchanges
from clankad.conversation.pipeline import chat_lock
from clankad.conversation.prompt import unrecorded_message
from clankad.errors import ModelError
from clankad.intake import gate
from clankad.memory import write_log
from clankad.recall.search import Search
from clankad.reversal.undo import undo

BEGUN_ELSEWHERE = "It continued a reply that Clanka has no record of."


@dataclass
class Relay:
    companion: Companion
    hosted: HostExchanges
    call: ModelCall
    chat_name: str | None  # The app's id for the chat, if it sends one.
    incognito: bool
    is_roleplay: bool

    async def _generate(
        self, request: AppRequest, system: str, last: str, max_tokens: int | None = None
    ) -> AppReply:
        model = self.companion.shared.model_queue.model
        if request.is_app_task:  # A chat's title is no reply, so it isn't timed.
            return await self.call.generate(model, request, system, last, max_tokens)
        with self.companion.reply_times.timing_model(self.call.show) as timed:
            return await replace(self.call, show=timed).generate(model, request, system, last, max_tokens)

    async def _reply_unrecorded(self, chat: str, reason: str | None) -> AppReply:
        """Answer without storing anything. No `reason` means that the user chose incognito."""
        unrecorded = self.companion.unrecorded
        if reason is None:
            unrecorded.add_incognito(self.call.request.newest.text)
            return await self._forward(chat)
        unrecorded.add(reason, self.companion.shared.clock())
        relayed = await self._forward(chat)
        return replace(relayed, notices=[f"This was not recorded. {reason}", *relayed.notices])

    async def _forward(self, chat: str) -> AppReply:
        companion = self.companion
        request = await companion.vault.read(model_request.without_removed_text, self.call.request, chat)
        if request.is_app_task:
            return await self._generate(request, "", request.newest.text)
        clean = gate.clean_message(request.incoming_text, companion.soul.config.doctor_token)
        now = companion.shared.clock()
        prefix = await prefix_of(companion, None, "host", cards=not self.is_roleplay)

        def last_message(db: Connection, search: Search) -> str:
            if self.is_roleplay:
                search = search.in_scope(roleplaying.scope_of_app_chat(db, chat, request.last_turns))
            return unrecorded_message(db, search, clean, now, prefix.room, companion.lore())

        last = await companion.search(last_message)
        return await self._generate(request, prefix.messages[0]["content"], companion.redact(last))

    def _end(self, db: Connection, chat: str) -> str:
        now = self.companion.shared.clock()
        if self.call.request.incoming_text.strip().lower() == "/quit":
            left = ending.quit_dream(db, chat, now)
            return "The dream is left, and nothing of it is kept." if left else "It is not dreaming."
        if not (ended := ending.end_chat(db, chat, now)):
            return ending.NONE_OPEN
        return "It wakes." if ended[0].dream else "It sleeps on this conversation."

    def _roleplay_of(self, db: Connection, chat: str) -> str:
        require_ready(db, self.companion)
        now = self.companion.shared.clock()
        return roleplaying.name_for_app_chat(db, self.companion, chat, self.call.request.last_turns, now)

    async def _begin(self, match: chat_matching.ChatMatch) -> Exchange:
        companion, request = self.companion, self.call.request
        in_view = sum(item.is_dialogue for item in request.history)

        def write(db: Connection) -> tuple[SyncResult, int]:
            require_ready(db, companion)
            rewound = sync_history(db, match, request, companion.soul.config.name, companion.shared.clock())
            return rewound, write_log.newest_id(db)

        if match.move != "next":
            clean = gate.clean_message(request.incoming_text, companion.soul.config.doctor_token)
            rewound, last_write = await companion.vault.write(write)
            if rewound.message:
                exchange = await build_exchange(companion, rewound.message, clean, last_write, in_view)
                return replace(exchange, change=rewound.write)
        incoming = IncomingMessage(request.incoming_text, match.chat, tail=match.tail, in_view=in_view)
        if self.is_roleplay:
            incoming = replace(incoming, roleplay=await companion.vault.write(self._roleplay_of, match.chat))
        return await begin(companion, incoming)

    async def _reply_recorded(self, chat: str) -> AppReply:
        companion, call = self.companion, self.call

        def locate(db: Connection) -> tuple[chat_matching.ChatMatch, AppRequest]:
            match = chat_matching.match_chat(db, call.request, chat, sure=bool(self.chat_name))
            match = prefill.with_prefill(db, call.request, match)
            is_swipe = match.move == "again" and call.request.partial_reply is None
            if self.is_roleplay and is_swipe and roleplaying.was_said_in_real_life(db, match.turn_id):
                match = replace(match, move="edit")  # The model was changed, so the message is stored anew.
            return match, model_request.without_removed_text(db, call.request, chat)

        # Match again, now that it holds the chat's lock: the reply before may only just have been stored.
        match, request = await companion.vault.read(locate)
        is_prefilled = "prefill" in match.tail and not companion.unrecorded.was_incognito(request.newest.text)
        if request.partial_reply is not None and match.move != "again" and not is_prefilled:
            return await self._reply_unrecorded(chat, BEGUN_ELSEWHERE)
        exchange = await self._begin(match)
        self.hosted.drop(companion, exchange)
        (system, *own_history), prompt = exchange.prompt.messages[:-1], exchange.prompt
        if exchange.turn.dreamt:  # A dream is not shown waking history, and that includes the app's.
            history = [
                AppHistoryItem("user" if each["role"] == "user" else "assistant", each["content"])
                for each in own_history
            ]
            request = replace(request, system="", notes="", history=history)
        try:
            relayed = await self._generate(request, system["content"], prompt.last_message, prompt.max_tokens)
        except ModelError:
            if exchange.change:  # The app still shows the reply that this was to replace.
                await undo(companion, exchange.change)
            raise
        notices = exchange.clean.notices + prompt.instructions.notices + relayed.notices
        if relayed.tool_calls:  # The app comes back with their results, and the reply follows then.
            self.hosted.keep(companion, exchange)
            return replace(relayed, notices=notices)
        earlier, reply = prefill.whole_reply(request, match, relayed.text)
        stopped, cut_off = relayed.finish == "stopped", relayed.finish == "length"
        finished = await finish(
            companion,
            exchange,
            reply,
            stopped=stopped,
            cut_off=cut_off,
            speaker=request.speaker,
            earlier=earlier,
        )
        return replace(relayed, notices=notices + finished.notices)

    async def run(self) -> AppReply:
        companion, request = self.companion, self.call.request
        incoming = IncomingMessage(request.incoming_text)
        if not request.is_app_task and await freeze_if_token(companion, incoming):
            return AppReply(FROZEN)
        is_command = request.incoming_text.strip().lower() in END_COMMANDS and not request.is_app_task
        follows_last = is_command or request.incoming_text.lstrip().startswith("~~")
        try:
            with companion.shared.model_queue.chatting():
                chat = self.chat_name
                if not chat:
                    match = await companion.vault.read(
                        chat_matching.match_chat, request, None, sure=False, follows_last=follows_last
                    )
                    chat = match.chat
                if self.incognito and is_command:
                    return AppReply("Nothing is recorded in incognito.")
                if request.is_app_task or self.incognito:
                    return await self._reply_unrecorded(chat, None if self.incognito else request.task_reason)
                notices = await companion.shared.embedder.start_download()
                async with chat_lock(companion, chat):
                    if is_command:
                        relayed = AppReply(await companion.vault.write(self._end, chat))
                    else:
                        relayed = await self._reply_recorded(chat)
                return replace(relayed, notices=notices + relayed.notices)
        finally:
            companion.shared.wake_workers()
