"""One ranking for memories and turns. Calls block."""

import math
from collections.abc import Callable, Iterable
from copy import copy
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache
from typing import Literal

import numpy as np
from sqlalchemy import Connection, select

from clankad.memory import memories, transcript
from clankad.memory.memories import Memory
from clankad.memory.transcript import ENDS_ASKING, ONLY_ASKS, Turn
from clankad.recall import signals
from clankad.recall.catalog import Mask, Rows, Scores
from clankad.recall.embedder import Encoder
from clankad.recall.query import Query, read_query
from clankad.recall.vectors import Shelf, Vectors
from clankad.settings import RecallSettings
from clankad.vault.schema import moods, stores

ONLY_BY_NEIGHBOURS = 0.6  # So that the turn with the word comes before the turns around it.
BY_TIME_ALONE = 0.4  # The relevance of whatever was said then, to "what did I say yesterday?".


@dataclass(frozen=True)
class Hit:
    item: Memory | Turn
    relevance: float
    factors: dict[str, float]
    parts: dict[str, float] = field(default_factory=dict)  # What the relevance is made of.
    borrowed: bool = False  # It matches only through its neighbours, and doesn't answer them.
    missed: str | None = None

    @property
    def score(self) -> float:
        return self.relevance * math.prod(self.factors.values())

    @property
    def source(self) -> Literal["memory", "turn"]:
        return "memory" if isinstance(self.item, Memory) else "turn"

    @property
    def at(self) -> datetime | None:
        return self.item.valid_from if isinstance(self.item, Memory) else self.item.at


def best_first(hits: Iterable[Hit]) -> list[Hit]:
    return sorted(hits, key=lambda hit: (hit.score, hit.item.id), reverse=True)


class Search:
    def __init__(
        self,
        db: Connection,
        vectors: Vectors,
        encoder: Encoder | None,
        settings: RecallSettings,
        now: datetime,
    ) -> None:
        self.settings = settings
        self._db = db
        self._vectors = vectors
        self._now = now
        usable = encoder and vectors.encoded_by == encoder.name
        self._encode = cache(encoder.encode) if encoder and usable else None

    def under(self, settings: RecallSettings) -> "Search":
        """The same search with other settings, and no query embedded twice."""
        other = copy(self)
        other.settings = settings
        return other

    def _on(self, signal: str) -> bool:
        return signal not in self.settings.signals_off

    def _meaning(self, query: Query, shelf: Shelf, rows: Rows) -> Scores:
        meaning = np.full(len(rows) + 1, np.nan, np.float32)
        if self._encode and self._on("meaning") and (vector := self._encode(query.text)).any():
            ids, cosines = shelf.scan(vector)
            aligned = 0 < len(ids) <= len(rows) and ids[-1] == rows["id"][len(ids) - 1]
            meaning[slice(len(ids)) if aligned else rows.places(ids)] = np.maximum(cosines, 0)
        return meaning[:-1]

    def _factors(self, query: Query, rows: Rows, of_turns: bool) -> dict[str, Scores]:
        factors = {}
        if query.voice is not None:
            factors["speaker"] = 1 + np.float32(self.settings.speaker_boost - 1) * query.voice
        if query.period:
            factors["time"] = 1 + np.float32(self.settings.time_boost - 1) * signals.in_period(
                rows, query.period
            )
        if of_turns and self._on("length"):
            factors["length"] = signals.length(rows)
        if of_turns and self._on("question"):
            # An earlier asking of the same question matches best and tells nothing.
            factors["question"] = 1 - np.float32(0.7) * (rows["asks"] == ONLY_ASKS)
        return factors

    def _rank(
        self,
        text: str,
        shelf: Shelf,
        allow: Callable[[Rows], Mask],
        load: Callable[[list[int]], dict[int, Memory] | dict[int, Turn]],
        most: int,
    ) -> list[Hit]:
        rows, of_turns = shelf.catalog.current(self._db), shelf is self._vectors.turns
        if not (allowed := allow(rows)).any():
            return []
        query = read_query(text, self._now, rows, allowed, time=self._on("time"), speaker=self._on("speaker"))
        wanted = query.terms if self._on("keywords") else []
        found = [rows.places(shelf.catalog.index.having(self._db, term)) for term in wanted]
        keyword, around = signals.keywords(rows, found)
        meaning = self._meaning(query, shelf, rows)
        relevance = direct = signals.blend(keyword, meaning, self.settings.fts_weight)
        if of_turns and self._on("neighbours"):
            relevance = signals.among_neighbours(
                rows, signals.blend(around, meaning, self.settings.fts_weight)
            )
            relevance[direct == 0] *= ONLY_BY_NEIGHBOURS
        if query.period and query.only_a_time:
            relevance = direct = np.float32(BY_TIME_ALONE) * (signals.in_period(rows, query.period) == 1)
        factors = self._factors(query, rows, of_turns)
        scores = math.prod(factors.values(), start=relevance * allowed)
        top = np.flatnonzero(scores > 0)
        if len(top) > most:
            top = top[np.argpartition(-scores[top], most)[:most]]
        items, hits = load(rows["id"][top].tolist()), []
        for place in top:
            if item := items.get(int(rows["id"][place])):
                parts = {
                    "keywords": keyword[place],
                    "meaning": meaning[place],
                    "neighbours": relevance[place] - direct[place],
                }
                asked = rows.before[place] < len(rows) and rows["asks"][rows.before[place]] >= ENDS_ASKING
                hits.append(
                    Hit(
                        item,
                        float(relevance[place]),
                        {name: float(values[place]) for name, values in factors.items()},
                        {name: float(value) for name, value in parts.items() if not np.isnan(value)},
                        borrowed=bool(
                            direct[place] < self.settings.min_relevance <= relevance[place]
                            and not (asked and rows["by_user"][place])
                        ),
                    )
                )
        return hits

    def memories(self, text: str, most: int) -> list[Hit]:
        hits = self._rank(
            text,
            self._vectors.memories,
            lambda rows: rows["live"],
            lambda ids: memories.by_id(self._db, ids),
            most,
        )
        valence = self._db.scalar(select(moods.c.valence).order_by(moods.c.id.desc()).limit(1)) or 0
        for hit in hits:
            assert isinstance(hit.item, Memory)
            own = signals.of_memory(hit.item, self._now, valence, self.settings)
            hit.factors.update({name: value for name, value in own.items() if self._on(name)})
        return hits

    def turns(
        self, text: str, most: int, store_ids: Iterable[int] | None, skip: Iterable[int] = ()
    ) -> list[Hit]:
        """With None for the stores, all of them."""

        def allow(rows: Rows) -> Mask:
            allowed = np.append(rows["live"], False)
            allowed[rows.places(np.fromiter(skip, np.int64))] = False
            return (
                allowed[:-1] if store_ids is None else allowed[:-1] & np.isin(rows["store"], list(store_ids))
            )

        return self._rank(
            text, self._vectors.turns, allow, lambda ids: transcript.turns_by_id(self._db, ids), most
        )

    def stores_always_searched(self) -> list[int]:
        return list(self._db.scalars(select(stores.c.id).where(stores.c.auto_recall)))
