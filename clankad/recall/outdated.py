"""What recall leaves out because it would retell a memory that has been retired or edited."""

from dataclasses import replace
from functools import cached_property

from sqlalchemy import Connection

from clankad.memory import chats, memories
from clankad.memory.memories import Memory
from clankad.memory.transcript import Turn
from clankad.text.words import sentences, telling, words

_POINTING = frozenset("he she it they him her them his their its that there".split())  # To what was left out.


class Outdated:
    def __init__(self, db: Connection) -> None:
        self._sources, self._notes = memories.outdated_sources(db), chats.owners_notes(db)
        self._turns = {turn for turn, _, _ in self._sources}
        self._retired = {turn for turn, _, retired in self._sources if retired}

    @cached_property
    def _told(self) -> list[tuple[int, set[str]]]:
        return [(turn, telling(quote)) for turn, quote, _ in self._sources]

    def _repeats(self, reply: Turn) -> bool:
        said = telling(reply.text) if self._sources else set()
        return any(turn < reply.id and 3 * len(told & said) > 2 * len(told) for turn, told in self._told)

    def rest_of(self, item: Memory | Turn) -> Turn | None:
        """Of a message that an edited memory came from, the longest stretch that is about something else.

        Not of a retired one's, whose neighbours may give it away. One stretch, since two joined were never said.
        """
        if (
            not isinstance(item, Turn)
            or item.role != "user"
            or self._is_note(item)
            or item.id in self._retired
        ):
            return None
        gone = {term for turn, told in self._told if turn == item.id for term in told}
        stretches: list[list[str]] = [[]]
        for sentence in sentences(item.text) if gone else []:
            if gone & telling(sentence) or (not stretches[-1] and _POINTING.intersection(words(sentence))):
                stretches.append([])
            else:
                stretches[-1].append(sentence)
        longest = max((" ".join(each) for each in stretches), key=len)
        return replace(item, text=longest) if longest else None

    def _is_note(self, turn: Turn) -> bool:
        return self._notes is not None and turn.conversation_id == self._notes.id

    def tells(self, item: Memory | Turn) -> bool:
        if isinstance(item, Memory):  # A diary may tell it in any words.
            return item.kind == "episode" and any(source.turn in self._retired for source in item.evidence)
        if self._is_note(item):
            return True  # What the owner typed comes up as its memory, which may have been undone since.
        if item.role == "user":
            return item.id in self._turns
        return item.id in self._turns or item.parent_id in self._turns or self._repeats(item)
