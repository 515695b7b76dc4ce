"""Works out which role-play a message belongs to, and in which chat it goes on."""

import secrets
from datetime import datetime

from sqlalchemy import Connection

from clankad.companion.companion import Companion
from clankad.conversation import ending
from clankad.errors import BadInput, Conflict, NotDreaming
from clankad.intake.gate import CleanMessage
from clankad.memory import app_chats, chats, roleplays, scopes, transcript
from clankad.memory.chats import Conversation


async def chat_for(companion: Companion, chat: str | None, roleplay: str | None) -> str | None:
    """Return the chat for a message. Unless one is named, a role-play has its own, and real talk stays open."""
    if chat or roleplay is None:
        return chat
    own = await companion.vault.read(lambda db: roleplays.chat_of(db, roleplays.scope_named(db, roleplay)))
    return own or f"roleplay-{secrets.token_hex(3)}"


def start_or_find(db: Connection, companion: Companion, name: str | None) -> int:
    """Return the scope with that name, which is real life if there is none. The first use of a name starts it."""
    if name is None:
        return scopes.REAL
    if companion.redact(name) != name:
        raise BadInput("That role-play's name looks like a credential, and would be stored. Choose another.")
    return roleplays.find_or_start(db, name, companion.world)


def scopes_of_edit(db: Connection, message_id: int) -> tuple[int, int | None]:
    """Return the scope of an edited message's conversation, and the message's own if it was moved out of that."""
    message = transcript.require_turn(db, message_id)
    if message.dreamt:
        return scopes.REAL, None
    scope = chats.conversation(db, message.conversation_id).scope
    return scope, None if message.scope == scopes.of_message(scope, message.text) else message.scope


def continued_in(
    db: Connection, conversation: Conversation | None, scope: int, clean: CleanMessage, now: datetime
) -> Conversation | None:
    """Return the chat's open conversation if a message of that scope continues it. Otherwise end it."""
    if scope != scopes.REAL and clean.dream:
        raise NotDreaming(
            "~~ starts a dream only in real life, not in a role-play. The message was not stored."
        )
    if scope != scopes.REAL and conversation and conversation.dream:
        raise Conflict("It is dreaming. Wake it before you play. The message was not stored.")
    if conversation is None or conversation.dream or conversation.scope == scope:
        return conversation
    ending.end(db, conversation, now)
    return None


def was_said_in_real_life(db: Connection, message_id: int | None) -> bool:
    message = transcript.get(db, message_id)
    return message is not None and chats.conversation(db, message.conversation_id).scope == scopes.REAL


def scope_of_app_chat(db: Connection, chat: str, last_turns: list[str]) -> int:
    """Return the role-play of a chat app's chat. A new chat has none yet, unless its last turns were said in one.

    That is so for a branch, for a chat from which several messages were deleted, and for an imported chat.
    """
    stored = app_chats.roleplay_of_chat(db, chat) or app_chats.roleplay_with_turns(db, last_turns)
    return roleplays.require(db, stored).id if stored else scopes.NOWHERE


def name_for_app_chat(
    db: Connection, companion: Companion, chat: str, last_turns: list[str], now: datetime
) -> str:
    """Return the name of a chat app's role-play, which is started if need be."""
    if (scope := scope_of_app_chat(db, chat, last_turns)) == scopes.NOWHERE:
        scope = roleplays.start_new(db, companion.world, now)
    return roleplays.require(db, scope).name
