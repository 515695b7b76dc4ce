"""Whether a prompt reads as proposing an approach or as routine work, whatever its topic.

It is naive Bayes over the examples in intent.tsv, which are model-written and model-labelled.
"""

import math
from collections import Counter
from functools import cache
from importlib.resources import files
from itertools import pairwise

from clankad.text.words import sentences, terms_of, words

LONG, MOST_SENTENCES = 40, 100  # The first is in words. No example is that long.


def _features(text: str) -> set[str]:
    stems = ["".join(terms_of([word])) or word for word in words(text)]  # Here the stop words tell most.
    return {*stems, *map(" ".join, pairwise(["^", *stems]))}


@cache
def _weights() -> dict[str, float]:
    seen: dict[str, Counter[str]] = {"proposes": Counter(), "routine": Counter()}
    for line in files("clankad.notebook").joinpath("intent.tsv").read_text(encoding="utf-8").splitlines():
        label, _, text = line.partition("\t")
        seen[label].update(_features(text))
    proposes, routine = seen.values()
    return {each: math.log((proposes[each] + 1) / (routine[each] + 1)) for each in proposes | routine}


def _leaning(text: str) -> float:
    known = [_weights()[each] for each in _features(text) if each in _weights()]
    return sum(known) / math.sqrt(len(known) + 1)


def proposing(prompt: str) -> float:
    """From about -3, for plain routine, to 3. A long prompt counts as its boldest sentence."""
    return max(map(_leaning, sentences(prompt)[:MOST_SENTENCES] if len(prompt.split()) > LONG else [prompt]))
