"""Ranks memories and past turns against a query, by keyword and by meaning. Calls block."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

import numpy as np
from sqlalchemy import Connection, func, select

from clankad.memory import keywords, memories, transcript
from clankad.memory.memories import Memory
from clankad.memory.transcript import Turn
from clankad.recall.embedder import Encoder
from clankad.recall.vectors import Shelf, Vectors
from clankad.settings import RecallSettings
from clankad.text.words import is_question, is_small_talk, sentences, terms, words
from clankad.vault import schema

WIDTHS = (40, 320, 2560)
MAX_TERMS = 48
RARE_WORDS_ENOUGH = 2.5  # However long the message, this many rare words in common make a full match.
EARLIER_MESSAGE = 0.6
SHARE_OF_BEST = 0.6


@dataclass(frozen=True)
class Hit:
    item: Memory | Turn
    relevance: float
    factors: dict[str, float]

    @property
    def score(self) -> float:
        return self.relevance * math.prod(self.factors.values())

    @property
    def source(self) -> Literal["memory", "turn"]:
        return "memory" if isinstance(self.item, Memory) else "turn"

    @property
    def at(self) -> datetime | None:
        return self.item.valid_from if isinstance(self.item, Memory) else self.item.at


def _only_asks(item: Memory | Turn) -> bool:
    return isinstance(item, Turn) and all(map(is_question, sentences(item.text)))


def _wording(item: Memory | Turn) -> tuple[str, ...]:
    return tuple(words(item.text))  # Not its terms, which leave out "not".


def _factors(item: Memory | Turn) -> dict[str, float]:
    if isinstance(item, Memory):
        return {
            "history": 1.0 if item.status == "current" else 0.7,
            "diary": 0.8 if item.kind == "episode" else 1.0,
        }
    return {
        "transcript": 0.9,
        # What the companion once said may have been made up; what the user said is the record.
        "companion": 0.8 if item.role == "assistant" else 1.0,
        # An earlier asking of the same question matches best and tells nothing.
        "question": 0.3 if _only_asks(item) else 1.0,
    }


class Search:
    def __init__(
        self, db: Connection, vectors: Vectors, encoder: Encoder | None, settings: RecallSettings
    ) -> None:
        self._db = db
        self._vectors = vectors
        self._encoder = encoder if encoder and vectors.encoded_by == encoder.name else None
        self._settings = settings

    def _rank(
        self,
        query: str,
        index: keywords.KeywordIndex,
        shelf: Shelf,
        load: Callable[[set[int]], Iterable[Memory | Turn]],
    ) -> list[Hit]:
        size = self._db.scalar(select(func.max(shelf.rows.c.id))) or 0
        counts = {term: index.count(self._db, term) for term in list(dict.fromkeys(terms(query)))[:MAX_TERMS]}
        # 1 for a word found once, falling towards 0 for one found everywhere. An absent word counts half.
        rarity = {
            term: math.log1p((size + 1) / count) / math.log1p(size + 1) if count else 0.5
            for term, count in counts.items()
        }
        enough = min(sum(rarity.values()), RARE_WORDS_ENOUGH) or 1
        present = [term for term, count in counts.items() if count]
        vector = self._encoder.encode(query) if self._encoder else None
        ids, cosines = np.empty(0, np.int64), np.empty(0, np.float32)
        if vector is not None and vector.any():
            ids, cosines = shelf.scan(vector)
        # A question asked often, or rows that can't be recalled, may fill the first places. Then look further.
        for width in WIDTHS:
            by_word = index.best(self._db, present, width)
            nearest = np.argpartition(-cosines, width)[:width] if len(ids) > width else slice(None)
            items = list(load({*by_word, *ids[nearest].tolist()}))
            telling = {_wording(item) for item in items if not _only_asks(item)}
            if len(telling) >= WIDTHS[0] // 2 or (len(by_word) < width and len(ids) <= width):
                break
        hits = []
        for item in items:
            keyword = min(1.0, sum(rarity.get(term, 0) for term in set(terms(item.text))) / enough)
            place = int(np.searchsorted(ids, item.id))
            relevance = keyword
            if place < len(ids) and ids[place] == item.id:
                meaning = max(0.0, float(cosines[place]))
                relevance = 1 - (1 - meaning) * (1 - self._settings.fts_weight * keyword)
            hits.append(Hit(item, relevance, _factors(item)))
        return hits

    def memories(self, query: str) -> list[Hit]:
        return self._rank(
            query,
            keywords.MEMORIES,
            self._vectors.memories,
            lambda ids: memories.by_id(self._db, ids).values(),
        )

    def turns(self, query: str) -> list[Hit]:
        def load(ids: set[int]) -> list[Turn]:
            allowed = select(schema.turns.c.id).join(schema.stores).where(schema.stores.c.auto_recall)
            found = transcript.turns_by_id(
                self._db, self._db.scalars(allowed.where(schema.turns.c.id.in_(ids)))
            )
            return [turn for turn in found.values() if not is_small_talk(turn.text)]

        return self._rank(query, keywords.TURNS, self._vectors.turns, load)

    def recall(self, queries: list[str], limit: int, in_view: Callable[[Memory | Turn], bool]) -> list[Hit]:
        """What bears on the queries, newest query last, leaving out what the model can see anyway."""
        hits = []
        for age, query in enumerate(reversed(queries)):
            if not is_small_talk(query):
                for hit in self.memories(query) + self.turns(query):
                    hits.append(Hit(hit.item, hit.relevance * EARLIER_MESSAGE**age, hit.factors))
        floor = self._settings.min_relevance
        hits = [hit for hit in hits if hit.relevance >= floor and hit.score >= floor / 2]
        hits.sort(key=lambda hit: (hit.score, hit.item.id), reverse=True)
        return _distinct(hits, in_view)[:limit]


def _distinct(hits: list[Hit], in_view: Callable[[Memory | Turn], bool]) -> list[Hit]:
    """Without repeats, a turn that a recalled memory tells whole, or what is far behind the best."""
    told = {
        (source.turn, source.quote) for hit in hits if isinstance(hit.item, Memory) and hit.item.kind != "episode"
        for source in hit.item.evidence
    }  # fmt: skip
    kept: dict[tuple[str, ...], Hit] = {}
    for hit in hits:
        item = hit.item
        if in_view(item) or (isinstance(item, Turn) and (item.id, item.text) in told):
            continue
        kept.setdefault(_wording(item), hit)
    # A diary entry that echoes the query must not push out what was really said.
    best = max((hit.score for hit in kept.values() if hit.factors.get("diary", 1) == 1), default=0)
    return [hit for hit in kept.values() if hit.score >= SHARE_OF_BEST * best]
