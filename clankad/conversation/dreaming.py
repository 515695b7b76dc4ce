"""Holds the rules of a dream in progress: when it may begin, what it echoes, and what ends it."""

import re
from datetime import datetime, timedelta

from sqlalchemy import Connection

from clankad.errors import NotDreaming
from clankad.intake.gate import CleanMessage
from clankad.memory import chats, memories, memory_list, memory_queries, scopes, transcript
from clankad.memory.chats import Conversation
from clankad.memory.memories import LEVELS, Memory
from clankad.memory.transcript import Turn
from clankad.memory.turn_features import ONLY_QUESTIONS, features_of
from clankad.recall import shown_log
from clankad.recall.search import Hit, Search
from clankad.recall.selection import recall
from clankad.text.words import is_small_talk, spaced_words

FRAGMENTS_THAT_RETURN = 5
LOOKS_BACK = 200
EXPIRED_DREAM_GRACE = timedelta(hours=8)
_UNBEARABLE = re.compile(
    r"\bI (?:can ?not|can['’]t) bear\b[^\"“\n]{0,40}[\"“]([^\"”\n]{1,500})[\"”]", re.IGNORECASE
)
_NOT_SENT = "The message was not stored."
TIMED_OUT = f"The dream timed out, and it is awake. {_NOT_SENT} Send it again to say it awake."


def require_valid_markers(
    clean: CleanMessage, conversation: Conversation | None, last: Conversation | None
) -> None:
    """Refuse a dream marker that can't apply, since what was meant for a dream must not be stored as said awake."""
    if conversation and conversation.dream:
        return
    if clean.dream and conversation:
        raise NotDreaming(
            f"It is awake. ~~ starts a dream only as the first message after /sleep. {_NOT_SENT}"
        )
    if clean.dream and (last is None or last.dream):
        why = "It has already dreamt since it last slept" if last else "It has not slept yet"
        raise NotDreaming(f"{why}. Talk, then /sleep, then ~~. {_NOT_SENT}")
    if clean.echo and not clean.dream:
        raise NotDreaming(f"<< shows an echo only in a dream, and it is not dreaming. {_NOT_SENT}")


def continues_expired_dream(db: Connection, last: Conversation | None, text: str, now: datetime) -> bool:
    """Tell whether the text may be meant for a dream that has timed out. This is true only once for each dream."""
    if not (last and last.lapsed and last.last_at):
        return False
    chats.update_conversation(db, last.id, lapsed=False)
    return now - last.last_at < EXPIRED_DREAM_GRACE and not is_small_talk(text)


def begin(db: Connection, chat: str | None, now: datetime) -> Conversation:
    fragments = memory_queries.newest_fragments(db, FRAGMENTS_THAT_RETURN)
    standing = [(fragment_id, "", f'"{text}"') for fragment_id, text in fragments]
    return chats.start_dream(db, chat, now, standing=standing)


def _was_the_users(item: Memory | Turn) -> bool:
    if isinstance(item, Memory):
        return item.subject != "companion" and item.status == "current"
    if item.role != "user" or item.unmeant or is_small_talk(item.text):
        return False
    return features_of(item.text).asks != ONLY_QUESTIONS


def _sources(item: Memory | Turn) -> set[int]:
    return item.stating_turn_ids if isinstance(item, Memory) else {item.id}


def pick_echo(db: Connection, search: Search, turn: Turn) -> Hit | None:
    """Pick the memory or turn to echo: even a faint match, or else the strongest memory. None is used twice."""
    turns = transcript.turns_of(db, turn.conversation_id)
    earlier = [each for each in turns if each.role == "user" and each != turn]
    echoed = [hit.item for each in earlier for hit in shown_log.for_message(db, each.id).recalled]
    used = {turn_id for item in echoed for turn_id in _sources(item)}
    beliefs = memory_list.page(db, memory_list.Filter(memories.BELIEF_KINDS), None, LOOKS_BACK)
    beliefs.sort(key=lambda memory: (LEVELS.index(memory.level), abs(memory.feeling or 0)), reverse=True)
    others: list[Memory | Turn] = [*beliefs, *transcript.latest_waking_turns(db, LOOKS_BACK, scopes.REAL)]
    recalled = recall(search, [turn.text], search.settings.limit)
    matching = [hit for hit in recalled if 2 * hit.relevance >= search.settings.min_relevance]
    fallbacks = [hit for hit, _ in search.without_outdated([Hit(item, 0, {}) for item in others])]
    for hit in (*matching, *fallbacks):
        if _was_the_users(hit.item) and used.isdisjoint(_sources(hit.item)):
            return hit
    return None


def unbearable_quote(db: Connection, conversation_id: int, reply: str) -> str | None:
    """Return the words that the reply says it can't bear, if the user did write them in this dream."""
    turns = transcript.turns_of(db, conversation_id)
    written = [spaced_words(turn.text) for turn in turns if turn.role == "user"]
    for match in _UNBEARABLE.finditer(reply):
        quote = match[1]
        if not is_small_talk(quote) and any(spaced_words(quote) in text for text in written):
            return quote
    return None
