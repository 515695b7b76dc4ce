"""Builds what the extractor is shown of an exchange: its sentences, earlier ones, and the memories it may affect."""

from dataclasses import dataclass, field, replace
from functools import lru_cache

from sqlalchemy import Connection

from clankad.intake.markers import OMITTED
from clankad.memory import memories, prompt_cues, transcript
from clankad.memory.memories import Evidence, Memory, QuoteRole
from clankad.memory.relations import in_first_person
from clankad.memory.transcript import Turn
from clankad.recall import outdated, shown_log
from clankad.recall.search import Search, best_first, current_memories
from clankad.text.tokens import batches, estimate, pieces
from clankad.text.words import is_question, is_small_talk, sentences, words

LONGEST_SENTENCE, REPLY_TOKENS, BEFORE_TOKENS = 120, 250, 100
MOST_SENTENCES = 12  # Of the user's, in one call.
LOOKS_BACK = 12  # Turns, in which a name may have been said.
MOST_KNOWN, MOST_NEIGHBOURS, MIN_RELEVANCE = 4, 3, 0.2


@dataclass(frozen=True)
class Sentence:
    turn: Turn
    text: str

    def as_evidence(self, role: QuoteRole) -> Evidence:
        return Evidence(self.turn.id, self.text, role)


@dataclass(frozen=True)
class Excerpt:
    """The sentences of as much of an exchange as fits one call to the model."""

    message: Turn
    sentences: list[Sentence]  # The user's.
    reply_sentences: list[Sentence] = field(default_factory=list)
    earlier: list[Sentence] = field(default_factory=list)  # Oldest first.
    known: list[Memory] = field(default_factory=list)
    resume_at: int | None = None  # Where the next call goes on, in a long message.

    @property
    def before(self) -> list[Sentence]:
        """Return the earlier sentences that are shown, which are the end of the last exchange."""
        turns = list(dict.fromkeys(each.turn.id for each in self.earlier))[-2:]
        newest_first = [each for each in reversed(self.earlier) if each.turn.id in turns]
        return _fitting(newest_first, BEFORE_TOKENS)[::-1]

    @property
    def question(self) -> Sentence | None:
        """Return the question that the companion had just asked, if any."""
        last = self.earlier[-1].turn if self.earlier else None
        questions = [each for each in self.before if each.turn == last and is_question(each.text)]
        return questions[-1] if questions and last and last.role == "assistant" else None

    @property
    def is_worth_a_call(self) -> bool:
        """Tell whether there may be anything to note. After a question, even a bare "yes" counts."""
        new = [*self.sentences, *self.reply_sentences]
        if not new:
            return False
        return bool(self.question or self.known) or not all(is_small_talk(each.text) for each in new)


def _fitting(candidates: list[Sentence], tokens: int) -> list[Sentence]:
    return batches(candidates, tokens, lambda each: estimate(each.text) + 4)[0] if candidates else []


@lru_cache(2 * LOOKS_BACK)  # A long message is read in many calls, and each needs all of its sentences.
def sentences_of(turn: Turn) -> list[Sentence]:
    """Split a turn into sentences. Each is a substring of the stored text, so that a quote of it is exact."""
    found = (
        piece.strip()
        for stretch in turn.text.split(OMITTED)
        for sentence in sentences(stretch)
        for piece in pieces(sentence, LONGEST_SENTENCE)
    )
    return [Sentence(turn, text) for text in found if words(text)]


def of_message(db: Connection, message: Turn) -> Excerpt:
    """Make an excerpt of a whole message and the turns before it, without what the user has taken back."""
    before = transcript.neighbours(db, message, LOOKS_BACK, 0)[0]
    *past, message = outdated.apply_corrections(db, [*before, message])
    earlier = [each for turn in past for each in sentences_of(replace(turn, text=turn.text[-2000:]))]
    return Excerpt(message, sentences_of(message), earlier=earlier)


def of_exchange(db: Connection, message: Turn, room: int, done: int = 0) -> Excerpt:
    """Make an excerpt of what fits `room`, after the `done` sentences already read. The last one has the reply."""
    whole = of_message(db, message)
    part = _fitting(whole.sentences[done : done + MOST_SENTENCES], room)
    earlier = whole.earlier + whole.sentences[max(0, done - 3 * MOST_SENTENCES) : done]
    if done + len(part) < len(whole.sentences):
        return Excerpt(whole.message, part, earlier=earlier, resume_at=done + len(part))
    # What another assistant said is not this companion's to keep.
    reply = transcript.reply_to(db, message) if message.is_own else None
    replied = sentences_of(outdated.apply_corrections(db, [reply])[0]) if reply else []
    return Excerpt(whole.message, part, _fitting(replied, REPLY_TOKENS), earlier)


def related_memories(
    search: Search, queries: dict[str, float], excluded: set[int], most: int
) -> list[Memory]:
    """Return the current memories nearest to some texts, ignoring "the user", which every note mentions."""
    hits = search.memories({in_first_person(text): weight for text, weight in queries.items()}, 4 * most)
    nearest = current_memories(best_first(hits), MIN_RELEVANCE)
    return [each for each in nearest if each.id not in excluded][:most]


def known_memories(db: Connection, search: Search, excerpt: Excerpt, most: int = MOST_KNOWN) -> list[Memory]:
    """Return the memories that a message may affect: those just kept, raised or recalled, and similar ones."""
    message = excerpt.message
    last = [each.turn for each in excerpt.before if each.turn != message]
    message_ids = [each.id for each in last if each.role == "user"]
    cues = prompt_cues.given_for(db, [message.id, *message_ids])
    raised = [cue.memory_id for _, cue in cues if cue.memory_id]
    queries = {
        each.text: 0.7 if each.turn != message else 1 for each in (*excerpt.before, *excerpt.sentences)
    }
    found = [
        *(each for turn in {turn.id for turn in last} for each in memories.citing(db, turn)),
        *memories.by_id(db, raised).values(),
        *related_memories(search, queries, set(), most),
        *(hit.item for each in message_ids for hit in shown_log.for_message(db, each).recalled),
    ]
    current = [each for each in found if isinstance(each, Memory) and each.status == "current"]
    affected = [each for each in current if each.kind != "episode" and each.stating_turn_ids != {message.id}]
    unique = {each.id: each for each in affected}
    return list(unique.values())[:most]
