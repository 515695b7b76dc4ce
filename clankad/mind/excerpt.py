"""Builds what the extractor is shown of an exchange: its sentences, earlier ones, and the memories it may affect."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import lru_cache

from sqlalchemy import Connection

from clankad.intake.markers import OMITTED
from clankad.memory import memories, prompt_cues, scopes, transcript
from clankad.memory.memories import Evidence, Memory, QuoteRole
from clankad.memory.relations import in_first_person
from clankad.memory.transcript import Turn
from clankad.recall import outdated, shown_log
from clankad.recall.search import Search, best_first, current_memories
from clankad.text.out_of_character import in_character, is_all_out_of_character, out_of_character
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
    scope: int = scopes.REAL  # Of the memories that are made of it.
    # The end of a role-play that came just before. It shows the tone, but no note may take anything from it.
    fiction_before: list[Sentence] = field(default_factory=list)
    is_known_real: bool = False  # The owner has moved it to real life.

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


def _split(turn: Turn, texts: Iterable[str]) -> list[Sentence]:
    """Split parts of a turn into sentences. Each is a substring of the stored text, so that a quote of it is exact."""
    found = (
        piece.strip()
        for text in texts
        for stretch in text.split(OMITTED)
        for sentence in sentences(stretch)
        for piece in pieces(sentence, LONGEST_SENTENCE)
    )
    return [Sentence(turn, text) for text in found if words(text)]


@lru_cache(2 * LOOKS_BACK)  # A long message is read in many calls, and each needs all of its sentences.
def sentences_of(turn: Turn) -> list[Sentence]:
    """Return the sentences that belong to the turn's scope."""
    if turn.roleplay:
        return _split(turn, in_character(turn.text))
    return _split(turn, out_of_character(turn.text) if is_all_out_of_character(turn.text) else [turn.text])


def _with_turns_before(db: Connection, message: Turn) -> tuple[Turn, list[Sentence]]:
    """Return the message and the sentences before it in its scope, without what the user has taken back."""
    before = transcript.neighbours(db, message, LOOKS_BACK, 0)[0]
    before = [each for each in before if not each.retells_a_story]
    *past, message = outdated.apply_corrections(db, [*before, message])
    return message, [each for turn in past for each in sentences_of(replace(turn, text=turn.text[-2000:]))]


def of_message(db: Connection, message: Turn) -> Excerpt:
    """Make an excerpt of all that a message says in real life. In a role-play, that is what is out of character."""
    message, earlier = _with_turns_before(db, message)
    if message.roleplay:
        return Excerpt(message, _split(message, out_of_character(message.text)))
    last = transcript.neighbours(db, message, 2, 0, as_listed=True)[0]
    played = (
        []
        if is_all_out_of_character(message.text)
        else [each for each in last if each.roleplay and not each.muted]
    )
    fiction = [each for turn in outdated.apply_corrections(db, played) for each in sentences_of(turn)]
    return Excerpt(
        message,
        sentences_of(message),
        earlier=earlier,
        fiction_before=_fitting(fiction[::-1], BEFORE_TOKENS)[::-1],
    )


def _part_of(whole: Excerpt, room: int, done: int) -> Excerpt:
    """Return the part that fits `room`, after the `done` sentences already read."""
    part = _fitting(whole.sentences[done : done + MOST_SENTENCES], room)
    earlier = whole.earlier + whole.sentences[max(0, done - 3 * MOST_SENTENCES) : done]
    resume_at = done + len(part) if done + len(part) < len(whole.sentences) else None
    return replace(whole, sentences=part, earlier=earlier, resume_at=resume_at)


def of_exchange(db: Connection, message: Turn, room: int, done: int = 0) -> Excerpt:
    """Make an excerpt of a part of the message. The last part has the reply."""
    part = _part_of(of_message(db, message), room, done)
    # What another assistant said is not this companion's to keep, and neither is what it says of a story.
    reply = transcript.reply_to(db, message) if message.is_own and not part.resume_at else None
    if reply is None or reply.roleplay or reply.retells_a_story:
        return part
    replied = sentences_of(outdated.apply_corrections(db, [reply])[0])
    return replace(part, reply_sentences=_fitting(replied, REPLY_TOKENS))


def of_story_exchange(db: Connection, message: Turn, room: int, done: int = 0) -> Excerpt:
    """Make an excerpt of a part of an exchange in a role-play. Its `sentences` are those of every speaker."""
    replies = outdated.apply_corrections(db, transcript.replies_to(db, message))
    message, earlier = _with_turns_before(db, message)
    said = [each for turn in (message, *replies) for each in sentences_of(turn)]
    return _part_of(Excerpt(message, said, earlier=earlier, scope=message.scope), room, done)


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
    current = [each for each in current if each.scope == excerpt.scope]
    affected = [each for each in current if each.kind != "episode" and each.stating_turn_ids != {message.id}]
    unique = {each.id: each for each in affected}
    return list(unique.values())[:most]
