"""The request for one reply: the fixed context, then a last message with whatever changes."""

from dataclasses import dataclass, field, replace
from datetime import datetime

from sqlalchemy import Connection

from clankad.conversation import dreaming
from clankad.conversation.context import Context
from clankad.conversation.directions import Directions, cue, directions
from clankad.conversation.errands import Errand, errand_in, is_beyond_it
from clankad.conversation.lines import change_in, line
from clankad.conversation.opening import within
from clankad.conversation.reaching import Reached, reach
from clankad.conversation.wishes import LONGEST, Wish, wish_in
from clankad.intake.gate import Heard
from clankad.memory import cards, cues, memories, mood, stores, transcript, unprompted
from clankad.memory.chats import Conversation
from clankad.memory.cues import Cue
from clankad.memory.memories import Memory
from clankad.memory.transcript import Turn
from clankad.model.request import Message, alternating
from clankad.recall.choose import recall
from clankad.recall.search import Hit, Search, Within
from clankad.soul.lore import Lore
from clankad.text.dates import spoken
from clankad.text.templates import fill
from clankad.text.tokens import PER_MESSAGE, clip, estimate
from clankad.text.words import one_line

TOKENS_A_PARAGRAPH = 200
ECHO_TOKENS = 100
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
    wish: Wish | None  # To search the archive.
    errand: Errand | None
    room: int  # Tokens left for what a tool finds.
    picture_of: int | None  # The message whose picture goes with the request.


@dataclass(frozen=True)
class _Note:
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


def _cause_of_mood(db: Connection, search: Search, now: datetime | None, shown: set[int]) -> list[_Note]:
    """The words that moved it, while they are recent and still true. They are recorded as recalled."""
    feeling = mood.current(db)
    turn_id = mood.cause(db, now) if now and feeling.in_words else None
    turns = transcript.turns_by_id(db, {turn_id or 0} - shown).values()
    hits = [hit for hit, _ in search.still_true([Hit(turn, 0, {"mood": 1}) for turn in turns])]
    return [
        _Note(cue("cause").lstrip() + " " + line(replace(hit.item, text=feeling.why)), hit)
        for hit in hits
        if feeling.why in hit.item.text
    ]


def _search_asked_for(db: Connection, talk: Conversation) -> Wish | None:
    """The model took an earlier message for a request to search, in words that no pattern knew."""
    given = [
        (turn_id, each.name)
        for turn_id, each in cues.given_in(db, talk.id)
        if each.name in ("search", "searched")
    ]
    message = transcript.one(db, given[-1][0]) if given and given[-1][1] == "search" else None
    if message is None or (message.id, "searched") in given:
        return None
    return Wish(message.text[:LONGEST], Within(), None, True)


def _is_shown(hit: Hit, wish: Wish | None) -> bool:
    """A search has its own turns, and nothing may come from outside the store and the time that it names."""
    return not hit.missed and (
        not wish or wish.passing or (hit.source == "memory" and not wish.store and wish.within.holds(hit.at))
    )


def _notes(
    db: Connection,
    search: Search,
    context: Context,
    talk: Conversation,
    said: list[Turn],
    seen: set[int],
    on_screen: set[int],
    asked: Directions,
    wish: Wish | None,
) -> list[_Note]:
    thread, (ended, news) = asked.thread, _standing_news(db, context, talk, seen)
    shown = {*context.standing, *(memory.id for memory in news), thread and thread[0].memory_id}

    def in_view(item: Memory) -> bool:
        return item.id in shown or (item.status == "current" and seen.issuperset(item.said_in))

    queries = [each.text for each in said if each.role == "user"][-context.front.recall_window :]
    hits = [
        hit for hit in recall(search, queries, search.settings.limit, seen, in_view) if _is_shown(hit, wish)
    ]
    written_first = [
        Hit(each, 0, {"unanswered": 1})
        for each in unprompted.unanswered(db, said[-1])
        if each.id not in on_screen
    ]
    hits = [hit for hit in hits if hit.item not in [each.item for each in written_first]]
    told = {
        turn for hit in hits for turn in (hit.item.said_in if isinstance(hit.item, Memory) else [hit.item.id])
    }
    # What corrects the system message comes first, and what bears on this message before news that may not.
    return [
        *(_Note(line(memory), memory_id=memory.id) for memory in ended),
        *(_Note(line(hit.item) + cue("wrote_first"), hit) for hit in written_first),
        *([_Note(thread[1], memory_id=thread[0].memory_id, cues=[thread[0]])] if thread else []),
        *(_Note(line(hit.item, said[-1].text) + change_in(hit), hit) for hit in hits),
        *_cause_of_mood(db, search, said[-1].at, seen | told),
        *(_Note(line(memory), memory_id=memory.id) for memory in news),
    ]


def _of_its_world(lore: Lore, said: list[str]) -> list[str]:
    return [f"Of your world: {one_line(text)}" for text in lore.brought_up_by("\n".join(said))]


def _echo(db: Connection, search: Search, turn: Turn, asked: Directions) -> list[_Note]:
    if not (hit := dreaming.echo(db, search, turn)):
        asked.notices.append("There is nothing of its past left to echo.")
        return []
    words = clip(one_line(hit.item.statement if isinstance(hit.item, Memory) else hit.item.text), ECHO_TOKENS)
    return [_Note(cue("echo", words=words).strip(), hit)]


