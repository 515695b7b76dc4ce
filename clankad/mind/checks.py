"""Checks what code can prove of a claim: who said its words, and that it invents no name, number or date."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import takewhile

from clankad.memory.memories import OPEN_KINDS, Evidence, Form, Kind, Memory, quotes_with_role
from clankad.memory.writer import Draft
from clankad.mind import about, names_and_numbers
from clankad.mind.claims import ENDING_VERDICTS
from clankad.mind.excerpt import Excerpt, Sentence
from clankad.mind.subject import FIRST_PERSON, POSSESSIVES, THIRD_PERSON, subject_of
from clankad.text.dates import dates_in
from clankad.text.due_dates import due_in, is_reminder
from clankad.text.words import is_question, one_line, topic_terms, words

Similarity = Callable[[str, str], float | None]  # In meaning, from 0 to 1, or None without an embedder.
SAME_TOPIC = 0.5
MOST_COPIED_SENTENCES = 2
SHORT_ANSWER = 5  # Words.
NEAR_FUTURE = timedelta(days=90)
# By the extractor's word for it: the kind that is stored, and whether it is always in view.
_USER_KINDS: dict[str, tuple[Kind, bool]] = {
    "fact": ("fact", True),
    "event": ("fact", False),
    "preference": ("preference", True),
    "plan": ("thread", False),
    "anniversary": ("fact", True),
    "promise": ("promise", False),
}
_COMPANION_KINDS: dict[str, tuple[Kind, bool]] = {
    "self": ("self", False),
    "promise": ("promise", False),
    "nickname": ("shared", True),
    "running joke": ("shared", False),
}


class Refused(Exception):
    """A claim failed a check. The message is the reason, for the write log."""


class TakenFromReply(Refused):
    """A note about the user is in the words of the companion's reply."""


def stored_kind(word: str, speaker: Sentence) -> tuple[Kind, bool]:
    """Map the extractor's word for a claim's kind to the stored kind, and whether the memory is lasting."""
    kinds = _COMPANION_KINDS if speaker.turn.role == "assistant" else _USER_KINDS
    if (found := kinds.get(word.strip().lower())) is None:
        raise Refused("That speaker's words can't be kept as that kind of memory.")
    return found


def _joined(sentences: Iterable[Sentence]) -> str:
    return " ".join(each.text for each in sentences)


def _alike(one: str, other: str) -> bool:
    """Tell whether two terms are equal, differ in their ending, or are like "bee" and "beekeep"."""
    short, long = sorted((one, other), key=len)
    return short == long or (len(short) >= 3 and long.startswith(short[:5]))


def shared_terms(terms: Iterable[str], text: str) -> set[str]:
    """Return those of the terms that the text has too."""
    text_terms = set(topic_terms(text))
    return {term for term in terms if any(_alike(term, other) for other in text_terms)}


def most_similar(text: str, among: Sequence[Sentence]) -> Sentence | None:
    """Return the first of the sentences that share most terms with the text."""
    return max(among, key=lambda each: len(shared_terms(topic_terms(text), each.text)), default=None)


def _due(quote: str, said_at: datetime | None, kind: Kind) -> datetime | None:
    due = due_in(quote, said_at, planned=kind in OPEN_KINDS)
    if due and said_at and is_reminder(quote):
        return max(due.replace(hour=0, minute=0, second=0), said_at + timedelta(hours=1))
    return due


