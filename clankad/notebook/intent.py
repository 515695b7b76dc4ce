"""Scores whether a prompt proposes an approach or asks for routine work, whatever its topic.

It is naive Bayes over the examples in intent.tsv, which are model-written and model-labelled.
"""

import math
from collections import Counter
from functools import cache
from importlib.resources import files
from itertools import pairwise

from clankad.text.words import sentences, terms_of, words

LONG_PROMPT_WORDS, MOST_SENTENCES = 40, 100  # No example has that many words.


def _features(text: str) -> set[str]:
    stems = ["".join(terms_of([word])) or word for word in words(text)]  # Stop words matter most here.
    return {*stems, *map(" ".join, pairwise(["^", *stems]))}


@cache
def _weights() -> dict[str, float]:
    counts: dict[str, Counter[str]] = {"proposes": Counter(), "routine": Counter()}
    for line in files("clankad.notebook").joinpath("intent.tsv").read_text(encoding="utf-8").splitlines():
        label, _, text = line.partition("\t")
        counts[label].update(_features(text))
    proposes, routine = counts.values()
    return {each: math.log((proposes[each] + 1) / (routine[each] + 1)) for each in proposes | routine}


def _score(text: str) -> float:
    known = [_weights()[each] for each in _features(text) if each in _weights()]
    return sum(known) / math.sqrt(len(known) + 1)


def proposal_score(prompt: str) -> float:
    """Score a prompt from about -3 (routine) to 3 (a proposal). A long one gets its highest sentence's score."""
    is_long = len(prompt.split()) > LONG_PROMPT_WORDS
    return max(map(_score, sentences(prompt)[:MOST_SENTENCES] if is_long else [prompt]))
