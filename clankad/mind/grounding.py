"""Turns what the model proposes into what may be stored: only what was said."""

from collections.abc import Callable
from dataclasses import dataclass

from pydantic import BaseModel

from clankad.memory.memories import Evidence
from clankad.memory.writer import Draft
from clankad.mind import reading
from clankad.mind.passages import Passage, quoted
from clankad.text.dates import pin
from clankad.text.words import one_line, words

# Nearness in meaning, from 0 to 1, or None without an embedder.
Nearness = Callable[[str, str], float | None]
SAME_TOPIC = 0.5


class Proposal(BaseModel):
    quote: str
    kind: str = "fact"
    note: str = ""
    lasting: bool = False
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
    if passage.asked:
        return f'Asked "{one_line(passage.asked.quote)}", the user said: "{quote}"'
    return f'The user said: "{quote}"'


def _draft(passage: Passage, proposal: Proposal, note: str) -> Draft:
    turn = passage.turn
    kind = next((kind for kind in passage.kinds if kind == proposal.kind.lower()), None)
    if kind is None:
        raise Refused(f"This sentence can only be a {' or '.join(passage.kinds)}.")
    stands_alone = turn.role == "user" and not passage.asked and reading.in_third_person(note)
    faithful = stands_alone and reading.restates(note, passage.quote)
    return Draft(
        kind=kind,
        text=pin(note if faithful else _in_own_words(passage), turn.at),
        subject="companion" if turn.role == "assistant" else reading.subject_of(passage.quote),
        lasting=proposal.lasting and kind in ("fact", "preference") and not reading.is_passing(passage.quote),
        said=turn.at,
        conversation_id=turn.conversation_id,
        evidence=[Evidence(turn.id, passage.quote), *filter(None, [passage.asked])],
    )


def ground(proposal: Proposal, passages: list[Passage], in_view: str, near: Nearness) -> Grounded:
    """`in_view` is the other text that the model could see. It excuses a name, but is never evidence."""
    if not (found := quoted(proposal.quote, passages)):
        raise Refused("The quote is not something that the right speaker stated in this exchange.")
    first, note = found[0], one_line(proposal.note)
    drafts = [_draft(passage, proposal, note) for passage in found]
    quote = " ".join(passage.quote for passage in found)
    if unsaid := reading.particulars(note) - set(words(f"{pin(first.turn.text, first.turn.at)} {in_view}")):
        raise Refused(f"Nobody said: {', '.join(sorted(unsaid))}.")
    if note and not _is_about(note, f"{first.asked.quote if first.asked else ''} {quote}", near):
        raise Refused("The note is about something other than its quote.")
    return Grounded(drafts, reworded=bool(note) and not reading.restates(note, quote))
