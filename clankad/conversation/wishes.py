"""Reads a message for a wish to search the archive: for what, where and when. No model is needed for that."""

import re
from dataclasses import dataclass, replace
from datetime import datetime

from clankad.memory.stores import Store
from clankad.memory.transcript import OWN_STORE
from clankad.recall.search import Within
from clankad.text.dates import NUMBERS, count_of
from clankad.text.periods import STEP, period_in
from clankad.text.words import one_line, sentences, telling, words

LONGEST = 1000
# How a request may begin: a name, a greeting, a politeness.
OPENING = (
    r"\W*(?:\w+, )?(?:(?:hey|hi|ok|okay|so|now|and|then|please|just|only|go|try to|(?:can|could|would|will) you"
    r"|(?:I(?:['’]d| would) like|I want|I need) you to),? )*"
)
_TALK = r"conversations?|chats?|talks?|notes?|meetings?|calls?|transcripts?|messages?|discussions?"
_PLACE = rf"memory|memories|archives?|history|records|exports?|imports?|logs?|{_TALK}"
_WHOSE = r"(?:all (?:of )?)?(?:my|our|your|the)(?: (?:old|own|past|earlier|previous|whole|deep|imported))?"
_SPEAKING = (
    r"say|said|tell|told|talk(?:ed|ing)?|discuss(?:ed|ing)?|mention(?:ed)?|describ(?:e|ed|ing)|decided?|agreed?"
    r"|wr[io]te|ask(?:ed)?|conclude|settle on|speak|spoke|explain(?:ed)?"
)
_LOOKING = r"search|look|check|dig|find|go through"
_ORDER = re.compile(
    rf"{OPENING}(?:(?:{_LOOKING})(?: (?:only|just|back))?(?: (?:in|into|through|at))? {_WHOSE}"
    rf"(?: [\w-]+){{0,2}}? (?:{_PLACE})"
    rf"|(?:find|show|pull up|bring up|dig up|look up|(?:search|look) for)(?: me)?"
    rf" (?:the|that|an?|our|my)(?: \w+)? (?:{_TALK})"
    r"|find (?:where|when) (?:I|we|you)|search for)\b",
    re.IGNORECASE,
)
_QUESTION = re.compile(
    rf"\b(?:(?:what|when|where|why|how) (?:did|have|had|was it(?: that)?) (?:we|I|you)(?: \w+)? (?:{_SPEAKING})"
    rf"|(?:did|have|didn['’]t) (?:we|I)(?: ever| not| once)? (?:{_SPEAKING})(?! you that\b)"
    rf"|(?:remember|recall|remind me)(?: of)? (?:what|when|how|where) (?:we|I)(?: were| had)? (?:{_SPEAKING})"
    rf"|what was (?:said|decided|agreed|discussed))\b",
    re.IGNORECASE,
)
_ASKING = re.compile(
    rf"{OPENING}(?:{_LOOKING}|what|when|where|who|which|is there|anything)\b|.*\?", re.IGNORECASE
)
_TELLING = re.compile(rf"{OPENING}(?:{_LOOKING})\b", re.IGNORECASE)
_ANY_STORE = re.compile(
    r"\b(?:my|our|your|the) (?!(?:old|own|whole|deep|entire|full|imported|last|chat)\b)([\w-]+) (?:archive|export)\b",
    re.IGNORECASE,
)
_LATELY = re.compile(
    rf"\b(?:in |over |during |from )?the (?:last|past) "
    rf"(?:(\d{{1,3}}|few|couple of|{'|'.join(NUMBERS)}) )?(day|week|month|year)s?\b",
    re.IGNORECASE,
)
_FRAME = re.compile(
    rf"\b(?:{_SPEAKING}|{_LOOKING}|remember|recall|remind me|please|anything|everything)\b", re.IGNORECASE
)
_ALSO_CALLED = {
    "chatgpt": "chat gpt|openai",
    "sillytavern": "silly tavern",
    "fathom": "meetings?",
    "notes": "note",
}


@dataclass(frozen=True)
class Wish:
    topic: str  # Empty if the message names none.
    within: Within
    store: str | None  # Its name. With none in `within`, there is no such store.
    order: bool  # It tells the companion to search, and doesn't only ask.

    @property
    def is_timed(self) -> bool:
        return bool(self.within.since or self.within.until)


def spelling(store: Store) -> str:
    """A pattern for its name as someone would write it."""
    written = r"[\W_]*".join(map(re.escape, re.findall(r"[^\W_]+", store.name))) or re.escape(store.name)
    return f"(?:{'|'.join(filter(None, (written, _ALSO_CALLED.get(store.name))))})"


