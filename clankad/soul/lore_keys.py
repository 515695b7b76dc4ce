"""Matches the keys of lore against a text. Lore comes from strangers, so its size and matching time are limited."""

import re
import time
from collections.abc import Callable, Iterable
from typing import Any

import re2

from clankad.text.phrases import tokens

MAX_KEY_LENGTH, SCANNED_LENGTH = 500, 4000  # Characters.
MAX_KEYS, MAX_PATTERNS = 50_000, 500
# RE2's time grows with the length of the text times the size of the pattern, which it counts in instructions.
MAX_PATTERN_SIZE, MAX_TOTAL_SIZE, MAX_PATTERN_BYTES = 4000, 50_000, 100_000
MAX_SECONDS = 0.1  # For all patterns in one message.
_PATTERN = re.compile(r"/(.+)/([a-z]*)", re.DOTALL)
_ESCAPE = re.compile(r"\\(?:u([0-9A-Fa-f]{4})|u\{([0-9A-Fa-f]+)\}|.)", re.DOTALL)


def _compiled(source: str, flags: str) -> Any | None:
    """Compiles a card's JavaScript pattern for RE2, converting its Unicode escapes. Returns None if it is unusable."""
    source = _ESCAPE.sub(lambda m: f"\\x{{{m[1] or m[2]}}}" if m[1] or m[2] else m[0], source)
    options = re2.Options()
    options.max_mem, options.log_errors, options.never_capture = MAX_PATTERN_BYTES, False, True
    try:
        pattern = re2.compile(f"(?{''.join(set(flags) & set('ims'))}:{source})".encode(), options)
    except re2.error:
        return None
    return pattern if pattern.programsize <= MAX_PATTERN_SIZE else None


class KeyMatcher:
    def __init__(self, keys: Iterable[str]) -> None:
        self.unusable: list[str] = []
        self._phrases: dict[str, str] = {}
        self._patterns: dict[str, Any] = {}
        tried, size = 0, 0
        for number, key in enumerate(dict.fromkeys(keys)):
            if number >= MAX_KEYS or len(key) > MAX_KEY_LENGTH:
                self.unusable.append(key)
            elif not (match := _PATTERN.fullmatch(key)):
                self._phrases[key] = " ".join(tokens(key))
            else:
                tried += 1
                pattern = _compiled(*match.groups()) if tried <= MAX_PATTERNS else None
                if pattern and size + pattern.programsize <= MAX_TOTAL_SIZE:
                    self._patterns[key], size = pattern, size + pattern.programsize
                else:
                    self.unusable.append(key)

    def matcher_for(self, text: str) -> Callable[[str], bool]:
        """Returns a function that tests whether a key occurs in the last part of `text`."""
        text, deadline = text[-SCANNED_LENGTH:], time.thread_time() + MAX_SECONDS
        words, encoded = f" {' '.join(tokens(text))} ", text.encode()
        matching = {
            key
            for key, pattern in self._patterns.items()
            if time.thread_time() < deadline and pattern.search(encoded)
        }

        def occurs(key: str) -> bool:
            phrase = self._phrases.get(key)
            return f" {phrase} " in words if phrase else key in matching

        return occurs
