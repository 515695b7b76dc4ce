"""Words that are not meant: supposed, acted, sarcastic, somebody else's, or taken back. English cues only."""

import re
from itertools import pairwise

from clankad.mind import reading
from clankad.text.words import sentences


def _any(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns).replace("'", "['’]"), re.IGNORECASE)


# Every repeat is bounded, since these run over whole messages.
_OPENS = r"(?:^|[.!?] |\n)[^\w\n]{0,8}(?:(?:ok|okay|so|now|alright|right)\W{1,4})?"
_LAUGHS = r"\W{0,8}(?:(?:lol|lmf?ao|(?:ha)+h?|ok|okay|no|nah|sorry|wait|oops|oh|ugh|er+m?)\W{1,4}){0,4}"
_PRAISE = (
    r"\b(?:love[sd]?|enjoy|adore|thrilled|delighted|favou?rite|can'?t wait|what I (?:always|needed|wanted))\b"
)
_INVITATIONS = (
    r"\b(?:let'?s|can we|shall we|wanna) (?:do a |do some )?(?:pretend|role-?play|rp)\b",
    rf"{_OPENS}(?:pretend|role-?play)\b(?! games?\b)",
    r"\blet'?s play\b.{0,80}\b(?:you(?: be|'re|'ll be)|I'?ll be)\b",
    r"\b(?:let'?s|can we|could we|shall we|wanna|want to|how about) .{0,40}\b(?:story|scene|game|adventure|skit)\b"
    r".{0,40}\b(?:you(?:'re| are| be| play)|I'?m|I am|I'?ll (?:be|play))\b",
    r"\byou(?:'re| are| be| play|'ll be| can be) (?:the|a|an|my) .{1,40}"
    r"\band I(?:'?m| am|'?ll (?:be|play|act)) (?:the|a|an|your)\b",
)
_SUPPOSING = (
    r"\b(?:let'?s|can we|shall we) (?:imagine|say|suppose)\b|\bhypothetical\w*|\bthought experiment",
    rf"{_OPENS}(?:imagine|suppose|supposing|assume|picture this|say (?:I|we|my))\b|\ba what[- ]if\b",
)
_SUPPOSED = _any(*_SUPPOSING, r"\bwhat if\b")
_SUPPOSING_ON = _any(
    r"\b(?:same|now|also|then|instead|this time|version|twist|what (?:should|would|do) (?:I|you|we))\b"
)
_PLAYING = _any(*_INVITATIONS)
# From one of these on, nothing in the message is meant.
_PRETENDING = _any(
    *_INVITATIONS,
    rf"{_OPENS}(?:you (?:be|play)|I'?ll play) (?:the|a|an|my|your)\b|\b(?:stay|get|back) in(?:to)? character\b",
    r"^\s{0,8}\*(?:[^*\s]{1,40} ){4,40}[^*]{0,200}\*",  # A long stage direction; "*sighs*" is only a gesture.
    *_SUPPOSING,
    r"\bin (?:that|this) (?:scenario|story|world|version|game)\b|\bfor the sake of argument",
    r"\b(?:i dreamt|i dreamed|had a (?:\w+ )?dream|in my dream)\b",
    rf"{_OPENS}(?:(?:ah|oh),? yes|oh,? (?:sure|joy|goody))\b(?=[^.!?]{{0,100}}{_PRAISE})",
    rf"{_OPENS}(?:(?:oh|ah|wow),? (?:yeah|yes|sure|great|good|joy)|wonderful|fantastic|brilliant|lovely|yay)\b"
    rf"[,. ]{{1,4}}(?=[^.!?]{{0,80}}\b(?:just|so|simply|totally|absolutely|exactly|really) {_PRAISE})",
    rf"{_OPENS}(?:oh,? )?(?:sure|yeah|yes|right),? (?:because|cause|cos)\b"
    r"(?=[^.!?]{0,80}\b(?:I'?m (?:a|an|so|made|famous\w*|known)|I just|I have so)\b)",
)
_UNREAL = _any(
    r"\bI(?:'d| would) (?!(?:\w+ )?(?:love|like|rather|prefer|say|better|been|had|hate|appreciate|\w+e[dn])\b)",
    r"(?-i:\b(?:LOVE|ADORE|FAVOU?RITE|THRILLED)\b).*, (?:obviously|clearly|truly)\b",
    r"\bnothing (?:beats|says)\b.*\blike\b",
    r"^\W*(?:oh|ah),? (?:great|joy|wonderful|fantastic|brilliant|perfect|goody|sure)\b(?!!)",
    r"^\W*what if\b|\bif (?:i|we) (?:were|was|had|could|won)\b|\bif only\b|\bI wish I\b",
    r"\bif\b.*(?:\b(?:I|we)'d|\bwould)\b|(?:\b(?:I|we)'d|\bwould)\b.*\bif\b",
    r"\bin (?:another|a (?:past|parallel|different|perfect)) (?:life|world|universe)\b|(?:'d|\bwould) have been\b",
    r"^\*[^*]+\*\W*$|\bnothing I (?:love|like|enjoy) more than\b|(?-i:\b(?:just|so) LOVE\b)",
)
_TAKEN_BACK = _any(
    r"\b(?:(?:just|only|i'?m) (?:kidding|joking)|jk|yeah,? right|said no ?one ever|as if\W*$|sarcas(?:m|tic\w*)\W*$)",
    r"(?<!\S)/s\b|[🙄🙃]|\.\.\. ?not\W*$",
    r"^\W*(?:(?:kidding|joking|not really|no,? wait|scratch that)\s*(?:[,.!]|$)|(?:not|i wish)\W*$)",
)
_IN_EARNEST = _any(
    r"\b(?:out of character|ooc|seriously|for real|in real life|irl|back to reality|anyway)\b",
    r"\b(?:that'?s enough|that was fun)\b",
    r"\bend (?:of )?(?:the )?(?:scene|game)\b|\b(?:stop|done) (?:pretending|playing|the game|with (?:that|the game))\b",
)
_A_JOKE = _any(
    rf"{_LAUGHS}(?:(?:(?:i was|i'?m) )?(?:(?:just|only) )?(?<!no )(?:kidding|joking|messing with you)(?! aside| apart)"
    r"|jk|that was a (?:joke|lie)|i made (?:that|it) up|i lied|scratch that\W*$)"
)
_MISSPOKE = _any(
    rf"{_LAUGHS}(?:correction|typo|i meant(?! to (?!say))|i misspoke|i mistyped|(?<=sorry, )i mean|(?<=sorry )i mean)\b"
)
_SECOND_THOUGHTS = _any(
    rf"{_LAUGHS}(?:wait,? no|no,? wait|scratch that|my (?:bad|mistake)|w?h?oops|(?:i )?mixed (?:\w+ )?up"
    r"|(?:i )?got (?:\w+ ){1,2}(?:wrong|mixed up|muddled)|wrong \w+|make that|actually,? no)\b"
)
_HANDING_OVER = re.compile(
    rf"\b(?:{reading.REPORTING}|translate|proofread|rewrite|edit|summari[sz]e|e-?mail|letter|message|story|poem|lyrics)\b"
    r"[^\n:]{0,80}:[ \t]*\n",
    re.IGNORECASE,
)


