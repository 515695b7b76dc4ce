"""What ranking wants to know about a turn's text. It is worked out once, and stored with the turn."""

import re
import zlib
from dataclasses import dataclass

from clankad.text.dates import RELATIVE
from clankad.text.words import is_question, sentences, terms_of, words

ENDS_ASKING, ONLY_ASKS = 1, 2
_FIRST_PERSON = frozenset("i me my we our".split())
_NEWS = re.compile(
    r"\W*(?:(?:can|would) you believe|(?:did|have) I (?:tell|told|mention\w*)|did you know|guess wh)",
    re.IGNORECASE,
)
_OF_TIME = frozenset("ago last next this today tonight tomorrow yesterday night".split())


@dataclass(frozen=True)
class TurnFeatures:
    terms: list[str]
    telling: int  # How many of them are in statements about the speaker.
    asks: int  # 0, ENDS_ASKING or ONLY_ASKS.
    dated: bool  # It says when something happened.
    wording: int  # The same for texts of the same words.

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
    said: list[str] = []
    found: list[str] = []
    telling, asking, dated = 0, [], False
    for sentence in sentences(text):
        its_words = words(sentence)
        its_terms = terms_of(its_words)
        asking.append(is_question(sentence, its_words) and not _NEWS.match(sentence))
        if not (asking[-1] or _FIRST_PERSON.isdisjoint(its_words)):
            telling += len(its_terms)
        dated = dated or (not _OF_TIME.isdisjoint(its_words) and RELATIVE.search(sentence) is not None)
        said += its_words
        found += its_terms
    asks = 0 if not (asking and asking[-1]) else ONLY_ASKS if all(asking) else ENDS_ASKING
    return TurnFeatures(found, telling, asks, dated, zlib.crc32(" ".join(said).encode()))
