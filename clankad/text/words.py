"""Splits text into sentences, words and search terms."""

import json
import re
import threading
import unicodedata
from functools import lru_cache
from itertools import chain, pairwise
from typing import Any

import regex
import Stemmer

STOP_WORDS = frozenset(
    """a about above after again against all also am an and another any anything are as at be because been
    before being below between both but by can could did do does doing down during each else even ever few
    for from further get got had has have having he her here hers herself him himself his how i if in into
    is it its itself just let me more most much must my myself no nor not now of off on once only onto or
    other our ours ourselves out over own quite really same shall she should so some something still such
    than that the their theirs them themselves then there these they this those through to too under until
    up upon us very was we were what when where which while who whom whose why will with would yet you your
    yours yourself""".split()
)
# Words that make a message polite or friendly without giving it a topic.
SMALL_TALK = frozenset(
    """afternoon agreed ah alright amazing anyway aw awesome back bad bit brb btw bye cheers cool course
    day evening exactly fair fine glad go going good goodbye goodnight gotcha great ha hah haha hehe hello
    hey hi hiya hm huh idea indeed interesting kind know later lmao lol long lovely makes maybe
    mean meh mhm mind morning nah never new nice night nope nothing oh ok okay omg oops perfect please right
    sec see sense soon sorry sounds sup sure sweet take care talk thank thanks things think thx time today
    tomorrow totally true ugh um wait way welcome well whatever worries wow yay yeah yep yes yo yup""".split()
)

# Forms that the stemmer can't join: "what did I buy?" must find "I bought".
_IRREGULAR = dict(
    pair.split("/")
    for pair in """ate/eat became/become began/begin bought/buy broke/break broken/break brought/bring built/build
    came/come caught/catch children/child chose/choose chosen/choose drank/drink drawn/draw drew/draw driven/drive
    drove/drive eaten/eat fed/feed feet/foot fell/fall felt/feel flew/fly flown/fly forgot/forget forgotten/forget
    fought/fight found/find gave/give given/give gone/go grew/grow grown/grow heard/hear held/hold hid/hide
    hidden/hide kept/keep knew/know known/know led/lead lent/lend lost/lose made/make men/man met/meet mice/mouse
    paid/pay ran/run ridden/ride rode/ride sang/sing sat/sit saw/see seen/see sent/send shot/shoot slept/sleep
    sold/sell spent/spend spoke/speak spoken/speak stole/steal stolen/steal stood/stand sung/sing swam/swim
    taken/take taught/teach teeth/tooth thought/think threw/throw told/tell took/take went/go woke/wake
    women/woman won/win wore/wear worn/wear written/write wrote/write""".split()
)

UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}ー"
WORD = regex.compile(rf"[{UNSPACED}]+|[^\W_{UNSPACED}]+(?:['’][^\W_{UNSPACED}]+)*")
_ASCII_WORD = re.compile(r"[a-z0-9]+(?:'[a-z0-9]+)*")  # The same, and far faster.
_UNSPACED_START = regex.compile(rf"[{UNSPACED}]")
_HAN = regex.compile(r"\p{Han}")
_ACCENTS = regex.compile(r"[\u0300-\u036f\u05b0-\u05bd\u064b-\u065f\u0670]")  # Hebrew and Arabic vowels too.
_PLAIN = str.maketrans({"’": "'", "ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe"})
_REPEATS = regex.compile(r"(.{1,2}?)\1{2,}")
_CONTRACTIONS = {
    "can't": ["can", "not"],
    "cannot": ["can", "not"],
    "won't": ["will", "not"],
    "ain't": ["is", "not"],
    "im": ["i", "am"],
    "ive": ["i", "have"],
    "dont": ["do", "not"],
    "cant": ["can", "not"],
    "didnt": ["did", "not"],
    "doesnt": ["does", "not"],
    "isnt": ["is", "not"],
}
_ENDINGS = {"n't": ["not"], "'m": ["am"], "'re": ["are"], "'ve": ["have"], "'ll": ["will"], "'d": ["would"]}
_SENTENCE_END = re.compile(r"""[.!?…]["'”’)*]{0,2}(?=\s)|[。！？\n]""")
_ABBREVIATION = re.compile(r"\b(?:Mr|Mrs|Ms|Dr|St|Prof|vs|e\.g|i\.e|[A-HJ-Z])\Z")
_ASKING = regex.compile(
    r"(?:what|where|when|who|why|how|which)(?: (?!(?:i|we|he|she|they|it|you)\b)\w+)?"
    r" (?:is|are|am|was|were|do|does|did|should|can|would)\b"
    r"|(?:do|did|can|could|would|will|are|have) you\b|(?:am|do|did|should|can) i\b"
)
_OPENS_ASKING = frozenset(
    "what where when who why how which do did can could would will are have am should".split()
)
_stemmer = Stemmer.Stemmer("english", 0)
_stemmer_lock = threading.Lock()


