"""Offers the two halves of an exchange to a host, which calls its own model between them."""

from dataclasses import dataclass, replace

from clankad.companion.companion import Companion
from clankad.conversation import roleplaying
from clankad.conversation.exchange import FROZEN, Exchange, IncomingMessage, begin, finish, freeze_if_token
from clankad.conversation.pipeline import Reply, chat_lock, reply_of
from clankad.errors import Frozen, NotFound, VaultError
from clankad.intake import gate
from clankad.memory import chats, transcript
from clankad.model.request import Message

MOST_WAITING = 64


@dataclass(frozen=True)
class Begun:
    """A stored message, with the prompt that a host needs to answer it."""

    turn: int
    conversation: str
    messages: list[Message]  # The whole request, as Clanka would send it.
    context: str  # For a host that builds its own: what the last message holds besides the user's words.
    max_tokens: int
    notices: list[str]


class HostExchanges:
    """Holds unfinished exchanges in memory, since finishing one needs its asides, which may not be stored."""

    def __init__(self) -> None:
        self._waiting: dict[tuple[Companion, int], Exchange] = {}

    def keep(self, companion: Companion, exchange: Exchange) -> None:
        self._waiting[companion, exchange.turn.id] = exchange
        for oldest in list(self._waiting)[:-MOST_WAITING]:
            del self._waiting[oldest]

    def drop(self, companion: Companion, exchange: Exchange) -> None:
        self._waiting.pop((companion, exchange.turn.id), None)

    async def conclude(self, companion: Companion, chat: str | None, text: str, reply: str) -> Reply:
        """Finish the chat's newest exchange, if its message has this text and is still waiting for a reply."""
        conversation = await companion.vault.read(chats.find_open, chat)
        if conversation is None:
            return Reply()
        last = await companion.vault.read(transcript.page, conversation.id, None, 1, True)
        waiting = self._waiting.get((companion, last[0].id)) if last else None
        token = companion.soul.config.doctor_token
        if waiting and (not text.strip() or waiting.clean.text == gate.clean_message(text, token).text):
            return await self.finish(companion, waiting.turn.id, reply, False)
        return Reply()

    async def begin(self, companion: Companion, incoming: IncomingMessage) -> Begun:
        try:
            if await freeze_if_token(companion, incoming):  # Without waiting for a reply under way.
                raise Frozen(FROZEN)
            with companion.shared.model_queue.chatting():
                notices = await companion.shared.embedder.start_download()
                chat = await roleplaying.chat_for(companion, incoming.conversation, incoming.roleplay)
                async with chat_lock(companion, chat):
                    waiting = frozenset(turn for owner, turn in self._waiting if owner is companion)
                    exchange = await begin(
                        companion, replace(incoming, conversation=chat, being_answered=waiting)
                    )
        finally:
            companion.shared.wake_workers()
        turn, prompt = exchange.turn, exchange.prompt
        self.keep(companion, exchange)
        notices += exchange.clean.notices + prompt.instructions.notices
        return Begun(turn.id, turn.conversation, prompt.messages, prompt.lead, prompt.max_tokens, notices)

    async def finish(self, companion: Companion, turn_id: int, reply: str, stopped: bool) -> Reply:
        if not (exchange := self._waiting.pop((companion, turn_id), None)):
            raise NotFound(
                "No such turn is waiting for its reply: it has one already, or began too long ago or before a "
                "restart. This reply was not stored."
            )
        try:
            async with chat_lock(companion, exchange.turn.conversation):
                finished = await finish(companion, exchange, reply, stopped=stopped)
        except VaultError:  # It can be sent again.
            self._waiting[companion, turn_id] = exchange
            raise
        finally:
            companion.shared.wake_workers()
        return reply_of(exchange, finished, reply, stopped, [])