def meant_until(message: str) -> int:
    """Where a message turns to pretence, a dream or pasted text. No sentence that ends later is a fact."""
    ends = [len(message)]
    if pretence := _PRETENDING.search(message):
        ends.append(pretence.end() - 1)
    if handover := _HANDING_OVER.search(message):
        ends.append(handover.end())
    return min(ends)


def is_unreal(sentence: str, after: str) -> bool:
    """Hypothetical, acted or taken back. `after` is the next sentence."""
    return bool(_UNREAL.search(sentence) or _TAKEN_BACK.search(sentence) or _TAKEN_BACK.search(after))


def is_someone_elses(sentence: str, before: str) -> bool:
    """Quoted: its "I" is not the user."""
    quoted = before.count('"') % 2 or before.count("“") > before.count("”") or before.count("```") % 2
    line = before.rpartition("\n")[2] + sentence
    return bool(
        quoted or line.lstrip().startswith((">", "```")) or re.fullmatch(r'["“][^"“”]*["”]\W*', sentence)
    )


def still_playing(messages: list[str]) -> bool:
    """Whether a game that an earlier message began, or what the one before supposed, is still on in the last."""
    if (
        len(messages) > 1
        and _SUPPOSED.search(messages[-2][:2000])
        and _SUPPOSING_ON.search(messages[-1][:2000])
    ):
        return not _IN_EARNEST.search(messages[-1][:2000])
    playing = False
    for earlier, message in pairwise(text[:2000] for text in messages):
        playing = (playing or bool(_PLAYING.search(earlier))) and not _IN_EARNEST.search(message)
    return playing


def calls_it_a_joke(message: str) -> bool:
    """Of the message before it."""
    return _A_JOKE.match(message[:200]) is not None


def mends(message: str, earlier: str) -> bool:
    """Whether it opens by owning up to a slip, and puts like for like in the earlier sentence."""
    plainly = _MISSPOKE.match(message[:200])
    if not (cue := plainly or _SECOND_THOUGHTS.match(message[:200])):
        return False
    rest = sentences(message[cue.end() : cue.end() + 500].lstrip(" ,.:!-") or "…")[0]
    new, old = reading.particulars(f"so {rest}"), reading.particulars(earlier)
    like_for_like = {reading.is_number(word) for word in new} & {reading.is_number(word) for word in old}
    about = reading.topic(rest)
    return bool(
        like_for_like or set(about) & set(reading.topic(earlier)) or (plainly and 0 < len(about) <= 3)
    )
