"""Words the question that has a model take notes on a story, and checks its answer. Both speakers' words count."""

import re
from collections.abc import Callable, Sequence
from functools import cache
from itertools import groupby
from typing import Annotated, Literal, get_args

from pydantic import BaseModel, Field, WrapValidator

from clankad.memory.entities import Entity, occurs_in
from clankad.memory.memories import Evidence, Form, NoteKind
from clankad.memory.transcript import Turn
from clankad.memory.writer import Draft
from clankad.mind import about, claims
from clankad.mind.checks import Checker, Refused, Similarity
from clankad.mind.excerpt import Excerpt, Sentence
from clankad.mind.extractor import Extracted
from clankad.mind.model_questions import instruction
from clankad.model.structured import list_of, make_model, one_of
from clankad.text.tokens import clip
from clankad.text.words import one_line

MOST_NOTES = 4
Verdict = Literal["still true", "no longer true", "said again"]


class StoryClaim(BaseModel):
    note: str
    sentence: int = Field(0, alias="from")
    kind: str = "event"
    who: Annotated[list[str], WrapValidator(claims.or_empty)] = []


class StoryAnswer(BaseModel):
    notes: list[StoryClaim]
    old: dict[str, str] = {}


def guide() -> str:
    return instruction("story_guide")


@cache
def _example_notes() -> list[str]:
    return re.findall(r'"note":"([^"]+)"', guide())


def speaker_of(turn: Turn) -> str:
    return "User" if turn.role == "user" else one_line(turn.speaker or "Narrator")


def question_on(excerpt: Excerpt) -> str:
    numbered = [(each.turn, f"({n}) {one_line(each.text)}") for n, each in enumerate(excerpt.sentences, 1)]
    lines = [
        f"{speaker_of(turn)}: {' '.join(text for _, text in group)}"
        for turn, group in groupby(numbered, lambda each: each[0])
    ]
    before = " ".join(one_line(each.text) for each in excerpt.before)
    return instruction("story_notes", excerpt="\n".join([f"Before: {before}", *lines] if before else lines))


def answer_schema(excerpt: Excerpt) -> type[BaseModel]:
    fields = {
        "note": claims.Note,
        "from": one_of(range(1, len(excerpt.sentences) + 1)),
        "kind": one_of([*get_args(NoteKind), "passing"]),
        "who": list_of(claims.Name, claims.MOST_ENTITIES),
    }
    # Left free to write nothing, a small model often does. So it writes a note, which it may call passing.
    notes = {"notes": list_of(make_model("story_note", fields), MOST_NOTES, 1)}
    old = make_model("old", {claims.key_of(each): Verdict for each in excerpt.known})
    return make_model("story", notes | {"old": old} if excerpt.known else notes)


def story_draft(
    text: str,
    form: Form,
    kind: NoteKind,
    statement: Sequence[Sentence],
    context: Sequence[Evidence] = (),
    entities: Sequence[Entity] = (),
) -> Draft:
    """Draft a note on a story. It has no dates, since "tomorrow" in a story is not a day of the calendar."""
    turn = statement[0].turn
    return Draft(
        kind="thread" if kind == "quest" else "fact",
        text=one_line(text),
        form=form,
        subject="other",
        lasting=False,
        said_at=turn.at,
        conversation_id=turn.conversation_id,
        evidence=[*(each.as_evidence("statement") for each in statement), *dict.fromkeys(context)],
        entities=list(entities),
        scope=turn.scope,
        story_kind=kind,
    )


def quoted_draft(sentence: Sentence) -> Draft:
    return story_draft(f"{speaker_of(sentence.turn)}: {sentence.text}", "quote", "event", [sentence])


def _checked(claim: StoryClaim, note: str, checker: Checker, safe: Callable[[str], str]) -> Draft:
    sentences = checker.excerpt.sentences
    if not 1 <= claim.sentence <= len(sentences):
        raise Refused("The quote is not something that was said in this exchange.")
    note, statement, context = checker.sources_of(note, sentences[claim.sentence - 1], "fact")
    # A name that opens a note may pass for an ordinary word, but not once the model has called it a name.
    shown = [*sentences, *checker.excerpt.earlier]
    heard = " ".join(
        [
            checker.name,
            *(f"{speaker_of(each.turn)} {each.text}" for each in shown),
            *(each.text for each in checker.known),
        ]
    )
    if unsaid := [
        name for name in claim.who if occurs_in(name, note) and not occurs_in(name, f"the user {heard}")
    ]:
        raise Refused(f"Nobody said: {', '.join(unsaid).lower()}.")
    kind: NoteKind = next(
        (each for each in get_args(NoteKind) if each == claim.kind.strip().lower()), "event"
    )
    said = safe(" ".join(each.text for each in statement))
    named = about.entities_claimed([claims.ClaimedEntity(name=each) for each in claim.who], note, said, "")
    return story_draft(note, "note", kind, statement, context, [each for each in named if each.names])


def check_answer(
    answer: StoryAnswer, excerpt: Excerpt, name: str, nearness: Similarity, safe: Callable[[str], str]
) -> Extracted:
    """Turn claims into drafts or refusals. This may wait for the embedder."""
    extracted = Extracted(verdicts=claims.verdicts_by_id(answer.old, excerpt.known))
    checker = Checker(excerpt, name, nearness, _example_notes(), excerpt.known, extracted.verdicts)
    for claim in answer.notes[: 2 * MOST_NOTES]:
        if claim.kind.strip().lower() == "passing":
            continue
        note = clip(safe(claim.note), claims.LONGEST_NOTE)
        try:
            extracted.drafts.append(_checked(claim, note, checker, safe))
        except Refused as refusal:
            extracted.refused.append(({"kind": clip(safe(claim.kind), 20), "note": note}, str(refusal)))
    return extracted
