"""What code can tell about an English sentence without a model. In doubt, it keeps less."""

import re
from itertools import dropwhile, takewhile

import regex

from clankad.text.dates import MONTHS, NUMBERS, RELATIVE, WEEKDAYS
from clankad.text.words import (
    SMALL_TALK,
    STOP_WORDS,
    WORD,
    is_question,
    is_small_talk,
    sentences,
    terms,
    words,
)

SELF = frozenset("i me we us myself".split())
OWN = frozenset("my our mine".split())
OTHERS = frozenset("he she they him her them his their".split())
RELATIONS = frozenset(
    """aunt baby boss boyfriend brother cat child children colleague cousin coworker dad daughter doctor dog
    ex father fiance fiancee flatmate friend friends girlfriend grandad grandfather grandma grandmother
    grandpa husband kid kids landlord manager mom mother mum neighbor neighbour nephew niece parents partner
    roommate sister son teacher therapist uncle wife""".split()
)
_NEGATIVE = frozenset("not no never nor neither without hate hates dislike dislikes".split())
_HEDGES = frozenset(
    """almost could hope if maybe might perhaps plan planning probably should think unless used want was were
    will wish would had""".split()
)
_EMPTY = frozenset("a an the really very just also actually oh um honestly basically and btw".split())
_COMMON_OPENERS = (
    STOP_WORDS | SMALL_TALK | set("dear first last one sometimes tonight user yesterday".split())
)
_SAME_WORD = {"has": "have", "named": "called", "were": "was", "am": "is", "are": "is", "does": "do"}
_NUMBER_WORDS = frozenset(NUMBERS + "twenty thirty forty fifty sixty hundred thousand million".split()) - {
    "one"
}
_AND = re.compile(r",?\s+and\s+(?=(?:I|we|my)\b)", re.IGNORECASE)
REPORTING = r"says?|said|tells?|told|thinks?|thought|claims?|claimed|believes?|wrote|writes?|texted|reads?|asked|heard"
_EMBEDDING = re.compile(
    rf"\b(?:{REPORTING}|that|when|whenever|because|like|feel|felt|dream\w*|lied|joked)\b|[\"“:]",
    re.IGNORECASE,
)
_USER = re.compile(r"\b(?:the )?user(['’]s)?\b", re.IGNORECASE)
_PINNED = re.compile(r" \[(?:week of )?(?:\d{4}-\d\d-\d\d|(?:\w+ )?\d{4})\]")
_FRAME = re.compile(r'^(?:The user said|.{1,80} promised): "(.*)"$')
_DATE_WORD = re.compile(rf"{RELATIVE.pattern}|\b(?:{'|'.join(WEEKDAYS + MONTHS)}|weekend)\b", RELATIVE.flags)
_REQUEST = re.compile(
    r"\W*(?:please )?(?:tell|give|write|show|explain|describe|help|say|list|make)\b", re.IGNORECASE
)
_OF_THE_MOMENT = re.compile(
    r"^\W*(?:(?:hang|hold) on|one (?:sec|second|moment)|brb|be right back|gotta (?:go|run)|I['’]?m just \w+ing)\b"
    r"|\b(?:what to say|where was I)\b",
    re.IGNORECASE,
)
_PASSING = re.compile(r"\b(?:right now|at the moment|just now|brb|this weekend|on \w+day)\b", re.IGNORECASE)


def is_personal(message: str) -> bool:
    """Whether it tells the companion something about itself, such as praise or an insult."""
    told = (words(each) for each in sentences(message) if not (is_question(each) or is_small_talk(each)))
    return any(said[:1] in (["you"], ["your"]) for said in told)


def is_chatter(sentence: str) -> bool:
    """Filler, a bare request, a note of the moment, or a remark on what the companion just said."""
    said = words(sentence)
    remark = said[:1] in (["that"], ["you"], ["your"]) and not (SELF | OWN).intersection(said)
    request = _REQUEST.match(sentence) and not {"i", "remember"}.intersection(said)
    return is_small_talk(sentence) or remark or bool(request or _OF_THE_MOMENT.search(sentence))


def clauses(sentence: str) -> list[str]:
    """Facts joined by "and" come apart, so that one can end without the other. In doubt they don't."""
    parts = _AND.split(sentence)
    plain = all(stance(part) == (False, frozenset()) and not _EMBEDDING.search(part) for part in parts[:-1])
    return parts if plain and (SELF | OWN).intersection(words(sentence)[:1]) else [sentence]


def is_passing(sentence: str) -> bool:
    return bool(RELATIVE.search(sentence) or _PASSING.search(sentence))


