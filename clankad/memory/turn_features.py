"""Computes the features of a turn's text that ranking uses. They are computed once, and stored with the turn."""

import re
import zlib
from dataclasses import dataclass

from clankad.text.dates import RELATIVE
from clankad.text.words import is_question, sentences, terms_of, words

ENDS_WITH_QUESTION, ONLY_QUESTIONS = 1, 2
_FIRST_PERSON = frozenset("i me my we our".split())
_NEWS = re.compile(
    r"\W*(?:(?:can|would) you believe|(?:did|have) I (?:tell|told|mention\w*)|did you know|guess wh)",
    re.IGNORECASE,
)
_TIME_WORDS = frozenset("ago last next this today tonight tomorrow yesterday night".split())


@dataclass(frozen=True)
class TurnFeatures:
    terms: list[str]
    telling: int  # How many of the terms are in statements about the speaker.
    asks: int  # 0, ENDS_WITH_QUESTION or ONLY_QUESTIONS.
    dated: bool  # It says when something happened.
    wording: int  # A checksum that is the same for texts of the same words.

    @property
    def columns(self) -> dict[str, int]:
        return {
            "term_count": len(self.terms),
            "telling": self.telling,
            "asks": self.asks,
            "dated": self.dated,
            "wording": self.wording,
        }


def features_of(text: str) -> TurnFeatures:
    all_words: list[str] = []
    all_terms: list[str] = []
    telling, asking, dated = 0, [], False
    for sentence in sentences(text):
        sentence_words = words(sentence)
        sentence_terms = terms_of(sentence_words)
        asking.append(is_question(sentence, sentence_words) and not _NEWS.match(sentence))
        if not (asking[-1] or _FIRST_PERSON.isdisjoint(sentence_words)):
            telling += len(sentence_terms)
        if not dated and not _TIME_WORDS.isdisjoint(sentence_words):
            dated = RELATIVE.search(sentence) is not None
        all_words += sentence_words
        all_terms += sentence_terms
    asks = 0
    if asking and asking[-1]:
        asks = ONLY_QUESTIONS if all(asking) else ENDS_WITH_QUESTION
    return TurnFeatures(all_terms, telling, asks, dated, zlib.crc32(" ".join(all_words).encode()))
