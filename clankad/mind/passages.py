"""Which sentences of an exchange could be evidence. The model chooses among these and nothing else."""

import re
from dataclasses import dataclass, replace

from clankad.memory.memories import Evidence, Kind
from clankad.memory.transcript import Turn
from clankad.mind import pretence, reading
from clankad.text.tokens import estimate, pieces
from clankad.text.words import WORD, fold, is_question, is_small_talk, is_unspaced, sentences, words

LONGEST = 120  # Tokens.
CONTEXT = 4000  # Characters before a sentence that can change what it means.
SHORT_ANSWER = 5  # Words.
_DELIBERATING = re.compile(r"\b(?:should|shall) (?:i|we)\b|\b(?:i|we) should\b|\bremind me\b", re.IGNORECASE)
_TRAILING_QUESTION = re.compile(
    r"(?!(?:if|when|since)\b)(.+?)(?:,| [-–—]) (?:and |so |but )?"
    r"(?:what|where|when|who|why|how|do|did|can|could|would|are|have|is|any|you|remember)\b.*",
    re.IGNORECASE,
)
_PROMISING = re.compile(r"\bI(?:['’]ll| will) (?:remind|ask|check in|check on|follow up)\b|\bI promise\b")
_ANY_KIND: tuple[Kind, ...] = ("fact", "preference", "promise", "thread")


@dataclass(frozen=True)
class Passage:
    turn: Turn
    sentence: str
    kinds: tuple[Kind, ...]
    quote: str  # The sentence, with the one before when it leans on it.
    asked: Evidence | None = None  # The question that a bare answer answers.
    corrects: Evidence | None = None  # The slip that it mends.

    @property
    def offered(self) -> str:
        return offered(self.sentence)


def offered(sentence: str) -> str:
    # Strict schemas refuse double quotes in an enum. Matching ignores punctuation.
    return " ".join(sentence.replace('"', "'").replace("\\", " ").split())


def spelt(text: str) -> str:
    return f" {' '.join(WORD.findall(fold(text)))} "


def quoted(quote: str, among: list[Passage]) -> list[Passage]:
    """The passage that holds the quote word for word, or else those that a longer quote runs through."""
    wanted = spelt(quote)
    if not wanted.strip():
        return []
    within = [passage for passage in among if wanted in spelt(passage.sentence)]
    within.sort(key=lambda passage: len(passage.sentence))
    return within[:1] or [each for each in among if spelt(each.sentence) in wanted in spelt(each.turn.text)]


def _question_in(previous: Turn | None) -> Evidence | None:
    asked = sentences(previous.text) if previous and previous.role == "assistant" else []
    if previous and asked and is_question(asked[-1]) and estimate(asked[-1]) <= LONGEST:
        return Evidence(previous.id, asked[-1])
    return None


def _before_a_question(sentence: str) -> str | None:
    """The statement in "My name is Ada, what's yours?"."""
    match = _TRAILING_QUESTION.fullmatch(sentence)
    return (
        match[1] if match and not is_question(match[1]) and reading.subject_of(match[1]) != "other" else None
    )


def _is_scrap(quote: str) -> bool:
    """Like "So loud": about nobody, and too slight to mean anything on another day."""
    about_somebody = (reading.SELF | reading.OWN | reading.OTHERS).intersection(words(quote))
    telling = [word for word in words(quote) if not is_small_talk(word)]
    return len(telling) < 2 and not (
        about_somebody or reading.particulars(quote) or any(map(is_unspaced, telling))
    )


def _of_user(turn: Turn, previous: Turn | None) -> list[Passage]:
    found = []
    said = [piece.strip() for sentence in sentences(turn.text) for piece in pieces(sentence, LONGEST)]
    end, last = 0, pretence.meant_until(turn.text)
    for place, sentence in enumerate(said):
        start = turn.text.index(sentence, end)
        end = start + len(sentence)
        if end > last:
            break
        before, after = turn.text[max(0, start - CONTEXT) : start], "".join(said[place + 1 : place + 2])
        if pretence.is_unreal(sentence, after) or pretence.is_someone_elses(sentence, before):
            continue
        if not place and pretence.calls_it_a_joke(sentence):
            continue
        if is_question(sentence):
            if _DELIBERATING.search(sentence):
                found.append(Passage(turn, sentence, ("thread",), sentence))
                continue
            sentence = _before_a_question(sentence) or ""
        if reading.is_chatter(sentence):
            continue
        its_words = words(sentence)
        if place and its_words[0] in reading.OTHERS | {"it"}:
            leaning = turn.text[turn.text.rindex(said[place - 1], 0, start) : start] + sentence
            found.append(Passage(turn, sentence, _ANY_KIND, leaning))
        elif not place and len(its_words) <= SHORT_ANSWER and reading.subject_of(sentence) == "other":
            found.append(Passage(turn, sentence, _ANY_KIND, sentence, _question_in(previous)))
        else:
            found += [Passage(turn, clause, _ANY_KIND, clause) for clause in reading.clauses(sentence)]
    return [each for each in found if each.asked or not _is_scrap(each.quote)]


def _of_companion(reply: Turn, recalled: list[str]) -> list[Passage]:
    """Only its promises, and none that repeats what it was reminded of."""
    found = []
    for sentence in sentences(reply.text):
        if _PROMISING.search(sentence) and not is_question(sentence) and estimate(sentence) <= LONGEST:
            about = set(reading.topic(sentence))
            if about and not any(
                2 * len(about.intersection(reading.topic(text))) >= len(about) for text in recalled
            ):
                found.append(Passage(reply, sentence, ("promise",), sentence))
    return found


def statements(turn: Turn) -> list[Passage]:
    return [each for each in _of_user(turn, None) if "fact" in each.kinds]


def mending(found: list[Passage], turn: Turn, slipped: Turn) -> list[Passage]:
    """A correction seldom stands alone ("sorry, I meant eight"), so it is kept with the sentence that it mends."""
    slips = [each for each in statements(slipped) if pretence.mends(turn.text, each.quote)]
    if not (slips and found and found[0].turn.role == "user"):
        return found
    about = set(reading.topic(turn.text))
    slip = max(reversed(slips), key=lambda each: len(about.intersection(reading.topic(each.quote))))
    return [replace(found[0], asked=None, corrects=Evidence(slipped.id, slip.quote)), *found[1:]]


def passages(previous: Turn | None, turn: Turn, reply: Turn | None, recalled: list[str]) -> list[Passage]:
    return _of_user(turn, previous) + (_of_companion(reply, recalled) if reply else [])
