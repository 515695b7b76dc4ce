"""Builds the request for one reply: the fixed context, then a last message with whatever changes."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection

from clankad.conversation import prompt_notes
from clankad.conversation.archive_commands import Errand, asks_for_archive_change, command_in
from clankad.conversation.archive_search import ArchiveResults, search_for_reply
from clankad.conversation.context_window import ContextWindow
from clankad.conversation.correction_notices import correction_notices_for
from clankad.conversation.prompt_notes import PromptNote, VisibleTurns
from clankad.conversation.reply_instructions import ReplyInstructions, cue_text, instructions_for
from clankad.conversation.search_intent import LONGEST, SearchIntent, search_intent_in
from clankad.conversation.story_notes import story_notes
from clankad.conversation.system_prompt import indexes_that_fit
from clankad.intake.gate import CleanMessage
from clankad.memory import prompt_cues, scopes, stores, transcript
from clankad.memory.chats import Conversation
from clankad.memory.memories import Memory
from clankad.memory.prompt_cues import Cue
from clankad.memory.transcript import Turn
from clankad.model.request import Message, merge_same_role
from clankad.recall.question import read_question
from clankad.recall.recollection import recollect
from clankad.recall.search import Hit, Search, SearchFilter
from clankad.soul.lore import Lore
from clankad.text.dates import in_words
from clankad.text.templates import fill
from clankad.text.tokens import PER_MESSAGE, clip, estimate
from clankad.text.words import counted

TOKENS_PER_PARAGRAPH = 200
PICTURE_TOKENS, PICTURE_STAYS = 800, 3  # A guess at its size; for how many further messages it is sent.
# Told to "reply to" a message, a small model writes a script, and may stop after its own name.
USER_SAYS = "The user says to you"
NO_ROOM_FOR_NOTES = (
    "The model's window is too small for the persona and the guide to taking notes, so it only keeps quotes. "
    "Give it a larger window, and set `context_window` under [model]."
)
_NOTHING_DONE = "Nothing was done to the archive. `clanka archive` and `clanka export` do that."
STILL_LOADING = "Its long history is still being loaded, so only the newer part was recalled for this reply."
_TOO_LONG = "This message is stored whole, but only its start fits the model's window."


@dataclass(frozen=True)
class Retry:
    """What is asked of another try at a reply. It goes to the model with that one request."""

    hint: str = ""
    start: str = ""  # Of a reply that is to be continued.


NO_RETRY = Retry()


@dataclass(frozen=True)
class ReplyRequest:
    """The stored message that needs a reply, with what came with it."""

    turn: Turn
    clean: CleanMessage
    now: datetime
    in_view: int | None  # How many earlier messages a client with its own history shows the model.
    retry: Retry
    told_by_others: list[Hit]  # What the other companions of a role-play's world remember.


@dataclass(frozen=True)
class Prompt:
    messages: list[Message]
    last_message: str  # The last message, without any unanswered one that is joined to it.
    lead: str  # What comes in it ahead of the user's words.
    max_tokens: int
    first_in_view: int
    allowance: int
    standing: list[int]
    last_time: list[Memory | Turn]  # What the system message tells of the conversation before.
    recalled: list[Hit]
    instructions: ReplyInstructions
    intent: SearchIntent | None  # To search the archive.
    errand: Errand | None
    room: int  # Tokens left for what a tool finds.
    picture_of: int | None  # The message whose picture goes with the request.
    has_story: bool  # It holds part of a role-play.


def _search_asked_for(db: Connection, conversation: Conversation) -> SearchIntent | None:
    """Return the search that a reflection found an earlier message to ask for, in words that no pattern knew."""
    cues = prompt_cues.given_in(db, conversation.id)
    given = [(turn_id, each.name) for turn_id, each in cues if each.name in ("search", "searched")]
    message = transcript.get(db, given[-1][0]) if given and given[-1][1] == "search" else None
    if message is None or (message.id, "searched") in given:
        return None
    return SearchIntent(message.text[:LONGEST], SearchFilter(), None, True)


def _from_markers(clean: CleanMessage, room: int) -> str:
    text = ""
    if clean.paragraphs:
        text += f" Reply in about {counted(clean.paragraphs, 'paragraph')}."
    if clean.asides:
        asides = clip(" / ".join(clean.asides), room // 4)
        text += " " + fill("clankad.conversation", "prompts/aside.md", asides=asides)
    return text


def _asking_again(retry: Retry, room: int) -> list[Message]:
    """Return the messages that ask for another try. They go last, so the first try's prompt stays cached."""
    if retry.start:
        start = clip(retry.start[::-1], room // 3)[::-1]  # Its end is what matters.
        go_on = Message(role="user", content=cue_text("continue").strip())
        return [Message(role="assistant", content=start), go_on]
    return [Message(role="user", content=cue_text("hint", hint=retry.hint).strip())] if retry.hint else []


def _picture_to_send(history: list[Turn], turn: Turn) -> int | None:
    """Pick the turn whose picture to send: this one, or one just answered, as the user may ask more about it."""
    answered = {each.parent_id for each in history if each.role == "assistant"}
    recent = [each for each in history if each.role == "user"][-PICTURE_STAYS:]
    candidates = [each for each in recent if each.id in answered]
    return next((each.id for each in (turn, *reversed(candidates)) if each.has_picture), None)


def likely_start(now: datetime) -> str:
    """Return how the last message starts when nothing is recalled."""
    return f"It is {in_words(now)}.\n\n{USER_SAYS}:"


def unrecorded_message(
    db: Connection, search: Search, clean: CleanMessage, now: datetime, room: int, lore: list[Lore]
) -> str:
    """Build the last message for an exchange that belongs to no conversation, with only the time and recall."""
    is_real = search.scope == scopes.REAL
    intent = search_intent_in([clean.text], stores.list_all(db), now, search.name) if is_real else None
    room = min(room, search.settings.budget)
    results = search_for_reply(db, search, intent, now, [], room).text if intent else ""
    recalled = recollect(search, [clean.text], search.settings.limit)
    found = [each.text for each in prompt_notes.recalled_notes(recalled, clean.text, now, intent, room)]
    found += prompt_notes.lore_lines(lore, [clean.text])
    fitting = indexes_that_fit(found, room - estimate(results))
    notes = "".join(f" {found[index]}" for index in fitting) + results
    return f"It is {in_words(now)}.{notes}{_from_markers(clean, room)}\n\n{USER_SAYS}: {clean.text}"


def _instructions(
    db: Connection, context: ContextWindow, conversation: Conversation, request: ReplyRequest
) -> tuple[ReplyInstructions, Errand | None]:
    """Return the instructions for this reply, and any change to the archive that the message asks for."""
    if conversation.dream:
        return ReplyInstructions(), None
    turn = request.turn
    if (
        conversation.roleplay or turn.roleplay
    ):  # The companion's own mood, threads and archive stay out of a story.
        text = "" if turn.roleplay else cue_text("out_of_character")
        text += cue_text("goodnight") if request.clean.goodnight else ""
        return ReplyInstructions(text, notices=correction_notices_for(db, turn)), None
    used = conversation.spent / context.allowance
    instructions = instructions_for(db, context.config, conversation, turn, request.clean, request.now, used)
    if errand := command_in(db, turn.text):
        instructions.text += cue_text("errand")
        instructions.notices.append(errand.notice(context.config.id))
    elif asks_for_archive_change(turn.text):
        instructions.text += cue_text("beyond_it")
        instructions.notices.append(_NOTHING_DONE)
    return instructions, errand


def _search_intent(
    db: Connection, search: Search, conversation: Conversation, turns: list[Turn], now: datetime
) -> SearchIntent | None:
    texts = [each.text for each in turns[-7:] if each.role == "user"]
    intent = search_intent_in(texts[-3:], stores.list_all(db), now, search.name)
    if intent and not intent.is_order and read_question(search, texts[-1]).is_of_last_time:
        return None  # Recall answers that.
    if intent and not intent.is_casual:
        return intent
    return _search_asked_for(db, conversation) or intent


def _tokens_needed(text: str, after: list[Message], has_picture: bool) -> int:
    needed = estimate(text) + PER_MESSAGE + sum(estimate(each["content"]) + PER_MESSAGE for each in after)
    return needed + PICTURE_TOKENS if has_picture else needed


def _visible(turns: list[Turn], view: list[Turn], in_view: int | None) -> VisibleTurns:
    seen = {turns[-1].id, *(each.id for each in view[::-1][:in_view])}
    return VisibleTurns(turns, seen, seen if in_view is None else set())


def _record(
    instructions: ReplyInstructions,
    notes: list[PromptNote],
    context: ContextWindow,
    turn: Turn,
    is_first: bool,
) -> None:
    """Add the cues of the notes that fitted, and any notices about the size of the window."""
    instructions.cues += [each for note in notes for each in note.cues]
    if turn.dreamt:
        instructions.notices += [note.text for note in notes]
    if context.lacks_room_for_notes and is_first:
        instructions.notices.append(NO_ROOM_FOR_NOTES)
    if estimate(turn.text) > context.max_message_tokens:
        instructions.notices.insert(0, _TOO_LONG)


def build(
    db: Connection,
    search: Search,
    context: ContextWindow,
    conversation: Conversation,
    request: ReplyRequest,
    lore: list[Lore],
) -> Prompt:
    """Fit the history into the window, and then fill the room that is left with what is recalled."""
    turn, clean, now = request.turn, request.clean, request.now
    instructions, errand = _instructions(db, context, conversation, request)
    in_story = bool(conversation.roleplay or turn.roleplay)
    opening = "" if conversation.dream or turn.roleplay else f"It is {in_words(now)}."
    handover = "This happens to you now" if conversation.dream else USER_SAYS
    handed_over = f"\n\n{handover}: {context.message(turn)['content']}"
    closing = instructions.text + _from_markers(clean, context.free_tokens) + handed_over

    history = [earlier for earlier in context.history() if earlier.id < turn.id]
    turns = [*history, turn]
    picture_of, after = _picture_to_send(history, turn), _asking_again(request.retry, context.free_tokens)
    needed = _tokens_needed(opening + closing, after, bool(picture_of))
    intent = (
        None
        if conversation.dream or in_story or errand
        else _search_intent(db, search, conversation, turns, now)
    )
    room_for_results = 0
    if intent and not intent.is_casual:
        instructions.cues.append(Cue("searched"))
        room_for_results = min(context.budget, context.free_tokens // 3)
    view = context.fit(history, needed + room_for_results)
    room = min(context.budget, context.free_tokens - needed - sum(map(context.cost, view)))

    if conversation.dream:  # A dream has no time, no cards and no recall.
        notes = prompt_notes.echo_notes(db, search, turn, instructions) if clean.echo else []
    else:
        visible = _visible(turns, view, request.in_view)
        if in_story:
            notes = story_notes(search, context, conversation, visible, request.told_by_others, room)
        else:
            notes = prompt_notes.memory_notes(
                db, search, context, conversation, visible, instructions, intent, room
            )
        notes += map(PromptNote, prompt_notes.lore_lines(lore, [each.text for each in turns[-2:]]))
    results = search_for_reply(db, search, intent, now, [turn.id], room) if intent else ArchiveResults("")
    fitting = indexes_that_fit((note.text for note in notes), room - estimate(results.text))
    notes = [notes[index] for index in fitting]
    recalled_text = context.safe("".join(f" {note.text}" for note in notes) + results.text)
    instructions.notices += map(context.safe, results.notices)
    if search.was_partial:
        instructions.notices.append(STILL_LOADING)
    _record(instructions, notes, context, turn, is_first=not history)

    last = opening + recalled_text + closing
    messages = [context.system, *map(context.message, view), Message(role="user", content=last.lstrip())]
    return Prompt(
        messages=merge_same_role(messages + after),
        last_message=last.lstrip(),
        lead=last.removesuffix(handed_over).strip(),
        max_tokens=context.reply_tokens((clean.paragraphs or 0) * TOKENS_PER_PARAGRAPH),
        first_in_view=[*view, turn][0].id if len(view) < len(history) else 0,
        allowance=context.allowance,
        standing=list(dict.fromkeys(context.standing + [note.memory_id for note in notes if note.memory_id])),
        last_time=context.last_time,
        recalled=[note.hit for note in notes if note.hit] + results.hits,
        instructions=instructions,
        intent=intent,
        errand=errand,
        room=room - estimate(recalled_text),
        picture_of=picture_of,
        has_story=in_story or any(note.hit.item.roleplay for note in notes if note.hit),
    )
