"""Reads whom and what time a message asks about, as far as its words show. No model is called."""

from dataclasses import dataclass
from functools import cached_property

from clankad.memory.relations import relations_in
from clankad.recall.people_named import Named, people_in
from clankad.recall.query import MAX_CHARACTERS, SPEECH_TERMS, is_only_small_talk
from clankad.recall.search import Search
from clankad.text.calendar_words import calendar_words
from clankad.text.day_spans import DaySpan
from clankad.text.due_dates import is_about_the_past
from clankad.text.languages import ENGLISH, likely_languages, without_common_words
from clankad.text.periods import find_period, last_time_in
from clankad.text.words import content_terms, is_question, sentences, terms, words

_ASKS_FOR_ADVICE = frozenset("should shall could can would".split())
_UNSPACED_TERMS_OF_A_VERB = 12
_WHATS = set(terms("whats"))  # Without its apostrophe it is no stop word.


@dataclass(frozen=True)
class Question:
    text: str  # The sentences that ask something. It is empty if none does.
    named: Named  # In the whole message.
    strangers: list[str]  # The relations that it asks about, such as "uncle", whom no memory is about.
    spans: list[DaySpan]  # Two, if "on Friday" may be the last one or the next.
    is_of_last_time: bool
    has_topic: bool  # It is about something besides its people and its time.

    @cached_property
    def _words(self) -> set[str]:
        return set(words(self.text))

    @property
    def wants_all(self) -> bool:
        """Whether it asks for all that is known of its people or its time."""
        return bool(self.text) and not self.has_topic

    @property
    def is_about_the_user(self) -> bool:
        return bool(self._words & {"i", "we"})

    @property
    def asks_for_a_fact(self) -> bool:
        """Whether it asks about something in the user's own life, which a model might make up."""
        return bool(self._words & {"i", "my", "we", "our"}) and self._words.isdisjoint(_ASKS_FOR_ADVICE)


def asks_something(sentence: str) -> bool:
    """Tell whether a sentence is a question, or a request like "Tell me about…". Many leave out the question mark."""
    if is_question(sentence) or sentence.endswith(("か", "か。")):
        return True
    openings = (each for language in likely_languages(sentence) for each in calendar_words(language).asking)
    is_exclamation = sentence.endswith("!") or words(sentence)[:2] in (["what", "a"], ["what", "an"])
    starts = f"{' '.join(words(sentence[:40]))} ".startswith(
        tuple(f"{' '.join(words(each))} " for each in openings)
    )
    return (
        starts and not is_exclamation and (not sentence.endswith(".") or sentence.lower().startswith("tell"))
    )


def _has_topic(rest: str, language: str, known_terms: set[str]) -> bool:
    if language == ENGLISH:
        return bool(content_terms(rest) - SPEECH_TERMS - known_terms - _WHATS)
    # One word is allowed for a verb like "do" or "know", which only English has a list of.
    left = [word for word in without_common_words(rest, language) if not known_terms.issuperset(terms(word))]
    return len(left) > 1 or len(set(terms(" ".join(left))) - known_terms) > _UNSPACED_TERMS_OF_A_VERB


def _is_a_greeting(message: str, rest: str, name: str) -> bool:
    """Tell "How are you today?" from "Anything on today?". Neither has a word with a topic."""
    has_more = bool(set(terms(rest)) - _WHATS) or not {"you", "your"}.isdisjoint(words(rest))
    return has_more and is_only_small_talk(message, name)


def read_question(search: Search, message: str) -> Question:
    message, off = message[:MAX_CHARACTERS], search.settings.signals_off
    named = Named([], set()) if "people" in off else people_in(search.people, message)
    text = " ".join(filter(asks_something, sentences(message)))
    timed = "" if "timeline" in off else text
    past = find_period(timed, search.now) if timed else None
    coming = find_period(timed, search.now, ahead=True) if timed and not is_about_the_past(timed) else None
    periods = list(filter(None, (past, coming)))
    last_time = last_time_in(timed) if timed and not periods else None
    rest = text or message
    for phrase in filter(None, (last_time, *(each.phrase for each in periods))):
        rest = rest.replace(phrase, " ")
    if not (named.people or last_time) and _is_a_greeting(message, rest, search.name):
        return Question("", named, [], [], False, False)
    asked = [] if "people" in off else [each.relation for each in relations_in(text) if not each.names]
    strangers = [each for each in dict.fromkeys(asked) if named.terms.isdisjoint(terms(each))]
    no_topic = named.terms | content_terms(" ".join([search.name, *strangers]))
    has_topic = _has_topic(rest, likely_languages(message)[0], no_topic)
    spans = list(dict.fromkeys(map(DaySpan.of_period, periods)))
    return Question(text, named, strangers, spans, bool(last_time) and not has_topic, has_topic)
