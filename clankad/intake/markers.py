"""Parses the markers that a user can put in a chat message, outside code spans."""

import re
from dataclasses import dataclass
from itertools import groupby

from clankad.text.words import WORD, is_small_talk, terms, words

MAX_PARAGRAPHS = 20
OMITTED = "[…]"
# Not from inside a word: some keyboards type a backtick for an apostrophe.
_CODE = re.compile(r"```.*?```|(?<!\w)(?:``[^`\n][^\n]{0,2000}?``|`[^`\n]+`)", re.DOTALL)
# Pairs that touch the text go first, so that a stray `a || b`, beside an aside or in it, can't pair up and expose it.
_SNUG = re.compile(r"(?<!\w)\|\|(?!\s)(?:(?!\|\|).|(?<=\s)\|\|(?=\s))+?(?<!\s)\|\|(?!\w)", re.DOTALL)
_LOOSE = re.compile(r"\|\|(?:(?!\|\|).)+?\|\|", re.DOTALL)
_UNCLOSED = re.compile(r"(?<!\S)\|\|\S|\S\|\|(?!\S)")
# ~~Struck-out text~~, << quoted text >> and ZZ Top are ordinary words.
_OPENING = re.compile(
    r"(?:>>(?P<paragraphs>\d{1,9})(?=\s|$|<<|~~)"
    r"|(?P<dream>~~)(?![^\s~][^\n]*?~~|~)"
    r"|(?P<echo><<)(?![^\n]*?>>(?!\d)|<)"
    r"|(?P<goodnight>[Zz]z)(?:[,.:;!…]+|(?=\s|$)))\s*"
)


def _masked(pattern: re.Pattern[str], text: str) -> str:
    return pattern.sub(lambda match: "`" * len(match[0]), text)


def _aside_spans(masked: str) -> list[tuple[int, int, str]]:
    """Return each aside's start, end and placeholder. If the marks can pair in two ways, both spans are hidden."""
    # A loose pair may be two operators, so its gap shows: what is left must not read as a sentence that was said.
    gaps = {match.span(): OMITTED for match in _LOOSE.finditer(_masked(_SNUG, masked))}
    if masked.count("||") % 2 == 0:
        gaps |= {match.span(): OMITTED for match in _LOOSE.finditer(masked)}
    gaps |= {match.span(): "" for match in _SNUG.finditer(masked)}
    spans: list[tuple[int, int, str]] = []
    for start, end in sorted(gaps, key=lambda span: (span[0], -span[1])):
        if not spans or start >= spans[-1][1]:
            spans.append((start, end, gaps[start, end]))
        elif end > spans[-1][1]:
            spans[-1] = (spans[-1][0], end, OMITTED)
    return spans


def take_asides(text: str) -> tuple[str, list[str]]:
    """Return the text without its asides, and the asides."""
    asides: list[str] = []
    kept, position = "", 0
    for start, end, gap in _aside_spans(_masked(_CODE, text)):
        kept += text[position:start] + gap
        asides.append(text[start + 2 : end - 2].strip())
        position = end + 1 if kept.endswith(" ") and text.startswith(" ", end) else end
    return (kept + text[position:]).strip(), [aside for aside in asides if aside]


def has_unclosed_aside(text: str) -> bool:
    return _UNCLOSED.search(_CODE.sub("`", text)) is not None


@dataclass(frozen=True)
class OpeningMarkers:
    paragraphs: int | None = None
    dream: bool = False
    echo: bool = False
    goodnight: bool = False


def take_opening(text: str) -> tuple[str, OpeningMarkers]:
    """Return the text without the markers at its start, which may come in any order, and those markers."""
    found: dict[str, str] = {}
    while (match := _OPENING.match(text)) and match.lastgroup and match.lastgroup not in found:
        found[match.lastgroup], text = match[match.lastgroup], text[match.end() :]
    paragraphs = min(max(int(found["paragraphs"]), 1), MAX_PARAGRAPHS) if "paragraphs" in found else None
    return text, OpeningMarkers(paragraphs, "dream" in found, "echo" in found, "goodnight" in found)


def _runs(tokens: list[str], size: int) -> list[tuple[str, ...]]:
    return [tuple(tokens[start : start + size]) for start in range(len(tokens) - size + 1)]


def _spelling(word: str) -> str:
    return " ".join(words(word))


def scrub_asides(reply: str, asides: list[str], message_text: str) -> str:
    """Remove from the reply what it took from the asides: their distinctive words, and any three words in a row."""
    if not asides:
        return reply
    aside_words = [WORD.findall(aside) for aside in asides]
    distinctive = [word for found in aside_words for word in found if not is_small_talk(word)]
    private = {term for word in distinctive for term in terms(word)} - set(terms(message_text))
    matches = list(WORD.finditer(reply))
    spellings = [_spelling(match[0]) for match in matches]
    hidden = {index for index, match in enumerate(matches) if private.intersection(terms(match[0]))}
    for found in filter(None, aside_words):
        size = min(3, len(found))
        echoes = set(_runs([_spelling(word) for word in found], size))
        for start, run in enumerate(_runs(spellings, size)):
            if run in echoes and (size > 1 or run[0] not in words(message_text)):
                hidden.update(range(start, start + size))
    kept, position = "", 0
    for hide, group in groupby(range(len(matches)), key=hidden.__contains__):
        if hide:
            span = list(group)
            kept += reply[position : matches[span[0]].start()] + OMITTED
            position = matches[span[-1]].end()
    kept += reply[position:]
    for aside, found in zip(asides, aside_words, strict=True):
        if not found:  # Emoji and the like.
            kept = kept.replace(aside, OMITTED)
    return kept
