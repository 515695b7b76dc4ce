"""Finds the store and the time that a request to search names."""

import re
from dataclasses import dataclass
from datetime import datetime

from clankad.memory.chats import OWN_STORE
from clankad.memory.stores import Store
from clankad.recall.search import SearchFilter
from clankad.text.dates import ANY_MONTH, NUMBERS, number_of
from clankad.text.periods import STEP, Period, period_in

CONVERSATION_WORDS = (
    r"conversations?|chats?|talks?|notes?|meetings?|calls?|transcripts?|messages?|discussions?"
)
ARCHIVE_WORDS = rf"memory|memories|archives?|history|records|exports?|imports?|logs?|{CONVERSATION_WORDS}"
POSSESSIVE = (
    r"(?:all (?:of )?)?(?:my|our|your|the)(?: (?:old|own|past|earlier|previous|whole|deep|imported))?"
)
_FORMATS = {
    "claude-code": r"claude\W?code",
    "claude": "claude",
    "chatgpt": r"chat\W?gpt|openai",
    "sillytavern": r"silly\W?tavern",
    "fathom": "fathom|meetings?",
    "notes": "notes?",
}
_NOT = re.compile(r"\b(?:(?:but )?not|except(?: for)?|other than|outside(?: of)?) $", re.IGNORECASE)
_ANY_STORE = re.compile(
    r"\b(?:my|our|your|the) (?!(?:old|own|whole|deep|entire|full|imported|last|chat)\b)([\w-]+) (?:archive|export)\b",
    re.IGNORECASE,
)
_LATELY = re.compile(
    rf"\b(?:in |over |during |from )?the (?:last|past) "
    rf"(?:(\d{{1,3}}|few|couple of|{'|'.join(NUMBERS)}) )?(day|week|month|year)s?\b",
    re.IGNORECASE,
)
_QUARTER = re.compile(r"\b(?:in )?Q([1-4]),? (?:of )?((?:19|20)\d\d)\b", re.IGNORECASE)
_BETWEEN = re.compile(r"\b(?:between|from) (.{3,30}?) (?:and|to|until|through) (.*)", re.IGNORECASE)
_ONE_SIDE = re.compile(r"\b(since|after|before|until) (.*)", re.IGNORECASE)


@dataclass(frozen=True)
class NamedStore:
    name: str
    id: int | None  # None if there is no such store.
    span: tuple[int, int]
    excluded: bool = False
    guessed: bool = False  # "The tar archive" need be no store at all.


def store_pattern(name: str, store_format: str | None) -> str:
    """Return a pattern that matches the ways in which someone would write a store's name."""
    written = r"[\W_]*".join(map(re.escape, re.findall(r"[^\W_]+", name))) or re.escape(name)
    return f"(?:{'|'.join(filter(None, (written, _FORMATS.get(store_format or name))))})"


def store_in(text: str, stores: list[Store]) -> NamedStore | None:
    known: list[tuple[str, int | None, str | None]] = [(each.name, each.id, each.format) for each in stores]
    in_use = {each.name for each in stores} | {each.format for each in stores}
    known += [(name, None, name) for name in _FORMATS if name not in in_use]
    found = []
    for name, store, store_format in known:
        # A store may be called "work", and "in work" doesn't name it. Nor does "our conversations" exclude imports.
        lead = r"in|into|through|from|search|check|with|told|asked|except|do|does"
        lead = r"(?:only|just) (?:in|through|at)" if store == OWN_STORE else lead
        pattern, kind = store_pattern(name, store_format), rf"(?:{ARCHIVE_WORDS}|store)"
        plain = store == OWN_STORE or (store_format or name) in _FORMATS
        led = rf"(?:only )?(?:{lead})(?: only)? (?:{POSSESSIVE} )?{pattern}(?: {kind}){'?' if plain else ''}"
        if match := re.search(rf"\b(?:{led}|{POSSESSIVE} {pattern} {kind})\b", text, re.IGNORECASE):
            negation = _NOT.search(text, 0, match.start())
            span = (negation or match).start(), match.end()
            excluded = bool(negation) or match[0].lower().startswith("except")
            found.append(NamedStore(name, store, span, excluded))
    if found:  # "Claude Code" before "Claude".
        return max(found, key=lambda each: (each.span[1] - each.span[0], each.id is not None))
    match = _ANY_STORE.search(text)
    return NamedStore(match[1], None, match.span(), guessed=True) if match else None


def _opening_period(text: str, now: datetime) -> tuple[Period, str] | None:
    """Return the period that the text starts with, and the rest. A month or a year needs an "in" to be found."""
    for candidate in (text, f"in {text}"):
        period = period_in(candidate, now)
        if period and period.phrase and candidate.index(period.phrase) in (0, len(candidate) - len(text)):
            return period, candidate.partition(period.phrase)[2]
    return None


def time_in(text: str, now: datetime) -> tuple[SearchFilter, str]:
    """Return the period that the text names, and the text without it."""
    if match := _LATELY.search(text):
        given = (match[1] or "1").lower()
        count = {"few": 4, "couple of": 2}.get(given) or number_of(given)
        return SearchFilter(since=now - STEP[match[2].lower()] * count), text.replace(match[0], " ")
    if match := _QUARTER.search(text):
        start = datetime(int(match[2]), 3 * int(match[1]) - 2, 1, tzinfo=now.tzinfo)
        return SearchFilter(None, start, start + STEP["month"] * 3), text.replace(match[0], " ")
    if (match := _BETWEEN.search(text)) and (last := _opening_period(match[2], now)):
        # In "January and April 2025" the year is of both.
        is_month = re.fullmatch(ANY_MONTH, match[1], re.IGNORECASE)
        if first := _opening_period(match[1], last[0].start if is_month else now):
            return SearchFilter(None, first[0].start, last[0].end), text[: match.start()] + last[1]
    if (match := _ONE_SIDE.search(text)) and (side := _opening_period(match[2], now)):
        bounds = {
            "since": SearchFilter(since=side[0].start),
            "after": SearchFilter(since=side[0].end),
            "before": SearchFilter(until=side[0].start),
            "until": SearchFilter(until=side[0].end),
        }
        return bounds[match[1].lower()], text[: match.start()] + side[1]
    if period := period_in(text, now):
        return SearchFilter(None, period.start, period.end), text.replace(period.phrase, " ")
    return SearchFilter(), text
