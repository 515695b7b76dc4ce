"""Whether new words show that an older statement has ended. The model's say-so is not enough."""

import re

from clankad.memory.memories import Memory
from clankad.mind import reading
from clankad.text.dates import NUMBERS
from clankad.text.words import is_small_talk, words

_LEAVING = r"left|quit|stopped|sold|lost|gave up|changed|switched(?: from)?|cancell?ed|called off|moved (?:from|out of)"
_OVER = r"died|passed away|broke up|split up|divorced|cancell?ed|postponed|called off|moved"
_NO_MORE = r"no longer|any ?more|used to|instead of"
_JOB_OVER = r"fired|laid off|made redundant|retired|resigned|new job|(?:left|quit|lost|changed) (?:my |the |\w+ )?jobs?"
_HAS_JOB = r"works?|working|job|teach\w*|employed"
_PARTED = r"(?:we|I) (?:\w+ )?(?:broke up|split up|separated|divorced)|I['’]?m (?:now )?(?:single|divorced)|dumped me"
_COUPLED = r"dating|seeing (?:someone|a)|going out with|engaged|(?:am|I['’]?m) married|have a (?:boyfriend|girlfriend)"
_HAS_HOME = r"lives?|living|moved|home"
_CUES = f"{_LEAVING}|{_OVER}|{_NO_MORE}|{_JOB_OVER}"
_ADDING = r"also|too|as well|another|second|in addition"
_CORRECTING = r"now|actually|these days|i meant|correction"
# A person has one of each at a time, so a new value ends the old.
_ONE_AT_A_TIME = r"lives? in|works? (?:at|for|as)|name is|years old|favou?rite \w+|birthday|address"
_AFTER_THE_OBJECT = re.compile(r"[,.!;]|\b(?:for|to|and|because|in|last|\w+ \w+ ago)\b", re.IGNORECASE)
_BRIEFLY = (
    r"for (?:a few|\w+) (?:weekend|days?|night|weeks?|hours?|while|bit|holiday|trip)|for lunch|last night"
)
_PAST = frozenset("used was were had".split())
_COUNTS = frozenset(reading.topic(" ".join(NUMBERS)))
_THING = re.compile(r"\b(?:the|my|our|your|an?|that|this) (\w+(?: \w+)?)", re.IGNORECASE)
_CLAUSE_END = re.compile(r"[.!?;]\s+|,?\s+(?:and|but)\s+(?=(?:I|we|my)\b)", re.IGNORECASE)


def _find(pattern: str, text: str) -> list[re.Match[str]]:
    return list(re.finditer(rf"\b(?:{pattern})\b", text, re.IGNORECASE))


def is_about(thread: Memory, text: str) -> bool:
    """Whether it names the same thing. A verb in common is not enough: many things are sold."""
    quote = reading.without_dates(thread.evidence[0].quote)
    things = [*_THING.findall(quote), *reading.particulars(quote)]
    about = set(reading.topic(" ".join(things)) or reading.topic(quote))
    return any(word in about for word in reading.topic(text) if not is_small_talk(word))


def tells_of_change(text: str) -> bool:
    return bool(_find(_CUES, text))


def adds(text: str) -> bool:
    return bool(_find(_ADDING, text))


def may_change(text: str) -> bool:
    """A job, a home, an age: something that a person has one of at a time."""
    return bool(_find(f"{_ONE_AT_A_TIME}|works?|working|job|lives?|living", text))


def _single_values(text: str) -> set[tuple[str, ...]]:
    return {tuple(reading.topic(match[0])) for match in _find(_ONE_AT_A_TIME, text)}


def _happened(pattern: str, text: str) -> list[re.Match[str]]:
    """Leaves out "I never quit"."""
    return [
        match
        for match in _find(pattern, text)
        if not {"not", "never"} & set(words(text[: match.start()])[-3:])
    ]


def _left_for_good(rest: str, old: list[str]) -> bool:
    """`rest` follows the verb: "the mill for the library", but not "my hat at the mill" or "the mill early"."""
    left = reading.topic(_AFTER_THE_OBJECT.split(rest)[0])
    return bool(left) and set(left) <= set(old) and not _find(_BRIEFLY, rest)


def _ends_clause(before: str, now: str) -> bool:
    old, new = reading.topic(before), reading.topic(now)
    denies, hedges = reading.stance(now)
    if not (old and new) or hedges - _PAST:
        return False
    if any(_left_for_good(now[match.end() :], old) for match in _happened(_LEAVING, now)):
        return True
    if _happened(_OVER, now) and reading.subject_of(now) != "user" and new[0] in old:
        return True
    if _find(_NO_MORE, now) and old[-1] in new:
        return True
    if _happened(_JOB_OVER, now) and _find(_HAS_JOB, before):
        return True
    if _happened(_PARTED, now) and _find(_COUPLED, before):
        return True
    if _happened(r"moved (?:to|house|back|in with|into)|home is", now) and _find(_HAS_HOME, before):
        return True
    if adds(now) or hedges or tells_of_change(now):
        return False
    if denies != reading.stance(before)[0]:
        return set(old) == set(new) or bool(_find(_CORRECTING, now) and set(old) <= set(new))
    differing = set(old) ^ set(new)
    recounts = differing and all(term.isdigit() or term in _COUNTS for term in differing)
    corrects = _find(_CORRECTING, now) and (recounts or (old[0] in new and old[-1] not in new))
    return not denies and bool(corrects or _single_values(before) & _single_values(now))


def ends(before: str, now: str) -> bool:
    """All of `before` must have ended: a new address must not take the user's name with it."""
    told = [clause for clause in _CLAUSE_END.split(before) if reading.topic(clause)]
    return bool(told) and all(_ends_clause(clause, now) for clause in told)
