"""Divides the model's context window between the parts of one conversation's prompt.

The system message and the transcript stay the same, byte for byte, from one request to the next.
"""

from dataclasses import replace
from datetime import datetime
from itertools import dropwhile
from typing import NamedTuple

from sqlalchemy import Connection

from clankad.conversation import story_context, system_prompt
from clankad.errors import Conflict
from clankad.intake.gate import clean_text
from clankad.memory import memories, scopes, transcript, vault_state
from clankad.memory.cards import LAST_TIME
from clankad.memory.chats import Conversation, LastTime
from clankad.memory.last_time import links_to, previous_conversation
from clankad.memory.memories import Memory
from clankad.memory.transcript import Turn
from clankad.mind import extractor, story_extractor
from clankad.mind.prompt_prefix import Prefix, answer_tokens
from clankad.model.request import Message
from clankad.recall import outdated
from clankad.settings import Settings
from clankad.soul.parse import Soul
from clankad.text.tokens import PER_MESSAGE, clip, estimate

LEAST_ROOM, LEAST_ROOM_FOR_NOTES = 300, 800
STANDING_SHARE, LAST_TIME_SHARE = 0.6, 0.2  # Of the budget. The second is part of the first.


class Opening(NamedTuple):
    """What a conversation knows from its start."""

    standing: list[system_prompt.CardLine]
    last_time: LastTime | None

    @classmethod
    def as_of(cls, db: Connection, now: datetime, scope: int = scopes.REAL) -> "Opening":
        if scopes.is_roleplay(scope):
            return cls(story_context.preference_lines(db), story_context.links_to_story(db, scope, now))
        return cls(system_prompt.current_card_lines(db, now), links_to(db, previous_conversation(db), now))


class _Known(NamedTuple):
    """What of memory is in a system message."""

    text: str
    standing: list[int]
    last_time: list[Memory | Turn]


def _known_in_real_life(db: Connection, opening: Opening, budget: int, *, dream: bool) -> _Known:
    ending = system_prompt.last_time_lines(db, opening.last_time, int(budget * LAST_TIME_SHARE))
    last_time = "\n".join([LAST_TIME, *(text for _, text in ending)]) if ending else ""
    known = system_prompt.lines_that_fit(opening.standing, int(budget * STANDING_SHARE) - estimate(last_time))
    ids = [] if dream else [memory_id for memory_id, *_ in known]
    return _Known(
        system_prompt.format_cards(known, dream=dream) + last_time, ids, [item for item, _ in ending]
    )


def _known_in_story(db: Connection, opening: Opening, budget: int, scope: int) -> _Known:
    parts = story_context.recap_that_fits(
        db, scope, opening.last_time, int(budget * story_context.RECAP_SHARE)
    )
    known = system_prompt.lines_that_fit(opening.standing, int(budget * story_context.PREFERENCES_SHARE))
    scenes = memories.by_id(db, (each.scenes[0] for each in parts if each.depth == 0))
    shown: list[Memory | Turn] = [
        *scenes.values(),
        *story_context.carried_turns(db, scope, opening.last_time),
    ]
    return _Known(story_context.system_text(parts, known), [each[0] for each in known], shown)


