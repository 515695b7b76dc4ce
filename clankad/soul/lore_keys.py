"""Finds the keys of a book of lore in what was said. Books come from strangers, so each has a budget."""

import re
import time
from collections.abc import Callable, Iterable
from typing import Any

import re2

from clankad.text.phrases import tokens

LONGEST_KEY, SCANNED = 500, 4000  # Characters.
MOST_KEYS, MOST_PATTERNS = 50_000, 500
# RE2 takes time in the length of the text times the size of the pattern, which it counts in instructions.
LARGEST_PATTERN, ALL_PATTERNS, BYTES_EACH = 4000, 50_000, 100_000
SECONDS = 0.1  # For all patterns in one message.
_PATTERN = re.compile(r"/(.+)/([a-z]*)", re.DOTALL)
_ESCAPE = re.compile(r"\\(?:u([0-9A-Fa-f]{4})|u\{([0-9A-Fa-f]+)\}|.)", re.DOTALL)


def _compiled(source: str, flags: str) -> Any | None:
    """Cards write their patterns for JavaScript, which spells a character's number in another way."""
    source = _ESCAPE.sub(lambda m: f"\\x{{{m[1] or m[2]}}}" if m[1] or m[2] else m[0], source)
    options = re2.Options()
    options.max_mem, options.log_errors, options.never_capture = BYTES_EACH, False, True
    try:
        pattern = re2.compile(f"(?{''.join(set(flags) & set('ims'))}:{source})".encode(), options)
    except re2.error:
        return None
    return pattern if pattern.programsize <= LARGEST_PATTERN else None


class Keys:
    def __init__(self, keys: Iterable[str]) -> None:
        self.unusable: list[str] = []
        self._phrases: dict[str, str] = {}
        self._patterns: dict[str, Any] = {}
        tried, size = 0, 0
        for number, key in enumerate(dict.fromkeys(keys)):
            if number >= MOST_KEYS or len(key) > LONGEST_KEY:
                self.unusable.append(key)
            elif not (match := _PATTERN.fullmatch(key)):
                self._phrases[key] = " ".join(tokens(key))
            else:
                tried += 1
                pattern = _compiled(*match.groups()) if tried <= MOST_PATTERNS else None
                if pattern and size + pattern.programsize <= ALL_PATTERNS:
                    self._patterns[key], size = pattern, size + pattern.programsize
                else:
                    self.unusable.append(key)

    def finder(self, said: str) -> Callable[[str], bool]:
        """Gives a test of whether a key occurs in the end of `said`."""
        said, deadline = said[-SCANNED:], time.thread_time() + SECONDS
        words, encoded = f" {' '.join(tokens(said))} ", said.encode()
        matching = {
            key
            for key, pattern in self._patterns.items()
            if time.thread_time() < deadline and pattern.search(encoded)
        }
        return lambda key: (
            key in matching or bool((phrase := self._phrases.get(key)) and f" {phrase} " in words)
        )