def fold(text: str) -> str:
    """Remove letter case and accents."""
    if text.isascii():
        return text.lower()
    bare = _ACCENTS.sub("", unicodedata.normalize("NFKD", text.casefold()))
    return unicodedata.normalize("NFC", bare).translate(_PLAIN)


@lru_cache(maxsize=30_000)
def _spell_out(word: str) -> list[str]:
    if word in _CONTRACTIONS:
        return _CONTRACTIONS[word]
    if "'" in word:
        for ending, meaning in _ENDINGS.items():
            if word.endswith(ending):
                return [word.removesuffix(ending), *meaning]
    return [word.removesuffix("'s").replace("'", "")]


def words(text: str) -> list[str]:
    """Return the text's folded words, with contractions spelt out."""
    folded = fold(text)
    found = (_ASCII_WORD if folded.isascii() else WORD).findall(folded)
    if "'" not in folded and _CONTRACTIONS.keys().isdisjoint(found):
        return found
    return list(chain.from_iterable(map(_spell_out, found)))


def is_unspaced(word: str) -> bool:
    return _UNSPACED_START.match(word) is not None


@lru_cache(maxsize=30_000)
def _terms_of(word: str) -> tuple[str, ...]:
    if word in STOP_WORDS:
        return ()
    if is_unspaced(word):
        # No dictionary says where these words end. Pairs find any of them; a Han character is often one.
        return (*_HAN.findall(word), *map("".join, pairwise(word))) or (word,)
    with _stemmer_lock:
        return (_stemmer.stemWord(_IRREGULAR.get(word, word)),)


def terms_of(folded_words: list[str]) -> list[str]:
    return list(chain.from_iterable(map(_terms_of, folded_words)))


def terms(text: str) -> list[str]:
    """Return the stems that keyword search indexes and looks for."""
    return terms_of(words(text))


# Every note has one of these. German gives them a capital, so they would also read as names.
_THE_USER = frozenset(
    terms("user usuario usuaria utilisateur utilisatrice nutzer nutzerin benutzer benutzerin")
)


def topic_terms(text: str) -> list[str]:
    """Return the text's terms, without any word for "user"."""
    return [term for term in terms(text) if term not in _THE_USER]


def is_small_talk(text: str) -> bool:
    def is_filler(word: str) -> bool:
        spellings = {word, _REPEATS.sub(r"\1", word), _REPEATS.sub(r"\1\1", word)}  # "heyyy", "hahaha"
        if word.rstrip(word[-1:]) + word[-1:] in SMALL_TALK:  # "hmm", "okk"; but "bee" is not "be".
            return True
        return any(spelling in STOP_WORDS or spelling in SMALL_TALK for spelling in spellings)

    # A generator, so that it stops at the first word that has a topic.
    return all(is_filler(word) for match in WORD.finditer(text) for word in words(match[0]))


def content_terms(text: str) -> set[str]:
    """Return the text's terms, without those of small talk."""
    return {term for word in set(words(text)) if not is_small_talk(word) for term in _terms_of(word)}


def sentences(text: str) -> list[str]:
    """Split the text into sentences, each of which is an unchanged substring of it."""
    ends = [
        match.end()
        for match in _SENTENCE_END.finditer(text)
        if not (match[0] == "." and _ABBREVIATION.search(text, max(match.start() - 4, 0), match.start()))
    ]
    parts = (text[start:end].strip() for start, end in pairwise([0, *ends, len(text)]))
    return [part for part in parts if part]


def is_question(sentence: str, known_words: list[str] | None = None) -> bool:
    """Tell whether the sentence is a question. Passing its words, if they are at hand, saves time."""
    if sentence.rstrip("\"'”’)*! ").endswith(("?", "？")):
        return True
    if known_words is not None and _OPENS_ASKING.isdisjoint(known_words[:1]):
        return False
    # People often leave the mark off in chat.
    opening = " ".join(words(sentence[:40].replace("’", "'").replace("'s ", " is "))[:3])
    return _ASKING.match(opening) is not None


def without_surrogates(document: object) -> Any:
    """Remove from parsed JSON any lone surrogate (half of an emoji), which can't be stored."""
    return json.loads(json.dumps(document, ensure_ascii=False).encode(errors="ignore"))


def valid_unicode(text: object) -> str:
    """Replace lone surrogates, which an app leaves when it cuts an emoji in half. A non-string gives ""."""
    return text.encode(errors="replace").decode() if isinstance(text, str) else ""


def one_line(text: str) -> str:
    return " ".join(text.split())


def spaced_words(text: str) -> str:
    """Return the words between spaces, so that `in` finds one text in another whatever their punctuation."""
    return f" {' '.join(WORD.findall(fold(text)))} "


def is_looping(text: str) -> bool:
    """Tell whether a model has been saying the same thing over and over."""
    written, all_words = sentences(text), words(text)
    return 2 * len(set(written)) < len(written) - 1 or 5 * len(set(all_words)) < min(len(all_words), 200)


def counted(count: int, one: str, many: str | None = None) -> str:
    return f"{count} {one if count == 1 else many or f'{one}s'}"