class ContextWindow:
    """The fixed part of a conversation's prompt, and the token budgets for the rest. Its methods block.

    Without a conversation it holds only the persona, and the `opening` if one is given.
    With `guided`, room is left for the guide to taking notes. With `guide_in_system`, the system message has it.
    """

    def __init__(
        self,
        db: Connection,
        soul: Soul,
        settings: Settings,
        window: int,
        conversation: Conversation | None,
        opening: Opening | None = None,
        *,
        guided: bool = False,
        guide_in_system: bool = False,
    ) -> None:
        self.config = soul.config
        self._db, self._settings, self._conversation, self._window = db, settings, conversation, window
        self._measured: dict[int, tuple[str, int]] = {}
        self._reserve = min(window // 4, max(settings.model.max_reply_tokens, 4096))
        wanted = conversation.budget if conversation else None
        budget = min(settings.recall.budget if wanted is None else wanted, window // 4)
        opening = Opening(conversation.standing or [], conversation.last_time) if conversation else opening
        opening = opening or Opening([], None)
        if (
            guide_in_system
        ):  # A job with a cache of its own has no use for it, and a small model would copy it.
            opening = opening._replace(last_time=None)
        dream, in_story = (
            bool(conversation and conversation.dream),
            bool(conversation and conversation.roleplay),
        )
        if conversation and in_story:
            cards, self.standing, self.last_time = _known_in_story(db, opening, budget, conversation.scope)
        else:
            cards, self.standing, self.last_time = _known_in_real_life(db, opening, budget, dream=dream)
        self.budget = max(0, budget - estimate(cards))  # What is left of it for each message.
        settled = vault_state.persona(db)
        persona = settled.text if settled else soul.persona
        left = window - self._reserve - estimate(persona + cards + extractor.guide())
        self.guide = extractor.guide() if guided and not dream and left >= LEAST_ROOM_FOR_NOTES else ""
        self.lacks_room_for_notes = guided and not (dream or self.guide)
        self._persona = f"{persona}\n\n{self.guide}" if self.guide and guide_in_system else persona
        away = conversation.away if conversation else None
        guide_asked_with = story_extractor.guide() if self.guide and in_story else self.guide
        if in_story and self.guide and guide_in_system:
            cards = f"\n\n{guide_asked_with}{cards}"
        system = system_prompt.system_message(self._persona, soul.config.name, cards, away, dream=dream)
        self.system = Message(role="system", content=self.safe(system))
        taken = estimate(self.system["content"]) + (0 if guide_in_system else estimate(guide_asked_with))
        self.free_tokens = window - self._reserve - taken - PER_MESSAGE
        if self.free_tokens < LEAST_ROOM:
            raise Conflict(
                f"The persona ({estimate(persona)} tokens) leaves no room to talk in a window of {window}. "
                "Shorten it, or give the model a larger window and set `context_window` under [model]."
            )
        self.max_message_tokens = self.free_tokens * 3 // 5  # Of any one message.
        # Kept free, so that turns and reflections share one view.
        self._tail = min(window // 4, self.free_tokens // 2)
        self.allowance = settings.sleep.allowance or self.free_tokens - self._tail

    def safe(self, text: str) -> str:
        # Stored text has passed the gate, but the persona hasn't, and the doctor token may be new.
        return clean_text(text, self.config.doctor_token).text

    @property
    def fixed_start(self) -> str:
        """Return how the system message starts, outside a dream. That part holds nothing that was said."""
        return self.safe(system_prompt.system_message(self._persona, self.config.name))

    def message(self, turn: Turn) -> Message:
        text, _ = self._text_and_size(turn)
        return Message(role="assistant" if turn.role == "assistant" else "user", content=text)

    def cost(self, turn: Turn) -> int:
        return self._text_and_size(turn)[1] + PER_MESSAGE

    def _text_and_size(self, turn: Turn) -> tuple[str, int]:
        if turn.id not in self._measured:
            token = self.config.doctor_token
            text = self.safe(turn.text) if token and token.lower() in turn.text.lower() else turn.text or "…"
            if (size := estimate(text)) > self.max_message_tokens:
                text = clip(text, self.max_message_tokens)
                size = estimate(text)
            self._measured[turn.id] = text, size
        return self._measured[turn.id]

    def reply_tokens(self, wanted: int) -> int:
        return min(max(self._settings.model.max_reply_tokens, wanted), self._reserve)

    def history(self) -> list[Turn]:
        if not self._conversation:
            return []
        turns = transcript.turns_of(self._db, self._conversation.id, self._conversation.first_in_view)
        if self._conversation.roleplay:  # A scene goes on from the last turns of the one before.
            carried = story_context.carried_turns(
                self._db, self._conversation.scope, self._conversation.last_time
            )
            turns = story_context.without_moved(turns, self._conversation.scope)
            turns[:0] = (each for each in carried if each.id >= self._conversation.first_in_view)
        captions = {each.parent_id: each.text for each in turns if each.is_caption}
        path = [
            replace(each, text=f"{each.text}\n(With a picture: {captions[each.id]})")
            if each.id in captions
            else each
            for each in outdated.apply_corrections(self._db, turns)
            if not (each.old_branch or each.is_caption)
        ]
        # A reply follows its message, even if it was written after a later one.
        path.sort(key=lambda turn: turn.parent_id if turn.role == "assistant" and turn.parent_id else turn.id)
        # The first message may have been erased, and a strict template wants the user to begin.
        return list(dropwhile(lambda turn: turn.role != "user", path))

    def fit(self, turns: list[Turn], needed: int) -> list[Turn]:
        """Drop the oldest turns until `needed` tokens are free, in large steps, since each costs the cache."""
        room = self.free_tokens - max(self._tail, needed)
        costs = list(map(self.cost, turns))
        total, start = sum(costs), 0
        if total > room:
            while start < len(turns) and (total > room // 2 or turns[start].role != "user"):
                if total <= room and start >= len(turns) - 2 and turns[start].role == "user":
                    break  # The last exchange stays if it fits at all.
                total -= costs[start]
                start += 1
        return turns[start:]

    def prefix(self) -> Prefix:
        history = self.history()
        view = self.fit(history, 0)
        dropped = len(view) < len(history) or bool(self._conversation and self._conversation.first_in_view)
        cut = any(estimate(turn.text) > self.max_message_tokens for turn in view)
        messages = [self.system, *map(self.message, view)]
        whole, room_alone = not (dropped or cut), self.free_tokens - PER_MESSAGE
        return Prefix(messages, whole, self._tail, room_alone, answer_tokens(self._window), self.guide)
