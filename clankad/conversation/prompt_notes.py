"""The lines from memory that go into the last message of a request: recall, news, a thread and lore."""

from dataclasses import dataclass, field, replace
from datetime import datetime

from sqlalchemy import Connection

from clankad.conversation import dreaming
from clankad.conversation.context_window import Context
from clankad.conversation.recall_text import change_in, line
from clankad.conversation.reply_instructions import Directions, cue
from clankad.conversation.search_intent import SearchIntent
from clankad.memory import cards, memories, mood, transcript, unprompted
from clankad.memory.chats import Conversation
from clankad.memory.memories import Memory
from clankad.memory.prompt_cues import Cue
from clankad.memory.transcript import Turn
from clankad.recall.search import Hit, Search
from clankad.recall.selection import recall
from clankad.soul.lore import Lore
from clankad.text.tokens import clip
from clankad.text.words import one_line

ECHO_TOKENS = 100


@dataclass(frozen=True)
class Note:
    """A line from memory, and what to record if it fits."""

    text: str
    hit: Hit | None = None
    memory_id: int | None = None
    cues: list[Cue] = field(default_factory=list)


def _standing_news(
    db: Connection, context: Context, talk: Conversation, seen: set[int]
) -> tuple[list[Memory], list[Memory]]:
    """The lasting facts that have ended since the system message was fixed, and those that are new."""
    fixed = {memory_id for memory_id, *_ in talk.standing or []}
    added = [memory for memory in cards.standing(db, but=fixed) if seen.isdisjoint(memory.said_in)]
    return memories.no_longer_true(db, context.standing), added


def _cause_of_mood(db: Connection, search: Search, now: datetime | None, shown: set[int]) -> list[Note]:
    """The words that moved it, while they are recent and still true. They are recorded as recalled."""
    feeling = mood.current(db)
    turn_id = mood.cause(db, now) if now and feeling.in_words else None
    turns = transcript.turns_by_id(db, {turn_id or 0} - shown).values()
    hits = [hit for hit, _ in search.still_true([Hit(turn, 0, {"mood": 1}) for turn in turns])]
    return [
        Note(cue("cause").lstrip() + " " + line(replace(hit.item, text=feeling.why)), hit)
        for hit in hits
        if feeling.why in hit.item.text
    ]


def may_be_shown(hit: Hit, intent: SearchIntent | None) -> bool:
    """A search has its own turns, and nothing may come from outside the store and the time that it names."""
    return not hit.missed and (
        not intent
        or intent.passing
        or (hit.source == "memory" and not intent.store and intent.within.holds(hit.at))
    )


@dataclass(frozen=True)
class Visible:
    """What the model is shown of the conversation, so that recall doesn't repeat it."""

    said: list[Turn]  # The whole conversation, ending in the new message.
    seen: set[int]  # The turns that are in the request.
    on_screen: set[
        int
    ]  # The same, unless an app sends its own history, which lacks what the companion wrote first.


def memory_notes(
    db: Connection,
    search: Search,
    context: Context,
    talk: Conversation,
    visible: Visible,
    asked: Directions,
    intent: SearchIntent | None,
) -> list[Note]:
    """Every line that may go with this message, the most important first."""
    said, seen = visible.said, visible.seen
    thread, (ended, news) = asked.thread, _standing_news(db, context, talk, seen)
    shown = {*context.standing, *(memory.id for memory in news), thread and thread[0].memory_id}

    def in_view(item: Memory) -> bool:
        return item.id in shown or (item.status == "current" and seen.issuperset(item.said_in))

    queries = [each.text for each in said if each.role == "user"][-context.config.recall_window :]
    hits = [
        hit
        for hit in recall(search, queries, search.settings.limit, seen, in_view)
        if may_be_shown(hit, intent)
    ]
    written_first = [
        Hit(each, 0, {"unanswered": 1})
        for each in unprompted.unanswered(db, said[-1])
        if each.id not in visible.on_screen
    ]
    hits = [hit for hit in hits if hit.item not in [each.item for each in written_first]]
    told = {
        turn for hit in hits for turn in (hit.item.said_in if isinstance(hit.item, Memory) else [hit.item.id])
    }
    # What corrects the system message comes first, and what bears on this message before news that may not.
    return [
        *(Note(line(memory), memory_id=memory.id) for memory in ended),
        *(Note(line(hit.item) + cue("wrote_first"), hit) for hit in written_first),
        *([Note(thread[1], memory_id=thread[0].memory_id, cues=[thread[0]])] if thread else []),
        *(Note(line(hit.item, said[-1].text) + change_in(hit), hit) for hit in hits),
        *_cause_of_mood(db, search, said[-1].at, seen | told),
        *(Note(line(memory), memory_id=memory.id) for memory in news),
    ]


def lore_lines(lore: Lore, said: list[str]) -> list[str]:
    return [f"Of your world: {one_line(text)}" for text in lore.brought_up_by("\n".join(said))]


def echo_notes(db: Connection, search: Search, turn: Turn, asked: Directions) -> list[Note]:
    if not (hit := dreaming.echo(db, search, turn)):
        asked.notices.append("There is nothing of its past left to echo.")
        return []
    words = clip(one_line(hit.item.statement if isinstance(hit.item, Memory) else hit.item.text), ECHO_TOKENS)
    return [Note(cue("echo", words=words).strip(), hit)]