def draft_of(
    text: str, form: Form, kind: Kind, lasting: bool, statement: Sequence[Sentence], context: list[Evidence]
) -> Draft:
    turn = statement[0].turn
    due, dates = _due(_joined(statement), turn.at, kind), dates_in(text, turn.at)
    if kind == "fact" and due and turn.at and turn.at.date() < due.date() <= (turn.at + NEAR_FUTURE).date():
        kind = "thread"  # Whatever the model calls it, it will be over one day.
    is_own, planned = turn.role == "assistant", kind in OPEN_KINDS
    # A note on an event may leave its time behind in the sentence.
    timed = (
        text
        if lasting or about.when_it_happened(text, turn.at, planned=planned, lasting=False)
        else _joined(statement)
    )
    happened = about.when_it_happened(
        timed, turn.at, planned=planned, lasting=lasting, due_at=due if planned else None
    )
    return Draft(
        kind=kind,
        text=one_line(text),
        form=form,
        dates=dates,
        subject="companion" if is_own else subject_of(text),
        entities=[] if is_own else about.completed([], text),
        happened=None if is_own and not planned else happened,
        yearly=not is_own and about.is_yearly(text, happened, planned=planned),
        lasting=lasting and kind not in OPEN_KINDS and not dates,
        said_at=turn.at,
        due_at=due if kind in OPEN_KINDS else None,
        conversation_id=turn.conversation_id,
        evidence=[*(each.as_evidence("statement") for each in statement), *dict.fromkeys(context)],
    )


def _antecedent(excerpt: Excerpt, sentence: Sentence) -> Sentence | None:
    """Return the question that a short sentence answers, or the user's sentence that its pronoun refers to."""
    sentence_words = words(sentence.text)
    if excerpt.question and sentence == excerpt.sentences[0] and len(sentence_words) <= SHORT_ANSWER:
        return excerpt.question
    before = [*excerpt.before, *takewhile(lambda each: each != sentence, excerpt.sentences)]
    from_user = [each for each in before if each.turn.role == "user"]
    return from_user[-1] if from_user and sentence_words[0] in THIRD_PERSON else None


def verbatim_draft(
    excerpt: Excerpt, sentence: Sentence, kind: Kind = "fact", lasting: bool | None = None
) -> Draft:
    """Make a draft that quotes the sentence verbatim. By default it is lasting if about the user or their people."""
    antecedent = _antecedent(excerpt, sentence)
    context = [antecedent] if antecedent else []
    text = _joined([*context, sentence])
    lasts = subject_of(sentence.text) != "other" if lasting is None else lasting
    return draft_of(text, "quote", kind, lasts, [sentence], [each.as_evidence("context") for each in context])


def _supplying(wanted: set[str], among: Iterable[Sentence]) -> list[Sentence]:
    """Return each sentence that has some of these terms which no sentence before it had."""
    found, left = [], set(wanted)
    for sentence in among:
        if given := shared_terms(left, sentence.text):
            found.append(sentence)
            left -= given
    return found


