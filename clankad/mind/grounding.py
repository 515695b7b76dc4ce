"""Turns what the model proposes into what may be stored: only what was said."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta

from pydantic import BaseModel

from clankad.memory.memories import OPEN_KINDS, Evidence
from clankad.memory.writer import Draft
from clankad.mind import reading
from clankad.mind.passages import Passage, quoted
from clankad.text.dates import pin
from clankad.text.due import due_in, is_reminder
from clankad.text.words import one_line, words

# Nearness in meaning, from 0 to 1, or None without an embedder.
Nearness = Callable[[str, str], float | None]
SAME_TOPIC = 0.5
_ABOUT_NOTES = frozenset(
    reading.topic("true statement fact note sentence quote said current past life activities")
)
NEAR_FUTURE = timedelta(days=90)


class Proposal(BaseModel):
    quote: str
    kind: str = "fact"
    note: str = ""
    lasting: bool = False
    level: str = "normal"
    same_as: int | None = None
    replaces: int | None = None


class Refused(Exception):
    """Its message is the reason, for the write log."""


@dataclass(frozen=True)
class Grounded:
    drafts: list[Draft]
    reworded: bool  # The note said more or less than the quote, so the quote stands in for it.


def _is_about(note: str, quote: str, near: Nearness) -> bool:
    noted, said = reading.topic(note), reading.topic(quote)
    shared = sum(any(reading.alike(term, other) for other in said) for term in noted)
    return (shared > 0 and 3 * shared >= len(noted)) or (near(note, quote) or 0) >= SAME_TOPIC


def _in_own_words(passage: Passage) -> str:
    quote = one_line(passage.quote)
    if passage.turn.role == "assistant":
        return f'{passage.turn.speaker} promised: "{quote}"'
    if passage.corrects:
        return f'Correcting "{one_line(passage.corrects.quote)}", the user said: "{quote}"'
    if passage.asked:
        return f'Asked "{one_line(passage.asked.quote)}", the user said: "{quote}"'
    return f'The user said: "{quote}"'


def _draft(passage: Passage, proposal: Proposal, note: str) -> Draft:
    turn = passage.turn
    kind = next((kind for kind in passage.kinds if kind == proposal.kind.lower()), None)
    if kind is None:
        raise Refused(f"This sentence can only be a {' or '.join(passage.kinds)}.")
    stands_alone = (
        turn.role == "user" and not (passage.asked or passage.corrects) and reading.in_third_person(note)
    )
    faithful = stands_alone and reading.restates(note, passage.quote)
    due = due_in(passage.quote, turn.at, planned=kind in OPEN_KINDS)
    if kind == "fact" and due and turn.at and turn.at.date() < due.date() <= (turn.at + NEAR_FUTURE).date():
        kind = "thread"  # Whatever the model calls it, it will be over one day.
    if due and turn.at and is_reminder(passage.quote):
        due = max(due.replace(hour=0, minute=0, second=0), turn.at + timedelta(hours=1))
    return Draft(
        kind=kind,
        due_at=due if kind in OPEN_KINDS else None,
        text=pin(note if faithful else _in_own_words(passage), turn.at),
        subject="companion"
        if turn.role == "assistant"
        else reading.subject_of((passage.corrects or passage).quote),
        lasting=proposal.lasting
        and kind in ("fact", "preference")
        and not (reading.is_passing(passage.quote) or reading.is_impersonal(passage.quote)),
        said=turn.at,
        conversation_id=turn.conversation_id,
        evidence=[Evidence(turn.id, passage.quote), *filter(None, [passage.asked, passage.corrects])],
    )


def as_said(passage: Passage, kind: str = "fact", lasting: bool = False) -> Draft:
    """With no model's wording in it."""
    return _draft(
        passage,
        Proposal(quote="", kind=kind if kind in passage.kinds else passage.kinds[0], lasting=lasting),
        "",
    )


def ground(proposal: Proposal, passages: list[Passage], in_view: str, near: Nearness) -> Grounded:
    """`in_view` is the other text that the model could see. It excuses a name, but is never evidence."""
    if not (found := quoted(proposal.quote, passages)):
        raise Refused("The quote is not something that the right speaker stated in this exchange.")
    first, note = found[0], one_line(proposal.note)
    drafts = [_draft(passage, proposal, note) for passage in found]
    quote = " ".join(passage.quote for passage in found)
    heard = {
        form
        for word in words(f"{pin(first.turn.text, first.turn.at)} {in_view}")
        for form in (word, word.removesuffix("days") + "day")
    }
    if unsaid := reading.particulars(note) - heard:
        raise Refused(f"Nobody said: {', '.join(sorted(unsaid))}.")
    # A note that says nothing, or is on the next sentence, is only a weak model's clumsiness. The quote stands.
    claims = not _ABOUT_NOTES.issuperset(reading.topic(note))
    beside = [each.quote for each in passages if each.turn.id == first.turn.id and each not in found]
    if claims and not any(
        _is_about(note, each, near)
        for each in (f"{first.asked.quote if first.asked else ''} {quote}", *beside)
    ):
        raise Refused("The note is about something other than its quote.")
    return Grounded(drafts, reworded=bool(note) and not reading.restates(note, quote))
