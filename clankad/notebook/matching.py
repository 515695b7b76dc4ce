"""How near each note is to a text, by recall's own signals: keywords and meaning."""

import time
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from clankad.errors import ModelUnavailable
from clankad.notebook.note import CAN_WARN, Note
from clankad.recall import signals
from clankad.recall.catalog import Scores
from clankad.recall.encoder import Encoder, Vector
from clankad.text.words import is_small_talk, sentences, terms

KEYWORD_WEIGHT, IN_THE_TEXT = 0.2, 0.6  # The second is a word's worth there, against one in the title.
READ, MOST_PIECES = (
    1000,
    4,
)  # Characters that are embedded, and sentences of a query that are also tried alone.
REJECTED = ("rejected", "alternatives rejected", "instead of")


@dataclass(frozen=True)
class FoundNote:
    note: Note
    relevance: float


class _Entry:
    def __init__(self, note: Note) -> None:
        self.note = note
        self.vectors: Vector | None = None
        headline = f"{note.title} {' '.join(note.tags)} {note.said(*REJECTED)}"
        self.worth = dict.fromkeys(terms(note.text), IN_THE_TEXT) | dict.fromkeys(terms(headline), 1.0)

    def sides(self) -> list[str]:
        """A proposal is nearest to the title or to what was turned down; the reasons would blur either."""
        note = self.note
        found = note.title, f"{note.title}. {note.text}"[:READ], note.said(*REJECTED)[:READ]
        return [each for each in found if each]


class Matcher:
    """Of one set of notes. Vectors are kept in memory only, and a note without one is matched by keywords."""

    def __init__(self, notes: list[Note], encoder: Encoder | None, earlier: "Matcher | None") -> None:
        self.notes, self.encoder = notes, encoder
        known = {id(each.note): each for each in earlier._entries} if earlier else {}
        known = known if earlier and earlier.encoder is encoder else {}
        self._entries: list[_Entry] = [known.get(id(note)) or _Entry(note) for note in notes]
        self._stacked: tuple[int, np.ndarray, np.ndarray] | None = None
        self._postings = self._posted()

    def _posted(self) -> dict[str, tuple[list[int], list[float]]]:
        found: dict[str, tuple[list[int], list[float]]] = defaultdict(lambda: ([], []))
        for place, entry in enumerate(self._entries):
            for term, worth in entry.worth.items():
                found[term][0].append(place)
                found[term][1].append(worth)
        return dict(found)

    @property
    def unembedded(self) -> int:
        return sum(each.vectors is None for each in self._entries) if self.encoder else 0

    def embed(self, seconds: float) -> bool:
        """For about so long, with what can warn first. Says whether to go on."""
        if not self.encoder or self.encoder.problem:
            return False
        waiting = [each for each in self._entries if each.vectors is None]
        deadline = time.monotonic() + seconds
        with suppress(ModelUnavailable):
            for entry in sorted(waiting, key=lambda each: each.note.type not in CAN_WARN):
                if time.monotonic() > deadline:
                    return True
                if entry.vectors is None:
                    entry.vectors = self.encoder.encode_all(entry.sides())
        return False

    def _keywords(self, wanted: Collection[str]) -> Scores:
        size, total = len(self.notes), 0.0
        found = np.zeros(size, np.float32)
        for term in wanted:
            places, worths = self._postings.get(term, ([], []))
            total += (rarity := signals.rarity_of(len(places), size))
            found[places] += np.array(worths, np.float32) * rarity
        return np.asarray(np.minimum(found / signals.full_match(total), 1))

    def _meaning(self, queries: list[Vector]) -> Scores:
        found = np.full(len(self.notes), np.nan, np.float32)
        have = [(place, each.vectors) for place, each in enumerate(self._entries) if each.vectors is not None]
        if not (self.encoder and queries and have):
            return found
        if not self._stacked or self._stacked[0] != len(have):
            owners = np.repeat([place for place, _ in have], [len(vectors) for _, vectors in have])
            rows = _unit(np.concatenate([vectors for _, vectors in have]))
            readable = rows.any(axis=1)
            self._stacked = len(have), owners[readable], rows[readable]
        _, owners, rows = self._stacked
        np.fmax.at(found, owners, self.encoder.meaning((rows @ _unit(np.stack(queries)).T).max(axis=1)))
        return found

    def _ranked(self, scores: Scores, least: float) -> Iterator[FoundNote]:
        places = np.flatnonzero(scores >= least)
        for place in places[np.argsort(-scores[places], kind="stable")]:
            yield FoundNote(self.notes[place], round(float(scores[place]), 3))

    def _scores(self, text: str) -> Scores:
        query = self.encoder.query(text[:READ]) if self.encoder else None
        meaning = self._meaning([] if query is None else [query])
        return signals.blend(self._keywords(set(terms(text))), meaning, KEYWORD_WEIGHT)

    def search(self, text: str, least: float) -> Iterator[FoundNote]:
        """Best first. A proposal may be one sentence among several, so the first and last are tried alone."""
        parts = [each for each in sentences(text) if len(terms(each[:READ])) > 2 and not is_small_talk(each)]
        parts = parts[: MOST_PIECES // 2] + parts[-MOST_PIECES // 2 :] if len(parts) > 1 else []
        pieces = list(dict.fromkeys([text, *parts]))
        if self.encoder:
            for piece in pieces:
                self.encoder.expect(piece[:READ])
        return self._ranked(np.max([self._scores(piece) for piece in pieces], axis=0), least)

    def like(self, note: Note, least: float) -> Iterator[FoundNote]:
        """The others, best first."""
        entry = next((each for each in self._entries if each.note is note), None) or _Entry(note)
        meaning = self._meaning(
            [] if entry.vectors is None else [each for each in entry.vectors if each.any()]
        )
        scores = signals.blend(self._keywords(set(terms(note.title))), meaning, KEYWORD_WEIGHT)
        return (each for each in self._ranked(scores, least) if each.note is not note)


def _unit(vectors: Vector) -> np.ndarray:
    wide = vectors.astype(np.float32)
    return np.asarray(wide / np.maximum(np.linalg.norm(wide, axis=1, keepdims=True), 1))
