"""Collects the lines from memory for the last message of a request in a role-play."""

from sqlalchemy import Connection

from clankad.conversation.context_window import ContextWindow
from clankad.conversation.prompt_notes import PromptNote, VisibleTurns, recalled_notes
from clankad.conversation.recall_text import outdated_note, recall_line
from clankad.conversation.reply_instructions import cue_text
from clankad.conversation.system_prompt import indexes_that_fit
from clankad.memory import memories, story
from clankad.memory.chats import Conversation
from clankad.memory.memories import Memory
from clankad.recall.recollection import recollect
from clankad.recall.search import Hit, Search, best_first, current_memories
from clankad.text.tokens import estimate

STATE_SHARE, RECALL_SHARE = 0.45, 0.75  # Of the room for one message, and of what the state leaves of it.
MOST_MATCHING_PREFERENCES = 2


def _fitting(notes: list[PromptNote], room: int) -> list[PromptNote]:
    return [notes[index] for index in indexes_that_fit((each.text for each in notes), room)]


def _state(db: Connection, scope: int, seen: set[int], room: int) -> list[PromptNote]:
    """Say how things stand, other than what the transcript in the request shows."""
    opening = PromptNote(cue_text("story_state").strip())
    unseen = [each for each in story.present_state(db, scope) if not seen.issuperset(each.stating_turn_ids)]
    notes = _fitting(
        [PromptNote(each.text, memory_id=each.id) for each in unseen], room - estimate(opening.text) - 1
    )
    return [opening, *notes] if notes else []


def _preferences(
    search: Search, context: ContextWindow, conversation: Conversation, visible: VisibleTurns
) -> list[PromptNote]:
    """Return the real preferences that have ended or are new since the system message, or that match the message."""
    fixed = {memory_id for memory_id, *_ in conversation.standing or []}
    new = (
        [each for each in story.users_preferences(search.db) if each.id not in fixed]
        if conversation.roleplay
        else []
    )
    hits = best_first(search.memories({visible.turns[-1].text: 1}, 10 * MOST_MATCHING_PREFERENCES))
    matching = list(filter(story.is_users_preference, current_memories(hits, search.settings.min_relevance)))
    wanted = {
        each.id: each
        for each in (*new, *matching[:MOST_MATCHING_PREFERENCES])
        if each.id not in context.standing and not visible.seen.issuperset(each.stating_turn_ids)
    }
    return [
        PromptNote(f"{cue_text('outside_story').strip()} {recall_line(each)}", memory_id=each.id)
        for each in (*memories.no_longer_true(search.db, context.standing), *wanted.values())
    ]


def _in_story_order(note: PromptNote) -> tuple[float, int]:
    assert note.hit
    item = note.hit.item
    return note.hit.at.timestamp() if note.hit.at else 0, item.evidence[0].turn if isinstance(
        item, Memory
    ) else item.id


def story_notes(
    search: Search,
    context: ContextWindow,
    conversation: Conversation,
    visible: VisibleTurns,
    told_by_others: list[Hit],
    room: int,
) -> list[PromptNote]:
    """Return every line that may go with this message, the most important first.

    A message that is all out of character is real life, so it recalls real life.
    """
    turn, seen = visible.turns[-1], visible.seen
    state = _state(
        search.db, turn.scope if turn.roleplay else conversation.scope, seen, int(room * STATE_SHARE)
    )
    room -= sum(estimate(f" {each.text}") for each in state)
    shown = {
        *context.standing,
        *(each.id for each in context.last_time if isinstance(each, Memory)),
        *(each.memory_id for each in state),
    }

    def in_view(item: Memory) -> bool:
        return item.id in shown or (item.status == "current" and seen.issuperset(item.stating_turn_ids))

    messages = [each.text for each in visible.turns if each.role == "user" and each.scope == turn.scope]
    queries = messages[-context.config.recall_window :]
    recalled = recollect(search.in_scope(turn.scope), queries, search.settings.limit, seen, in_view)
    if not turn.roleplay:
        return [*state, *recalled_notes(recalled, turn.text, search.now, None, room, in_view)]
    lines = [
        PromptNote(recall_line(hit.item, turn.text) + outdated_note(hit), hit)
        for hit in recalled.others
        if not hit.skip_reason
    ]
    # These have no `hit`, as their ids are of another database.
    hearsay = [
        PromptNote(cue_text("told_by", name=hit.told_by, text=hit.item.text).strip())
        for hit in told_by_others
    ]
    return [
        *state,
        *_preferences(search, context, conversation, visible),
        *sorted(_fitting(lines, int(room * RECALL_SHARE)), key=_in_story_order),
        *hearsay,
    ]
