"""The request for one reply: the fixed context, then a last message with whatever changes."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection

from clankad.conversation.archive_commands import Errand, errand_in, is_beyond_it
from clankad.conversation.archive_search import ArchiveResults, search_for_reply
from clankad.conversation.context_window import Context
from clankad.conversation.prompt_notes import (
    Note,
    Visible,
    echo_notes,
    lore_lines,
    may_be_shown,
    memory_notes,
)
from clankad.conversation.recall_text import change_in, line
from clankad.conversation.reply_instructions import Directions, cue, directions
from clankad.conversation.search_intent import LONGEST, SearchIntent, search_intent_in
from clankad.conversation.system_prompt import within
from clankad.intake.gate import CleanMessage
from clankad.memory import prompt_cues, stores, transcript
from clankad.memory.chats import Conversation
from clankad.memory.prompt_cues import Cue
from clankad.memory.transcript import Turn
from clankad.model.request import Message, alternating
from clankad.recall.search import Hit, Search, Within
from clankad.recall.selection import recall
from clankad.soul.lore import Lore
from clankad.text.dates import spoken
from clankad.text.templates import fill
from clankad.text.tokens import PER_MESSAGE, clip, estimate

TOKENS_A_PARAGRAPH = 200
PICTURE_TOKENS, PICTURE_STAYS = 800, 3  # A guess at its size; for how many further messages it is sent.
# Told to "reply to" a message, a small model writes a script, and may stop after its own name.
HANDOVER = "The user says to you"
NO_ROOM_FOR_NOTES = (
    "The model's window is too small for the persona and the guide to taking notes, so it only keeps quotes. "
    "Give it a larger window, and set `context_window` under [model]."
)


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


@dataclass(frozen=True)
class Prompt:
    messages: list[Message]
    last: str  # The last message, without any unanswered one that is joined to it.
    lead: str  # What comes in it ahead of the user's words.
    max_tokens: int
    first_in_view: int
    allowance: int
    standing: list[int]
    recalled: list[Hit]
    directions: Directions
    intent: SearchIntent | None  # To search the archive.
    errand: Errand | None
    room: int  # Tokens left for what a tool finds.
    picture_of: int | None  # The message whose picture goes with the request.


def _search_asked_for(db: Connection, talk: Conversation) -> SearchIntent | None:
    """The model took an earlier message for a request to search, in words that no pattern knew."""
    given = [
        (turn_id, each.name)
        for turn_id, each in prompt_cues.given_in(db, talk.id)
        if each.name in ("search", "searched")
    ]
    message = transcript.one(db, given[-1][0]) if given and given[-1][1] == "search" else None
    if message is None or (message.id, "searched") in given:
        return None
    return SearchIntent(message.text[:LONGEST], Within(), None, True)


def _from_markers(clean: CleanMessage, room: int) -> str:
    text = ""
    if clean.paragraphs:
        text += f" Reply in about {clean.paragraphs} paragraph{'s' * (clean.paragraphs > 1)}."
    if clean.asides:
        text += " " + fill(
            "clankad.conversation", "prompts/aside.md", asides=clip(" / ".join(clean.asides), room // 4)
        )
    return text


def _asking_again(retry: Retry, room: int) -> list[Message]:
    """These come last, so that the server's cache holds for all of the first try's prompt."""
    if retry.start:
        start = clip(retry.start[::-1], room // 3)[::-1]  # Its end is what matters.
        return [
            Message(role="assistant", content=start),
            Message(role="user", content=cue("continue").strip()),
        ]
    return [Message(role="user", content=cue("hint", hint=retry.hint).strip())] if retry.hint else []


def _picture_to_send(history: list[Turn], turn: Turn) -> int | None:
    """The message's own, or one that the model has just answered, since the user may ask more about it."""
    answered = {each.parent_id for each in history if each.role == "assistant"}
    recent = [each for each in history if each.role == "user"][-PICTURE_STAYS:]
    shown = [each for each in recent if each.id in answered]
    return next((each.id for each in (turn, *reversed(shown)) if each.has_picture), None)


def likely_start(now: datetime) -> str:
    """How the last message starts when nothing is recalled."""
    return f"It is {spoken(now)}.\n\n{HANDOVER}:"


def unrecorded(
    db: Connection, search: Search, clean: CleanMessage, now: datetime, room: int, lore: Lore
) -> str:
    """The last message of an exchange that belongs to no conversation, with only the time and recall."""
    intent, room = (
        search_intent_in([clean.text], stores.listed(db), now, search.name),
        min(room, search.settings.budget),
    )
    reached = search_for_reply(db, search, intent, now, [], room).text if intent else ""
    found = [
        line(hit.item, clean.text) + change_in(hit)
        for hit in recall(search, [clean.text], search.settings.limit)
        if may_be_shown(hit, intent)
    ]
    found += lore_lines(lore, [clean.text])
    notes = "".join(f" {found[place]}" for place in within(found, room - estimate(reached))) + reached
    return f"It is {spoken(now)}.{notes}{_from_markers(clean, room)}\n\n{HANDOVER}: {clean.text}"


