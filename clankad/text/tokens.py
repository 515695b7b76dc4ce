"""Estimates token counts without the model's tokenizer. The estimates are high, so that a budget is never exceeded."""

import math
import re
from bisect import bisect_right
from collections.abc import Callable, Iterable
from typing import TypeVar

T = TypeVar("T")
_CHEAP = re.compile(r"[A-Za-z ]+")
PER_MESSAGE = 6  # What a chat template adds.
CUT = " […]"


def estimate(text: str) -> int:
    """Count an English letter as a quarter of a token, and a digit, a mark or another script's as a whole one."""
    costly = len(_CHEAP.sub("", text))
    return costly + math.ceil((len(text) - costly) / 4)


def _fitting_length(text: str, tokens: int) -> int:
    ends = range(1, min(len(text), 4 * tokens) + 1)
    return bisect_right(ends, tokens, key=lambda end: estimate(text[:end]))


def clip(text: str, tokens: int) -> str:
    if estimate(text) <= tokens:
        return text
    return text[: _fitting_length(text, tokens - estimate(CUT))] + CUT


def pieces(text: str, tokens: int) -> list[str]:
    """Split the text into pieces of at most so many tokens, between words where there are any."""
    found = []
    while text:
        end = max(1, _fitting_length(text, tokens))
        if end < len(text):
            end = text.rfind(" ", 0, end) + 1 or end
        found.append(text[:end])
        text = text[end:]
    return found


def batches(items: Iterable[T], tokens: int, cost: Callable[[T], int]) -> list[list[T]]:
    """Group the items, in order, into lists that cost at most `tokens`. A larger item gets a list of its own."""
    found: list[list[T]] = []
    room = 0
    for item in items:
        size = cost(item)
        if size > room or not found:
            found.append([])
            room = tokens
        found[-1].append(item)
        room -= size
    return found
