"""Scores how relevant each note is to a text, by the same signals as recall: keywords and meaning."""

import time
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from clankad.errors import ModelUnavailable
from clankad.notebook.note import WARNING_TYPES, Note
from clankad.recall import signals
from clankad.recall.catalog import Scores
from clankad.recall.encoder import Encoder, Vector
from clankad.text.words import is_small_talk, sentences, terms

KEYWORD_WEIGHT = 0.2
BODY_WEIGHT = 0.6  # The weight of a word in a note's text, where one in its title has 1.
EMBEDDED_CHARACTERS = 1000  # The number of characters that are embedded.
MOST_PIECES = 4  # The number of a query's sentences that are also tried alone.
REJECTED_LABELS = ("rejected", "alternatives rejected", "instead of")


@dataclass(frozen=True)
class FoundNote:
    note: Note
    relevance: float


class _Entry:
    def __init__(self, note: Note) -> None:
        self.note = note
        self.vectors: Vector | None = None
        headline = f"{note.title} {' '.join(note.tags)} {note.labelled_text(*REJECTED_LABELS)}"
        self.weights = dict.fromkeys(terms(note.text), BODY_WEIGHT) | dict.fromkeys(terms(headline), 1.0)

    def texts_to_embed(self) -> list[str]:
        note = self.note
        # A proposal is nearest to the title or to what was rejected, and the note's reasons would blur either.
        found = (
            note.title,
            f"{note.title}. {note.text}"[:EMBEDDED_CHARACTERS],
            note.labelled_text(*REJECTED_LABELS)[:EMBEDDED_CHARACTERS],
        )
        return [each for each in found if each]


class Matcher:
    """Searches one set of notes. Vectors are kept only in memory, and a note without one is matched by keywords."""

    def __init__(self, notes: list[Note], encoder: Encoder | None, earlier: "Matcher | None") -> None:
        self.notes, self.encoder = notes, encoder
        reusable = earlier._entries if earlier and earlier.encoder is encoder else []
        known = {id(each.note): each for each in reusable}
        self._entries: list[_Entry] = [known.get(id(note)) or _Entry(note) for note in notes]
        self._stacked: tuple[int, np.ndarray, np.ndarray] | None = None
        self._postings = self._build_postings()

    def _build_postings(self) -> dict[str, tuple[list[int], list[float]]]:
        found: dict[str, tuple[list[int], list[float]]] = defaultdict(lambda: ([], []))
        for index, entry in enumerate(self._entries):
            for term, weight in entry.weights.items():
                found[term][0].append(index)
                found[term][1].append(weight)
        return dict(found)

    @property
    def unembedded(self) -> int:
        return sum(1 for each in self._entries if each.vectors is None) if self.encoder else 0

    def embed(self, seconds: float) -> bool:
        """Embed notes for about `seconds`, those that can warn first. Return whether to call again."""
        if not self.encoder or self.encoder.problem:
            return False
        waiting = [each for each in self._entries if each.vectors is None]
        deadline = time.monotonic() + seconds
        with suppress(ModelUnavailable):
            for entry in sorted(waiting, key=lambda each: each.note.type not in WARNING_TYPES):
                if time.monotonic() > deadline:
                    return True
                if entry.vectors is None:
                    entry.vectors = self.encoder.encode_all(entry.texts_to_embed())
        return False

    def _keyword_scores(self, wanted: Collection[str]) -> Scores:
        size, total = len(self.notes), 0.0
        found = np.zeros(size, np.float32)
        for term in wanted:
            indexes, weights = self._postings.get(term, ([], []))
            rarity = signals.rarity_of(len(indexes), size)
            total += rarity
            found[indexes] += np.array(weights, np.float32) * rarity
        return np.asarray(np.minimum(found / signals.full_match_rarity(total), 1))

    def _vector_scores(self, queries: list[Vector]) -> Scores:
        found = np.full(len(self.notes), np.nan, np.float32)
        embedded = [(i, each.vectors) for i, each in enumerate(self._entries) if each.vectors is not None]
        if not (self.encoder and queries and embedded):
            return found
        if not self._stacked or self._stacked[0] != len(embedded):
            owners = np.repeat([index for index, _ in embedded], [len(vectors) for _, vectors in embedded])
            rows = _normalise(np.concatenate([vectors for _, vectors in embedded]))
            readable = rows.any(axis=1)
            self._stacked = len(embedded), owners[readable], rows[readable]
        _, owners, rows = self._stacked
        np.fmax.at(found, owners, self.encoder.rescale((rows @ _normalise(np.stack(queries)).T).max(axis=1)))
        return found

    def _ranked(self, scores: Scores, least: float) -> Iterator[FoundNote]:
        indexes = np.flatnonzero(scores >= least)
        for index in indexes[np.argsort(-scores[indexes], kind="stable")]:
            yield FoundNote(self.notes[index], round(float(scores[index]), 3))

    def _scores(self, text: str) -> Scores:
        query = self.encoder.query(text[:EMBEDDED_CHARACTERS]) if self.encoder else None
        meaning = self._vector_scores([] if query is None else [query])
        return signals.blend(self._keyword_scores(set(terms(text))), meaning, KEYWORD_WEIGHT)

    def search(self, text: str, least: float) -> Iterator[FoundNote]:
        """Yield matches, best first. A proposal may be one sentence, so the first and last are also tried alone."""
        parts = [each for each in sentences(text) if len(terms(each[:EMBEDDED_CHARACTERS])) > 2]
        parts = [each for each in parts if not is_small_talk(each)]
        parts = parts[: MOST_PIECES // 2] + parts[-MOST_PIECES // 2 :] if len(parts) > 1 else []
        pieces = list(dict.fromkeys([text, *parts]))
        if self.encoder:
            for piece in pieces:
                self.encoder.prefetch_query(piece[:EMBEDDED_CHARACTERS])
        return self._ranked(np.max([self._scores(piece) for piece in pieces], axis=0), least)

    def similar_to(self, note: Note, least: float) -> Iterator[FoundNote]:
        """Yield the other notes that are similar to this one, best first."""
        entry = next((each for each in self._entries if each.note is note), None) or _Entry(note)
        vectors = [] if entry.vectors is None else [each for each in entry.vectors if each.any()]
        meaning = self._vector_scores(vectors)
        scores = signals.blend(self._keyword_scores(set(terms(note.title))), meaning, KEYWORD_WEIGHT)
        return (each for each in self._ranked(scores, least) if each.note is not note)


def _normalise(vectors: Vector) -> np.ndarray:
    wide = vectors.astype(np.float32)
    return np.asarray(wide / np.maximum(np.linalg.norm(wide, axis=1, keepdims=True), 1))