def _store_in(text: str, stores: list[Store]) -> tuple[Store | None, re.Match[str]] | None:
    for store in sorted(stores, key=lambda store: -len(store.name)):  # "claude-code" before "claude".
        # A store may be called "work", and "in work" is no wish. Nor is "our conversations" meant to leave out imports.
        lead = (
            r"(?:only|just) (?:in|through|at)"
            if store.id == OWN_STORE
            else r"in|into|through|from|search|check|with"
        )
        name, kind = spelling(store), rf"(?:{_PLACE}|store)"
        plain = store.name in (*_ALSO_CALLED, "claude", "claude-code", "conversations")
        led = rf"(?:only )?(?:{lead})(?: only)? (?:{_WHOSE} )?{name}(?: {kind}){'?' * plain}"
        pattern = rf"\b(?:{led}|{_WHOSE} {name} {kind})\b"
        if match := re.search(pattern, text, re.IGNORECASE):
            return store, match
    return (None, match) if (match := _ANY_STORE.search(text)) else None


def _time_in(text: str, now: datetime) -> tuple[Within, str]:
    """And the text without it."""
    if match := _LATELY.search(text):
        count = {"few": 4, "couple of": 2}.get(given := (match[1] or "1").lower()) or count_of(given)
        return Within(since=now - STEP[match[2].lower()] * count), text.replace(match[0], " ")
    # A period is known by its "in".
    side = re.search(r"\b(since|after|before|until) (.*)", text, re.IGNORECASE)
    for rest in (side[2], f"in {side[2]}") if side else ():
        if (
            side
            and (period := period_in(rest, now))
            and rest.startswith(period.phrase) | rest[3:].startswith(period.phrase)
        ):
            bounds = {
                "since": Within(since=period.start),
                "after": Within(since=period.end),
                "before": Within(until=period.start),
                "until": Within(until=period.end),
            }
            return bounds[side[1].lower()], text[: side.start()] + rest.partition(period.phrase)[2]
    if period := period_in(text, now):
        return Within(None, period.start, period.end), text.replace(period.phrase, " ")
    return Within(), text


def topic_of(text: str) -> str:
    topic = one_line(_FRAME.sub(" ", text))
    return topic if telling(topic) else ""


def _read(message: str, stores: list[Store], now: datetime, name: str) -> Wish | None:
    text = re.sub(rf"(?i)\b{re.escape(name)}\b,?", " ", message[:LONGEST])
    said = list(map(one_line, sentences(text)))
    named = _store_in(text := " ".join(said), stores)
    order = next(filter(None, map(_ORDER.match, said)), None)
    question = _QUESTION.search(text)
    # "What is new in ChatGPT?" is about no archive.
    pointed = (
        named
        and re.search(rf"(?i)\b(?:{_WHOSE}|{_LOOKING}|only)\b", named[1][0])
        and any(map(_ASKING.match, said))
    )
    told = bool(order or (named and any(map(_TELLING.match, said))))
    if not (told or question or pointed):
        return None
    # Whatever came before the sentence that asks is chat.
    starts = [
        text.find(each)
        for each in said
        if _ORDER.match(each) or _QUESTION.search(each) or _ASKING.match(each)
    ]
    spans = [
        match.span()
        for match in (named and named[1], order and re.search(re.escape(order[0]), text))
        if match
    ]
    cut = {place for start, end in [*spans, (0, min(starts, default=0))] for place in range(start, end)}
    within, rest = _time_in(
        "".join(" " if place in cut else letter for place, letter in enumerate(text)), now
    )
    store, called = (named[0], named[0].name if named[0] else named[1][1]) if named else (None, None)
    return Wish(topic_of(rest), replace(within, store=store.id if store else None), called, told)


def is_bare(message: str, stores: list[Store], now: datetime, name: str) -> bool:
    """Whether it is such a wish, and so no answer to one."""
    return len(words(message[:LONGEST])) < 40 and _read(message, stores, now, name) is not None


def wish_in(messages: list[str], stores: list[Store], now: datetime, name: str) -> Wish | None:
    """Of the last of the user's messages. "Search your memory" is about the ones before, or else the one after."""
    *earlier, newest = messages
    wish, before = _read(newest, stores, now, name), earlier and wish_in(earlier[-2:], stores, now, name)
    if wish is None:
        just_before = earlier and _read(earlier[-1], stores, now, name)
        if not (just_before and just_before.order and not just_before.topic and not just_before.is_timed):
            return None
        if before and before.topic and not _ASKING.match(newest[:LONGEST]):
            return None
        within, rest = _time_in(newest[:LONGEST], now)
        wish = replace(
            just_before, topic=topic_of(rest), within=replace(within, store=just_before.within.store)
        )
        return wish if wish.topic else None
    if wish.topic or (wish.is_timed and not (wish.order and before)):
        return wish
    if not wish.order:
        return None  # "What did you say?"
    if before:
        within, topic = before.within, before.topic
    else:
        within, rest = _time_in(earlier[-1][:LONGEST] if earlier else "", now)
        topic = topic_of(rest)
    return replace(
        wish, topic=topic, within=wish.within if wish.is_timed else replace(within, store=wish.within.store)
    )