@dataclass(frozen=True)
class Checker:
    """Checks the claims of one answer.

    A small model cites carelessly. So code cites every sentence that a note took words from, for erasure to follow.
    """

    excerpt: Excerpt
    name: str  # The companion's.
    nearness: Similarity
    examples: Sequence[str] = ()  # The notes in the prompt.
    known: Sequence[Memory] = ()
    verdicts: Mapping[int, str] = field(default_factory=dict)  # The model's, on the known memories.

    def _statement(self, terms: set[str], cited: Sentence) -> list[Sentence]:
        new = (
            self.excerpt.reply_sentences if cited in self.excerpt.reply_sentences else self.excerpt.sentences
        )
        return sorted(_supplying(terms, [cited, *new]), key=new.index) or [cited]

    def _context(self, unstated: set[str], own: bool) -> list[Sentence]:
        """Find context for the terms: in the question, then the user's words, then the companion's, latest first."""
        shown = [*self.excerpt.before, *(self.excerpt.sentences if own else [])]
        shown.reverse()
        shown.sort(key=lambda each: (each != self.excerpt.question, each.turn.role != "user"))
        return _supplying(unstated, shown)

    def _sources_of_details(self, note: str, sentences: list[Sentence]) -> list[Evidence]:
        """Cite older turns or known memories for the note's other names and numbers, or refuse the note."""
        message, text = self.excerpt.message, _joined(sentences)
        offers = [(each.text, [each.as_evidence("context")]) for each in reversed(self.excerpt.earlier)]
        for memory in self.known:
            has_ended = self.verdicts.get(memory.id) in ENDING_VERDICTS
            if has_ended or shared_terms(topic_terms(memory.text), text):
                cited = quotes_with_role(memory.evidence, "statement", "context")
                offers += [(each.quote, [Evidence(each.turn, each.quote, "context")]) for each in cited]
        text += " ".join(["", self.name, *{each.turn.speaker or "" for each in self.excerpt.sentences}])
        missing, found = names_and_numbers.unsupported(note, text, message.at), list[Evidence]()
        for more, sources in offers if missing else []:
            if (left := names_and_numbers.unsupported(note, f"{text} {more}", message.at)) < missing:
                missing, text, found = left, f"{text} {more}", found + sources
        if missing:
            raise Refused(f"Nobody said: {', '.join(sorted(missing))}.")
        return found

    def _refuse_copies(
        self, terms: set[str], statement: list[Sentence], context: list[Sentence], own: bool
    ) -> None:
        """Refuse a note that takes more from something else in the prompt than from its speaker."""
        stated = shared_terms(terms, _joined(statement))
        supported = stated | shared_terms(terms, _joined(context))
        for example in self.examples:
            copied = terms.intersection(topic_terms(example)) - supported
            if len(copied) > len(stated) or (copied and terms == set(topic_terms(example))):
                raise Refused("The note is copied from an example in the prompt.")
        from_reply = shared_terms(terms - supported, _joined(self.excerpt.reply_sentences))
        # The answer to a question is the companion's word, which may be recalled or invented.
        allowed = 0 if all(is_question(each.text) for each in statement) else len(stated)
        if not own and len(from_reply) > allowed:
            raise TakenFromReply("The note comes from the companion's reply, not from the user.")
        for memory in self.known:
            if self.verdicts.get(memory.id) == "still true" and shared_terms(terms, memory.text) > stated:
                raise Refused("The note only repeats a memory that was shown.")

    def _is_supported(self, note: str, terms: set[str], statement: list[Sentence]) -> bool:
        """Tell whether a note with no word of its statement answers a question, ends a memory or means the same."""
        question = self.excerpt.question
        ended = " ".join(each.text for each in self.known if self.verdicts.get(each.id) in ENDING_VERDICTS)
        return bool(
            (question and statement[0].turn.role == "user" and shared_terms(terms, question.text))
            or shared_terms(terms, ended)
            or (self.nearness(note, _joined(statement)) or 0) >= SAME_TOPIC
        )

    def sources_of(
        self, note: str, cited: Sentence, kind: Kind
    ) -> tuple[str, list[Sentence], list[Evidence]]:
        """Return the note, the sentences that state it, and the context that it needs. Or else refuse it."""
        note, own = one_line(note), cited in self.excerpt.reply_sentences
        if not words(note):
            raise Refused("The note is empty.")
        note = names_and_numbers.without_added_currency(note, _joined([*self.excerpt.before, cited]))
        is_self_note = kind == "self" and names_and_numbers.is_english(note)
        needs_self = is_self_note or (own and words(note)[0] == "you")
        if needs_self and (FIRST_PERSON | POSSESSIVES).isdisjoint(words(note)):
            raise Refused("The note is not about the companion.")
        terms = set(topic_terms(note))
        statement = self._statement(terms, cited)
        if own and sum(one_line(each.text) in note for each in statement) > MOST_COPIED_SENTENCES:
            raise Refused("The note is only a copy of the reply.")
        stated = shared_terms(terms, _joined(statement))
        context = self._context(terms - stated, own)
        further = self._sources_of_details(note, [*statement, *context])
        self._refuse_copies(terms, statement, context, own)
        if not (stated or self._is_supported(note, terms, statement)):
            raise Refused("The note is about something other than its quote.")
        return note, statement, [each.as_evidence("context") for each in context] + further

    def check(self, note: str, cited: Sentence, kind: Kind, lasting: bool) -> Draft:
        note, statement, context = self.sources_of(note, cited, kind)
        return draft_of(note, "note", kind, lasting, statement, context)
