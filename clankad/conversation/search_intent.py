"""Detects a request to search the archive in a user's message, with patterns and no model."""

import re
from dataclasses import dataclass, replace
from datetime import datetime

from clankad.conversation import search_filters
from clankad.conversation.search_filters import ARCHIVE_WORDS, CONVERSATION_WORDS, POSSESSIVE
from clankad.memory.stores import Store
from clankad.recall.search import SearchFilter
from clankad.text.words import content_terms, one_line, sentences, words

LONGEST = 1000
# How a request may begin: a name, a greeting, a politeness.
OPENING = (
    r"\W*(?:\w+, )?(?:(?:hey|hi|ok|okay|so|now|and|then|please|just|only|go|try to|(?:can|could|would|will) you"
    r"|(?:I(?:['’]d| would) like|I want|I need) you to),? )*"
)
_SPEAKING = (
    r"say|said|tell|told|talk(?:ed|ing)?|discuss(?:ed|ing)?|mention(?:ed)?|describ(?:e|ed|ing)|decided?|agreed?"
    r"|wr[io]te|ask(?:ed)?|concluded?|settled? on|speak|spoke|explain(?:ed)?"
)
_LOOKING = r"search|look|check|dig|find|go through"
# "My history essay" is no place to search.
_GOES_ON = (
    r"(?= ?(?:$|\W(?:$| )|(?:for|about|on|and|from|in|where|when|to|if|with|please|again|since|before)\b))"
)
_ORDER = re.compile(
    rf"{OPENING}(?:(?:{_LOOKING})(?: (?:only|just|back))?(?: (?:in|into|through|at))? {POSSESSIVE}"
    rf"(?: [\w-]+){{0,2}}? (?:{ARCHIVE_WORDS}){_GOES_ON}"
    rf"|(?:find|show|pull up|bring up|dig up|look up|(?:search|look) for)(?: me)?"
    rf" (?:the|that|an?|our|my)(?: \w+)? (?:{CONVERSATION_WORDS})"
    r"|(?:find|look up) (?:where|when|what) (?:I|we|you)|search (?:for(?! an? | some )|everything|everywhere))\b",
    re.IGNORECASE,
)
_QUESTION = re.compile(
    rf"\b(?:(?:what|when|where|why|how) (?:did|have|had|was it(?: that)?) (?:we|I|you)(?: \w+)? "
    rf"(?:{_SPEAKING})(?! wrong)"
    # "Did I tell you I got a dog?" is news.
    rf"|(?:did|have|didn['’]t) (?:we|I)(?: ever| not| once)? (?:{_SPEAKING})(?! (?:you )?(?:that|I|we|my|wrong)\b)"
    rf"|(?:remember|recall|remind me)(?: of)? (?:what|when|how|where) (?:we|I)(?: were| had)? (?:{_SPEAKING})"
    r"|what was (?:said|decided|agreed|discussed)"
    rf"|what did \w+ say in (?:the|our|that)(?: \w+)? (?:{CONVERSATION_WORDS}|sync))\b",
    re.IGNORECASE,
)
_WONDERING = re.compile(
    rf"\b(?:(?:do|can|don['’]t) you (?:remember|recall)|remind me (?:what|where|who|which|when|how)"
    rf"|(?:the|that) thing (?:I|we) (?:{_SPEAKING})|(?:what|when) did \w+ (?:say|decide)(?! wrong))\b",
    re.IGNORECASE,
)
_ASKING = re.compile(
    rf"{OPENING}(?:{_LOOKING}|what|when|where|who|which|is there|anything)\b|.*\?", re.IGNORECASE
)
_IMPERATIVE = re.compile(rf"{OPENING}(?:{_LOOKING})\b", re.IGNORECASE)
_REQUEST_WORDS = re.compile(
    rf"\b(?:{_SPEAKING}|{_LOOKING}|remember|recall|remind me|please|anything|everything|whats|thing)\b",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class SearchIntent:
    topic: str  # Empty if the message names none.
    within: SearchFilter
    store: str | None  # Its name. With none in `within`, there is no such store.
    is_order: bool  # It tells the companion to search, and doesn't only ask.
    # "Do you remember…?" Recall answers that, and imports are looked through besides.
    is_casual: bool = False

    @property
    def has_period(self) -> bool:
        return bool(self.within.since or self.within.until)

    def with_period(self, other: SearchFilter) -> "SearchIntent":
        return replace(self, within=replace(self.within, since=other.since, until=other.until))


def _topic_of(text: str) -> str:
    topic = one_line(_REQUEST_WORDS.sub(" ", text))
    return topic if content_terms(topic) else ""


def _unaddressed(text: str, name: str) -> str:
    """Remove the companion's name where it is a form of address. Elsewhere it may be the name of a store."""
    called = re.escape(name)
    address = rf"(?i)(?:^|(?<=[.!?] ))(?:(?:hey|hi|ok) )?{called}\b,?|, {called}\b"
    return re.sub(address, " ", text[:LONGEST])


def _intent_of(message_text: str, stores: list[Store], now: datetime, name: str) -> SearchIntent | None:
    parts = list(map(one_line, sentences(_unaddressed(message_text, name))))
    text = " ".join(parts)
    order, question = next(filter(None, map(_ORDER.match, parts)), None), _QUESTION.search(text)
    asking = [each for each in parts if _ORDER.match(each) or _QUESTION.search(each) or _ASKING.match(each)]
    named = search_filters.store_in(text, stores) if asking else None
    is_order = bool(order or (named and not named.guessed and any(map(_IMPERATIVE.match, parts))))
    # "What is new in ChatGPT?" is about no archive.
    names_own_store = (
        named and named.id and re.search(rf"(?i)\b(?:{POSSESSIVE}|only)\b", text[slice(*named.span)])
    )
    if not (is_order or question or names_own_store):
        if not (_WONDERING.search(text) and (topic := _topic_of(text))):
            return None
        within = SearchFilter(excluded_stores=tuple(each.id for each in stores if each.auto_recall))
        return SearchIntent(topic, within, None, False, is_casual=True)
    if named and not named.id and not is_order and (named.guessed or named.name == "fathom"):
        named = None  # "What did we decide in the meeting?"
    # Whatever came before the sentence that asks is chat.
    cut = set(range(text.find(asking[0]) if asking else 0))
    if named:
        cut.update(range(*named.span))
    if order:
        start = text.find(order[0])
        cut.update(range(start, start + len(order[0])))
    blanked = "".join(" " if index in cut else letter for index, letter in enumerate(text))
    within, rest = search_filters.time_in(blanked, now)
    if named and named.excluded:
        within = replace(within, excluded_stores=(named.id or 0,))
        return SearchIntent(_topic_of(rest), within, None, is_order)
    store_id, store_name = (named.id, named.name) if named else (None, None)
    return SearchIntent(_topic_of(rest), replace(within, store=store_id), store_name, is_order)


def is_only_a_search(text: str, stores: list[Store], now: datetime, name: str) -> bool:
    """Tell whether the text is a request to search and little else, and so is useless as a result."""
    intent = _intent_of(text, stores, now, name) if len(words(text[:LONGEST])) < 40 else None
    return bool(intent and not intent.is_casual and (len(sentences(text)) == 1 or not intent.topic))


def _following_on(
    newest: str, before: SearchIntent, last: SearchIntent | None, now: datetime
) -> SearchIntent | None:
    """Read a message that is a request to search only as a follow-up to the one before."""
    within, rest = search_filters.time_in(newest[:LONGEST], now)
    topic, is_timed = _topic_of(rest), bool(within.since or within.until)
    asks = _ASKING.match(newest[:LONGEST])
    if is_timed and asks and not topic and not before.is_casual:
        return before.with_period(within)  # "And in March?"
    was_bare_order = last and last.is_order and not (last.topic or last.has_period)
    if last and was_bare_order and topic and (asks or not before.topic):
        return replace(last, topic=topic).with_period(within)
    return None


def search_intent_in(texts: list[str], stores: list[Store], now: datetime, name: str) -> SearchIntent | None:
    """Return the search that the last text asks for. "Search your memory" takes its topic from its neighbours."""
    *earlier, newest = texts
    intent = _intent_of(newest, stores, now, name)
    before = search_intent_in(earlier[-2:], stores, now, name) if earlier else None
    if intent is None:
        if before is None:
            return None
        return _following_on(newest, before, _intent_of(earlier[-1], stores, now, name), now)
    if intent.topic or (intent.has_period and not (intent.is_order and before)):
        return intent
    if not intent.is_order:
        return None  # "What did you say?"
    within, rest = search_filters.time_in(earlier[-1][:LONGEST] if earlier else "", now)
    within, topic = (before.within, before.topic) if before else (within, _topic_of(rest))
    return replace(intent if intent.has_period else intent.with_period(within), topic=topic)