def _instructions(
    db: Connection, context: Context, talk: Conversation, request: ReplyRequest
) -> tuple[Directions, Errand | None]:
    """What the companion is told to do in this reply, and any change to the archive that the message asks for."""
    if talk.dream:
        return Directions(), None
    turn = request.turn
    asked = directions(
        db, context.config, talk, turn, request.clean, request.now, talk.spent / context.allowance
    )
    if errand := errand_in(db, turn.text):
        asked.text += cue("errand")
        asked.notices.append(errand.notice(context.config.id))
    elif is_beyond_it(turn.text):
        asked.text += cue("beyond_it")
        asked.notices.append("Nothing was done to the archive. `clanka archive` and `clanka export` do that.")
    return asked, errand


def _search_intent(
    db: Connection, search: Search, talk: Conversation, said: list[Turn], now: datetime
) -> SearchIntent | None:
    messages = [each.text for each in said[-7:] if each.role == "user"]
    intent = search_intent_in(messages[-3:], stores.listed(db), now, search.name)
    return intent if intent and not intent.passing else _search_asked_for(db, talk) or intent


def _tokens_needed(text: str, after: list[Message], has_picture: bool) -> int:
    needed = estimate(text) + PER_MESSAGE + sum(estimate(each["content"]) + PER_MESSAGE for each in after)
    return needed + PICTURE_TOKENS if has_picture else needed


def _visible(said: list[Turn], view: list[Turn], in_view: int | None) -> Visible:
    seen = {said[-1].id, *(each.id for each in view[::-1][:in_view])}
    return Visible(said, seen, seen if in_view is None else set())


def _record(asked: Directions, notes: list[Note], context: Context, turn: Turn, is_first: bool) -> None:
    """Adds the cues of the notes that fitted, and what the user should be told of the window."""
    asked.cues += [each for note in notes for each in note.cues]
    if turn.dreamt:
        asked.notices += [note.text for note in notes]
    if context.lacks_room_for_notes and is_first:
        asked.notices.append(NO_ROOM_FOR_NOTES)
    if estimate(turn.text) > context.longest:
        asked.notices.insert(0, "This message is stored whole, but only its start fits the model's window.")


def build(
    db: Connection, search: Search, context: Context, talk: Conversation, request: ReplyRequest, lore: Lore
) -> Prompt:
    """Fits the history into the window, and then fills the room that is left with what is recalled."""
    turn, clean, now = request.turn, request.clean, request.now
    asked, errand = _instructions(db, context, talk, request)
    opening, handover = ("", "This happens to you now") if talk.dream else (f"It is {spoken(now)}.", HANDOVER)
    words = f"\n\n{handover}: {context.message(turn)['content']}"
    closing = asked.text + _from_markers(clean, context.free) + words

    history = [earlier for earlier in context.history() if earlier.id < turn.id]
    said = [*history, turn]
    picture_of, after = _picture_to_send(history, turn), _asking_again(request.retry, context.free)
    needed = _tokens_needed(opening + closing, after, bool(picture_of))
    intent = None if talk.dream or errand else _search_intent(db, search, talk, said, now)
    room_for_results = 0
    if intent and not intent.passing:
        asked.cues.append(Cue("searched"))
        room_for_results = min(context.budget, context.free // 3)
    view = context.fit(history, needed + room_for_results)

    if talk.dream:  # A dream has no time, no cards and no recall.
        notes = echo_notes(db, search, turn, asked) if clean.echo else []
    else:
        notes = memory_notes(db, search, context, talk, _visible(said, view, request.in_view), asked, intent)
        notes += map(Note, lore_lines(lore, [each.text for each in said[-2:]]))
    room = min(context.budget, context.free - needed - sum(map(context.cost, view)))
    results = search_for_reply(db, search, intent, now, [turn.id], room) if intent else ArchiveResults("")
    notes = [notes[place] for place in within((note.text for note in notes), room - estimate(results.text))]
    recalled_text = context.safe("".join(f" {note.text}" for note in notes) + results.text)
    asked.notices += map(context.safe, results.notices)
    _record(asked, notes, context, turn, is_first=not history)

    last = opening + recalled_text + closing
    return Prompt(
        messages=alternating(
            [context.system, *map(context.message, view), Message(role="user", content=last.lstrip()), *after]
        ),
        last=last.lstrip(),
        lead=last.removesuffix(words).strip(),
        max_tokens=context.reply_tokens((clean.paragraphs or 0) * TOKENS_A_PARAGRAPH),
        first_in_view=[*view, turn][0].id if len(view) < len(history) else 0,
        allowance=context.allowance,
        standing=list(dict.fromkeys(context.standing + [note.memory_id for note in notes if note.memory_id])),
        recalled=[note.hit for note in notes if note.hit] + results.hits,
        directions=asked,
        intent=intent,
        errand=errand,
        room=room - estimate(recalled_text),
        picture_of=picture_of,
    )
