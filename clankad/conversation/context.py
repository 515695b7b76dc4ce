"""Builds the prompt within the model's window and the memory budget.

The system message and the transcript stay the same, byte for byte, from one request to the next. Whatever
changes rides in the last user message.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection

from clankad.conversation.lines import line
from clankad.errors import Conflict
from clankad.intake.gate import Heard, admit
from clankad.memory import memories, state, transcript
from clankad.memory.memories import Memory
from clankad.memory.transcript import Conversation, Turn
from clankad.mind.prefix import Prefix
from clankad.model.request import Message, alternating
from clankad.recall.choose import recall
from clankad.recall.search import Hit, Search
from clankad.settings import Settings
from clankad.soul.parse import Soul
from clankad.text.dates import spoken
from clankad.text.templates import fill
from clankad.text.tokens import clip, estimate

PER_MESSAGE = 6  # What a chat template adds.
LEAST_ROOM = 300
TOKENS_A_PARAGRAPH = 200
STANDING_SHARE = 0.6
_STANDING = "\n\nWhat you know about the user:"


def standing_now(db: Connection) -> list[tuple[int, str]]:
    return [(memory.id, line(memory)) for memory in memories.standing(db)]


def _within(lines: Iterable[str], heading: str, tokens: int) -> list[int]:
    """The places of the lines that fit under their heading, earlier ones first."""
    taken, tokens = [], tokens - estimate(heading)
    for place, text in enumerate(lines):
        if (cost := estimate(f"\n{text}")) <= tokens:
            taken.append(place)
            tokens -= cost
    return taken


@dataclass(frozen=True)
class Prompt:
    messages: list[Message]
    max_tokens: int
    first_in_view: int
    standing: list[int]
    recalled: list[Hit]
    notices: list[str]


class Context:
    """How one conversation divides the window. Its methods block."""

    def __init__(
        self, db: Connection, soul: Soul, settings: Settings, window: int, conversation: Conversation | None
    ) -> None:
        self._db, self._soul, self._settings, self._conversation = db, soul, settings, conversation
        self._reserve = min(window // 4, max(settings.model.max_reply_tokens, 4096))
        asked = (
            conversation.budget
            if conversation and conversation.budget is not None
            else settings.recall.budget
        )
        self._budget = min(asked, window // 4)
        known = conversation.standing or [] if conversation else standing_now(db)
        fitting = _within((text for _, text in known), _STANDING, int(self._budget * STANDING_SHARE))
        self._standing = [known[place][0] for place in fitting]
        standing = "\n".join([_STANDING, *(known[place][1] for place in fitting)]) if fitting else ""
        self._budget -= estimate(standing)
        settled = state.persona(db)
        persona = settled.text if settled else soul.persona
        system = fill(
            "clankad.conversation",
            "prompts/system.md",
            persona=persona,
            name=soul.front.name,
            standing=standing,
        )
        self._system = Message(role="system", content=self._safe(system))
        self._free = window - self._reserve - estimate(self._system["content"]) - PER_MESSAGE
        if self._free < LEAST_ROOM:
            raise Conflict(
                f"The persona ({estimate(persona)} tokens) leaves no room to talk in a window of {window}. "
                "Shorten it, or give the model a larger window and set `context_window` under [model]."
            )
        self._longest = self._free * 3 // 5  # Of any one message.
        self._tail = min(
            window // 4, self._free // 2
        )  # Kept free, so that turns and reflections share one view.

    def _safe(self, text: str) -> str:
        # Stored text has passed the gate, but the persona hasn't, and the doctor token may be new.
        return admit(text, self._soul.front.doctor_token).text

    def _message(self, turn: Turn) -> Message:
        token = self._soul.front.doctor_token
        text = self._safe(turn.text) if token and token.lower() in turn.text.lower() else turn.text
        return Message(role=turn.role, content=clip(text, self._longest) or "…")

    def _history(self) -> list[Turn]:
        talk = self._conversation
        return transcript.turns_of(self._db, talk.id, talk.first_in_view) if talk else []

    def _fit(self, turns: list[Turn], needed: int) -> list[Turn]:
        """Old turns go in large steps, since each step costs the server its cache."""
        room = self._free - max(self._tail, needed)
        costs = [estimate(self._message(turn)["content"]) + PER_MESSAGE for turn in turns]
        total, start = sum(costs), 0
        if total > room:
            while start < len(turns) and (total > room // 2 or turns[start].role != "user"):
                if total <= room and start >= len(turns) - 2 and turns[start].role == "user":
                    break  # The last exchange stays if it fits at all.
                total -= costs[start]
                start += 1
        return turns[start:]

    def prefix(self) -> Prefix:
        history = self._history()
        view = self._fit(history, 0)
        messages = [self._system, *map(self._message, view)]
        dropped = len(view) < len(history) or bool(self._conversation and self._conversation.first_in_view)
        cut = any(estimate(turn.text) > self._longest for turn in view)
        return Prefix(
            messages, not (dropped or cut), self._tail, self._free - PER_MESSAGE, min(self._reserve, 2048)
        )

    def _standing_news(self, seen: set[int]) -> list[Memory]:
        """How the lasting facts have changed since the system message was fixed."""
        talk = self._conversation
        fixed = {memory_id for memory_id, _ in talk.standing or []} if talk else set()
        return memories.no_longer_current(self._db, self._standing) + [
            memory
            for memory in memories.standing(self._db, but=fixed)
            if not any(source.turn in seen for source in memory.evidence)
        ]

    def _directions(self, heard: Heard) -> str:
        directions = ""
        if heard.paragraphs:
            directions += f" Reply in about {heard.paragraphs} paragraph{'s' * (heard.paragraphs > 1)}."
        if heard.asides:
            asides = clip(" / ".join(heard.asides), self._free // 4)
            directions += " " + fill("clankad.conversation", "prompts/aside.md", asides=asides)
        return directions

    def prompt(self, search: Search, turn: Turn, heard: Heard, now: datetime) -> Prompt:
        front = self._soul.front
        said = self._message(turn)["content"]
        opening, closing = (
            f"It is {spoken(now)}.",
            f"{self._directions(heard)}\n\nReply to the user's message: {said}",
        )
        needed = estimate(opening + closing) + PER_MESSAGE
        history = [earlier for earlier in self._history() if earlier.id < turn.id]
        view = self._fit(history, needed)
        seen = {turn.id, *(earlier.id for earlier in view)}
        news = self._standing_news(seen)
        standing = {*self._standing, *(memory.id for memory in news)}

        def in_view(item: Memory) -> bool:
            return item.id in standing or (
                item.status == "current" and all(source.turn in seen for source in item.evidence)
            )

        queries = [earlier.text for earlier in (*history, turn) if earlier.role == "user"][
            -front.recall_window :
        ]
        hits = [
            hit for hit in recall(search, queries, search.settings.limit, seen, in_view) if not hit.missed
        ]
        # What bears on this message comes before news that may not.
        lines = [line(hit.item, turn.text) for hit in hits] + [line(memory) for memory in news]
        left = (
            self._free - needed - sum(estimate(self._message(each)["content"]) + PER_MESSAGE for each in view)
        )
        taken = _within(lines, "", min(self._budget, left))
        note = self._safe("".join(f" {lines[place]}" for place in taken))
        last = Message(role="user", content=opening + note + closing)
        wanted = max(self._settings.model.max_reply_tokens, (heard.paragraphs or 0) * TOKENS_A_PARAGRAPH)
        cut = estimate(turn.text) > self._longest
        return Prompt(
            messages=alternating([self._system, *map(self._message, view), last]),
            max_tokens=min(wanted, self._reserve),
            first_in_view=(view[0].id if view else turn.id) if len(view) < len(history) else 0,
            standing=self._standing + [news[place - len(hits)].id for place in taken if place >= len(hits)],
            recalled=[hits[place] for place in taken if place < len(hits)],
            notices=["This message is stored whole, but only its start fits the model's window."] * cut,
        )
