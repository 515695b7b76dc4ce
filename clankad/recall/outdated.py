"""Keeps words that were corrected, retired or superseded from reaching a model as if they were true."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import TypeVar

from sqlalchemy import Connection, bindparam, func, select, union

from clankad.intake.markers import OMITTED
from clankad.memory import transcript
from clankad.memory.memories import STATING_ROLES, Evidence, Memory
from clankad.memory.transcript import Turn
from clankad.text.words import content_terms, sentences, words
from clankad.vault.schema import conversations, evidence, memories, recalls, turns, writes

Item = TypeVar("Item", bound=Memory | Turn)
REPEATED_BY_USER, REPEATED_BY_REPLY = 0.7, 0.5  # The share of a quote's terms that counts as repeating it.
REPLY_LOOKBACK = 40  # A reply may repeat words from this many turns back, or from what was recalled for it.

_later = memories.alias()
_SUCCESSORS = select(_later.c.id).where(
    _later.c.supersedes_id == memories.c.id, _later.c.status.not_in(("withdrawn", "retired", "undone"))
)
_HAS_ENDED = memories.c.status.in_(("withdrawn", "superseded")) | (
    (memories.c.level == "seared") & _SUCCESSORS.exists()
)
_TAKEN_BACK = (evidence.c.role == "corrected") | (
    (memories.c.status == "retired") & (evidence.c.role != "context")
)
_LAST_CHANGE = select(func.max(writes.c.at)).where(
    writes.c.memory_id == memories.c.id,
    writes.c.action.in_(("edit", "revert", "retire", "withdraw", "supersede")),
)
_TURNS = select(func.json_each(bindparam("turns")).table_valued("value"))
_PARENTS = select(func.json_each(bindparam("parents")).table_valued("value"))
_cited, _was_recalled = evidence.alias(), recalls.c.for_turn_id.in_(_PARENTS)
_RELEVANT_EVIDENCE = union(
    select(_cited.c.id).where(_cited.c.turn_id.in_(_TURNS)),
    select(_cited.c.id).join(recalls, recalls.c.turn_id == _cited.c.turn_id).where(_was_recalled),
    select(_cited.c.id).join(recalls, recalls.c.memory_id == _cited.c.memory_id).where(_was_recalled),
)
_OUTDATED_QUOTES = (
    select(
        *evidence.c["turn_id", "quote", "role"],
        *memories.c["edited", "text", "valid_until", "status"],
        _TAKEN_BACK.label("taken_back"),
        _LAST_CHANGE.scalar_subquery().label("at"),
    )
    .join_from(evidence, memories)
    .where(
        evidence.c.id.in_(_RELEVANT_EVIDENCE),
        memories.c.kind != "episode",  # A diary cites all of a conversation, which is not outdated with it.
        _TAKEN_BACK | (evidence.c.role.in_(STATING_ROLES) & _HAS_ENDED),
    )
)


@dataclass(frozen=True)
class _OutdatedQuote:
    source: Evidence
    terms: set[str]  # Those that an edit did not keep.
    taken_back: bool  # It was undone, edited or retired. Otherwise later words have ended it.
    until: datetime | None
    at: datetime | None  # When the change was logged.

    def is_repeated_in(self, sentence: str, turn: Turn) -> bool:
        if not self.terms or turn.id < self.source.turn or (self.at and turn.at and turn.at > self.at):
            return False
        share = len(self.terms & content_terms(sentence)) / len(self.terms)
        if turn.role != "assistant":
            return turn.id == self.source.turn and share >= REPEATED_BY_USER
        return share > 0 if turn.parent_id == self.source.turn else share >= REPEATED_BY_REPLY


def _without_quotes(turn: Turn, quotes: Sequence[_OutdatedQuote]) -> str:
    if not quotes:
        return turn.text
    text = turn.text
    for each in quotes:
        if each.source.turn == turn.id:
            text = text.replace(each.source.quote, OMITTED)
    for sentence in sentences(text):
        if any(each.is_repeated_in(sentence, turn) for each in quotes):
            text = text.replace(sentence, OMITTED)
    return text


def _is_diary(item: Memory | Turn) -> bool:
    return isinstance(item, Memory) and item.kind == "episode"


def _source_turns(item: Memory | Turn) -> set[int]:
    if isinstance(item, Turn):
        return {item.id}
    return item.stating_turn_ids if _is_diary(item) else set()


class OutdatedWords:
    """Looks up the outdated words in some turns and diaries.

    With `as_of`, later changes are ignored. With `superseded_as_of`, only later news is, and no correction.
    """

    def __init__(
        self,
        db: Connection,
        items: Collection[Memory | Turn],
        as_of: datetime | None = None,
        superseded_as_of: datetime | None = None,
    ) -> None:
        replies = [each for each in items if isinstance(each, Turn) and each.role == "assistant"]
        near = {turn_id for each in replies for turn_id in range(each.id - REPLY_LOOKBACK, each.id)}
        near |= {turn_id for each in items for turn_id in _source_turns(each)}
        parents = [each.parent_id for each in replies]
        parameters = {"turns": json.dumps(sorted(near)), "parents": json.dumps(parents)}
        self._quotes = [
            _OutdatedQuote(
                Evidence(row.turn_id, row.quote, "corrected"),
                content_terms(row.quote)
                - (content_terms(row.text) if row.edited and row.role == "corrected" else set()),
                bool(row.taken_back),
                row.valid_until or row.at,
                row.at,
            )
            for row in (db.execute(_OUTDATED_QUOTES, parameters) if near else ())
            if not (as_of and row.at and row.at > as_of)
            and not (
                superseded_as_of
                and row.status == "superseded"
                and row.at
                and row.at > superseded_as_of
                and not row.taken_back
            )
            # A request to forget is left out too, if it names the thing.
            and (row.role != "ending" or content_terms(row.quote) & content_terms(row.text))
        ]

    def taken_back_in(self, turn_ids: Collection[int]) -> list[Evidence]:
        return [each.source for each in self._quotes if each.taken_back and each.source.turn in turn_ids]

    def corrected(self, turn: Turn) -> Turn:
        """Returns the turn with a gap where it said something that was undone, edited or retired."""
        taken_back = [each for each in self._quotes if each.taken_back]
        return replace(turn, text=_without_quotes(turn, taken_back)) if taken_back else turn

    def without_outdated(self, item: Item) -> Item | None:
        """Returns the item without words that were taken back or superseded, or None if nothing of it is left.

        A diary may put a thing in any words, so it is left out whole unless it was written without those words.
        """
        if isinstance(item, Turn):
            text = _without_quotes(item, self._quotes)
            return replace(item, text=text) if text == item.text or words(text) else None
        assert isinstance(item, Memory)
        unknown = set(self.taken_back_in(item.stating_turn_ids)).difference(item.evidence)
        return None if _is_diary(item) and unknown else item

    def changed_on(self, item: Memory | Turn) -> datetime | None:
        """Returns when something that a turn or a diary says stopped being true, if it has."""
        cited = _source_turns(item)
        ended = (each.until for each in self._quotes if not each.taken_back and each.source.turn in cited)
        return min(filter(None, ended), default=None)


def apply_corrections(db: Connection, history: list[Turn]) -> list[Turn]:
    """Cuts what was taken back from a conversation's turns. Superseded words stay, since the change follows them."""
    return list(map(OutdatedWords(db, history).corrected, history))


def corrections_in(db: Connection, chat: str) -> dict[str, str]:
    """Maps the stored text of each corrected turn to its text now, for an app that sends its own history."""
    ids = db.scalars(
        select(evidence.c.turn_id)
        .join_from(evidence, memories)
        .join(turns, turns.c.id == evidence.c.turn_id)
        .join(conversations, conversations.c.id == turns.c.conversation_id)
        .where(_TAKEN_BACK, conversations.c.chat == chat)
    ).all()
    history = transcript.with_neighbours(db, list(ids)) if ids else []
    pairs = zip(history, apply_corrections(db, history), strict=True)
    return {before.text: after.text for before, after in pairs if before != after}
