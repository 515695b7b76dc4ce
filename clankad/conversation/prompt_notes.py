"""Collects the lines from memory for the last message of a request: recall, news, a thread and lore."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import datetime

from sqlalchemy import Connection

from clankad.conversation import dreaming
from clankad.conversation.context_window import ContextWindow
from clankad.conversation.overview_text import overview_lines
from clankad.conversation.recall_text import outdated_note, recall_line
from clankad.conversation.reply_instructions import ReplyInstructions, cue_text
from clankad.conversation.search_intent import SearchIntent
from clankad.memory import cards, memories, mood, transcript, unprompted
from clankad.memory.chats import Conversation
from clankad.memory.memories import Memory
from clankad.memory.prompt_cues import Cue
from clankad.memory.transcript import Turn
from clankad.recall.recollection import Recollection, recollect
from clankad.recall.search import Hit, Search
from clankad.soul.lore import Lore
from clankad.text.tokens import clip, estimate
from clankad.text.words import one_line

ECHO_TOKENS = 100
OVERVIEW_SHARE, SHARE_BESIDE_SEARCH = 0.9, 0.5  # Of the room for one message.


@dataclass(frozen=True)
class PromptNote:
    """A line from memory, and what to record if it fits."""

    text: str
    hit: Hit | None = None
    memory_id: int | None = None
    cues: list[Cue] = field(default_factory=list)


def _standing_news(
    db: Connection, context: ContextWindow, conversation: Conversation, seen: set[int]
) -> tuple[list[Memory], list[Memory]]:
    """Return the lasting facts that have ended since the system message was fixed, and those that are new."""
    fixed = {memory_id for memory_id, *_ in conversation.standing or []}
    others = cards.always_shown(db, but=fixed)
    added = [memory for memory in others if seen.isdisjoint(memory.stating_turn_ids)]
    return memories.no_longer_true(db, context.standing), added


def _cause_of_mood(db: Connection, search: Search, now: datetime | None, shown: set[int]) -> list[PromptNote]:
    """Quote the words that caused the mood, while they are recent and still true. They count as recalled."""
    feeling = mood.current(db)
    turn_id = mood.causing_turn_id(db, now) if now and feeling.in_words else None
    turns = [
        each for each in transcript.turns_by_id(db, {turn_id or 0} - shown).values() if not each.roleplay
    ]
    hits = [hit for hit, _ in search.without_outdated([Hit(turn, 0, {"mood": 1}) for turn in turns])]
    return [
        PromptNote(cue_text("cause").lstrip() + " " + recall_line(replace(hit.item, text=feeling.why)), hit)
        for hit in hits
        if feeling.why in hit.item.text
    ]


def may_be_shown(hit: Hit, intent: SearchIntent | None) -> bool:
    """Tell whether a hit may be shown beside a search, which brings its own turns and may name a store or time."""
    if hit.skip_reason:
        return False
    if not intent or intent.is_casual:
        return True
    return hit.source == "memory" and not intent.store and intent.within.includes(hit.at)


def recalled_notes(
    recalled: Recollection,
    message: str,
    now: datetime,
    intent: SearchIntent | None,
    room: int,
    in_view: Callable[[Memory], bool] = lambda _: False,
) -> list[PromptNote]:
    """Word what a message brings to mind. Its overviews share most of the room."""
    is_search = bool(intent and not intent.is_casual)
    # A search of one store must show nothing else, and any search says for itself that it found nothing.
    overviews = [
        each
        for each in recalled.overviews
        if not (is_search and (each.is_empty or (intent and intent.store)))
    ]
    notes, left = [], int(room * (SHARE_BESIDE_SEARCH if is_search else OVERVIEW_SHARE))
    for count, overview in enumerate(overviews):
        hits = [hit for hit in overview.hits if overview.kind == "period" or may_be_shown(hit, intent)]
        shown = (
            overview_lines(replace(overview, hits=hits), now, left // (len(overviews) - count), in_view)
            if hits or not overview.hits
            else []
        )
        notes += [PromptNote(text, hit) for text, hit in shown]
        left -= sum(estimate(f" {text}") for text, _ in shown)
    for hit in recalled.others:
        if may_be_shown(hit, intent):
            notes.append(PromptNote(recall_line(hit.item, message, now) + outdated_note(hit), hit))
    if recalled.knows_nothing and not intent:
        notes.append(PromptNote(cue_text("knows_nothing").strip()))
    return notes


@dataclass(frozen=True)
class VisibleTurns:
    """What the model is shown of the conversation, so that recall doesn't repeat it."""

    turns: list[Turn]  # The whole conversation, ending in the new message.
    seen: set[int]  # The turns that are in the request.
    # The same, unless an app sends its own history, which lacks what the companion wrote first.
    on_screen: set[int]


def memory_notes(
    db: Connection,
    search: Search,
    context: ContextWindow,
    conversation: Conversation,
    visible: VisibleTurns,
    instructions: ReplyInstructions,
    intent: SearchIntent | None,
    room: int,
) -> list[PromptNote]:
    """Return every line that may go with this message, the most important first."""
    turns, seen = visible.turns, visible.seen
    thread = instructions.thread
    ended, news = _standing_news(db, context, conversation, seen)
    shown = {*context.standing, *(memory.id for memory in news), thread[0].memory_id if thread else None}

    def in_view(item: Memory) -> bool:
        return item.id in shown or (item.status == "current" and seen.issuperset(item.stating_turn_ids))

    queries = [each.text for each in turns if each.role == "user"][-context.config.recall_window :]
    recalled = recollect(search, queries, search.settings.limit, seen, in_view)
    notes = recalled_notes(recalled, turns[-1].text, search.now, intent, room, in_view)
    unanswered = [each for each in unprompted.unanswered(db, turns[-1]) if each.id not in visible.on_screen]
    written_first = [Hit(each, 0, {"unanswered": 1}) for each in unanswered]
    notes = [each for each in notes if not (each.hit and each.hit.item in unanswered)]
    cited: set[int] = set()
    for hit in filter(None, (each.hit for each in notes)):
        cited |= hit.item.stating_turn_ids if isinstance(hit.item, Memory) else {hit.item.id}
    # What corrects the system message comes first, and what is relevant to this message comes before news.
    return [
        *(PromptNote(recall_line(memory), memory_id=memory.id) for memory in ended),
        *(PromptNote(recall_line(hit.item) + cue_text("wrote_first"), hit) for hit in written_first),
        *([PromptNote(thread[1], memory_id=thread[0].memory_id, cues=[thread[0]])] if thread else []),
        *notes,
        *_cause_of_mood(db, search, turns[-1].at, seen | cited),
        *(PromptNote(recall_line(memory, now=search.now), memory_id=memory.id) for memory in news),
    ]


def lore_lines(lore: list[Lore], texts: list[str]) -> list[str]:
    matching = (text for book in lore for text in book.matching_texts("\n".join(texts)))
    return [f"Of your world: {one_line(text)}" for text in matching]


def echo_notes(
    db: Connection, search: Search, turn: Turn, instructions: ReplyInstructions
) -> list[PromptNote]:
    if not (hit := dreaming.pick_echo(db, search, turn)):
        instructions.notices.append("There is nothing of its past left to echo.")
        return []
    words = clip(one_line(hit.item.statement if isinstance(hit.item, Memory) else hit.item.text), ECHO_TOKENS)
    return [PromptNote(cue_text("echo", words=words).strip(), hit)]