def _from_markers(heard: Heard, room: int) -> str:
    text = ""
    if heard.paragraphs:
        text += f" Reply in about {heard.paragraphs} paragraph{'s' * (heard.paragraphs > 1)}."
    if heard.asides:
        text += " " + fill(
            "clankad.conversation", "prompts/aside.md", asides=clip(" / ".join(heard.asides), room // 4)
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


def unrecorded(db: Connection, search: Search, heard: Heard, now: datetime, room: int, lore: Lore) -> str:
    """The last message of an exchange that belongs to no conversation, with only the time and recall."""
    wish, room = wish_in([heard.text], stores.listed(db), now, search.name), min(room, search.settings.budget)
    reached = reach(db, search, wish, now, [], room).text if wish else ""
    found = [
        line(hit.item, heard.text) + change_in(hit)
        for hit in recall(search, [heard.text], search.settings.limit)
        if _is_shown(hit, wish)
    ]
    found += _of_its_world(lore, [heard.text])
    notes = "".join(f" {found[place]}" for place in within(found, room - estimate(reached))) + reached
    return f"It is {spoken(now)}.{notes}{_from_markers(heard, room)}\n\n{HANDOVER}: {heard.text}"


def build(
    db: Connection,
    search: Search,
    context: Context,
    talk: Conversation,
    turn: Turn,
    heard: Heard,
    now: datetime,
    lore: Lore,
    in_view: int | None,
    retry: Retry,
) -> Prompt:
    asked = Directions()
    opening, handover = "", "This happens to you now"
    if not talk.dream:
        asked = directions(db, context.front, talk, turn, heard, now, talk.spent / context.allowance)
        opening, handover = f"It is {spoken(now)}.", HANDOVER
    errand = None if talk.dream else errand_in(db, turn.text)
    if errand:
        asked.text += cue("errand")
        asked.notices.append(errand.notice(context.front.id))
    elif not talk.dream and is_beyond_it(turn.text):
        asked.text += cue("beyond_it")
        asked.notices.append("Nothing was done to the archive. `clanka archive` and `clanka export` do that.")
    words = f"\n\n{handover}: {context.message(turn)['content']}"
    closing = asked.text + _from_markers(heard, context.free) + words
    history = [earlier for earlier in context.history() if earlier.id < turn.id]
    picture_of, after = _picture_to_send(history, turn), _asking_again(retry, context.free)
    needed = estimate(opening + closing) + PER_MESSAGE + PICTURE_TOKENS * bool(picture_of)
    needed += sum(estimate(each["content"]) + PER_MESSAGE for each in after)
    messages = [each.text for each in (*history[-6:], turn) if each.role == "user"]
    wish = None if talk.dream or errand else wish_in(messages[-3:], stores.listed(db), now, search.name)
    if not (talk.dream or errand or (wish and not wish.passing)):
        wish = _search_asked_for(db, talk) or wish
    if wish and not wish.passing:
        asked.cues.append(Cue("searched"))
    view = context.fit(
        history, needed + min(context.budget, context.free // 3) * bool(wish and not wish.passing)
    )
    if talk.dream:  # Its waking life is hazy: it has no time, no cards and no recall.
        notes = _echo(db, search, turn, asked) if heard.echo else []
    else:
        seen = {turn.id, *(each.id for each in view[::-1][:in_view])}
        on_screen = seen if in_view is None else set()  # An app's own history lacks what it wrote first.
        notes = _notes(db, search, context, talk, [*history, turn], seen, on_screen, asked, wish)
        notes += map(_Note, _of_its_world(lore, [each.text for each in (*history[-1:], turn)]))
    room = min(context.budget, context.free - needed - sum(map(context.cost, view)))
    reached = reach(db, search, wish, now, [turn.id], room) if wish else Reached("")
    notes = [notes[place] for place in within((note.text for note in notes), room - estimate(reached.text))]
    told = context.safe("".join(f" {note.text}" for note in notes) + reached.text)
    last = opening + told + closing
    asked.notices += map(context.safe, reached.notices)
    asked.cues += [each for note in notes for each in note.cues]
    asked.notices += [note.text for note in notes if talk.dream]
    if context.lacks_room_for_notes and not history:
        asked.notices.append(NO_ROOM_FOR_NOTES)
    if estimate(turn.text) > context.longest:
        asked.notices.insert(0, "This message is stored whole, but only its start fits the model's window.")
    return Prompt(
        messages=alternating(
            [context.system, *map(context.message, view), Message(role="user", content=last.lstrip()), *after]
        ),
        last=last.lstrip(),
        lead=last.removesuffix(words).strip(),
        max_tokens=context.reply_tokens((heard.paragraphs or 0) * TOKENS_A_PARAGRAPH),
        first_in_view=(view[0].id if view else turn.id) if len(view) < len(history) else 0,
        allowance=context.allowance,
        standing=list(dict.fromkeys(context.standing + [note.memory_id for note in notes if note.memory_id])),
        recalled=[note.hit for note in notes if note.hit] + reached.hits,
        directions=asked,
        wish=wish,
        errand=errand,
        room=room - estimate(told),
        picture_of=picture_of,
    )
