"""Words the question that has a model take notes on an exchange, and checks its answer."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import groupby

from clankad.memory.memories import Kind, Memory
from clankad.memory.writer import Draft
from clankad.mind import about, claims, levels_and_moods
from clankad.mind.checks import (
    Checker,
    Refused,
    Similarity,
    TakenFromReply,
    most_similar,
    shared_terms,
    stored_kind,
    verbatim_draft,
)
from clankad.mind.claims import Answer, Claim
from clankad.mind.excerpt import Excerpt, Sentence
from clankad.mind.model_questions import instruction
from clankad.mind.names_and_numbers import is_english
from clankad.text.tokens import clip
from clankad.text.words import is_question, one_line, topic_terms

Refusal = tuple[dict[str, str], str]  # What was proposed, and why it is not kept.


@dataclass(frozen=True)
class Extracted:
    """What a model made of an excerpt, as far as it passed the checks."""

    drafts: list[Draft] = field(default_factory=list)
    refused: list[Refusal] = field(default_factory=list)
    verdicts: dict[int, str] = field(default_factory=dict)  # By memory.
    tone: str = "sincere"
    request: str = "none"
    mood: str = "neutral"
    has_real_sentence: bool = False  # In a message that is otherwise not sincere.

    @property
    def user_drafts(self) -> list[Draft]:
        return [each for each in self.drafts if each.subject != "companion"]

    @property
    def is_all_fiction(self) -> bool:
        return self.tone in claims.FICTION and not (self.user_drafts or self.has_real_sentence)

    @property
    def is_all_roleplay(self) -> bool:
        return self.tone == "role-play" and self.is_all_fiction


def guide() -> str:
    """Return the guide to taking notes. No chat request has it, since a small model would reply in its format."""
    return instruction("guide")


@cache
def _example_notes() -> list[str]:
    return re.findall(r'"note":"([^"]+)"', guide())


def _transcript_lines(sentences: Sequence[Sentence], first: int | None) -> list[str]:
    """Return a line for each turn, with its sentences numbered from `first`."""
    numbered = [
        (each.turn, one_line(each.text) if first is None else f"({number}) {one_line(each.text)}")
        for number, each in enumerate(sentences, first or 0)
    ]
    speakers = {"user": "User", "assistant": "You", "other": "Someone else"}
    return [
        f"{speakers[turn.role]}: {' '.join(text for _, text in group)}"
        for turn, group in groupby(numbered, lambda each: each[0])
    ]


def question_on(excerpt: Excerpt) -> str:
    """Word the question. The user's words come last, since a small model takes notes on what it read last.

    It copies any memory that is listed here, so those are only in the schema,
    where it meets them after it has written its notes.
    """
    reply = " ".join(one_line(each.text) for each in excerpt.reply_sentences)
    lines = [f"Your reply: {reply}"] if reply else []
    if excerpt.fiction_before:
        lines.append(f"Before, in role-play: {' '.join(_transcript_lines(excerpt.fiction_before, None))}")
    elif excerpt.before:
        lines.append(f"Before: {' '.join(_transcript_lines(excerpt.before, None))}")
    lines += _transcript_lines(excerpt.sentences, 1)
    return instruction("claims", excerpt="\n".join(lines))


def _cited(claim: Claim, excerpt: Excerpt, own: bool) -> Sentence:
    """Return the sentence that a claim cites: the user's by number, or the reply's that is most like the note."""
    if own and (sentence := most_similar(claim.note, excerpt.reply_sentences)):
        return sentence
    if own or not 1 <= claim.sentence <= len(excerpt.sentences):
        raise Refused("The quote is not something that the right speaker said in this exchange.")
    return excerpt.sentences[claim.sentence - 1]


def _with_about(draft: Draft, claim: Claim, name: str, safe: Callable[[str], str]) -> Draft:
    """Add whom the model says that the note is about, and whether its day comes round each year."""
    said = safe(" ".join(each.quote for each in draft.evidence))
    has_a_day = bool(draft.happened and draft.happened.days == 1)
    yearly = draft.yearly or (has_a_day and claim.kind.strip().lower() == "anniversary")
    return replace(draft, entities=about.entities_claimed(claim.about, draft.text, said, name), yearly=yearly)


def _checked_or_quoted(checker: Checker, note: str, cited: Sentence, kind: Kind, lasting: bool) -> Draft:
    """Check a note. If the model saw something to keep but worded it from its own reply, quote the user instead."""
    try:
        return checker.check(note, cited, kind, lasting)
    except TakenFromReply:
        said = most_similar(note, checker.excerpt.sentences)
        if not said or is_question(said.text) or not shared_terms(topic_terms(note), said.text):
            raise
        return verbatim_draft(checker.excerpt, said, kind, lasting)


def check_answer(
    answer: Answer,
    excerpt: Excerpt,
    known: list[Memory],
    name: str,
    nearness: Similarity,
    safe: Callable[[str], str],
) -> Extracted:
    """Turn claims into drafts or refusals. Notes may take names from `known`. This may wait for the embedder."""
    tone, verdicts = answer.user.tone.strip().lower(), claims.verdicts_by_id(answer.old, excerpt.known)
    if tone in claims.FICTION:  # A story may have a real fact beside it, but it ends none.
        verdicts = dict.fromkeys(verdicts, "still true")
    checker = Checker(excerpt, name, nearness, _example_notes(), known, verdicts)
    marks = {
        each: answer.user.sentences.get(str(n), "").lower() for n, each in enumerate(excerpt.sentences, 1)
    }
    unreal = {each.as_evidence("statement") for each, mark in marks.items() if mark == "not real"}
    request = answer.request.strip().lower()
    extracted = Extracted([], [], verdicts, tone, request, answer.mood, "real" in marks.values())
    proposed = [(claim, False) for claim in answer.user.facts[: 2 * claims.MOST_FACTS]]
    if tone != "role-play":
        proposed += [(claim, True) for claim in answer.my_reply.notes[: 2 * claims.MOST_OWN]]
    foreign = not answer.user.language.strip().lower().startswith("en")
    for claim, own in proposed:
        if not claim.is_worth_keeping:
            continue
        note = clip(safe(claim.note), claims.LONGEST_NOTE)
        try:
            cited = _cited(claim, excerpt, own)
            kind, lasting = stored_kind(claim.kind, cited)
            if foreign and is_english(note) and not is_english(cited.text):
                # A translation can't be checked against its words, so the words themselves are kept.
                draft = verbatim_draft(excerpt, cited, kind, lasting)
            else:
                draft = _checked_or_quoted(checker, note, cited, kind, lasting)
            if unreal.intersection(draft.evidence):
                raise Refused("The note comes from words that were not meant as real.")
        except Refused as refusal:
            extracted.refused.append(({"kind": clip(safe(claim.kind), 20), "note": note}, str(refusal)))
        else:
            level = "normal" if own else levels_and_moods.level_named(answer.weight)
            feeling = levels_and_moods.valence_of(answer.mood)
            draft = draft if own else _with_about(draft, claim, name, safe)
            extracted.drafts.append(replace(draft, level=level, feeling=feeling))
    return extracted
