"""Records what has been erased as keyed hashes, which are enough to recognise it without holding its words.

A hash can never be recomputed, so what goes into one, `text.phrases` included, is part of the stored format.
"""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from datetime import datetime
from functools import cache
from typing import Literal

from sqlalchemy import Connection, insert, select

from clankad.text.phrases import phrase_forms, required_substring, tokenizations
from clankad.text.words import fold
from clankad.vault.schema import state, tombstones

Spans = list[tuple[int, int]]
# Characters. A shorter text, like "Yes, on Friday", is recognised only together with its time or its chat.
SHORT_TEXT_CHARS = 40


@dataclass(frozen=True)
class Tombstone:
    kind: Literal["phrase", "turn", "short", "memory", "unwanted", "part", "picture", "all"]
    digest: bytes
    erasure: str  # Random, and the same in every copy of the vault that has been through that erasure.
    words: int | None = None  # A phrase's number of words.
    lead: int | None = None  # One byte of its first word's hash, which saves hashing every run of words.
    spans: Spans | None = None  # What was cut out of a turn. None is all of it.


def list_all(db: Connection) -> list[Tombstone]:
    columns = (tombstones.c[name] for name in Tombstone.__dataclass_fields__)
    return [Tombstone(*row) for row in db.execute(select(*columns).order_by(tombstones.c.id))]


def missing_from(db: Connection, stones: Iterable[Tombstone]) -> list[Tombstone]:
    """Return the tombstones of the erasures that this copy of the vault has not been through."""
    been_through = set(db.scalars(select(tombstones.c.erasure)))
    return [stone for stone in stones if stone.erasure not in been_through]


def add(db: Connection, stones: Sequence[Tombstone]) -> None:
    if stones:
        db.execute(insert(tombstones), list(map(asdict, stones)))


class Hashes:
    """Computes the keyed hashes. Their key is kept in the vault, so they survive a rotation of the vault's own key."""

    def __init__(self, db: Connection) -> None:
        self._key = db.execute(select(state.c.hash_key)).scalar_one()
        self.lead = cache(lambda word: self.of(word)[0])

    def of(self, *parts: object) -> bytes:
        return hashlib.blake2b(" ".join(map(str, parts)).encode(), key=self._key, digest_size=16).digest()

    def of_turn(self, text: str, at: datetime | None) -> bytes:
        return self.of("turn", text, at.timestamp() if at and len(text) < SHORT_TEXT_CHARS else None)

    def of_short(self, text: str, chat: str) -> bytes:
        """Hash a short text with its chat, because an app sends its history without times."""
        return self.of("short", len(chat), chat, text)

    def of_memory(self, memory_id: int, said_at: datetime | None) -> bytes:
        # Not by its text, which drifts, nor by its id alone, which is reused after a restore.
        return self.of("memory", memory_id, said_at.timestamp() if said_at else None)

    def of_picture(self, digest: bytes) -> bytes:
        return self.of("picture", digest.hex())

    def of_phrase(self, phrase: str, erasure: str) -> list[Tombstone]:
        return [
            Tombstone("phrase", self.of(*form), erasure, len(form), self.lead(form[0]))
            for form in phrase_forms(phrase)
        ]


class Forgotten:
    """Recognises erased words. If it is given the phrases themselves too, it rules out most texts faster."""

    def __init__(self, db: Connection, stones: Sequence[Tombstone], phrases: Sequence[str] = ()) -> None:
        self.hashes, self.stones = Hashes(db), stones
        self._hints = list(map(required_substring, phrases))
        self._phrases = {stone.digest for stone in stones if stone.kind == "phrase"}
        self._turns = {stone.digest for stone in stones if stone.kind in ("turn", "short")}
        self._pictures = {stone.digest for stone in stones if stone.kind == "picture"}
        self._lengths: dict[int | None, set[int]] = defaultdict(set)
        for stone in stones:
            if stone.words:
                self._lengths[stone.lead].add(stone.words)

    @classmethod
    def load(cls, db: Connection) -> "Forgotten":
        """Recognise all that has been erased from this vault."""
        return cls(db, list_all(db))

    @property
    def has_phrases(self) -> bool:
        return bool(self._phrases)

    def may_occur_in(self, text: str) -> bool:
        """A quick test that is False only if the text can't contain an erased phrase."""
        if not self._hints:
            return bool(self._phrases)
        folded = fold(text)
        return any(each in folded for each in self._hints)

    def occurs_in(self, text: str | None) -> bool:
        """Whether the text contains an erased phrase."""
        if not text or not self.may_occur_in(text):
            return False
        return any(
            self.hashes.of(*words[start : start + length]) in self._phrases
            for words in tokenizations(text)
            for start, word in enumerate(words)
            for length in self._lengths.get(self.hashes.lead(word), ())
        )

    def blocks(self, text: str, at: datetime | None) -> bool:
        """Whether a message that is brought in from elsewhere would bring erased words back."""
        return self.occurs_in(text) or (bool(self._turns) and self.hashes.of_turn(text, at) in self._turns)

    def blocks_in_chat(self, chat: str | None, text: str) -> bool:
        """Whether a message in the history that an app sends for this chat would bring erased words back."""
        return self.blocks(text, None) or (
            bool(self._turns) and self.hashes.of_short(text, chat or "") in self._turns
        )

    def blocks_picture(self, digest: bytes) -> bool:
        return self.hashes.of_picture(digest) in self._pictures

    def safe_label(self, name: str | None) -> str | None:
        """Return a name or a title as it is or, if it holds an erased phrase, a placeholder that is always the same."""
        return f"~{self.hashes.of('label', name).hex()[:8]}" if self.occurs_in(name) else name