def is_impersonal(sentence: str) -> bool:
    """Of some thing or some stranger, like "The bus was late". It may be kept, but is not always in view."""
    said = list(dropwhile(SMALL_TALK.__contains__, words(sentence)))
    personal = (SELF | OWN | RELATIONS).intersection(said) or particulars(sentence)
    return bool(said) and said[0] in ("the", "some", "a", "an", "there") and not personal


def subject_of(sentence: str) -> str:
    """Who it is about: "user", a relation such as "sister", or "other"."""
    said = words(_in_first_person(sentence))
    for place, word in enumerate(said):
        if word in OWN:
            owned = takewhile(lambda following: following not in STOP_WORDS, said[place + 1 : place + 4])
            return next((noun for noun in owned if noun in RELATIONS), "user")
        if word in SELF:
            return "user"
        if word in OTHERS:
            break
    return "other"


def in_third_person(note: str) -> bool:
    """Whether it can stand without "The user said"."""
    said = words(note)
    return "user" in said and "you" not in said and not (SELF | OWN).intersection(said)


def _in_first_person(text: str) -> str:
    return _USER.sub(lambda match: "my" if match[1] else "I", text)


def stance(sentence: str) -> tuple[bool, frozenset[str]]:
    """Whether it denies, and how it hedges. Two sentences that differ here don't say the same."""
    said = words(sentence)
    return bool(_NEGATIVE.intersection(said)), _HEDGES.intersection(said)


def unpinned(text: str) -> str:
    return _PINNED.sub("", text)


def unframed(text: str) -> str:
    """A memory's text without its "The user said"."""
    return match[1] if (match := _FRAME.match(text)) else text


def dates_in(text: str) -> list[re.Match[str]]:
    return list(_DATE_WORD.finditer(text))


def without_dates(text: str) -> str:
    return _DATE_WORD.sub(" ", unpinned(text))


def denials(text: str) -> int:
    return sum(word in _NEGATIVE for word in words(text))


def topic(text: str) -> list[str]:
    return [term for term in terms(text) if term != "user"]


def alike(one: str, other: str) -> bool:
    """One term, or a compound of it: "bee" and "beekeep"."""
    short, long = sorted((one, other), key=len)
    return short == long or (len(short) >= 3 and long.startswith(short))


def is_number(word: str) -> bool:
    return word in _NUMBER_WORDS or any(map(str.isdigit, word))


def particulars(text: str) -> set[str]:
    """Its names, numbers and dates."""
    found = set(filter(is_number, words(text)))
    found.update(
        word
        for word in words(text)
        if word.removesuffix("s") in WEEKDAYS or (word in MONTHS and word not in ("may", "march"))
    )
    for match in WORD.finditer(text):
        opens = text[max(0, match.start() - 20) : match.start()].rstrip("\"'“‘( ")[-1:] in (
            "",
            ".",
            "!",
            "?",
            ":",
            "\n",
        )
        if match[0][0].isupper() and not opens:
            found.update(words(match[0])[:1])
    return found - STOP_WORDS - {"user"}


def openers(text: str) -> set[str]:
    """Capitalised first words that may be names. `particulars` can't tell, so it leaves them out."""
    first = (WORD.search(sentence) for sentence in sentences(text))
    found = {words(match[0])[0] for match in first if match and match[0][0].isupper()}
    return {word for word in found - _COMMON_OPENERS if not re.search(r"\w{3}(?:ly|ing|ed)$", word)}


_FIGURE = regex.compile(r"\p{Sc}|[%+#°<>]|(?<!\p{L}{2})[-−](?!\p{L})|(?<=\d)/|\d(?:[\d.,:]*\d)?")


def claim(text: str) -> list[str]:
    """The words that carry meaning, in order, the same in the first person as in the third."""
    said = [_SAME_WORD.get(word, word) for word in words(_in_first_person(text))]
    found = []
    for before, word in zip(["", *said], said, strict=False):
        if word in SELF or word in OWN:
            found.append("I" if word in SELF else "MY")
        elif word not in _EMPTY and (before, word) != ("have", "got"):
            found.append(re.sub(r"(?<=\w\w)(?:ies|y)$|(?<=\w\w)e?s?$", "", word, count=1))
    return found


def restates(note: str, quote: str) -> bool:
    """Whether the note is the whole quote, word for word but for the change of person.

    Anything looser lets through a dropped "not", a swapped subject or a changed tense.
    """
    if not OTHERS.intersection(words(quote)):  # Then "their" can only be the user's.
        note = re.sub(r"\btheir\b", "my", note)
    # `claim` passes over signs and endings, but 1.5 is not 1-5, nor Jan Jane.
    named = (particulars(note) | openers(note)) - {"user"}
    exact = _FIGURE.findall(note) == _FIGURE.findall(quote) and named <= set(words(quote))
    return exact and bool(claim(note)) and claim(note) == claim(quote)
